//! Latest values.

use core::marker::PhantomData;
use core::time::Duration;

use moc_hal::{Deadline, Interrupts};
use moc_kernel::{Config, Rank};

use crate::error::Error;
use crate::message::{Message, decoded, encoded, named, with_frame};
use crate::node::{Node, Ready};
use crate::raw::{self, Seen};
use crate::wait::{block, fairly, once, until};

/// Publishes values, each of which replaces the last.
pub struct Publisher<T>(pub(super) raw::Publisher, PhantomData<fn(T)>);
super::copyable!(Publisher);

/// Reads the newest value, and keeps it. A rank may have any number for one name.
#[derive(Clone)]
pub struct Subscriber<T> {
    raw: raw::Subscriber,
    seen: Seen,
    value: Option<T>,
}

/// A value that was published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Reading<T> {
    /// The value, whole.
    pub value: T,
    /// The time since it was published. Unless both cores' clocks are
    /// [shared](moc_hal::Clock::is_shared), it is the time since this subscriber first read it.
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
        Ok(Publisher(raw::Publisher::declare(self, named::<T>(name))?, PhantomData))
    }

    /// Subscribes to `name`, whichever rank publishes it.
    pub fn subscriber<T: Message + Clone>(self, name: &str) -> Result<Subscriber<T>, Error> {
        let raw = raw::Subscriber::declare(self, named::<T>(name))?;
        Ok(Subscriber { raw, seen: Seen::default(), value: None })
    }
}

impl<T: Message> Publisher<T> {
    /// Replaces the value, and wakes the subscribers. It never waits, and fails only if the value
    /// cannot be encoded.
    pub fn publish(&self, value: &T) -> Result<(), Error> {
        encoded(value, |frame| self.0.publish(frame))
    }
}

impl<T: Message + Clone> Subscriber<T> {
    fn take(&mut self) -> Result<(), Error> {
        with_frame::<T, _>(|frame| {
            let before = self.seen;
            let taken = self.raw.take(&mut self.seen, frame);
            if self.seen != before {
                self.value = taken.ok().and_then(|()| decoded(frame));
                return self
                    .value
                    .as_ref()
                    .map(drop)
                    .ok_or(Error::Malformed { peer: self.seen.source() });
            }
            taken
        })
    }

    fn reading(&self, taken: Result<(), Error>) -> Result<Reading<T>, Error> {
        let value = self.value.clone().ok_or(taken.err().unwrap_or(Error::Empty))?;
        let (age, is_live) = self.raw.standing(&self.seen);
        Ok(Reading { value, age, source: self.seen.source(), missed: self.seen.missed, is_live })
    }

    /// The newest value, without waiting. Once the publisher is lost, that is the last one read.
    /// Before there is one it fails, with [`Error::Empty`] if that is all that is wrong.
    pub fn latest(&mut self) -> Result<Reading<T>, Error> {
        let taken = once(self.raw.kernel(), || self.take());
        self.reading(taken)
    }

    /// Waits for a value that this subscriber has not read.
    pub fn changed(&mut self, deadline: Deadline) -> Result<Reading<T>, Error> {
        block(self.raw.kernel(), deadline, || self.take())?;
        self.reading(Ok(()))
    }

    /// [`changed`](Self::changed) as a future.
    pub async fn changed_async(&mut self) -> Result<Reading<T>, Error> {
        fairly(until(self.raw.kernel(), || self.take()).await).await?;
        self.reading(Ok(()))
    }
}

impl<T> Ready for Subscriber<T> {
    fn is_ready(&self) -> bool {
        self.raw.has_newer(self.seen)
    }
}
