//! What the two programs have in common: the port, the configuration and the messages.
#![no_std]

mod clock;
mod port;

use moc_hal::SharedRam;
use moc_kernel::{Communicator, Kernel, Rank, Standard, Tag};
use semihosting as _;
use static_cell::StaticCell;

use crate::port::Port;

pub const CONTROLLER: Rank = Rank::new(0);
pub const SENSOR: Rank = Rank::new(1);

/// To the sensor: how many samples to take, as one `u32`.
pub const MEASURE: Tag = Tag::new(1);
/// To the controller: that many `u16`.
pub const SAMPLES: Tag = Tag::new(2);
pub const MOST_SAMPLES: usize = 4000;

type Tables = Standard<2>;
type Chip = SharedRam<Port>;

const _: () =
    assert!(moc_kernel::shared_bytes::<Tables>(2) <= 64 * 1024, "enlarge SHARED in memory.x");

unsafe extern "C" {
    static mut _shared_start: u8;
    static mut _shared_end: u8;
}

/// The number of the core that calls.
fn core() -> usize {
    // SAFETY: this register holds it, and reading has no effect.
    unsafe { (0x5001_f000 as *const usize).read_volatile() }
}

/// Starts the clock and the kernel of the core that calls.
pub fn start() -> Communicator<Tables, Chip> {
    clock::start(cortex_m::Peripherals::take().expect("it is started once").SYST);
    port::listen();

    let (start, end) = (&raw mut _shared_start, &raw mut _shared_end);
    let shared = core::ptr::slice_from_raw_parts_mut(start, end.addr() - start.addr());
    // SAFETY: `memory.x` keeps the RAM for the kernels, it has no cache, and each core comes here
    // once. The port never calls the kernel.
    let hal = unsafe { SharedRam::new(shared, core() as u8, 2, Port) };

    static KERNEL: StaticCell<Kernel<Tables, Chip>> = StaticCell::new();
    let world = Kernel::start(KERNEL.uninit(), hal).unwrap_or_else(|error| panic!("{error}"));
    #[cfg(feature = "conformance")]
    check(&world);
    world
}

#[cfg(feature = "conformance")]
fn check(world: &Communicator<Tables, Chip>) {
    let mut workspace = [0; moc_conformance::WORKSPACE_WORDS];
    let mut announce = |name| {
        if world.rank() == CONTROLLER {
            semihosting::println!("checking that {name}");
        }
        true
    };
    moc_conformance::run(world, &mut workspace, &mut announce).expect("a check failed");
}
