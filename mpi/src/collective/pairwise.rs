//! Collectives whose blocks each go straight to their places: those of neighbours, and those between
//! the two groups of an intercommunicator.

use moc_kernel::Rank;
use moc_kernel::raw::Drives;

use super::form::{Collective, Outcome};
use crate::datatype::{Held, Message};
use crate::memory::Boxed;
use crate::port::Run;

/// A block, and the kernel's rank at its other end.
pub struct Part {
    peer: usize,
    block: Message,
    _datatype: Held,
}

impl Part {
    pub fn new(peer: Rank, block: Message) -> Self {
        Self { peer: peer.index(), _datatype: block.hold(), block }
    }
}

/// The blocks for one peer meet that peer's in the order of these lists.
pub struct Pairwise {
    pub sends: Boxed<[Part]>,
    pub receives: Boxed<[Part]>,
}

impl Collective for Pairwise {
    async unsafe fn run<D: Drives>(&self, run: &Run<'_, D>, _: *mut u8) -> Outcome {
        // In round r, ranks that add up to r are partners.
        for partner in (0..run.size()).map(|round| (round + run.size() - run.rank()) % run.size()) {
            let [mut sends, mut receives] = [&self.sends, &self.receives].map(|parts| {
                let theirs = parts.iter().filter(|part| part.peer == partner);
                theirs.map(|part| (partner, part.block.buffer()))
            });
            while let (send, receive) = (sends.next(), receives.next())
                && send.or(receive).is_some()
            {
                // SAFETY: the buffers are valid until the future has ended.
                unsafe { run.exchange(send, receive) }.await?;
            }
        }
        Ok(())
    }
}
