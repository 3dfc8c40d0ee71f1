//! Buffers that the application has for a while, to read or write a message in place.

use moc_hal::{Hal, Interrupts};

use super::state::Link;
use crate::endpoint::{Endpoint, NOWHERE};
use crate::error::Error;
use crate::memory::Words;
use crate::virtio::HEADER;

/// A buffer that is lent, and how much of it is a message.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    pub words: Words,
    entry: usize,
    /// The link's count of restarts when it was lent.
    restarts: u32,
    pub len: usize,
}

impl Loan {
    /// The address of the message.
    #[inline(always)]
    pub fn payload(&self) -> usize {
        self.words.span().address() + HEADER
    }

    /// Writes back what a slice has left in the cache, before that can be dropped or the message shrinks.
    #[inline(always)]
    pub fn clean(&self, hal: &impl Hal) {
        hal.clean(self.payload(), self.len);
    }
}

impl<H: Interrupts, const IS_HOST: bool, const ENDPOINTS: usize> Link<H, IS_HOST, ENDPOINTS> {
    #[inline(always)]
    fn loan(&self, (words, entry): (Words, usize), len: usize) -> Loan {
        Loan { words, entry, restarts: self.restarts.get(), len }
    }

    #[inline(always)]
    fn in_hand(&self) -> (Words, usize) {
        (self.virtio.hand.words.get(), self.virtio.hand.entry.get())
    }

    /// Lends the endpoint's oldest message, and gives its source.
    #[inline(always)]
    pub(crate) fn lend_message(&self, end: &Endpoint<'_, Self>) -> Result<(Loan, u32), Error> {
        self.virtio.hal.masked(
            #[inline(always)]
            || {
                self.take_to_lend(end)?;
                let hand = &self.virtio.hand;
                Ok((self.loan(self.in_hand(), hand.len.get()), hand.source.get()))
            },
        )
    }

    #[inline(never)]
    fn take_to_lend(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let hand = &self.virtio.hand;
        if !cfg!(least_code) && self.is_usual(end, false) {
            let lent = self.virtio.try_lend(
                #[inline(always)]
                |header| {
                    hand.source.set(header.source);
                    hand.len.set(header.len);
                    self.pick(end, header)
                },
            );
            match lent {
                Ok(buffer) => {
                    Self::follow(end.slot, hand.source.get());
                    self.sorted.set(1);
                    self.note_sole(false, buffer);
                    return Ok(());
                }
                Err(Error::Empty) => return Err(Error::Empty),
                Err(_) => {}
            }
        }
        self.take_to_lend_with_care(end)
    }

    #[inline(never)]
    fn take_to_lend_with_care(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        self.attempt(|link| link.take(end).map(|()| link.keep(true)))
    }

    /// Has in hand a buffer that was lent the short way.
    #[inline(always)]
    fn note_sole(&self, is_sending: bool, (words, entry): (Words, usize)) {
        self.virtio.hand.words.set(words);
        self.virtio.hand.entry.set(entry);
        self.is_usual[usize::from(is_sending)].set(false);
    }

    /// Lends a buffer for a message of the endpoint's.
    #[inline(always)]
    pub(crate) fn lend_room(&self, end: &Endpoint<'_, Self>) -> Result<Loan, Error> {
        self.virtio.hal.masked(
            #[inline(always)]
            || self.reserve_to_lend(end).map(|()| self.loan(self.in_hand(), 0)),
        )
    }

    #[inline(never)]
    fn reserve_to_lend(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        let is_usual =
            !cfg!(least_code) && self.is_usual(end, true) && Self::destination(end) != NOWHERE;
        if is_usual && let Some(buffer) = self.virtio.try_lend_room() {
            self.note_sole(true, buffer);
            return Ok(());
        }
        self.reserve_to_lend_with_care(end)
    }

    #[inline(never)]
    fn reserve_to_lend_with_care(&self, end: &Endpoint<'_, Self>) -> Result<(), Error> {
        self.attempt(|link| {
            link.may_send(end)?;
            link.virtio.reserve().map(|_| link.virtio.hold(true, true))
        })
    }

    /// Says whether the link is up, and has not started anew since the loan.
    #[inline(always)]
    pub(crate) fn check_loan(&self, loan: &Loan) -> Result<(), Error> {
        let tended = self.tend();
        if self.restarts.get() == loan.restarts { tended } else { Err(Error::Restarted) }
    }

    /// Whether a loan can end the short way.
    #[inline(always)]
    fn is_sole(&self, is_sending: bool, loan: &Loan) -> bool {
        !cfg!(least_code)
            && !self.needs_care.get()
            && self.restarts.get() == loan.restarts
            && self.virtio.holds_one(is_sending)
            && self.virtio.is_intact(is_sending)
    }

    #[inline(always)]
    fn give_sole(&self, is_sending: bool, loan: &Loan) {
        self.virtio.give_sole(is_sending, loan.words, loan.entry);
        self.is_usual[usize::from(is_sending)].set(self.virtio.is_in_step(is_sending));
    }

    /// Takes a lent buffer in hand again, and lets `finish` see to it.
    #[inline(never)]
    fn reclaim(&self, is_sending: bool, loan: &Loan, finish: impl FnOnce()) -> Result<(), Error> {
        self.attempt(|link| {
            link.check_loan(loan)?;
            link.virtio.find(is_sending, loan.words, loan.entry).map(|()| finish())
        })
    }

    /// Gives back a message's buffer. If the link has started anew or is broken, the next receive says so.
    #[inline(never)]
    pub(crate) fn return_message(&self, loan: &Loan) {
        self.virtio.hal.masked(
            #[inline(always)]
            || match self.is_sole(false, loan) {
                true => {
                    self.sorted.set(0);
                    self.give_sole(false, loan);
                }
                false => _ = self.reclaim(false, loan, || self.release()),
            },
        );
    }

    /// [`lend_message`](Self::lend_message) for a stream, with how much of it an earlier one has read.
    pub(crate) fn lend_rest<T>(
        &self,
        end: &Endpoint<'_, Self>,
        lend: impl FnOnce() -> Result<T, Error>,
    ) -> Result<(T, usize), Error> {
        self.virtio.hal.masked(|| {
            let read = end.slot.read.get() as usize;
            lend().map(|message| (message, read))
        })
    }

    /// Makes a lent message unread again from byte `read` on. If the endpoint has such a one already, this is lost.
    #[inline(never)]
    pub(crate) fn return_rest(&self, end: &Endpoint<'_, Self>, loan: &Loan, read: usize) {
        let slot = end.slot;
        let _ = self.reclaim(false, loan, || match slot.address.get() == end.address {
            true if slot.read.get() == 0 => {
                slot.unread.set(slot.unread.get() + 1);
                slot.read.set(read as u32);
                self.keep(false);
                self.virtio.wake_tasks();
            }
            is_open => {
                if is_open {
                    slot.lose()
                } else {
                    self.count_undelivered()
                }
                self.release();
            }
        });
    }

    /// Keeps a buffer that was not sent for the next message, unless the link has started anew or is broken.
    pub(crate) fn return_room(&self, loan: &Loan) {
        // Its lines are not dropped, since after a restart they may be another draft's.
        loan.clean(self.virtio.hal);
        let _ = self.reclaim(true, loan, || {
            self.virtio.hold(true, false);
            self.virtio.wake_tasks();
        });
    }

    /// Sends what has been written in a lent buffer. The duties that it has to follow were done before the loan.
    #[inline(never)]
    pub(crate) fn post_loan(&self, end: &Endpoint<'_, Self>, loan: &Loan) -> Result<(), Error> {
        self.check_len(loan.len)?;
        loan.clean(self.virtio.hal);
        self.virtio.hal.masked(
            #[inline(always)]
            || match Self::destination(end) {
                _ if end.slot.address.get() != end.address => Err(Error::Closed),
                NOWHERE => self.attempt(|link| link.check_loan(loan)).and(Err(Error::Withdrawn)),
                destination if self.is_sole(true, loan) => {
                    self.virtio.address(loan.words, end.address, destination, loan.len);
                    self.give_sole(true, loan);
                    Ok(())
                }
                destination => self
                    .reclaim(true, loan, || self.virtio.post(end.address, destination, loan.len)),
            },
        )
    }
}
