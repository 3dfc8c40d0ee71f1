//! Both cores in one image.

use core::fmt;
use core::marker::PhantomData;

use super::chip::{Facts, Rp};
use crate::{CORES, Chip, Layout, Port};

/// The memory that both cores' kernels share. `moc_kernel::shared_bytes` gives its size.
#[repr(C, align(64))]
pub struct SharedMemory<F, const BYTES: usize>([u8; BYTES], PhantomData<F>);

impl<F: Facts, const BYTES: usize> SharedMemory<F, BYTES> {
    /// Memory for a static, which takes no room in flash.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self([0; BYTES], PhantomData)
    }

    /// Gives up the memory for good, for a seat for core 0 and one for core 1.
    pub fn split(&'static mut self) -> [Seat<F>; CORES] {
        let (base, window_len) = (self.0.as_mut_ptr() as usize, moc_hal::window_len(BYTES, CORES));
        let windows = [base, base + window_len];
        let regions = [(F::SRAM.start, F::SRAM.len()); CORES];
        let layout = Layout { windows, window_len, regions };
        [0, 1].map(|rank| Seat { rank, layout, chip: PhantomData })
    }
}

/// The right to be one rank. It may be sent to its core.
#[derive(Debug)]
pub struct Seat<F> {
    rank: usize,
    layout: Layout,
    chip: PhantomData<F>,
}

impl<F: Facts> Seat<F> {
    /// Makes the port, on the seat's own core. The timer must be counting microseconds, as it is
    /// after `embassy_rp::init`, and the vector table must lead to the chip's `on_interrupt`.
    pub fn take(self) -> Result<Port<Rp<F>>, WrongCore<F>> {
        if Rp::<F>::core() != self.rank {
            return Err(WrongCore(self));
        }
        Rp::<F>::claim_alarm(self.rank);
        // SAFETY: `split` owned the windows and made one seat for each rank. Cores that share
        // their statics can only restart together.
        Ok(unsafe { Port::new(self.rank, CORES, self.layout) })
    }
}

/// A seat was taken on the other core, and here it is back.
#[derive(Debug)]
pub struct WrongCore<F>(pub Seat<F>);

impl<F> fmt::Display for WrongCore<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the seat of core {} was taken on the other core", self.0.rank)
    }
}

impl<F: Facts> core::error::Error for WrongCore<F> {}
