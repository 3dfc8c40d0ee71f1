//! The collectives that block.

use bytemuck::Pod;
use moc_hal::{Deadline, Hal};

use super::block_on;
use super::typed::{Input, agree};
use crate::buffer::DataMut;
use crate::comm::Communicator;
use crate::config::Config;
use crate::error::Error;
use crate::names::Rank;

/// Collectives. Every rank calls the same ones in the same order, with lengths that agree.
///
/// A collective that loses a member, or whose deadline passes, never gives a wrong result: it
/// fails, and so do all later ones until [`recover`](Self::recover).
impl<C: Config, H: Hal> Communicator<C, H> {
    /// Returns once every rank has called it.
    pub fn barrier(&self, deadline: Deadline) -> Result<(), Error> {
        self.begin(deadline)?.synchronise()
    }

    /// Gives every rank the root's `data`.
    pub fn broadcast(
        &self,
        root: Rank,
        data: &mut (impl DataMut + ?Sized),
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.broadcast_by(root, data, deadline))
    }

    /// Combines all ranks' inputs, element by element and in rank order, into the root's `output`.
    /// Other ranks' outputs are left alone, and may be empty.
    pub fn reduce<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.reduce_by(root, input, output, op, deadline))
    }

    /// [`reduce`](Self::reduce) to every rank. All get the same bits, of floats too.
    ///
    /// ```
    /// # use moc_kernel::{Deadline, InPlace, op};
    /// # moc_host::run_threads(4, |world| {
    /// let mut totals = [1, world.rank().index() as u32];
    /// world.all_reduce(InPlace, &mut totals, op::sum, Deadline::NEVER).unwrap();
    /// assert_eq!(totals, [4, 6]);
    /// # });
    /// ```
    pub fn all_reduce<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.all_reduce_by(input, output, op, deadline))
    }

    /// Reduces the inputs, and leaves `counts[r]` elements of the result, in order, at the start of
    /// rank `r`'s `output`. In place, `output` holds the whole input.
    pub fn reduce_scatter<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
        op: impl Fn(T, T) -> T,
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.reduce_scatter_by(input, output, counts, op, deadline))
    }

    /// Gives each rank the reduction of the inputs of the ranks up to and including it.
    pub fn scan<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.prefix(input.elements(), output, false, op, deadline))
    }

    /// Gives each rank the reduction of the inputs of the ranks below it. Rank 0's `output` is
    /// left alone.
    pub fn exclusive_scan<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.prefix(input.elements(), output, true, op, deadline))
    }

    /// Puts each rank's `input`, in rank order, in the root's `output`. Other ranks' outputs are
    /// not used. Only the root may be [`InPlace`](super::InPlace), with its block where it belongs.
    pub fn gather<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.gather_cut(root, input.elements(), output, None, deadline))
    }

    /// [`gather`](Self::gather) with `counts[r]` elements from rank `r`. Only the root's `counts`
    /// are used.
    pub fn gather_varying<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.gather_cut(root, input.elements(), output, Some(counts), deadline))
    }

    /// Gives each rank its block of the root's `input`. Other ranks' inputs are not used. A root
    /// with an empty `output` leaves its block in place.
    pub fn scatter<T: Pod>(
        &self,
        root: Rank,
        input: &[T],
        output: &mut [T],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.scatter_cut(root, input, None, output, deadline))
    }

    /// [`scatter`](Self::scatter) with `counts[r]` elements for rank `r`. Only the root's `counts`
    /// are used.
    pub fn scatter_varying<T: Pod>(
        &self,
        root: Rank,
        input: &[T],
        counts: &[usize],
        output: &mut [T],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.scatter_cut(root, input, Some(counts), output, deadline))
    }

    /// Puts each rank's `input`, in rank order, in every rank's `output`.
    /// [`InPlace`](super::InPlace), a rank's block is where it belongs.
    pub fn all_gather<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.all_gather_cut(input.elements(), output, None, deadline))
    }

    /// [`all_gather`](Self::all_gather) with `counts[r]` elements from rank `r`.
    pub fn all_gather_varying<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.all_gather_cut(input.elements(), output, Some(counts), deadline))
    }

    /// Sends block `r` of `input` to rank `r`, and fills block `r` of `output` from it. Either all
    /// ranks are [`InPlace`](super::InPlace) or none.
    pub fn all_to_all<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        deadline: Deadline,
    ) -> Result<(), Error> {
        agree(input.elements().is_none_or(|input| input.len() == output.len()))?;
        block_on(self.all_to_all_cut(input.elements(), None, output, None, deadline))
    }

    /// [`all_to_all`](Self::all_to_all) with blocks of the given counts. In place, `input_counts`
    /// is not used.
    pub fn all_to_all_varying<T: Pod>(
        &self,
        input: impl Input<T>,
        input_counts: &[usize],
        output: &mut [T],
        output_counts: &[usize],
        deadline: Deadline,
    ) -> Result<(), Error> {
        block_on(self.all_to_all_cut(
            input.elements(),
            Some(input_counts),
            output,
            Some(output_counts),
            deadline,
        ))
    }
}
