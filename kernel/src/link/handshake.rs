//! How a link comes up, goes down and comes back. It touches nothing of the tagged messages but
//! their words in a new lane, so a handler may do all of it.

use moc_hal::{Event, Fence, Hal, Mirror};

use super::window::OwnHeader;
use super::{LaneWord, Link, Marks, Phase};
use crate::bus::Unreached;
use crate::config::{Config, is_tagged};
use crate::error::{Fault, ensure};
use crate::wire::header;
use crate::wire::lane::{Layout, Word};

/// A header that shows another incarnation than before.
#[derive(Clone, Copy)]
struct Newcomer {
    /// It is 0 if there is none.
    incarnation: u32,
    /// Why the two cannot talk.
    difference: Option<Fault>,
}

impl Newcomer {
    const NONE: Self = Self { incarnation: 0, difference: None };
}

impl<C: Config, H: Hal> Link<C, H> {
    /// Checks a link that is up, or takes a step of the handshake. It says whether anything changed.
    pub fn keep(&mut self) -> bool {
        if !self.is_linked() {
            return self.handshake();
        }
        self.check_header().and_then(|()| self.check_hello()).map_err(|it| self.cut(it)).is_err()
    }

    /// Takes one step of the handshake, and says whether there was one to take.
    #[cold]
    pub fn handshake(&mut self) -> bool {
        if !matches!(self.phase, Phase::Absent | Phase::Greeted | Phase::Refusing) {
            return false;
        }
        let fault = match self.newcomer() {
            Err(Unreached) => Fault::Dma,
            Ok(newcomer) if newcomer.incarnation != 0 => match self.greet(newcomer) {
                Ok(()) => return true,
                Err(Unreached) => Fault::Dma,
            },
            Ok(_) if self.phase != Phase::Absent && self.check_header().is_ok() => {
                if self.phase == Phase::Greeted {
                    self.enter(if self.loss().is_some() { Phase::Held } else { Phase::Up });
                    self.per_core.trace(|| Event::Linked { peer: self.peer.index() });
                    return true;
                }
                self.fault
            }
            Ok(_) => match self.heed_protest() {
                Some(difference) => difference,
                None => return false,
            },
        };
        self.cut(fault);
        true
    }

    /// Shows a new phase to the services.
    fn enter(&mut self, phase: Phase) {
        let (standings, fault) =
            (self.per_core.standings(), (phase == Phase::Down).then_some(self.fault));
        let was_linked = self.is_linked();
        self.phase = phase;
        // What a boot has left in its annex can still be read after it is declared failed.
        let is_readable = self.is_linked() || was_linked && fault == Some(Fault::Declared);
        let boot = if is_readable { self.incarnation } else { 0 };
        standings.set(self.peer, boot, fault, phase == Phase::Greeted);
    }

    /// Only rank 0's window is where every image looks for it, so a rank that spaces the windows
    /// otherwise protests there. This echoes such a rank, and gives the difference that it names.
    fn heed_protest(&mut self) -> Option<Fault> {
        let theirs = self.load(Layout::HELLO);
        if self.hal().window_spacing() == 0 || self.hal().rank() != 0 || theirs == 0 {
            return None;
        }
        let difference =
            header::read_protest(self.per_core.incarnation(), theirs, self.load(Layout::PROTEST))?;
        // The echo stays when the link is cut, so that the peer finds the cause too.
        (self.incarnation, self.phase) = (theirs, Phase::Refusing);
        self.marks |= Marks::MOVED;
        self.set_echo(theirs);
        Some(difference)
    }

    /// Makes such a protest if the peer is rank 0, in the lane that it has for this rank.
    fn protest(&self, difference: Fault) -> Result<(), Unreached> {
        let (hal, word) = (self.hal(), |offset| self.header_word(offset).map_err(|_| Unreached));
        if self.peer.index() != 0 || difference == Fault::WireVersion || hal.window_spacing() == 0 {
            return Ok(());
        }
        let lane = word(header::LANE_BYTES)?
            .wrapping_mul(hal.rank() as u32)
            .wrapping_add(word(header::LANES)?) as usize
            & !3;
        let (ranks, has_same_spacing) = (word(header::RANKS)? as usize, self.has_same_spacing()?);
        // Those words may be of a header that is being written anew.
        hal.fence(Fence::Acquire);
        if word(header::INCARNATION)? != self.incarnation
            || hal.rank() >= ranks
            || lane >= hal.window(0).len - Layout::<C>::PROTEST.offset() - 4
        {
            return Ok(());
        }
        let (ours, lane) = (self.per_core.incarnation(), self.header + lane);
        // SAFETY: both words lie in rank 0's window, where it says that only this rank writes.
        unsafe {
            self.bus().put_word(lane + Layout::<C>::HELLO.offset(), ours)?;
            // The hello is then enough to say that this header is not a stale one, and rank 0 may
            // still need the other word to read the last boot's replies.
            if has_same_spacing {
                return Ok(());
            }
            let protest = header::protest(self.incarnation, ours, difference);
            self.bus().put_word(lane + Layout::<C>::PROTEST.offset(), protest)
        }
    }

    /// Whether the peer looks for the windows where this rank does.
    fn has_same_spacing(&self) -> Result<bool, Unreached> {
        let (ours, theirs) = (
            self.hal().window_spacing(),
            self.header_word(header::SPACING).map_err(|_| Unreached)?,
        );
        Ok(ours == 0 || theirs == 0 || ours == theirs)
    }

    fn newcomer(&self) -> Result<Newcomer, Unreached> {
        let (hal, word) = (self.hal(), |offset| self.header_word(offset).map_err(|_| Unreached));
        let incarnation = word(header::INCARNATION)?;
        if incarnation == 0 || incarnation == self.incarnation {
            return Ok(Newcomer::NONE);
        }
        hal.fence(Fence::Acquire);
        if word(header::MARK)? != header::MAGIC {
            return Ok(Newcomer::NONE);
        }
        let (oldest, newest) = (word(header::OLDEST_VERSION)?, word(header::VERSION)?);
        let mut agreement = header::compare_versions::<C>(oldest, newest);
        agreement = agreement.and(ensure(self.has_same_spacing()?, Fault::BlockSize));
        // The first difference is named, since another format gives the later words other meanings.
        for (index, &difference) in header::DIFFERENCES.iter().enumerate().rev() {
            let offset = header::SHARED + 4 * index;
            if word(offset)? != OwnHeader::of(self).get(offset) {
                agreement = Err(difference);
            }
        }
        hal.fence(Fence::Acquire);
        let is_steady = word(header::INCARNATION)? == incarnation;
        Ok(if is_steady {
            Newcomer { incarnation, difference: agreement.err() }
        } else {
            Newcomer::NONE
        })
    }

    /// Starts this rank's lane in the peer's window afresh, and tells the peer so.
    fn greet(&mut self, Newcomer { incarnation, difference }: Newcomer) -> Result<(), Unreached> {
        (self.incarnation, self.fault) = (incarnation, difference.unwrap_or(self.fault));
        self.enter(if difference.is_some() { Phase::Refusing } else { Phase::Greeted });
        self.marks.remove(Marks::MOVED);
        // With other settings its lanes lie elsewhere, so only the header may be used to tell it.
        if difference.is_none() {
            // These need no order: a peer that still reads the old lane looks at this rank's
            // header before it believes a fetch or blames anybody.
            self.put_word(Layout::HELLO, self.per_core.incarnation())?;
            if is_tagged::<C>() {
                [Layout::WANT, Layout::NOTICES, Layout::FIRST]
                    .into_iter()
                    .try_for_each(|word| self.put_word(word, 0))?;
                if self.is_by_cpu() {
                    // SAFETY: no line of a lane is left dirty. A receipt could otherwise bring back
                    // what this word was before the peer's window was wiped.
                    unsafe { self.hal().invalidate(self.outbound(Layout::OPENED), 4) };
                }
            }
        } else {
            self.protest(self.fault)?;
        }
        self.set_echo(incarnation);
        Ok(())
    }

    fn put_word(&self, word: Word<C>, value: u32) -> Result<(), Unreached> {
        LaneWord::of(self, word).put(&self.bus(), value)
    }

    fn set_echo(&self, echo: u32) {
        self.hal().fence(Fence::Release);
        OwnHeader::of(self).set_echo(self.peer, echo);
        self.ring();
    }

    /// Takes the link down. A peer that may still be running is told, since the buffers lent to it
    /// are about to be released.
    pub fn cut(&mut self, mut fault: Fault) {
        if self.phase == Phase::Down {
            return;
        }
        // A peer that has restarted or disconnected is not to blame for what its lane holds.
        if self.is_linked() {
            self.hal().fence(Fence::Acquire);
            fault = self.check_header().err().unwrap_or(fault);
            if fault == Fault::BadGreeting {
                fault = self.heed_protest().unwrap_or(fault);
            }
        }
        // One that has cut this rank off need not be told, and may yet read what was sent to it.
        let knows = fault == Fault::Restarted
            || fault == Fault::Disowned && self.echo() == Ok(!self.per_core.incarnation());
        if !knows && (self.is_linked() || self.phase == Phase::Greeted) {
            // The complement is no echo, yet still keeps the peer from using that number again.
            OwnHeader::of(self).set_echo(self.peer, !self.incarnation);
            self.hal().fence(Fence::Release);
            let _ = self.put_word(Layout::HELLO, 0);
            self.ring();
        }
        if let Some(mirror) = self.hal().mirror() {
            mirror.end_offers(self.peer.index(), None);
        }
        if is_tagged::<C>() {
            self.lost_at = self.per_core.losses.get().wrapping_add(1);
            self.marks |= Marks::UNREAPED;
            self.per_core.losses.set(self.lost_at);
            self.per_core.has_deferred_work.set(true);
        }
        // Only now may a handler give to another rank what this one was reading.
        self.set_down(fault);
        self.per_core.wake_tasks();
    }

    fn set_down(&mut self, fault: Fault) {
        self.fault = fault;
        self.per_core.standings().set_loss(self.peer, Some(fault));
        self.enter(Phase::Down);
    }

    /// The incarnation with which a peer that is down has come back, if it has.
    pub fn comeback(&mut self) -> Option<u32> {
        if self.phase != Phase::Down {
            return None;
        }
        let mut fault = self.fault;
        if !self.marks.intersects(Marks::MOVED) || self.load(Layout::HELLO) != self.incarnation {
            fault = self.heed_protest().unwrap_or(fault);
        }
        // An image that has moved its window leaves its old header behind, so only a hello counts.
        let may_have_moved = self.marks.intersects(Marks::MOVED);
        let back = self.newcomer().map_or(0, |newcomer| newcomer.incarnation);
        let is_back = back != 0 && (!may_have_moved || self.load(Layout::HELLO) == back);
        fault = if is_back { Fault::Restarted } else { fault };
        if fault != self.fault || self.phase != Phase::Down {
            self.set_down(fault);
        }
        is_back.then_some(back)
    }

    /// Whether it is down, and the boot that was greeted has been reset or replaced.
    pub fn has_restarted(&mut self) -> bool {
        self.comeback();
        // Where a peer's window has moved, no header is its own.
        let has_header = self.incarnation != 0 && !self.marks.intersects(Marks::MOVED);
        self.phase == Phase::Down
            && (self.fault == Fault::Restarted
                || has_header && self.header_word(header::INCARNATION) == Ok(0))
    }

    /// Lets a link that is down come up again.
    pub fn reopen(&mut self) {
        if self.phase == Phase::Down {
            self.enter(Phase::Absent);
        }
    }

    /// Cuts the peer off for what its annex holds. If it is cut off already, that is no longer read.
    pub fn refuse_annex(&mut self) {
        match self.phase {
            Phase::Up | Phase::Held => self.cut(Fault::BadAnnex),
            Phase::Down => self.enter(Phase::Down),
            _ => {}
        }
    }

    /// Stops the services reading a boot that was declared failed, once that has gone.
    pub fn forget_boot(&mut self) {
        if self.phase == Phase::Down
            && self.per_core.standings().boot(self.peer) != 0
            && self.check_header().is_err()
        {
            self.enter(Phase::Down);
        }
    }
}
