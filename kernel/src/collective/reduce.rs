//! Reductions and scans. Operands always combine in rank order, and long vectors go through the
//! scratch space a run of whole elements at a time.

use core::ops::Range;

use moc_hal::Hal;

use super::driver::Inflow;
use super::parts::{Part, closed_steps, steps};
use super::{Driver, Mark, Run};
use crate::buffer::Buffer;
use crate::config::Config;
use crate::error::Error;

/// How to combine elements, and where.
#[derive(Clone, Copy)]
pub struct Reduction<'a> {
    /// The bytes of one element. Every buffer holds a whole number of them.
    pub element: usize,
    /// Given `left`, `right` and a count, sets each element of `right` to `left` ⊕ `right`, where
    /// `left` comes from the lower ranks. They lie apart: in `scratch`, a whole number of elements
    /// from its start, or in the collective's own buffers, where those are aligned for any type of
    /// the element's size, up to 16. It runs outside the kernel.
    pub combine: &'a dyn Fn(*const u8, *mut u8, usize),
    /// Room for at least two elements, of the same length on every rank.
    pub scratch: *mut [u8],
}

impl Reduction<'_> {
    /// Where `vector` starts, if its elements can be combined where they lie.
    fn operand(&self, vector: Buffer) -> Option<*mut u8> {
        let align = 1 << self.element.trailing_zeros().min(4);
        vector.contiguous().filter(|start| start.addr() & (align - 1) == 0)
    }

    /// Combines `len` bytes at `left` into those at `right`.
    fn apply(&self, left: *const u8, right: *mut u8, len: usize) {
        if let Some(count @ 1..) = len.checked_div(self.element) {
            (self.combine)(left, right, count);
        }
    }
}

/// The two halves of the scratch space: this rank's partial result, and a peer's.
struct Halves<'a> {
    reduction: Reduction<'a>,
    ours: *mut u8,
    theirs: *mut u8,
    /// The bytes of whole elements that fit a half.
    step: usize,
}

impl<'a> Halves<'a> {
    fn new(reduction: Reduction<'a>) -> Result<Self, Error> {
        let elements = (reduction.scratch.len() / 2).checked_div(reduction.element);
        let step = elements.map_or(1, |elements| elements * reduction.element);
        let ours = reduction.scratch.cast::<u8>();
        if step == 0 {
            Err(Error::TooLong)
        } else {
            Ok(Self { reduction, ours, theirs: ours.wrapping_add(step), step })
        }
    }

    /// The steps of a vector of `len` bytes. One that fits a half has its own mark, and needs no closing step.
    fn steps(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        closed_steps(len, self.step + usize::from(len == self.step))
    }

    /// Combines their `len` bytes into ours.
    fn merge(&mut self, theirs_first: bool, len: usize) {
        if !theirs_first {
            core::mem::swap(&mut self.ours, &mut self.theirs);
        }
        self.reduction.apply(self.theirs, self.ours, len);
    }

    /// Combines theirs with the `bytes` of `vector`, into ours.
    ///
    /// # Safety
    ///
    /// The vector is valid and holds those bytes, which fit a half.
    unsafe fn merge_with(&mut self, vector: Buffer, bytes: Range<usize>, theirs_first: bool) {
        match self.reduction.operand(vector) {
            Some(start) if !theirs_first => {
                core::mem::swap(&mut self.ours, &mut self.theirs);
                self.reduction.apply(start.wrapping_add(bytes.start), self.ours, bytes.len());
            }
            _ => {
                // SAFETY: the vector holds the bytes, and the scratch space is apart from it.
                unsafe { vector.drain(bytes.start, self.ours, bytes.len()) };
                self.merge(theirs_first, bytes.len());
            }
        }
    }

    /// Combines theirs into the `bytes` of `vector`.
    ///
    /// # Safety
    ///
    /// As for [`merge_with`](Self::merge_with), and the vector may be written.
    unsafe fn merge_into(&mut self, vector: Buffer, bytes: Range<usize>, theirs_first: bool) {
        let (offset, len) = (bytes.start, bytes.len());
        match self.reduction.operand(vector) {
            Some(start) if theirs_first => {
                self.reduction.apply(self.theirs, start.wrapping_add(offset), len)
            }
            // SAFETY: the vector holds the bytes, and the scratch space is apart from it.
            _ => unsafe {
                self.merge_with(vector, bytes, theirs_first);
                vector.fill(offset, self.ours, len);
            },
        }
    }
}

/// A rank's part in recursive doubling. Past a power of two, the first ranks pair up, and the odd
/// one of a pair plays for both.
#[derive(Clone, Copy)]
struct Position {
    levels: usize,
    pairs: usize,
    is_paired: bool,
    player: usize,
}

impl Position {
    fn new(rank: usize, size: usize) -> Self {
        let levels = (size | 1).ilog2() as usize;
        let pairs = size - (1 << levels);
        let is_paired = rank < 2 * pairs;
        Self { levels, pairs, is_paired, player: if is_paired { rank / 2 } else { rank - pairs } }
    }

    /// The rank that this one meets at `level`.
    fn partner(self, level: usize) -> usize {
        let other = self.player ^ (1 << level);
        if other < self.pairs { 2 * other + 1 } else { other + self.pairs }
    }
}

impl<C: Config, H: Hal, D: Driver> Run<'_, C, H, D> {
    /// Up a tree whose every node covers neighbouring ranks, with the root leading each that it is
    /// in. Only the root's `output` is used; it may overlap the input if it starts no later.
    ///
    /// A leaf has nothing to combine, so it sends a long vector as one message, which its sibling
    /// reads a step at a time.
    pub async unsafe fn reduce(
        &self,
        root: usize,
        input: Buffer,
        output: Buffer,
        reduction: Reduction<'_>,
    ) -> Result<(), Error> {
        let (rank, mut halves) = (self.rank(), Halves::new(reduction)?);
        let leader = |first: usize, width: usize| {
            if (first..first + width).contains(&root) { root } else { first }
        };
        let sibling = rank ^ 1;
        let is_whole = input.len() > halves.step && sibling < self.size();
        self.mark(Mark::long_if(input.len() > halves.step));
        let mut inflow = Inflow::new(self);
        // SAFETY: the buffers are live, and each step fits the buffers and a half. The inflow stays
        // in this pinned future, which the scratch space outlives.
        unsafe {
            if is_whole {
                if leader(rank & !1, 2) != rank {
                    return self.send(sibling, input).await;
                }
                // The only right operand can go straight to an output that is free.
                if (rank, self.size()) == (0, 2)
                    && let Some(left) = reduction.operand(input)
                    && let Some(right) = reduction.operand(output)
                    && left.addr().abs_diff(right.addr()) >= input.len()
                {
                    self.receive(sibling, Buffer::new(right, input.len())).await?;
                    for bytes in steps(0..input.len(), halves.step) {
                        self.offer_turn();
                        reduction.apply(left.add(bytes.start), right.add(bytes.start), bytes.len());
                    }
                    return Ok(());
                }
                inflow.open(sibling, input.len()).await?;
            }
            'steps: for Range { start, end } in halves.steps(input.len()) {
                let len = end - start;
                if is_whole && len != 0 {
                    inflow.read(start..end, halves.theirs).await?;
                    halves.merge_with(input, start..end, sibling < rank);
                } else {
                    input.drain(start, halves.ours, len);
                }
                let widths = (usize::from(is_whole)..5).map(|level| 1 << level);
                for width in widths.take_while(|width| *width < self.size()) {
                    let other = (rank ^ width) & !(width - 1);
                    if other >= self.size() {
                        continue;
                    }
                    if leader(rank & !(2 * width - 1), 2 * width) != rank {
                        self.send(leader(other, width), Buffer::new(halves.ours, len)).await?;
                        continue 'steps;
                    }
                    self.receive(leader(other, width), Buffer::new(halves.theirs, len)).await?;
                    halves.merge(other < rank, len);
                }
                output.fill(start, halves.ours, len);
            }
        }
        Ok(())
    }

    /// Recursive doubling. Every rank ends with the same bits.
    pub async unsafe fn all_reduce(
        &self,
        input: Option<Buffer>,
        output: Buffer,
        reduction: Reduction<'_>,
    ) -> Result<(), Error> {
        let (rank, len, mut halves) = (self.rank(), output.len(), Halves::new(reduction)?);
        let position = Position::new(rank, self.size());
        // SAFETY: the buffers are live, and a short vector fits a half.
        unsafe {
            if len > halves.step {
                input.map_or(Ok(()), |input| self.copy(input, output))?;
                return self.all_reduce_long(output, position, halves).await;
            }
            let input = input.unwrap_or(output);
            if input.len() != len {
                return Err(Error::Counts);
            }
            input.drain(0, halves.ours, len);
            if position.is_paired && rank % 2 == 0 {
                self.send(rank + 1, Buffer::new(halves.ours, len)).await?;
                return self.receive(rank + 1, output).await;
            }
            if position.is_paired {
                self.receive(rank - 1, Buffer::new(halves.theirs, len)).await?;
                halves.merge(true, len);
            }
            for level in 0..position.levels {
                let other = position.partner(level);
                let (ours, theirs) =
                    (Buffer::new(halves.ours, len), Buffer::new(halves.theirs, len));
                self.exchange(Some((other, ours)), Some((other, theirs))).await?;
                halves.merge(other < rank, len);
            }
            output.fill(0, halves.ours, len);
            if position.is_paired { self.send(rank - 1, output).await } else { Ok(()) }
        }
    }

    /// A long vector is halved at each round and gathered back afterwards (Rabenseifner's method),
    /// so that a rank moves only twice its length.
    async unsafe fn all_reduce_long(
        &self,
        vector: Buffer,
        position: Position,
        mut halves: Halves<'_>,
    ) -> Result<(), Error> {
        let (rank, whole, element) = (self.rank(), 0..vector.len(), halves.reduction.element);
        let Position { player, levels, is_paired, .. } = position;
        // The bytes that `player` answers for after `rounds` rounds.
        let share = |player: usize, rounds: usize| {
            (0..rounds).fold(0..vector.len(), |bytes, level| {
                let half = (bytes.len() / 2).checked_div(element).unwrap_or(0) * element;
                if player >> level & 1 == 0 {
                    bytes.start..bytes.start + half
                } else {
                    bytes.start + half..bytes.end
                }
            })
        };
        // SAFETY: the buffers are live, and every share lies in the vector.
        unsafe {
            if is_paired && rank % 2 == 0 {
                self.trade(rank + 1, vector, [Some(whole), None], &mut halves).await?;
                return self.receive(rank + 1, vector).await;
            }
            if is_paired {
                self.trade(rank - 1, vector, [None, Some(whole)], &mut halves).await?;
            }
            for level in 0..levels {
                let shares = [player ^ (1 << level), player].map(|it| Some(share(it, level + 1)));
                self.trade(position.partner(level), vector, shares, &mut halves).await?;
            }
            for level in (0..levels).rev() {
                let [ours, theirs] = [player, player ^ (1 << level)]
                    .map(|player| Part::new(vector, share(player, level + 1)));
                let other = position.partner(level);
                self.exchange(Some((other, ours.buffer())), Some((other, theirs.buffer()))).await?;
            }
            if is_paired { self.send(rank - 1, vector).await } else { Ok(()) }
        }
    }

    /// Sends the bytes `give` of `vector` to `partner`, and combines its into the bytes `keep`.
    async unsafe fn trade(
        &self,
        partner: usize,
        vector: Buffer,
        [mut give, mut keep]: [Option<Range<usize>>; 2],
        halves: &mut Halves<'_>,
    ) -> Result<(), Error> {
        loop {
            let mut mark = Mark::Long;
            let [giving, keeping] = [&mut give, &mut keep].map(|rest| {
                let rest = rest.as_mut()?;
                let end = rest.start + halves.step.min(rest.len());
                mark = if end < rest.end { Mark::More } else { mark };
                Some(core::mem::replace(&mut rest.start, end)..end)
            });
            self.mark(mark);
            let giving = giving.map(|bytes| Part::new(vector, bytes));
            let send = giving.as_ref().map(|part| (partner, part.buffer()));
            let receive =
                keeping.as_ref().map(|bytes| (partner, Buffer::new(halves.theirs, bytes.len())));
            // SAFETY: the buffers are live, and each step fits the vector and a half.
            unsafe {
                self.exchange(send, receive).await?;
                if let Some(bytes) = keeping {
                    halves.merge_into(vector, bytes, partner < self.rank());
                }
            }
            if let Mark::Long = mark {
                return Ok(());
            }
        }
    }

    /// Reduces `input`, and leaves each rank `len(rank)` bytes of the result, in order. `output`
    /// may be the start of `input`.
    pub async unsafe fn reduce_scatter(
        &self,
        input: Buffer,
        output: Buffer,
        len: &dyn Fn(usize) -> usize,
        reduction: Reduction<'_>,
    ) -> Result<(), Error> {
        let start = |rank: usize| (0..rank).map(len).sum::<usize>();
        let Halves { ours, theirs, step, .. } = Halves::new(reduction)?;
        // SAFETY: the buffers are live. A short vector takes one half, and its reduction the other.
        unsafe {
            let is_short = input.len() <= step && step / 2 >= reduction.element;
            self.mark(Mark::long_if(!is_short));
            // A long one starts with an empty one, or else a rank with a short one might never hear of it.
            if is_short || self.size() > 2 {
                let half = core::ptr::slice_from_raw_parts_mut(theirs, step);
                let (input, scratch) =
                    if is_short { (input, half) } else { (Buffer::EMPTY, reduction.scratch) };
                let reduction = Reduction { scratch, ..reduction };
                self.all_reduce(Some(input), Buffer::new(ours, input.len()), reduction).await?;
            }
            if is_short {
                output.fill(0, ours.add(start(self.rank())), len(self.rank()));
                return Ok(());
            }
            for root in 0..self.size() {
                let block = Part::new(input, start(root)..start(root + 1));
                self.reduce(root, block.buffer(), output, reduction).await?;
            }
        }
        Ok(())
    }

    /// After round k a rank holds the reduction of the 2<sup>k</sup> ranks up to it. An exclusive
    /// scan then moves each result one rank up. `output` may be `input`.
    pub async unsafe fn scan(
        &self,
        input: Buffer,
        output: Buffer,
        exclusive: bool,
        reduction: Reduction<'_>,
    ) -> Result<(), Error> {
        let (rank, mut halves) = (self.rank(), Halves::new(reduction)?);
        self.mark(Mark::long_if(input.len() > halves.step));
        // SAFETY: the buffers are live, and each step fits the buffers and a half.
        unsafe {
            for Range { start, end } in halves.steps(input.len()) {
                let len = end - start;
                input.drain(start, halves.ours, len);
                let doubling =
                    (0..5).map(|level| (1 << level, true)).filter(|(far, _)| *far < self.size());
                for (distance, merges) in doubling.chain(exclusive.then_some((1, false))) {
                    let send = (rank + distance < self.size())
                        .then(|| (rank + distance, Buffer::new(halves.ours, len)));
                    let receive = rank
                        .checked_sub(distance)
                        .map(|from| (from, Buffer::new(halves.theirs, len)));
                    self.exchange(send, receive).await?;
                    if merges && receive.is_some() {
                        halves.merge(true, len);
                    }
                }
                if !exclusive || rank != 0 {
                    output.fill(start, if exclusive { halves.theirs } else { halves.ours }, len);
                }
            }
        }
        Ok(())
    }
}
