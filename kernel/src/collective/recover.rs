//! Getting a communicator's collectives back in step.

use moc_hal::{Deadline, Hal};

use super::{FIRST_SEQUENCE, History, RECOVERY, TAG_BODY, update};
use crate::buffer::Buffer;
use crate::comm::Communicator;
use crate::config::Config;
use crate::engine::{Call, Engine, Flags, Phase, Ticket};
use crate::error::Error;
use crate::names::Status;

/// An agreement on a new epoch. Each member tells every other the highest that it has heard of,
/// and is done once all have told it the same. Epochs only rise, so a member that gave up half way
/// can simply try again.
struct Recovery<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    /// Sets of ranks in the world: the other members, and those that have this epoch from us or
    /// have given it to us.
    others: u32,
    told: u32,
    heard: u32,
    sending: Option<Ticket>,
}

impl<C: Config, H: Hal> Recovery<'_, C, H> {
    fn advance(&mut self, engine: &mut Engine<C, H>) -> Result<bool, Error> {
        let (comm, context) = (self.comm, self.comm.group.context.collective());
        // Leftovers go even if a member is down, since they hold their senders' room.
        engine.purge(&mut |peer, found, tag| {
            if found != context {
                return false;
            }
            if tag & RECOVERY != RECOVERY {
                // Whatever a member sent before it agreed is left over.
                return self.heard >> peer & 1 == 0;
            }
            if tag & TAG_BODY > comm.history.get().epoch {
                update(&comm.history, |history| history.epoch = tag & TAG_BODY);
                (self.told, self.heard) = (0, 0);
            }
            self.heard |= u32::from(tag & TAG_BODY == comm.history.get().epoch) << peer;
            true
        });
        if let Some(peer) =
            comm.group.members().find(|peer| engine.links[*peer].phase == Phase::Down)
        {
            return Err(engine.links[peer].loss());
        }
        loop {
            if let Some(ticket) = self.sending {
                if !engine.is_finished(ticket) {
                    return Ok(false);
                }
                self.sending = None;
                engine.finish(ticket, &mut { Status::EMPTY })?;
            }
            let Some(peer) =
                comm.group.members().find(|peer| (self.others & !self.told) >> peer & 1 != 0)
            else {
                return Ok(self.others & !self.heard == 0);
            };
            let tag = RECOVERY | comm.history.get().epoch;
            let call =
                Call { buffer: Buffer::EMPTY, tag, context, peer, flags: Flags::empty(), scope: 0 };
            // SAFETY: the buffer is empty.
            match unsafe { engine.start_send(&call) } {
                Ok(ticket) => (self.sending, self.told) = (Some(ticket), self.told | 1 << peer),
                Err(Error::Full(_)) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }
}

impl<C: Config, H: Hal> Drop for Recovery<'_, C, H> {
    fn drop(&mut self) {
        if let Some(ticket) = self.sending {
            self.comm.kernel.give_up(ticket);
        }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Gets the collectives working again after one has failed, and drops what it left behind.
    ///
    /// Every member calls it, a restarted one too, after acknowledging any restarts. A member that
    /// is still in a collective gets [`Error::NeedsRecovery`] there. If it fails, call it again.
    /// A restarted rank has only the world, so make other communicators anew.
    pub fn recover(&self, deadline: Deadline) -> Result<(), Error> {
        let kernel = self.kernel;
        // A restart that is noticed only after some members were told would cost a second epoch.
        kernel.with(|engine| {
            self.group.members().for_each(|peer| engine.audit(peer));
            self.is_intact(engine);
        });
        let mut history = self.history.get();
        if !history.resumable {
            (history.epoch, history.told, history.heard) =
                ((history.epoch + 1).min(TAG_BODY), 0, 0);
        }
        self.history.set(History { broken: true, resumable: false, ..history });
        let History { told, heard, .. } = history;
        let members = self.group.members().fold(0, |set, peer| set | 1 << peer);
        let others = members & !(1 << kernel.hal().rank());
        let mut recovery = Recovery { comm: self, others, told, heard, sending: None };
        let mut agreed = Ok(false);
        kernel.wait(deadline, None, &mut || {
            agreed = kernel.with(|engine| recovery.advance(engine));
            agreed != Ok(false)
        });
        update(&self.history, |history| match agreed {
            Ok(true) => (history.sequence, history.broken) = (FIRST_SEQUENCE, false),
            // Others may have finished on what this rank told them, so it keeps to that epoch.
            _ => {
                (history.told, history.heard) = (recovery.told, recovery.heard);
                history.resumable = recovery.sending.is_none();
            }
        });
        if agreed? { Ok(()) } else { Err(Error::TimedOut) }
    }
}
