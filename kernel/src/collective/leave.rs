//! Leaving a collective whose counts differ, so that the next one works with no recovery.
//!
//! A member that finds the difference tells all others that it has left. One that waits for it then
//! leaves too, and the rest finish. What stays unreceived is dropped when a later collective has to wait.

use moc_hal::Hal;

use super::{LEFT, RECOVERY, TAG_BODY, notice};
use crate::comm::{Communicator, is_earlier};
use crate::config::{Config, Peer};
use crate::error::Error;
use crate::send::Mode;
use crate::wire::envelope::Label;
use crate::wire::lane::Reply;

/// Whether `tag` is that of a collective in the communicator's sequence.
fn is_in_sequence(tag: u32) -> bool {
    tag >> 31 == 0
}

/// A collective under way, whatever drives it, so that a program links this code once.
pub(super) struct Round<'a, C: Config, H: Hal + 'static> {
    pub comm: &'a Communicator<C, H>,
    pub label: Label,
}

impl<C: Config, H: Hal> Round<'_, C, H> {
    /// What a member says as it leaves this collective.
    fn farewell(&self) -> Option<Label> {
        let context = self.label.context;
        is_in_sequence(self.label.tag)
            .then_some(Label { context, tag: LEFT | self.label.tag & TAG_BODY })
    }

    /// Whether a message is of a collective that has ended here. Only one that runs alone can tell.
    fn is_leftover(&self, Label { context, tag }: Label) -> bool {
        context == self.label.context
            && (is_in_sequence(tag) || tag & !TAG_BODY == LEFT)
            && is_in_sequence(self.label.tag)
            && self.comm.history().is_running_alone()
            && is_earlier(tag & TAG_BODY, self.label.tag & TAG_BODY)
    }

    /// Whether a member has left this collective, or has gone on to recovery instead.
    #[inline(never)]
    pub fn has_left(&self, peer: Peer<C>) -> bool {
        let (epoch, ours) = (self.comm.history().epoch(), self.label.context);
        let is_parting = |label @ Label { context, tag }| {
            context == ours && tag & !TAG_BODY == RECOVERY && tag & TAG_BODY > epoch
                || Some(label) == self.farewell()
        };
        let has = |wanted: &dyn Fn(Label) -> bool| {
            self.comm.kernel().with(|engine| engine.has_unmatched(peer, wanted))
        };
        has(&|label| is_parting(label) || self.is_leftover(label)) && {
            self.drop_leftovers();
            has(&is_parting)
        }
    }

    /// Drops the leftovers that have come. No later collective may have to wait, and a sender's `flush` would.
    #[inline(never)]
    pub fn drop_leftovers(&self) {
        let is_leftover = &mut |_, label| self.is_leftover(label);
        self.comm.kernel().with(|engine| engine.purge(Reply::Delivered, is_leftover));
    }

    /// Gives the real cause of a failure, and tells the others if counts differ. That has to come before
    /// this rank withdraws a message, which would otherwise call for recovery.
    #[cold]
    #[inline(never)]
    pub fn leave(&self, error: Error) -> Error {
        let (kernel, history, group) = (self.comm.kernel(), self.comm.history(), self.comm.group());
        let Some(label) = self.farewell() else { return error };
        let mut others = group.members().filter(|peer| *peer != group.own());
        let has_left = |peer| kernel.with(|engine| engine.has_unmatched(peer, |it| it == label));
        let follows =
            error == Error::NeedsRecovery && history.is_sound() && others.clone().any(has_left);
        if error != Error::Counts && !follows {
            return error;
        }
        let tell = |peer| notice::send(kernel, peer, label, Mode::Buffered);
        if history.note_farewell(label.tag) && others.try_for_each(tell).is_err() {
            history.give_up();
        }
        Error::Counts
    }

    /// Ends a collective that has failed, and gives the real cause.
    #[cold]
    #[inline(never)]
    pub fn fail(&self, error: Error) -> Error {
        let error = self.leave(error);
        if error != Error::Counts || !is_in_sequence(self.label.tag) {
            self.comm.history().give_up();
        }
        error
    }
}
