//! What the chips have in common. An image sets its chip up, and then calls [`run`].
//!
//! Each image has a folder with its `main.rs` and its `memory.x`. Build in the chip's folder. A HAL
//! is compiled for one core at a time, so a feature names the core. `shared.x`, beside the chip's
//! port, places the 32 KiB that the cores share. No port lends memory, so large messages go in chunks.
//!
//! Rank 0 sends a block of readings every 10 ms, checks rank 1's answer, and ends with
//! `all 20 blocks came back right`. With the feature `conformance`, the conformance checks run
//! first. Give that feature to both images or to neither. The link fails if less than 16 KiB is
//! left for the stack.
//!
//! Text and panics go out by semihosting, so a core prints nothing without a debugger. Rank 1
//! prints only if it panics. If rank 0 stops in a check, run again with the debugger on rank 1's
//! core.
#![no_std]

mod application;
#[cfg(feature = "conformance")]
mod checks;
mod console;
mod executor;
mod port;

use moc_hal::SharedRam;
use moc_kernel::{Communicator, Kernel, Standard};
use static_cell::StaticCell;

use crate::port::Port;
pub use crate::port::{Core, on_ring, wait_for_interrupt};

type Tables = Standard<2>;
type World = Communicator<Tables, SharedRam<Port>>;

const _: () = assert!(moc_kernel::shared_bytes::<Tables>(2) <= 32 * 1024, "enlarge SHARED");

unsafe extern "C" {
    static mut _shared_start: u8;
    static mut _shared_end: u8;
}

/// Starts this core's kernel and runs its half of the application. `embassy-time` must be running.
///
/// # Safety
///
/// The other core has the other rank, and `SHARED` is RAM that both reach and neither caches.
pub unsafe fn run(core: &'static Core) -> ! {
    let (start, end) = (&raw mut _shared_start, &raw mut _shared_end);
    let shared = core::ptr::slice_from_raw_parts_mut(start, end.addr() - start.addr());
    // SAFETY: the caller's `SHARED` is uncached RAM, and the other core has the other rank.
    // `layout.x` keeps the RAM for the kernels, no second kernel gets storage below, and the port
    // never calls one.
    let hal = unsafe { SharedRam::new(shared, core.rank, 2, Port::listen(core)) };

    static KERNEL: StaticCell<Kernel<Tables, SharedRam<Port>>> = StaticCell::new();
    static WORLD: StaticCell<World> = StaticCell::new();
    let world = Kernel::start(KERNEL.uninit(), hal).unwrap_or_else(|error| panic!("{error}"));
    let world = &*WORLD.init(world);

    #[cfg(feature = "conformance")]
    checks::run(world).unwrap_or_else(|error| panic!("{error}"));
    executor::run(core.wait, |spawner| application::spawn(spawner, world))
}
