//! The collectives as futures.

use bytemuck::Pod;
use moc_hal::Hal;

use super::typed::{Input, agree};
use super::{Run, Yielding};
use crate::buffer::DataMut;
use crate::comm::Communicator;
use crate::config::Config;
use crate::error::Error;
use crate::names::Rank;
use crate::operation::Turn;

/// A collective's future takes its place in the communicator's order when it is first polled, and
/// several may be under way at once. Dropping one unfinished calls for recovery. One that reduces
/// holds the configuration's scratch space.
impl<C: Config, H: Hal> Communicator<C, H> {
    /// [`barrier`](Self::barrier) as a future.
    pub async fn barrier_async(&self) -> Result<(), Error> {
        let result = self.collective(Yielding, async |run| run.barrier().await).await;
        self.give_way().await;
        result
    }

    /// [`broadcast`](Self::broadcast) as a future.
    pub async fn broadcast_async(
        &self,
        root: Rank,
        data: &mut (impl DataMut + ?Sized),
    ) -> Result<(), Error> {
        let result = self.broadcast_by(root, data, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`reduce`](Self::reduce) as a future.
    pub async fn reduce_async<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
    ) -> Result<(), Error> {
        let result = self.reduce_by(root, input, output, op, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`all_reduce`](Self::all_reduce) as a future.
    pub async fn all_reduce_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
    ) -> Result<(), Error> {
        let result = self.all_reduce_by(input, output, op, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`reduce_scatter`](Self::reduce_scatter) as a future.
    pub async fn reduce_scatter_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
        op: impl Fn(T, T) -> T,
    ) -> Result<(), Error> {
        let result = self.reduce_scatter_by(input, output, counts, op, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`scan`](Self::scan) as a future.
    pub async fn scan_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
    ) -> Result<(), Error> {
        let result = self.prefix(input.elements(), output, false, op, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`exclusive_scan`](Self::exclusive_scan) as a future.
    pub async fn exclusive_scan_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        op: impl Fn(T, T) -> T,
    ) -> Result<(), Error> {
        let result = self.prefix(input.elements(), output, true, op, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`gather`](Self::gather) as a future.
    pub async fn gather_async<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
    ) -> Result<(), Error> {
        let result = self.gather_cut(root, input.elements(), output, None, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`gather_varying`](Self::gather_varying) as a future.
    pub async fn gather_varying_async<T: Pod>(
        &self,
        root: Rank,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
    ) -> Result<(), Error> {
        let result = self.gather_cut(root, input.elements(), output, Some(counts), Yielding).await;
        self.give_way().await;
        result
    }

    /// [`scatter`](Self::scatter) as a future.
    pub async fn scatter_async<T: Pod>(
        &self,
        root: Rank,
        input: &[T],
        output: &mut [T],
    ) -> Result<(), Error> {
        let result = self.scatter_cut(root, input, None, output, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`scatter_varying`](Self::scatter_varying) as a future.
    pub async fn scatter_varying_async<T: Pod>(
        &self,
        root: Rank,
        input: &[T],
        counts: &[usize],
        output: &mut [T],
    ) -> Result<(), Error> {
        let result = self.scatter_cut(root, input, Some(counts), output, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`all_gather`](Self::all_gather) as a future.
    pub async fn all_gather_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
    ) -> Result<(), Error> {
        let result = self.all_gather_cut(input.elements(), output, None, Yielding).await;
        self.give_way().await;
        result
    }

    /// [`all_gather_varying`](Self::all_gather_varying) as a future.
    pub async fn all_gather_varying_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
        counts: &[usize],
    ) -> Result<(), Error> {
        let result = self.all_gather_cut(input.elements(), output, Some(counts), Yielding).await;
        self.give_way().await;
        result
    }

    /// [`all_to_all`](Self::all_to_all) as a future.
    pub async fn all_to_all_async<T: Pod>(
        &self,
        input: impl Input<T>,
        output: &mut [T],
    ) -> Result<(), Error> {
        let result = match agree(input.elements().is_none_or(|input| input.len() == output.len())) {
            Ok(()) => self.all_to_all_cut(input.elements(), None, output, None, Yielding).await,
            refused => refused,
        };
        self.give_way().await;
        result
    }

    /// [`all_to_all_varying`](Self::all_to_all_varying) as a future.
    pub async fn all_to_all_varying_async<T: Pod>(
        &self,
        input: impl Input<T>,
        input_counts: &[usize],
        output: &mut [T],
        output_counts: &[usize],
    ) -> Result<(), Error> {
        let result = self
            .all_to_all_cut(
                input.elements(),
                Some(input_counts),
                output,
                Some(output_counts),
                Yielding,
            )
            .await;
        self.give_way().await;
        result
    }

    /// The end of each collective's future. A caller who drops the future here takes it for
    /// unfinished, and to repeat it would put this rank out of step, so that calls for recovery too.
    pub(super) async fn give_way(&self) {
        let unfinished = Run::new(self, self.group(), 0, Yielding);
        Turn::new(self.kernel()).await;
        core::mem::forget(unfinished);
    }
}
