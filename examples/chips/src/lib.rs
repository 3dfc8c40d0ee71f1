//! What the chips have in common. An image sets its chip up, and then calls [`run`].
#![no_std]

mod application;
#[cfg(feature = "conformance")]
mod checks;
mod console;
mod executor;
mod port;

use core::mem::MaybeUninit;

use moc_hal::SharedRam;
use moc_kernel::{Communicator, Kernel, Standard};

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
    // SAFETY: the caller's promise. `layout.x` keeps the RAM for the kernels, no second kernel gets
    // storage below, and the port never calls one.
    let hal = unsafe { SharedRam::new(shared, core.rank, 2, Port::listen(core)) };

    let storage = cortex_m::singleton!(: MaybeUninit<Kernel<Tables, SharedRam<Port>>> = MaybeUninit::uninit());
    let world = Kernel::start(storage.expect("it is called once"), hal);
    let world = world.unwrap_or_else(|error| panic!("{error}"));
    let world = &*cortex_m::singleton!(: World = world).expect("it is called once");

    #[cfg(feature = "conformance")]
    checks::run(world).unwrap_or_else(|error| panic!("{error}"));
    executor::run(core.wait, |spawner| application::spawn(spawner, world))
}
