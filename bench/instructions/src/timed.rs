//! A port that counts for how long interrupts stay masked.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;

use moc_hal::{Clock, Deadline, Doorbell, Mask};

use crate::{count, report};

static LONGEST: AtomicUsize = AtomicUsize::new(0);

/// The board's doorbell, clock and mask, with a count of each masked stretch.
pub struct Timed(pub &'static moc_rt::Hal);

// SAFETY: it is the board's own mask.
unsafe impl Mask for Timed {
    fn masked<R>(&self, run: impl FnOnce() -> R) -> R {
        let mut result = None;
        LONGEST.fetch_max(count(|| result = Some(self.0.masked(run))), SeqCst);
        result.expect("it has run")
    }
}

impl Doorbell for Timed {
    fn ring(&self, peer: usize) {
        self.0.ring(peer);
    }

    fn sleep(&self, _deadline: Deadline) {}
}

impl Clock for Timed {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn ticks_per_second(&self) -> u32 {
        self.0.ticks_per_second()
    }
}

/// Reports the longest masked stretch of `run`.
pub fn measure(name: &str, run: impl FnOnce()) {
    LONGEST.store(0, SeqCst);
    run();
    let longest = LONGEST.load(SeqCst);
    assert!(longest != 0, "{name} masked nothing");
    report(format_args!("masked_{name}"), longest);
}
