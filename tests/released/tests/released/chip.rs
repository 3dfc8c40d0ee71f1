//! One block of shared RAM, with a doorbell for each rank.

use std::ptr;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use moc_hal::{Clock, Deadline, Doorbell, Mask, SharedRam};

/// No wait of a sound run comes near this.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Chip {
    /// The address and length of the block.
    shared: (usize, usize),
    bells: Vec<(Mutex<bool>, Condvar)>,
    start: Instant,
    /// Whether peers fetch from a sender's buffer, and not in chunks.
    lends: bool,
}

impl Chip {
    /// Shared memory of the size that `C` asks for, which starts as noise.
    pub fn new<C: moc_kernel::Config>(ranks: usize, lends: bool) -> &'static Self {
        let len = moc_kernel::shared_bytes::<C>(ranks);
        let noise = Vec::leak((0..len + C::LINE).map(|at| (at * 151 + at / 7) as u8).collect());
        let base = noise.as_mut_ptr().expose_provenance().next_multiple_of(C::LINE);
        let bells = (0..ranks).map(|_| Default::default()).collect();
        Box::leak(Box::new(Self { shared: (base, len), bells, start: Instant::now(), lends }))
    }

    /// The port of `rank`, whose earlier kernel must not be used again.
    pub fn hal(&'static self, rank: usize) -> SharedRam<Port> {
        let (base, len) = self.shared;
        let shared = ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(base), len);
        let lendable = if self.lends { isize::MAX as usize & !3 } else { 0 };
        // SAFETY: the block is never freed, the tests run one kernel for each rank, and all ranks
        // share one address space, of which a kernel reads only what is on offer.
        unsafe {
            SharedRam::new(shared, rank as u8, self.bells.len() as u8, Port { chip: self, rank })
                .lending(ptr::slice_from_raw_parts(ptr::null(), lendable))
        }
    }
}

pub struct Port {
    chip: &'static Chip,
    rank: usize,
}

impl Doorbell for Port {
    fn ring(&self, peer: usize) {
        let (is_rung, sleeper) = &self.chip.bells[peer];
        *is_rung.lock().unwrap() = true;
        sleeper.notify_one();
    }

    fn sleep(&self, deadline: Deadline) {
        let (is_rung, sleeper) = &self.chip.bells[self.rank];
        let left = deadline.ticks_left(self.now()).map_or(PATIENCE, Duration::from_micros);
        let bell = is_rung.lock().unwrap();
        let (mut bell, _) = sleeper.wait_timeout_while(bell, left, |bell| !*bell).unwrap();
        let was_rung = std::mem::take(&mut *bell);
        assert!(was_rung || left < PATIENCE, "rank {} would sleep for ever", self.rank);
    }
}

impl Clock for Port {
    fn now(&self) -> u64 {
        self.chip.start.elapsed().as_micros() as u64
    }

    fn ticks_per_second(&self) -> u32 {
        1_000_000
    }
}

// SAFETY: the tests keep each port to one thread, which nothing interrupts.
unsafe impl Mask for Port {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        run()
    }
}

/// Starts a rank of either kernel, given its crate and a configuration.
macro_rules! start {
    ($kernel:ident, $config:ty, $hal:expr) => {{
        let world = $kernel::Kernel::<$config, _>::start(Box::leak(Box::new_uninit()), $hal);
        &*Box::leak(Box::new(world.unwrap()))
    }};
}

pub(crate) use start;
