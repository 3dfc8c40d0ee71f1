//! An RPMsg device under Linux that announces a name, receives and sends.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::mem::MaybeUninit;

use moc_hal::SharedRam;
use moc_rpmsg::{Deadline, Device, Error, Layout, Memory, ResourceTable, Rings};
use moc_size::Port;

type Link = Device<SharedRam<Port>, 2>;

/// It stands for the shared memory, to which the table belongs.
#[unsafe(no_mangle)]
static SHARED: ResourceTable = ResourceTable::new(Rings::new(2));
static HAL: SharedRam<Port> = SharedRam::alone(Port);
static mut LINK: MaybeUninit<Link> = MaybeUninit::uninit();

fn run(memory: Memory, storage: &mut MaybeUninit<Link>) -> Result<(), Error> {
    let link = storage.write(Link::new(&HAL, Layout::linux(&SHARED, memory), [1, 2])?);
    let (endpoint, deadline) =
        (black_box(&*link).announce("rpmsg-raw")?, black_box(Deadline::NEVER));
    let mut buffer = MaybeUninit::<[u8; 0]>::uninit();
    // SAFETY: an empty array needs no bytes. Its length is hidden from the compiler.
    let buffer = black_box(unsafe { &mut buffer.assume_init_mut()[..] });
    black_box(endpoint.receive(buffer, deadline)?);
    endpoint.send(buffer, deadline)
}

#[unsafe(no_mangle)]
extern "C" fn _start(shared: usize, len: usize, physical: u32) -> bool {
    let storage = &raw mut LINK;
    // SAFETY: the image is only measured. A real one would pass its shared memory, once.
    unsafe { run(Memory::new(shared, len).seen_by_peer_at(physical.into()), &mut *storage).is_ok() }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
