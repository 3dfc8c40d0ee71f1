//! Getting a communicator's collectives back in step.

use moc_hal::{Deadline, Hal};

use super::{FIRST_SEQUENCE, RECOVERY, TAG_BODY, update};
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
        if let Some(peer) =
            comm.group.members().find(|peer| engine.links[*peer].phase == Phase::Down)
        {
            return Err(engine.links[peer].loss());
        }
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
        let losses = kernel.with(|engine| engine.losses);
        update(&self.history, |history| {
            (history.epoch, history.broken) = ((history.epoch + 1).min(TAG_BODY), true);
        });
        let members = self.group.members().fold(0, |set, peer| set | 1 << peer);
        let others = members & !(1 << kernel.hal().rank());
        let mut recovery = Recovery { comm: self, others, told: 0, heard: 0, sending: None };
        let mut agreed = Ok(false);
        kernel.wait(deadline, None, &mut || {
            agreed = kernel.with(|engine| recovery.advance(engine));
            agreed != Ok(false)
        });
        if !agreed? {
            return Err(Error::TimedOut);
        }
        update(&self.history, |history| {
            (history.sequence, history.losses_seen, history.broken) =
                (FIRST_SEQUENCE, losses, false);
        });
        Ok(())
    }
}
