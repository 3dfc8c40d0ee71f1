//! Core 1: answers the FreeRTOS tasks, one request at a time.
#![no_std]
#![no_main]

#[path = "../../../own-firmware/src/clock.rs"]
mod clock;
#[path = "../../../own-firmware/src/port.rs"]
mod port;
mod services;

use core::convert::Infallible;
use core::ptr::slice_from_raw_parts_mut;

use moc_hal::SharedRam;
use moc_kernel::{Any, Communicator, Deadline, Error, InPlace, Kernel, Rank, Standard, Tag, op};
use semihosting as _;
use static_cell::StaticCell;

use crate::port::Port;

const TASKS: Rank = Rank::new(0);
const NEVER: Deadline = Deadline::NEVER;

const TICK: Tag = Tag::new(1);
const COUNT_TICKS: Tag = Tag::new(2);
const GET_BLOCK: Tag = Tag::new(3);
const REDUCE: Tag = Tag::new(4);
const DUPLICATE: Tag = Tag::new(5);

moc_kernel::config!(struct Config: Standard<2> { ANNEX: 2048 });

type Own = Kernel<Config, SharedRam<Port>>;
type World = Communicator<Config, SharedRam<Port>>;

const fn core() -> usize {
    1
}

#[cortex_m_rt::entry]
fn main() -> ! {
    clock::start(cortex_m::Peripherals::take().expect("it is started once").SYST);
    port::listen();
    let shared = slice_from_raw_parts_mut(0x3820_0000 as *mut u8, 64 << 10);
    let both_cores = slice_from_raw_parts_mut(0x3800_0000 as *mut u8, 2 << 20);
    // SAFETY: the memory map keeps `shared` for the kernels, nothing is cached, and neither core restarts.
    let hal = unsafe { SharedRam::new(shared, 1, 2, Port).lending(both_cores) };
    static KERNEL: StaticCell<Own> = StaticCell::new();
    let world = Own::start(KERNEL.uninit(), hal).unwrap_or_else(|error| panic!("{error}"));
    services::serve(&world).unwrap_or_else(|error| panic!("{error}"));
    let Err(error) = serve(&world);
    panic!("{error}")
}

fn serve(world: &World) -> Result<Infallible, Error> {
    let (block, mut message, mut ticks) = ([u32::MAX; 64 << 10], [0u8; 6000], 0u32);
    let mut copies = [const { None }; 3];
    loop {
        let status = world.receive(TASKS, Any, &mut message, NEVER)?;
        let number = u32::from_le_bytes([0, 1, 2, 3].map(|at| message[at]));
        match status.tag {
            TICK => {
                assert_eq!(number, ticks, "a tick is out of order");
                ticks += 1;
            }
            COUNT_TICKS => world.send(TASKS, COUNT_TICKS, &[ticks], NEVER)?,
            GET_BLOCK => world.send(TASKS, GET_BLOCK, &block, NEVER)?,
            DUPLICATE => copies[number as usize] = Some(world.duplicate(NEVER)?),
            REDUCE => {
                let copy = copies[number as usize].as_ref().expect("it was made first");
                copy.all_reduce(InPlace, &mut [1000 * number], op::sum, NEVER)?;
            }
            tag => world.send(TASKS, tag, &message[..status.len], NEVER)?,
        }
    }
}
