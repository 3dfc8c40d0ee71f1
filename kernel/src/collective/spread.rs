//! Barrier and broadcast.

use moc_hal::Hal;

use super::parts::Part;
use super::{Driver, Mark, Run};
use crate::buffer::Buffer;
use crate::config::Config;
use crate::error::Error;

/// From this many bytes a rank, a broadcast is scattered and then passed round the ring.
const LARGE_SHARE: usize = 2048;

/// A rank's place in the binomial tree whose root is place 0.
#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub place: usize,
    root: usize,
    size: usize,
}

impl Tree {
    pub fn new(rank: usize, root: usize, size: usize) -> Self {
        Self { place: rank.checked_sub(root).unwrap_or(rank + size - root), root, size }
    }

    pub fn rank(self, place: usize) -> usize {
        (place + self.root).checked_sub(self.size).unwrap_or(place + self.root)
    }

    /// The end of the places under `place`, which start with it.
    pub fn end(self, place: usize) -> usize {
        if place == 0 { self.size } else { self.size.min(place + (place & place.wrapping_neg())) }
    }

    /// The rank of the parent.
    pub fn parent(self) -> Option<usize> {
        (self.place != 0).then(|| self.rank(self.place & (self.place - 1)))
    }

    /// The places of the children, from the one with the smallest subtree.
    pub fn children(self) -> impl DoubleEndedIterator<Item = usize> {
        let end = self.end(self.place);
        (0..5).map(move |level| self.place + (1 << level)).filter(move |child| *child < end)
    }
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// Dissemination: after round k, each rank has heard from 2<sup>k</sup> others.
    pub fn barrier(&self) -> impl Future<Output = Result<(), Error>> {
        self.greet(|distance| distance * 2)
    }

    /// A barrier in which each rank hears from every other directly, and so has all its messages.
    pub async fn roll_call(&self) -> Result<(), Error> {
        self.greet(|distance| distance + 1).await.map(|()| self.round.drop_leftovers())
    }

    async fn greet(&self, next: impl Fn(usize) -> usize) -> Result<(), Error> {
        let mut distance = 1;
        while distance < self.size() {
            let to = self.wrap(self.rank() + distance);
            let from = self.wrap(self.rank() + self.size() - distance);
            // SAFETY: the buffers are empty.
            unsafe { self.exchange(Some((to, Buffer::EMPTY)), Some((from, Buffer::EMPTY))) }
                .await?;
            distance = next(distance);
        }
        Ok(())
    }

    /// Down a binomial tree. A large message is cut into a share for each rank on the way, and the
    /// shares then go round the ring, so that no rank sends more than twice the message.
    pub async unsafe fn broadcast(&self, root: usize, buffer: Buffer) -> Result<(), Error> {
        let (size, tree) = (self.size(), Tree::new(self.rank(), root, self.size()));
        let large = size > 2 && buffer.len() >= LARGE_SHARE * size;
        self.mark(Mark::long_if(large));
        let share = (buffer.len() / size.max(1)) & !63;
        let start = |place: usize| if place == size { buffer.len() } else { place * share };
        let subtree = |place| {
            Part::new(
                buffer,
                if large { start(place)..start(tree.end(place)) } else { 0..buffer.len() },
            )
        };
        // SAFETY: the buffers are live, and every part lies in the buffer.
        unsafe {
            if let Some(parent) = tree.parent() {
                self.receive(parent, subtree(tree.place).buffer()).await?;
            }
            for child in tree.children().rev() {
                self.send(tree.rank(child), subtree(child).buffer()).await?;
            }
            for step in 0..if large { size - 1 } else { 0 } {
                let giving = self.wrap(tree.place + size - step);
                let getting = self.wrap(giving + size - 1);
                let [giving, getting] = [giving, getting]
                    .map(|place| Part::new(buffer, start(place)..start(place + 1)));
                let (next, previous) =
                    (self.wrap(self.rank() + 1), self.wrap(self.rank() + size - 1));
                // The root has it all, and its buffer is only read.
                let send = (next != root).then(|| (next, giving.buffer()));
                self.exchange(send, (tree.place != 0).then(|| (previous, getting.buffer())))
                    .await?;
            }
        }
        Ok(())
    }
}
