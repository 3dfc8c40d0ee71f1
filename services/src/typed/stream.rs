//! Streams, of which every listener gets every event.

use core::cell::Cell;
use core::future::poll_fn;
use core::marker::PhantomData;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::{Reserve, declared, if_any};
use crate::code::{Code, Outcome};
use crate::error::Error;
use crate::format::Role;
use crate::message::{Message, encoded, named, with_room};
use crate::node::{Node, Ready};
use crate::queue::{Apart, Queued, Turn};
use crate::raw::{self, Heard, WhenSlow};
use crate::room::Room;
use crate::wait::{block, is_pending, once, polled};

/// Publishes events, which every listener on every rank gets in order.
///
/// Before a stream with [`WhenSlow::Wait`] first reuses a slot, it gives ranks up to a second to
/// declare their ends, so listeners that start with the chip miss nothing.
pub struct Stream<T>(raw::Stream, PhantomData<fn(T)>);
super::copyable!(Stream);

/// Reads a stream at its own pace. A stream that waits does so for each listener, until that is dropped.
///
/// A new listener counts the events that are no longer kept as missed. One on a rank that has
/// restarted gets the events from the publisher's first call after that, and does not count the
/// earlier ones. If several ranks publish the name, a listener follows the lowest, and may get
/// events again when it returns to one.
pub struct Listener<T> {
    raw: raw::Listener,
    /// The error for the loss of the event that the last `select` has found.
    promised: Cell<Option<Code>>,
    events: PhantomData<fn() -> T>,
}

/// An event of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Item<T> {
    /// The event.
    pub value: T,
    /// The rank that published it.
    pub source: Rank,
    /// Exactly how many events were overwritten, just before it, that this listener had not read.
    pub missed: u32,
    /// Whether it is the first since the publisher has restarted or has been replaced. What the
    /// listener had not read of the last one is lost, and is not counted.
    pub has_restarted: bool,
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank the publisher of the stream `name`, which keeps so many events. That is rounded
    /// up to a power of two.
    pub fn stream<T: Message>(
        self,
        name: &str,
        room: Reserve,
        when_slow: WhenSlow,
    ) -> Result<Stream<T>, Error> {
        const { Self::assert_fits(Role::Stream, 1, T::LONGEST, 0) };
        let stream = raw::Stream::declare(self, named::<T>(name), room.0, when_slow);
        Ok(Stream(declared(stream, name)?, PhantomData))
    }

    /// Gives another listener of `name`, whichever rank publishes it. It starts with the oldest event that
    /// is still kept. A rank can have eight of one name.
    pub fn listener<T: Message>(self, name: &str) -> Result<Listener<T>, Error> {
        const { Self::assert_fits(Role::Listener, 1, T::LONGEST, 0) };
        let raw = declared(raw::Listener::declare(self, named::<T>(name)), name)?;
        Ok(Listener { raw, promised: Cell::new(None), events: PhantomData })
    }
}

impl<T: Message> Stream<T> {
    /// Publishes `event`. Only a stream with [`WhenSlow::Wait`] waits.
    pub fn publish(&self, event: &T, deadline: Deadline) -> Result<(), Error> {
        Ok(encoded(event, |bytes| self.0.publish(bytes, deadline))?)
    }

    /// [`publish`](Self::publish) as a future. If that is dropped, nothing was published.
    pub fn publish_async(&self, event: &T) -> impl Future<Output = Result<(), Error>> {
        let mut turn = Turn::new(self.0.kernel(), self.0.at);
        poll_fn(move |task| {
            let put = encoded(event, |bytes| {
                turn.poll(task, Queued(|| self.0.put(bytes), || self.0.has_room()))
            });
            // A future has no timer, so it keeps the core awake for the grace.
            if put == Err(Code::ABSENT) {
                task.waker().wake_by_ref();
            }
            polled(put)
        })
    }

    /// Publishes `event`, and fails where [`publish`](Self::publish) would wait.
    pub fn try_publish(&self, event: &T) -> Result<(), Error> {
        Ok(encoded(event, |bytes| self.0.try_publish(bytes))?)
    }
}

impl<T: Message> Listener<T> {
    /// The event that `wait` takes with its check.
    fn take(
        &self,
        wait: impl FnOnce(&mut dyn FnMut() -> Outcome) -> Outcome,
    ) -> Result<Item<T>, Code> {
        with_room::<T, _>(|room| {
            let (mut heard, promised) = (Heard::default(), self.promised.get());
            let taken = room.fill(|room: &mut Room<'_>| {
                wait(&mut || match self.raw.take(room, &mut heard) {
                    Err(code) if code.is_transient() => Err(promised.unwrap_or(code)),
                    taken => taken,
                })
            });
            if !is_pending(taken.map(drop)) {
                self.promised.set(None);
            }
            let ((bytes, source), Heard { missed, has_restarted }) = (taken?, heard);
            let value = T::decode(bytes).ok_or(Code::of(Error::Malformed { peer: source }))?;
            Ok(Item { value, source, missed, has_restarted })
        })
    }

    /// Waits for the next event. It sleeps through the loss of the publisher.
    pub fn next(&mut self, deadline: Deadline) -> Result<Item<T>, Error> {
        Ok(self.take(|check| block(self.raw.kernel(), &deadline, check))?)
    }

    /// [`next`](Self::next) as a future. If that is dropped, no event is lost.
    pub fn next_async(&mut self) -> impl Future<Output = Result<Item<T>, Error>> {
        let mut turn = Turn::new(self.raw.kernel(), self.raw.at);
        poll_fn(move |task| polled(self.take(|check| turn.poll(task, Apart(check)))))
    }

    /// Takes the next event if there is one.
    pub fn try_next(&mut self) -> Result<Option<Item<T>>, Error> {
        match self.take(|check| once(self.raw.kernel(), self.raw.at, check)) {
            Err(Code::ABSENT) => Ok(None),
            taken => if_any(taken.map_err(Error::from)),
        }
    }
}

impl<T> Ready for Listener<T> {
    fn is_ready(&self) -> bool {
        self.promised.set(self.raw.has_event().ok());
        self.promised.get().is_some()
    }
}

impl<T> Drop for Listener<T> {
    fn drop(&mut self) {
        self.raw.leave();
    }
}
