//! Getting a communicator's collectives back in step.

use moc_hal::{Deadline, Hal};

use super::{RECOVERY, TAG_BODY, notice};
use crate::comm::{Agreement, Communicator};
use crate::config::{Config, Peer};
use crate::engine::Pass;
use crate::error::Error;
use crate::names::Status;
use crate::operation::Running;
use crate::send::Mode;
use crate::slab::RankSet;
use crate::wire::envelope::Label;
use crate::wire::lane::Reply;

/// An agreement on a new epoch. Each member tells every other the highest that it has heard of,
/// and is done once all have told it the same. Epochs only rise, so a member that gave up half way
/// can simply try again.
struct Recovery<'a, C: Config, H: Hal + 'static> {
    comm: &'a Communicator<C, H>,
    agreement: Agreement,
    sending: Option<Running<'a, C, H>>,
    /// The kernel's count of lost peers as this call began.
    losses: u32,
}

impl<C: Config, H: Hal> Recovery<'_, C, H> {
    /// Takes in what the members have said, and drops what their failed collectives have left.
    fn listen(&mut self) -> Result<(), Error> {
        let (comm, context) = (self.comm, self.comm.group().context().collective());
        let (history, agreement, losses) = (comm.history(), &mut self.agreement, self.losses);
        comm.kernel().with(|engine| {
            // Leftovers go even if a member is down, since they hold their senders' room.
            engine.purge(Reply::Delivered, &mut |peer, Label { context: found, tag }| {
                if found != context {
                    return false;
                }
                if tag & !TAG_BODY != RECOVERY {
                    // Only a member that has agreed, and been told, can have gone on.
                    return !(agreement.heard.contains(peer) && agreement.told.contains(peer));
                }
                if tag & TAG_BODY > history.epoch() {
                    history.set_epoch(tag & TAG_BODY);
                    *agreement = Agreement::NONE;
                }
                if tag & TAG_BODY == history.epoch() {
                    agreement.heard.insert(peer);
                }
                true
            });
            comm.group().members().try_for_each(|peer| engine.health_since(peer, losses))
        })
    }

    /// The other members that are not in `set`.
    fn missing(&self, set: RankSet) -> impl Iterator<Item = Peer<C>> {
        let group = self.comm.group();
        group.members().filter(move |peer| *peer != group.own() && !set.contains(*peer))
    }

    /// Goes as far as it can, and says whether the members have agreed.
    fn advance(&mut self) -> Result<bool, Error> {
        let epoch = self.comm.history().epoch();
        let mut health = self.listen();
        if self.comm.history().epoch() != epoch {
            // What came before the news of that epoch was kept, and is left over after all.
            health = self.listen();
        }
        if let Err(error) = health {
            let _ = self.has_sent();
            self.tell_those_with_room();
            return Err(error);
        }
        Ok(self.tell()? && self.missing(self.agreement.heard).next().is_none())
    }

    /// The label of the notice that proposes this rank's epoch.
    fn proposal(&self) -> Label {
        let context = self.comm.group().context().collective();
        Label { context, tag: RECOVERY | self.comm.history().epoch() }
    }

    /// Finishes the send under way if it has ended, and says whether there is none now.
    fn has_sent(&mut self) -> Result<bool, Error> {
        if let Some(request) = self.sending.take_if(|request| request.has_ended()) {
            request.finish(&mut { Status::EMPTY })?;
        }
        Ok(self.sending.is_none())
    }

    /// Tells the members the epoch, one at a time, and says whether all of them have it.
    fn tell(&mut self) -> Result<bool, Error> {
        while self.has_sent()? {
            let Some(peer) = self.missing(self.agreement.told).next() else { return Ok(true) };
            match notice::start(self.comm.kernel(), peer, self.proposal(), Mode::Standard) {
                Ok(request) => self.sending = Some(request),
                Err(Error::Full(_)) => break,
                Err(error) => return Err(error),
            }
            self.agreement.told.insert(peer);
        }
        Ok(false)
    }

    /// With a member down the call ends at once, but the rest keep this rank's leftovers until they
    /// are told. No send may wait, since to withdraw one would cost a second epoch.
    fn tell_those_with_room(&mut self) {
        let mut told = self.agreement.told;
        for peer in self.missing(told) {
            if notice::send(self.comm.kernel(), peer, self.proposal(), Mode::Immediate).is_ok() {
                told.insert(peer);
            }
        }
        self.agreement.told = told;
    }
}

impl<C: Config, H: Hal> Drop for Recovery<'_, C, H> {
    fn drop(&mut self) {
        if let Some(request) = self.sending.take() {
            let _ = request.finish(&mut { Status::EMPTY });
        }
    }
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Gets the collectives working again after one has failed, and drops what it left behind.
    ///
    /// Every member calls it, a restarted one too, after acknowledging any restarts. A member that
    /// is still in a collective gets [`Error::NeedsRecovery`] there. If it fails, call it again.
    /// While a member is down it fails at once, and reaches only those of the rest that have room.
    /// A restarted rank has only the world, so make other communicators anew.
    pub fn recover(&self, deadline: Deadline) -> Result<(), Error> {
        let (kernel, history) = (self.kernel(), self.history());
        // A restart that is noticed only after some members were told would cost a second epoch.
        kernel.with(|engine| engine.receives().0.watch(self.group().set()));
        kernel.pass(Pass::Audit);
        self.is_intact();
        let losses = kernel.with(|engine| engine.losses());
        let agreement = history.begin_recovery().unwrap_or_else(|| {
            history.set_epoch((history.epoch() + 1).min(TAG_BODY));
            Agreement::NONE
        });
        let (mut recovery, mut agreed) =
            (Recovery { comm: self, agreement, sending: None, losses }, Ok(false));
        kernel.wait_until(deadline, None, &mut || {
            agreed = recovery.advance();
            agreed != Ok(false)
        });
        match agreed {
            Ok(true) => history.end_recovery(),
            // Others may have finished on what this rank told them, so it keeps to that epoch.
            _ if recovery.sending.is_none() => history.suspend_recovery(recovery.agreement),
            _ => {}
        }
        if agreed? { Ok(()) } else { Err(Error::TimedOut) }
    }
}
