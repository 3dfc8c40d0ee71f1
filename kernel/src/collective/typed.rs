//! The collectives on slices of plain data, for any driver: their checks, and their schedules' buffers.

use bytemuck::Pod;
use moc_hal::Hal;

use super::parts::Scratch;
use super::{Driver, Reduction, Run, root_index};
use crate::buffer::sealed::{Read, Write};
use crate::buffer::{Buffer, DataMut};
use crate::capacity::Capacity;
use crate::comm::Communicator;
use crate::config::Config;
use crate::error::Error;
use crate::names::Rank;

/// In place of a collective's input: it is in the output buffer already.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// A collective's input: a slice or array of `T`, or [`InPlace`].
pub trait Input<T>: sealed::Elements<T> {}

impl<T, I: sealed::Elements<T>> Input<T> for I {}

mod sealed {
    pub trait Elements<T> {
        /// The elements, unless they are in the output buffer.
        fn elements(&self) -> Option<&[T]>;
    }
}

impl<T> sealed::Elements<T> for InPlace {
    fn elements(&self) -> Option<&[T]> {
        None
    }
}

impl<T> sealed::Elements<T> for &[T] {
    fn elements(&self) -> Option<&[T]> {
        Some(self)
    }
}

impl<T, const N: usize> sealed::Elements<T> for &[T; N] {
    fn elements(&self) -> Option<&[T]> {
        Some(*self)
    }
}

pub(super) fn agree(sound: bool) -> Result<(), Error> {
    if sound { Ok(()) } else { Err(Error::Counts) }
}

/// A buffer cut into one block for each rank, end to end.
#[derive(Clone, Copy)]
struct Cut<'a> {
    whole: Buffer,
    /// Each rank's elements, or `None` for one each.
    counts: Option<&'a [usize]>,
    element: usize,
}

impl<'a> Cut<'a> {
    /// Checks that the blocks of `ranks` ranks make up `whole`, a buffer of `T`, exactly.
    fn new<T>(whole: Buffer, counts: Option<&'a [usize]>, ranks: usize) -> Result<Self, Error> {
        let Some(counts) = counts else {
            let element =
                whole.len().checked_div(ranks * size_of::<T>()).unwrap_or(0) * size_of::<T>();
            return agree(element * ranks == whole.len()).map(|()| Self { whole, counts, element });
        };
        let total = counts.iter().try_fold(0usize, |sum, count| sum.checked_add(*count));
        agree(
            counts.len() == ranks
                && total.and_then(|total| total.checked_mul(size_of::<T>())) == Some(whole.len()),
        )?;
        Ok(Self { whole, counts: Some(counts), element: size_of::<T>() })
    }

    /// The cut of a buffer that only the root has.
    fn at_root<T>(
        is_root: bool,
        whole: Buffer,
        counts: Option<&'a [usize]>,
        ranks: usize,
    ) -> Result<Self, Error> {
        if is_root {
            Self::new::<T>(whole, counts, ranks)
        } else {
            Self::new::<T>(Buffer::EMPTY, None, ranks)
        }
    }

    fn block(&self, rank: usize) -> Buffer {
        let (before, count) = self.counts.map_or((rank, 1), |counts| {
            (counts.iter().take(rank).sum(), counts.get(rank).copied().unwrap_or(0))
        });
        Buffer::new(
            self.whole.into_parts().0.wrapping_add(before * self.element),
            count * self.element,
        )
    }
}

/// The kernel's form of `op`.
fn combiner<T: Pod>(op: &impl Fn(T, T) -> T) -> impl Fn(*const u8, *mut u8, usize) {
    move |left, right, count| {
        let (left, right) = (left.cast::<T>(), right.cast::<T>());
        // SAFETY: a `Reduction` is given `count` elements on both sides, aligned for any type of
        // their size that needs at most 16 bytes, which `reduction` has checked.
        let step = |index| unsafe {
            right.add(index).write(op(left.add(index).read(), right.add(index).read()));
        };
        // Compilers do not unroll for small cores, where the loop costs as much as a sum.
        let unrolled = if cfg!(for_speed) { count & !7 } else { 0 };
        for first in (0..unrolled).step_by(8) {
            (first..first + 8).for_each(step);
        }
        (unrolled..count).for_each(step);
    }
}

fn reduction<'a, T, C: Config>(
    combine: &'a dyn Fn(*const u8, *mut u8, usize),
    scratch: &mut Scratch<C>,
) -> Reduction<'a> {
    const {
        assert!(2 * size_of::<T>() <= C::ScratchBytes::N, "ScratchBytes must hold two elements");
        assert!(align_of::<T>() <= 16, "a reduction's elements may need at most 16-byte alignment");
    }
    Reduction { element: size_of::<T>(), combine, scratch: scratch.bytes() }
}

pub(super) async fn all_reduce<T: Pod, C: Config, H: Hal, D: Driver>(
    run: &Run<'_, C, H, D>,
    input: Option<&[T]>,
    output: &mut [T],
    op: &impl Fn(T, T) -> T,
) -> Result<(), Error> {
    let (mut scratch, combine) = (Scratch::<C>::new(), combiner(op));
    let reduction = reduction::<T, C>(&combine, &mut scratch);
    // SAFETY: the buffers are borrowed whenever this is polled.
    unsafe { run.all_reduce(input.map(Read::buffer), output.buffer_mut(), reduction) }.await
}

impl<C: Config, H: Hal> Communicator<C, H> {
    /// Runs one collective.
    pub(super) async fn collective<D: Driver>(
        &self,
        driver: D,
        schedule: impl AsyncFnOnce(&Run<'_, C, H, D>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let run = self.begin(driver)?;
        let result = schedule(&run).await;
        run.end(result)
    }

    /// Runs one collective that combines with `op`.
    async fn combining<T: Pod, D: Driver>(
        &self,
        op: impl Fn(T, T) -> T,
        driver: D,
        schedule: impl AsyncFnOnce(&Run<'_, C, H, D>, Reduction<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut scratch, combine) = (Scratch::<C>::new(), combiner(&op));
        let reduction = reduction::<T, C>(&combine, &mut scratch);
        self.collective(driver, async |run| schedule(run, reduction).await).await
    }

    pub(super) async fn broadcast_by(
        &self,
        root: Rank,
        data: &mut (impl DataMut + ?Sized),
        driver: impl Driver,
    ) -> Result<(), Error> {
        let (root, buffer) = (root_index(self.group(), root)?, data.buffer_mut());
        // SAFETY: the buffer is borrowed whenever this is polled.
        self.collective(driver, async |run| unsafe { run.broadcast(root, buffer) }.await).await
    }

    pub(super) async fn reduce_by<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let output = output.buffer_mut();
        let input = input.elements().map_or(output, Read::buffer);
        agree(root != self.rank() || input.len() == output.len())?;
        let root = root_index(self.group(), root)?;
        self.combining(op, driver, async |run, how| {
            // SAFETY: the buffers are borrowed whenever this is polled.
            unsafe { run.reduce(root, input, output, how) }.await
        })
        .await
    }

    pub(super) async fn all_reduce_by<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        driver: impl Driver,
    ) -> Result<(), Error> {
        agree(input.elements().is_none_or(|input| input.len() == output.len()))?;
        self.collective(driver, async |run| all_reduce(run, input.elements(), output, &op).await)
            .await
    }

    pub(super) async fn reduce_scatter_by<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
        op: impl Fn(T, T) -> T,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let output = output.buffer_mut();
        let input = input.elements().map_or(output, Read::buffer);
        let cut = Cut::new::<T>(input, Some(counts), self.size())?;
        agree(cut.block(self.rank().index()).len() <= output.len())?;
        let len = |rank| cut.block(rank).len();
        self.combining(op, driver, async |run, how| {
            // SAFETY: the buffers are borrowed whenever this is polled, and the lengths fit them.
            unsafe { run.reduce_scatter(input, output, &len, how) }.await
        })
        .await
    }

    pub(super) async fn prefix<T: Pod>(
        &self,
        input: Option<&[T]>,
        output: &mut [T],
        exclusive: bool,
        op: impl Fn(T, T) -> T,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let output = output.buffer_mut();
        let input = input.map_or(output, Read::buffer);
        agree(input.len() == output.len())?;
        self.combining(op, driver, async |run, how| {
            // SAFETY: the buffers are borrowed whenever this is polled.
            unsafe { run.scan(input, output, exclusive, how) }.await
        })
        .await
    }

    pub(super) async fn gather_cut<T: Pod>(
        &self,
        root: Rank,
        input: Option<&[T]>,
        output: &mut [T],
        counts: Option<&[usize]>,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let (is_root, root) = (root == self.rank(), root_index(self.group(), root)?);
        let (own, cut) = (
            input.map(Read::buffer),
            Cut::at_root::<T>(is_root, output.buffer_mut(), counts, self.size())?,
        );
        agree(own.map_or(is_root, |own| !is_root || own.len() == cut.block(root).len()))?;
        let (blocks, even) = (|rank| cut.block(rank), counts.is_none());
        // SAFETY: the buffers are borrowed whenever this is polled, and the blocks lie in the output.
        self.collective(driver, async |run| unsafe { run.gather(root, own, &blocks, even) }.await)
            .await
    }

    pub(super) async fn scatter_cut<T: Pod>(
        &self,
        root: Rank,
        input: &[T],
        counts: Option<&[usize]>,
        output: &mut [T],
        driver: impl Driver,
    ) -> Result<(), Error> {
        let (is_root, root) = (root == self.rank(), root_index(self.group(), root)?);
        let cut = Cut::at_root::<T>(is_root, input.buffer(), counts, self.size())?;
        let own = Some(output.buffer_mut()).filter(|own| !is_root || !own.is_empty());
        agree(!is_root || own.is_none_or(|own| own.len() == cut.block(root).len()))?;
        let (blocks, even) = (|rank| cut.block(rank), counts.is_none());
        self.collective(driver, async |run| {
            // SAFETY: the buffers are borrowed whenever this is polled, and the blocks lie in the input.
            unsafe { run.scatter(root, &blocks, own, even) }.await
        })
        .await
    }

    pub(super) async fn all_gather_cut<T: Pod>(
        &self,
        input: Option<&[T]>,
        output: &mut [T],
        counts: Option<&[usize]>,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let (own, cut) =
            (input.map(Read::buffer), Cut::new::<T>(output.buffer_mut(), counts, self.size())?);
        agree(own.is_none_or(|own| own.len() == cut.block(self.rank().index()).len()))?;
        let blocks = |rank| cut.block(rank);
        // SAFETY: the buffers are borrowed whenever this is polled, and the blocks lie in the output.
        self.collective(driver, async |run| unsafe { run.all_gather(own, &blocks) }.await).await
    }

    pub(super) async fn all_to_all_cut<T: Pod>(
        &self,
        input: Option<&[T]>,
        input_counts: Option<&[usize]>,
        output: &mut [T],
        output_counts: Option<&[usize]>,
        driver: impl Driver,
    ) -> Result<(), Error> {
        let outgoing = input
            .map(|input| Cut::new::<T>(input.buffer(), input_counts, self.size()))
            .transpose()?;
        let incoming = Cut::new::<T>(output.buffer_mut(), output_counts, self.size())?;
        let (outgoing, incoming) =
            (outgoing.map(|cut| move |rank| cut.block(rank)), |rank| incoming.block(rank));
        let (outgoing, even) =
            (outgoing.as_ref().map(|blocks| blocks as _), output_counts.is_none());
        self.collective(driver, async |run| {
            // SAFETY: the buffers are borrowed whenever this is polled, and the blocks lie in them.
            unsafe { run.all_to_all(outgoing, &incoming, even) }.await
        })
        .await
    }
}
