//! Ports whose cores reach each other only by DMA.

use std::cell::Cell;
use std::ptr;

use moc_hal::{
    Channel, Clock, Direction, Dma, DmaLimits, DmaState, Doorbell, Hal, Reach, Region, Transfer,
};
use moc_kernel::{
    Communicator, Deadline, Error, Fault, Kernel, Standard, StartError, window_bytes,
};

use crate::rig::{FIRST, NOW, Rig, SECOND, TAG};

moc_kernel::config!(struct Config: Standard<2> { STAGED: 256 });

/// It is its own engine, whose transfers end as they start.
struct Core {
    rank: usize,
    windows: usize,
    /// All ranks' region.
    lendable: *mut [u8],
    bounce: *mut [u8],
    /// The engine's alignment, if there is one.
    align: Option<usize>,
    broken: Cell<bool>,
}

fn cores(align: Option<usize>) -> [Core; 2] {
    let words = |count| ptr::from_mut(bytemuck::cast_slice_mut(vec![0u32; count].leak()));
    let (windows, lendable) = (Rig::new::<Config>(2).shared.cast::<u8>() as usize, words(256));
    let broken = || Cell::new(false);
    [0, 1].map(|rank| Core { rank, windows, lendable, bounce: words(64), align, broken: broken() })
}

fn start(core: Core) -> Result<Communicator<Config, Core>, StartError> {
    Kernel::start(Box::leak(Box::new_uninit()), core)
}

impl Core {
    fn reach(&self, owner: usize) -> Reach {
        if owner == self.rank { Reach::CPU } else { Reach::DMA }
    }
}

// SAFETY: the memories are never freed, and each rank is started once.
unsafe impl Hal for Core {
    type Dma = Self;

    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        2
    }

    fn window(&self, owner: usize) -> Region {
        let len = window_bytes::<Config>(2);
        Region { base: self.windows + owner * len, len, reach: self.reach(owner) }
    }

    fn region(&self, owner: usize, index: usize) -> Option<Region> {
        let (base, len) = (self.lendable.cast::<u8>() as usize, self.lendable.len());
        (index == 0).then_some(Region { base, len, reach: self.reach(owner) })
    }

    fn dma(&self) -> Option<&Self> {
        self.align.map(|_| self)
    }
}

// SAFETY: a transfer is over when `start` returns, and the bounce buffer is this core's alone.
unsafe impl Dma for Core {
    fn limits(&self) -> DmaLimits {
        DmaLimits { align: self.align.unwrap(), longest: 4096, get_above: 0, put_above: 0 }
    }

    fn bounce(&self) -> *mut [u8] {
        self.bounce
    }

    fn reaches(&self, _local: *const u8, _len: usize) -> bool {
        true
    }

    unsafe fn start(&self, _: Channel, Transfer { direction, remote, local, len, .. }: Transfer) {
        let remote = remote as *mut u8;
        let (from, to) =
            if direction == Direction::Get { (remote, local) } else { (local, remote) };
        if !self.broken.get() {
            // SAFETY: both ends of a transfer are valid.
            unsafe { from.copy_to(to, len) };
        }
    }

    unsafe fn poll(&self, _: Channel) -> DmaState {
        if self.broken.get() { DmaState::Failed } else { DmaState::Done }
    }

    unsafe fn stop(&self, _: Channel) {}
}

impl Doorbell for Core {
    fn ring(&self, _peer: usize) {}
    fn sleep(&self, _deadline: Deadline) {}
}

impl Clock for Core {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

#[test]
fn a_start_with_an_engine_too_coarse_or_missing_is_refused_with_the_numbers() {
    let ([coarse, _], [missing, _]) = (cores(Some(128)), cores(None));
    assert_eq!(start(coarse).err(), Some(StartError::LineTooSmall { line: 64, needed: 128 }));
    assert_eq!(start(missing).err(), Some(StartError::WindowUnreachable { owner: 1 }));
}

/// Such a sender can tell its peer only through its own header.
#[test]
fn a_buffer_taken_back_by_a_sender_whose_engine_has_died_is_not_delivered() {
    let [sender, receiver] = cores(Some(4)).map(|core| start(core).unwrap());
    while sender.kernel().progress() | receiver.kernel().progress() {}
    // SAFETY: nothing else names the region.
    let data = unsafe { &mut *sender.kernel().hal().lendable };
    let send = sender.send_owned(SECOND, TAG, data).unwrap();
    sender.kernel().hal().broken.set(true);
    let failed = send.wait(NOW).unwrap_err();
    failed.buffer.fill(0xff);
    assert_eq!(
        receiver.receive(FIRST, TAG, &mut [0u32; 256], NOW),
        Err(Error::PeerFailed { peer: FIRST, fault: Fault::Disowned })
    );
}
