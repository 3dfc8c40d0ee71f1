//! One try at each call of an endpoint: the short way for the usual case, and the way that sees to everything.

use core::time::Duration;

use moc_hal::Interrupts;

use super::slot::{Kind, Slot};
use super::state::Link;
use crate::endpoint::{Attempts, Endpoint, NOWHERE, Received, UNUSUAL};
use crate::error::Error;
use crate::layout::Habits;
use crate::virtio::{HEADER, Header};
use crate::wait::{self, Waitable, Waits};

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    /// Whether the link is up, has no duties and holds no buffer that way, and the endpoint is open and
    /// has no news.
    #[inline(always)]
    pub(super) fn is_usual(&self, end: &Endpoint<'_, Self>, is_sending: bool) -> bool {
        self.is_usual[usize::from(is_sending)].get()
            && end.slot.address.get() == end.address
            && if is_sending { !end.slot.has_news_for_send() } else { end.slot.news.get() == 0 }
            && self.virtio.is_intact(is_sending)
    }

    /// Sees to the link, for an endpoint that has to be open.
    #[inline(always)]
    pub(super) fn tend_for(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        if end.slot.address.get() == end.address { self.tend() } else { Err(Error::Closed) }
    }

    /// Sends `bytes`, whatever duties there are.
    #[inline(never)]
    pub(super) fn post(&self, source: u32, destination: u32, bytes: &[u8]) -> Result<(), Error> {
        let room = self.virtio.reserve()?;
        if bytes.len() > room {
            return Err(Error::TooLong { limit: room as u32 });
        }
        self.virtio.hand.words.get().write(self.virtio.hal, HEADER, bytes);
        self.virtio.post(source, destination, bytes.len());
        Ok(())
    }

    #[inline(always)]
    pub(super) fn destination(end: &Endpoint<'_, Self>) -> u32 {
        if end.destination == NOWHERE { end.slot.remote.get() } else { end.destination }
    }

    #[inline(always)]
    pub(super) fn check_len(&self, len: usize) -> Result<(), Error> {
        if len > self.longest() {
            return Err(Error::TooLong { limit: self.longest() as u32 });
        }
        if len == 0 && self.has(Habits::GREETS) { Err(Error::NoBytes) } else { Ok(()) }
    }

    /// Says whether the endpoint may send now, if there is a buffer.
    #[inline(always)]
    pub(super) fn may_send(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let mut found = self.tend_for(end);
        if found.is_ok() && Self::destination(end) == NOWHERE {
            found = wait::if_any(self.catch_up(end.slot, NOWHERE)).map(drop);
        }
        // What was meant for the peer that is gone must not go to the next unasked.
        if !matches!(found, Err(Error::Closed | Error::Failed { .. })) {
            end.slot.tell_sender()?;
        }
        found?;
        if Self::destination(end) == NOWHERE {
            return Err(Error::Unbound);
        }
        // An announcement or a greeting has to go first.
        if self.needs_care.get() { Err(Error::Full) } else { Ok(()) }
    }

    /// Sorts and answers what has come, for an endpoint that waits, until it has a message to `wanted` in hand.
    #[inline(never)]
    fn catch_up(&self, slot: &Slot, wanted: u32) -> Result<(), Error> {
        match self.sort(wanted) {
            Err(Error::Empty) => self.make_way_for(slot)?,
            found => return found,
        }
        self.tend().and(Err(Error::Empty))
    }

    /// Has the endpoint answer the `source` of the message that it takes.
    #[inline(always)]
    pub(super) fn follow(slot: &Slot, source: u32) {
        if slot.kind.get() != Kind::Connected || slot.seeks_peer() {
            slot.remote.set(source);
        }
    }

    /// Takes in hand the endpoint's oldest message, which its caller has to release or lend.
    #[inline(always)]
    pub(super) fn take(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let (slot, mut found) = (end.slot, self.tend_for(end));
        if found.is_ok() && !slot.has_news() {
            found = match slot.unread.get() {
                0 => self.catch_up(slot, end.address),
                _ => self.take_oldest(slot),
            };
            if found.is_ok() {
                Self::follow(slot, self.virtio.hand.source.get());
                return found;
            }
        }
        match found {
            Err(Error::Closed | Error::Failed { .. }) => found,
            _ if slot.has_news() => Err(slot.tell_news()),
            _ => found,
        }
    }

    /// Says whether the endpoint can take the next message the short way.
    #[inline(always)]
    pub(super) fn pick(&self, end: &Endpoint<'_, Self>, header: Header) -> Result<(), Error> {
        if header.len != 0 && header.destination == end.address {
            return Ok(());
        }
        let may_leave = ENDPOINTS > 1 && header.len != 0 && self.may_leave(header.destination);
        Err(if may_leave { Error::Empty } else { UNUSUAL })
    }

    /// Whether a message to another endpoint can stay in the ring, for that one to take the short way.
    #[inline(never)]
    fn may_leave(&self, destination: u32) -> bool {
        let rx = &self.virtio.rx;
        // The next message brings a kick of its own.
        rx.pending(self.virtio.hal) == 1 && rx.count() > 1 && self.slot_at(destination).is_some()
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
        self.hal().masked(|| {
            if let Error::Down = lack {
                return self.has(Habits::STARTS_SILENTLY);
            }
            let is_full = matches!(lack, Error::Full);
            (is_full || self.needs_care.get()) && self.has(Habits::FREES_SILENTLY)
                || !is_full && self.is_in_grace()
        })
    }
}

impl<H: Interrupts, const IS_HOST: bool, const N: usize> Attempts for Link<H, IS_HOST, N> {
    type Slot = Slot;

    #[inline(always)]
    fn send_quickly(end: &Endpoint<'_, Self>, bytes: &[u8]) -> bool {
        end.link.hal().masked(
            #[inline(always)]
            || {
                let (link, destination) = (end.link, Self::destination(end));
                link.is_usual(end, true)
                    && destination != NOWHERE
                    && bytes.len().wrapping_sub(1) < link.longest()
                    && link.virtio.try_post(end.address, destination, bytes).is_some()
            },
        )
    }

    #[inline(always)]
    fn try_send(end: &Endpoint<'_, Self>, bytes: &[u8]) -> Result<(), Error> {
        end.link.attempt(|link| {
            link.check_len(bytes.len())?;
            link.may_send(end)?;
            link.post(end.address, Self::destination(end), bytes)
        })
    }

    #[inline(always)]
    fn receive_quickly(
        end: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        end.link.hal().masked(
            #[inline(always)]
            || {
                let (link, slot) = (end.link, end.slot);
                if !link.is_usual(end, false) {
                    return Err(UNUSUAL);
                }
                link.virtio.try_deliver(
                    #[inline(always)]
                    |header| {
                        link.pick(end, header)?;
                        let into = into.get_mut(..header.len).ok_or(UNUSUAL)?;
                        Self::follow(slot, header.source);
                        *received = Received { len: header.len, source: header.source };
                        Ok(into)
                    },
                )
            },
        )
    }

    #[inline(always)]
    fn try_receive(
        end: &Endpoint<'_, Self>,
        into: &mut [u8],
        received: &mut Received,
    ) -> Result<(), Error> {
        end.link.attempt(|link| {
            link.take(end)?;
            *received =
                Received { len: link.virtio.hand.len.get(), source: link.virtio.hand.source.get() };
            link.virtio.read(into);
            link.release();
            Ok(())
        })
    }

    fn is_ready(end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let slot = end.slot;
        end.link.attempt(|link| {
            match link.tend_for(end).and_then(|()| link.catch_up(slot, NOWHERE)) {
                Err(lack) if lack.may_pass() && slot.unread.get() | slot.news.get() != 0 => Ok(()),
                found => found,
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
        Some(self.link.hal().masked(|| Link::destination(self)))
            .filter(|&address| address != NOWHERE)
    }

    /// The same endpoint, but sending to `address` whatever it has heard. RPMsg's address for any,
    /// `u32::MAX`, undoes that.
    #[must_use]
    pub fn to(self, address: u32) -> Self {
        Self { destination: address, ..self }
    }

    /// Sets for how long its unread messages may hold every buffer while another endpoint waits. After that
    /// it loses the oldest. It starts with a second, and with `Duration::MAX` it never loses any.
    ///
    /// Until it reads again, it then loses its oldest whenever the ring is full, with no further
    /// wait. With a grace of zero, the link's `poll` makes room too.
    pub fn set_grace(&self, grace: Duration) {
        let hal = self.link.hal();
        let ticks = hal.after(grace).ticks_left(hal.now()).unwrap_or(u64::MAX);
        hal.masked(|| {
            if self.slot.address.get() == self.address {
                self.slot.grace.set(ticks);
            }
        });
        self.link.virtio.wake_tasks();
    }

    /// How many of its messages were dropped unread: for other endpoints' sake, or as the link started anew.
    pub fn dropped(&self) -> u32 {
        self.link.hal().masked(|| self.slot.dropped.get())
    }

    /// Closes it, drops what it has not read, and withdraws its name. Calls through copies of it then give
    /// [`Error::Closed`], unless its address has been opened again.
    pub fn close(self) {
        let slot = self.slot;
        // If the link is down or broken, the other endpoints' calls say so.
        let _ = self.link.attempt(|link| {
            let mut result = link.tend_for(&self);
            if result != Err(Error::Closed) {
                while result.is_ok() && slot.unread.get() != 0 {
                    link.count_undelivered();
                    result = link.take_oldest(slot).map(|()| link.release());
                }
                link.shut(slot);
            }
            result.and_then(|()| link.tend())
        });
    }
}
