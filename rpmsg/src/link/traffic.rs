//! One try at each call of an endpoint. The usual case is short, and all else is in a function apart.

use core::time::Duration;

use moc_hal::Interrupts;

use super::Link;
use super::slot::{Kind, NOWHERE, Slot};
use crate::endpoint::{Attempts, Endpoint, Received};
use crate::error::Error;
use crate::layout::Habits;
use crate::virtio::{Buffer, HEADER, Incoming};
use crate::wait::{Waitable, Waits};

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    /// Whether the link is up and has no duties, and the endpoint is open.
    #[inline(always)]
    fn is_calm(&self, end: &Endpoint<'_, Self>, is_sending: bool) -> bool {
        !self.needs_care.get()
            && end.slot.address.get() == end.address
            && self.virtio.is_intact(is_sending)
    }

    /// Sees to the link, for an endpoint that has to be open.
    #[inline(always)]
    fn tend_for(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        if end.slot.address.get() == end.address { self.tend() } else { Err(Error::Closed) }
    }

    /// Sends `bytes`, whatever duties there are.
    #[inline(never)]
    pub(super) fn post(&self, source: u32, destination: u32, bytes: &[u8]) -> Result<(), Error> {
        let mut buffer = Buffer::NONE;
        let room = self.virtio.reserve(&mut buffer)?;
        if bytes.len() > room {
            return Err(Error::TooLong { limit: room as u32 });
        }
        buffer.words.write(self.virtio.hal, HEADER, bytes);
        self.virtio.post(&buffer, source, destination, bytes.len());
        Ok(())
    }

    #[inline(always)]
    fn destination(end: &Endpoint<'_, Self>) -> u32 {
        end.destination.unwrap_or(end.slot.remote.get())
    }

    /// Says whether a message of `len` bytes may be sent now, if there is a buffer.
    #[inline(always)]
    pub(crate) fn may_send(&self, end: &Endpoint<'_, Self>, len: usize) -> Result<u32, Error> {
        let is_usual = len.wrapping_sub(1) < self.longest() && Self::destination(end) != NOWHERE;
        if !(is_usual && self.is_calm(end, true)) {
            self.may_send_with_care(end, len)?;
        }
        Ok(Self::destination(end))
    }

    #[inline(never)]
    fn may_send_with_care(&self, end: &Endpoint<'_, Self>, len: usize) -> Result<(), Error> {
        if len > self.longest() {
            return Err(Error::TooLong { limit: self.longest() as u32 });
        }
        if len == 0 && self.has(Habits::GREETS) {
            return Err(Error::NoBytes);
        }
        if end.destination == Some(NOWHERE) {
            return Err(Error::BadAddress { address: NOWHERE });
        }
        self.tend_for(end)?;
        if Self::destination(end) == NOWHERE {
            self.catch_up(end)?;
        }
        if Self::destination(end) == NOWHERE {
            return Err(Error::Unbound);
        }
        // An announcement or a greeting has to go first.
        if self.needs_care.get() { Err(Error::Full) } else { Ok(()) }
    }

    /// Where a draft of `len` bytes goes, which was begun when the link had so many `restarts`.
    pub(crate) fn may_finish(
        &self,
        end: &Endpoint<'_, Self>,
        len: usize,
        restarts: u32,
    ) -> Result<u32, Error> {
        self.check_since(restarts)?;
        match self.may_send(end, len) {
            // It has its buffer, and the duties that it had to follow are done.
            Err(Error::Full) => Ok(Self::destination(end)),
            result => result,
        }
    }

    /// Sorts what has come, and answers it.
    #[inline(always)]
    fn catch_up(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        self.checked(self.sort_for(end.slot))?;
        if self.needs_care.get() { self.tend() } else { Ok(()) }
    }

    /// Opens the endpoint's oldest message, which its caller has to release or lend.
    #[inline(always)]
    fn take(&self, end: &Endpoint<'_, Self>, message: &mut Incoming) -> Result<(), Error> {
        let slot = end.slot;
        let mut is_found = false;
        if slot.news.get() == 0 && self.is_calm(end, false) {
            let place = if slot.unread.get() == 0 { self.sorted.get() } else { 0 };
            match self.virtio.open(place, message) {
                Err(Error::Empty) if !self.is_stalled() => return Err(Error::Empty),
                Ok(()) if message.destination == end.address => {
                    is_found = message.len != 0 && !message.buffer.is_lent();
                }
                _ => {}
            }
        }
        if !is_found {
            self.take_with_care(end, message)?;
        }
        self.count_as_read(slot, message);
        if slot.kind.get() != Kind::Connected {
            slot.remote.set(message.source);
        }
        Ok(())
    }

    #[inline(never)]
    fn take_with_care(
        &self,
        end: &Endpoint<'_, Self>,
        message: &mut Incoming,
    ) -> Result<(), Error> {
        let tended = self.tend_for(end);
        if tended != Err(Error::Closed) {
            end.slot.tell_news()?;
        }
        tended?;
        if end.slot.unread.get() == 0 {
            self.catch_up(end)?;
            end.slot.tell_news()?;
        }
        match end.slot.unread.get() {
            0 => Err(Error::Empty),
            _ => self.checked(self.open_oldest(end.slot, message)),
        }
    }

    /// Lends the endpoint's oldest message, and gives the count of restarts.
    pub(crate) fn try_lend(
        &self,
        end: &Endpoint<'_, Self>,
        message: &mut Incoming,
    ) -> Result<u32, Error> {
        self.masked(|| {
            self.take(end, message)?;
            self.lend(message);
            Ok(self.restarts.get())
        })
    }

    /// Whether the link is up, and has not started anew since it had so many `restarts`.
    pub(crate) fn check_since(&self, restarts: u32) -> Result<(), Error> {
        let is_calm =
            !self.needs_care.get() && self.virtio.is_intact(false) && self.virtio.is_intact(true);
        let tended = if is_calm { Ok(()) } else { self.tend() };
        if self.restarts.get() == restarts { tended } else { Err(Error::Restarted) }
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Waitable for Link<H, IS_HOST, N> {
    type Hal = H;

    #[inline(always)]
    fn hal(&self) -> &H {
        self.virtio.hal
    }

    #[inline(always)]
    fn waits(&self) -> &Waits {
        &self.waits
    }

    #[inline(always)]
    fn needs_timer(&self, lack: Error) -> bool {
        self.masked(|| match lack {
            Error::Down => self.has(Habits::STARTS_SILENTLY),
            Error::Full => self.has(Habits::FREES_SILENTLY),
            _ => self.is_in_grace() || self.needs_care.get() && self.has(Habits::FREES_SILENTLY),
        })
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Attempts for Link<H, IS_HOST, N> {
    type Slot = Slot;

    #[inline(always)]
    fn try_send(end: &Endpoint<'_, Self>, bytes: &[u8]) -> Result<(), Error> {
        let link = end.link;
        link.masked(|| match link.post(end.address, link.may_send(end, bytes.len())?, bytes) {
            Ok(()) => Ok(()),
            failed => link.checked(failed),
        })
    }

    #[inline(always)]
    fn try_receive(
        end: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        let (link, mut message) = (end.link, Incoming::NONE);
        link.masked(|| {
            link.take(end, &mut message)?;
            *received = Received { len: message.len, source: message.source };
            message.read(link.hal(), 0, into);
            link.release(&message.buffer);
            Ok(())
        })
    }

    fn is_ready(end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let (link, slot) = (end.link, end.slot);
        link.masked(|| {
            let found = link.tend_for(end).and_then(|()| link.catch_up(end));
            if slot.unread.get() | slot.news.get() != 0 {
                Ok(())
            } else {
                found.and(Err(Error::Empty))
            }
        })
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Endpoint<'_, Link<H, IS_HOST, N>> {
    /// Its own address.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// Where its messages go, if it knows that.
    pub fn remote(&self) -> Option<u32> {
        Some(self.link.masked(|| Link::destination(self))).filter(|&address| address != NOWHERE)
    }

    /// The same endpoint, but sending to `address` whatever it has heard.
    #[must_use]
    pub fn to(self, address: u32) -> Self {
        Self { destination: Some(address), ..self }
    }

    /// Sets for how long its unread messages may hold every buffer while another endpoint waits. After that
    /// it loses the oldest. It starts with a second, and with `Duration::MAX` it never loses any.
    pub fn set_grace(&self, grace: Duration) {
        let hal = self.link.hal();
        let ticks = hal.after(grace).ticks_left(hal.now()).unwrap_or(u64::MAX);
        self.link.masked(|| self.slot.grace.set(ticks));
        self.link.virtio.wake_tasks();
    }

    /// How many of its messages were dropped unread: for other endpoints' sake, or as the link started anew.
    pub fn dropped(&self) -> u32 {
        self.link.masked(|| self.slot.dropped.get())
    }

    /// Closes it, drops what it has not read, and withdraws its name. Calls through copies of it then give
    /// [`Error::Closed`].
    pub fn close(self) {
        let (link, slot) = (self.link, self.slot);
        link.masked(|| {
            if link.tend_for(&self) == Err(Error::Closed) {
                return;
            }
            while slot.unread.get() != 0 && link.virtio.state().is_ok() {
                link.count_undelivered();
                let _ = link.checked(link.drop_oldest(slot));
            }
            slot.unread.set(0);
            link.shut(slot);
        });
    }
}
