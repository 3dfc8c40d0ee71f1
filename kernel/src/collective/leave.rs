//! Leaving a collective whose counts differ, so that the next one works with no recovery.
//!
//! A member that finds the difference tells the others that it has left. One that waits for it then
//! leaves too, and the rest finish. What stays unreceived is dropped when a later collective has to wait.

use core::cell::Cell;

use moc_hal::Hal;

use super::{MARK, Mark, NUMBERED, RECOVERY, TAG_BODY, has_mark, notice};
use crate::comm::{Communicator, is_earlier};
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::send::Mode;
use crate::wire::envelope::Label;
use crate::wire::lane::Reply;

/// Whether `tag` is that of a collective in the communicator's sequence.
fn is_in_sequence(tag: u32) -> bool {
    tag < NUMBERED
}

/// Why a member will do no more of this rank's schedule.
#[derive(Clone, Copy)]
pub(super) enum Parting {
    Counts,
    Recovery,
}

/// A collective under way, whatever drives it, so that a program links this code once.
pub(super) struct Round<'a, C: Config, H: Hal + 'static> {
    pub comm: &'a Communicator<C, H>,
    /// That of its next message.
    pub tag: Cell<u32>,
}

impl<C: Config, H: Hal> Round<'_, C, H> {
    pub fn label(&self) -> Label {
        Label { context: self.comm.group().context().collective(), tag: self.tag.get() }
    }

    /// Whether `peer` has an unmatched message in the collectives' context, with a `wanted` tag.
    fn has(&self, peer: Peer<C>, wanted: fn(&Self, u32) -> bool) -> bool {
        let wanted = |it: Label| it.context == self.label().context && wanted(self, it.tag);
        self.comm.kernel().with(|engine| engine.has_unmatched(peer, wanted))
    }

    /// Whether a message is of this collective, but its sender has left or follows another schedule.
    fn is_astray(&self, tag: u32) -> bool {
        has_mark(tag) && tag != self.tag.get() && tag | MARK == self.tag.get() | MARK
    }

    fn is_farewell(&self, tag: u32) -> bool {
        has_mark(tag) && tag == self.tag.get() | Mark::Left as u32
    }

    fn is_recovery(&self, tag: u32) -> bool {
        tag & !TAG_BODY == RECOVERY && tag & TAG_BODY > self.comm.history().epoch()
    }

    /// Whether a message is of a collective that has ended here. Only one that runs alone can tell.
    fn is_leftover(&self, tag: u32) -> bool {
        is_in_sequence(tag | self.tag.get())
            && self.comm.history().is_running_alone()
            && is_earlier(tag & TAG_BODY, self.tag.get() & TAG_BODY)
    }

    /// Whether a member has parted from this rank.
    pub fn parting(&self, peer: Peer<C>) -> Option<Parting> {
        if !self
            .has(peer, |it, tag| it.is_astray(tag) || it.is_recovery(tag) || it.is_leftover(tag))
        {
            return None;
        }
        self.drop_leftovers();
        if self.has(peer, Self::is_astray) {
            return Some(Parting::Counts);
        }
        self.has(peer, Self::is_recovery).then_some(Parting::Recovery)
    }

    /// Drops the leftovers that have come. No later collective may have to wait, and a sender's `flush` would.
    pub fn drop_leftovers(&self) {
        let is_leftover =
            &mut |_, it: Label| it.context == self.label().context && self.is_leftover(it.tag);
        self.comm.kernel().with(|engine| engine.purge(Reply::Delivered, is_leftover));
    }

    /// Gives the real cause of a failure, and tells the others if counts differ. That has to come before
    /// this rank withdraws a message, which would otherwise call for recovery.
    pub fn leave(&self, error: Error) -> Error {
        let (history, group) = (self.comm.history(), self.comm.group());
        let has_left = |peer| self.has(peer, Self::is_farewell);
        let follows =
            error == Error::NeedsRecovery && history.is_sound() && group.members().any(has_left);
        if error != Error::Counts && !follows {
            return error;
        }
        let tag = self.tag.get();
        if has_mark(tag) && !self.is_farewell(tag) {
            self.tag.set(tag | Mark::Left as u32);
            // One that has left needs no word, and what it has not received may hold every ID.
            for peer in group.members().filter(|peer| *peer != group.own() && !has_left(*peer)) {
                if notice::send(self.comm.kernel(), peer, self.label(), Mode::Buffered).is_err() {
                    history.give_up();
                }
            }
        }
        Error::Counts
    }

    /// Ends a collective that has failed, and gives the real cause.
    pub fn fail(&self, error: Error) -> Error {
        let error = self.leave(error);
        if error != Error::Counts || !has_mark(self.tag.get()) {
            self.comm.history().give_up();
        }
        error
    }
}
