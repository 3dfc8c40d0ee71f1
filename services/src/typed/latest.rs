//! Latest values.

use core::cell::Cell;
use core::future::poll_fn;
use core::marker::PhantomData;
use core::task::Poll;
use core::time::Duration;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use super::declared;
use crate::code::{Code, Outcome};
use crate::error::Error;
use crate::format::Role;
use crate::message::{Message, encoded, named, taken};
use crate::node::{Node, Ready};
use crate::queue::{Apart, Turn};
use crate::raw::{self, Seen};
use crate::room::Room;
use crate::wait::{block, is_pending};

/// Publishes values, each of which replaces the last.
///
/// Subscribers cost it only one doorbell for each rank that has any.
pub struct Publisher<T>(raw::Publisher, PhantomData<fn(T)>);
super::copyable!(Publisher);

/// Reads the newest value, and keeps it. A rank may have any number for one name.
///
/// After its own restart it reads the value that is there. If it is too slow ever to copy the
/// newest value before that is overwritten, it gets an older one, which the publisher keeps for a
/// 64th of a second.
#[derive(Clone)]
pub struct Subscriber<T> {
    raw: raw::Subscriber,
    seen: Seen,
    value: Option<T>,
    /// The rank on which the last `select` has found a newer one.
    promised: Cell<Option<Rank>>,
}

/// A value that was published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Reading<T> {
    /// The value, whole.
    pub value: T,
    /// The time since it was published, or more. Unless both cores' clocks are
    /// [shared](moc_hal::Clock::is_shared), it is the time since this subscriber last found nothing
    /// newer, or [`Duration::MAX`] for a value that was there at its first check.
    pub age: Duration,
    /// The rank that published it.
    pub source: Rank,
    /// How many values of the same boot this subscriber skipped just before it.
    pub missed: u32,
    /// False once that boot has ended or is cut off.
    pub is_live: bool,
}

impl<C: Config, H: Interrupts> Node<C, H> {
    /// Declares this rank the publisher of `name`.
    pub fn publisher<T: Message>(self, name: &str) -> Result<Publisher<T>, Error> {
        const { Self::assert_fits(Role::Publisher, 1, T::LONGEST, 0) };
        Ok(Publisher(declared(raw::Publisher::declare(self, named::<T>(name)), name)?, PhantomData))
    }

    /// Subscribes to `name`, whichever rank publishes it.
    #[inline(always)]
    pub fn subscriber<T: Message + Clone>(self, name: &str) -> Result<Subscriber<T>, Error> {
        const { Self::assert_fits(Role::Subscriber, 1, T::LONGEST, 0) };
        let raw = declared(raw::Subscriber::declare(self, named::<T>(name)), name)?;
        // SAFETY: it stays with this end.
        #[allow(unsafe_code)]
        let seen = unsafe { Seen::new() };
        Ok(Subscriber { raw, seen, value: None, promised: Cell::new(None) })
    }
}

impl<T: Message> Publisher<T> {
    /// Replaces the value, and wakes the subscribers. It never waits, and fails only if the value
    /// cannot be encoded.
    pub fn publish(&self, value: &T) -> Result<(), Error> {
        Ok(encoded(value, |bytes| self.0.publish(bytes))?)
    }
}

impl<T: Message + Clone> Subscriber<T> {
    /// Keeps the value that `wait` reads with its check, if any.
    fn take(
        &mut self,
        wait: impl FnOnce(&raw::Subscriber, &mut Seen, &mut Room<'_>) -> Outcome,
    ) -> Outcome {
        match taken(|room| wait(&self.raw, &mut self.seen, room)) {
            Ok(value) => self.value = Some(value),
            // What it has seen is no longer the value that it has.
            Err(code)
                if code == Code::TOO_LONG
                    || code.is_like(Error::Malformed { peer: Rank::new(0) }) =>
            {
                self.value = None;
                return Err(Code::of(Error::Malformed { peer: self.seen.source() }));
            }
            Err(code) => return Err(code),
        }
        Ok(())
    }

    fn reading(&self, otherwise: Outcome) -> Result<Reading<T>, Error> {
        let value = self.value.clone().ok_or(otherwise.err().unwrap_or(Code::EMPTY))?;
        let (age, is_live) = (self.raw.age(&self.seen), self.seen.is_live);
        Ok(Reading { value, age, source: self.seen.source(), missed: self.seen.missed, is_live })
    }

    fn change(&mut self, ended: Outcome) -> Result<Reading<T>, Error> {
        self.seen.note(ended);
        ended?;
        self.reading(ended)
    }

    /// The newest value, without waiting. Once the publisher is lost, that is the last one read.
    /// Before there is one it fails, with [`Error::Empty`] if that is all that is wrong. It also fails
    /// while the publisher has another type.
    pub fn latest(&mut self) -> Result<Reading<T>, Error> {
        self.promised.set(None);
        let taken = self.take(|raw, seen, room| raw.latest(seen, room));
        match taken.map_err(Error::from) {
            Err(mismatch @ Error::Mismatch { .. }) => Err(mismatch),
            _ => self.reading(taken),
        }
    }

    /// Waits for a value that this subscriber has not read. If the publisher is cut off it fails once,
    /// and the next call waits for it to come back.
    ///
    /// It sleeps through a restart that `RELINKS` acknowledges.
    pub fn changed(&mut self, deadline: Deadline) -> Result<Reading<T>, Error> {
        let promised = self.promised.take();
        let ended = self.take(|raw, seen, room| {
            block(raw.kernel(), &deadline, || raw.take_change(seen, room, promised))
        });
        self.change(ended)
    }

    /// [`changed`](Self::changed) as a future.
    pub fn changed_async(&mut self) -> impl Future<Output = Result<Reading<T>, Error>> {
        let mut turn = Turn::new(self.raw.kernel(), self.raw.at);
        poll_fn(move |task| {
            let promised = self.promised.get();
            let ended = self.take(|raw, seen, room| {
                turn.poll(task, Apart(|| raw.take_change(seen, room, promised)))
            });
            if is_pending(ended) {
                return Poll::Pending;
            }
            self.promised.set(None);
            Poll::Ready(self.change(ended))
        })
    }
}

impl<T> Ready for Subscriber<T> {
    fn is_ready(&self) -> bool {
        self.promised.set(self.raw.has_newer(self.seen));
        self.promised.get().is_some()
    }
}
