//! Fetching a matched message from where it lies, by the CPU or on the bulk DMA channel.

use core::mem::MaybeUninit;

use moc_hal::{Channel, Dma, DmaState, Hal};

use super::op::{Receive, Target};
use crate::bus::{self, Bus, Fetched, Unreached};
use crate::config::Config;
use crate::link::{Link, Source};
use crate::per_core::Progress;

/// The get on the bulk channel. Zeros say that it is free.
pub(super) struct Bulk {
    /// The address of its receive, which is only compared.
    owner: usize,
    len: u32,
}

impl Bulk {
    fn engine_of<'a, C: Config, H: Hal>(&self, hal: &'a H, op: &Receive<C>) -> Option<&'a H::Dma> {
        hal.dma().filter(|_| self.owner == core::ptr::from_ref(op) as usize)
    }

    /// Gives the channel to this receive if the engine has set its get aside.
    fn take_up<C: Config, H: Hal>(&mut self, hal: &H, op: &Receive<C>) {
        let owner = core::ptr::from_ref(op) as usize;
        // SAFETY: it is this receive's name, and such an engine's channel is idle between fetches.
        if let Some(len) = hal.dma().and_then(|dma| unsafe { dma.take_up(owner) }) {
            (self.owner, self.len) = (owner, len as u32);
        }
    }

    /// Whether a get for this receive has started, and not been seen to end.
    pub fn is_under_way<C: Config, H: Hal>(&mut self, hal: &H, op: &Receive<C>) -> bool {
        self.take_up(hal, op);
        self.engine_of(hal, op).is_some()
    }

    /// Stops the get if it is this receive's.
    pub fn stop<C: Config, H: Hal>(&mut self, hal: &H, op: &Receive<C>) {
        self.take_up(hal, op);
        if let Some(dma) = self.engine_of(hal, op) {
            // SAFETY: the transfer is this receive's.
            unsafe { dma.stop(Channel::Bulk) };
            self.end(hal, op);
        }
    }

    /// Frees the channel, whose get for `op` has ended, and gives the length of that.
    fn end<C: Config, H: Hal>(&mut self, hal: &H, op: &Receive<C>) -> usize {
        let (into, len) = (op.buffer().into_parts().0, self.len as usize);
        self.owner = 0;
        // SAFETY: these are the bytes of the transfer that has just ended.
        unsafe { bus::end_bulk(hal, into.wrapping_add(op.done() as usize), len) };
        len
    }

    /// Fetches towards `end` within the budget.
    ///
    /// # Safety
    ///
    /// The source holds the message from where the receive has got, up to `end`. The buffer is
    /// valid for writes up to there, until [`stop`](Self::stop) or, for a future, until this
    /// returns.
    pub unsafe fn fetch<C: Config, H: Hal>(
        &mut self,
        link: &Link<C, H>,
        op: &Receive<C>,
        Source { origin: source, reach, is_lent, .. }: Source,
        end: u32,
        budget: &mut usize,
    ) -> Result<Progress, Unreached> {
        let (hal, is_polled) = (link.hal(), op.target() == Target::Polled);
        let (bus, mut moved) = (Bus::new(hal, link.peer().index(), reach), Progress::empty());
        self.take_up(hal, op);
        loop {
            let (done, buffer) = (op.done() as usize, op.buffer());
            let (from, left) = (source.wrapping_add(done), end as usize - done);
            let copied = if let Some(dma) = self.engine_of(hal, op) {
                // SAFETY: the transfer is this receive's.
                match unsafe { dma.poll(Channel::Bulk) } {
                    // SAFETY: the transfer is this receive's, and `stop` takes it up before the receive ends.
                    DmaState::Busy if unsafe { dma.set_aside(self.owner, is_polled) } => {
                        self.owner = 0;
                        return Ok(moved);
                    }
                    // A future's buffer is valid only during its poll, and a transfer that is no
                    // longer than a chunk ends sooner than a sleep would.
                    DmaState::Busy if is_polled || self.len as usize <= C::PIECE => continue,
                    DmaState::Busy => return Ok(moved),
                    DmaState::Done => self.end(hal, op),
                    DmaState::Failed => {
                        self.end(hal, op);
                        return Err(Unreached);
                    }
                }
            } else if *budget == 0 {
                return Ok(Progress::MORE);
            } else if let Some(into) = buffer.contiguous() {
                let (into, len) =
                    (into.wrapping_add(done), if is_polled { left.min(*budget) } else { left });
                // SAFETY: the source and the buffer hold these bytes, and stay until the get has stopped.
                match unsafe { bus.fetch(from, into, len, *budget, self.owner == 0) }? {
                    Fetched::Copied(len) => len,
                    Fetched::Later => return Ok(moved),
                    Fetched::Started(len) => {
                        (self.owner, self.len) = (core::ptr::from_ref(op) as usize, len as u32);
                        moved |= Progress::MOVED;
                        continue;
                    }
                }
            } else if bus.by_cpu() {
                let (len, mut result) = (left.min(*budget), Ok(()));
                // SAFETY: the source and the buffer hold these bytes.
                unsafe {
                    buffer.runs(done, len, |before, run, len| {
                        result = result.and_then(|()| bus.get(from + before, run, len));
                    });
                }
                result.map(|()| len)?
            } else if is_lent {
                // The chunks of a list are the sender's to gather.
                return Err(Unreached);
            } else {
                // A transfer for each run would cost more than another copy does.
                let mut part = MaybeUninit::<[u32; 64]>::uninit();
                let (at, len) = (part.as_mut_ptr().cast(), left.min(size_of_val(&part)));
                // SAFETY: the source and the buffer hold these bytes, and `part` has room for them.
                unsafe {
                    bus.get(from, at, len)?;
                    buffer.fill(done, at, len);
                }
                len
            };
            op.set_done((done + copied) as u32);
            (*budget, moved) = (budget.saturating_sub(copied), Progress::MORE);
            // The CPU alone uses up the message or the budget in one part.
            if copied >= left || hal.dma().is_none() {
                return Ok(Progress::MORE);
            }
        }
    }
}
