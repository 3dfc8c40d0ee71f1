//! What a message costs the CPUs of two accelerator cores of `sifive-u`, which have only DMA.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::time::Duration;

use moc_bench::pair::{Pair, start};
use moc_bench::{Buffers, in_turn, report};
use moc_kernel::{Any, Error, Kernel, Small, window_bytes};
use moc_riscv::sifive_u::{Layout, SifiveU};
use moc_rt::DefaultConfig as Standard;

moc_rt::main!(run, config = Small<5>);

const RANKS: usize = 5;
const WINDOW: usize = window_bytes::<Standard>(RANKS);

/// One rank's local store.
#[repr(C, align(64))]
struct Store {
    window: [u8; WINDOW],
    bounce: [u8; 1024],
    buffers: Buffers,
}

static mut KERNELS: [MaybeUninit<Kernel<Standard, SifiveU>>; RANKS] =
    [const { MaybeUninit::uninit() }; RANKS];

fn run(world: &'static moc_rt::World<Small<5>>) -> Result<(), Error> {
    if world.rank().index() != 0 {
        return Ok(());
    }
    // The counter takes in every hart, so the other one must have gone to sleep.
    let _ = world.probe(Any, Any, world.kernel().after(Duration::from_millis(50)));
    let memory = moc_riscv::own_memory();
    let spare = memory.start + memory.len() / 2;
    // SAFETY: the middle of this hart's RAM is unused. Each rank has a store, a kernel and a
    // channel of its own, and the machine has no hart of their numbers.
    let (worlds, buffers) = unsafe {
        let store = |rank: usize| (spare as *mut Store).sub(rank);
        let layout = Layout {
            control: store(0) as usize,
            control_len: size_of::<Store>(),
            store_len: size_of::<Store>(),
        };
        let hal = |rank| SifiveU::new(rank, RANKS, layout, WINDOW, &raw mut (*store(rank)).bounce);
        ([2, 3].map(|rank| start(&raw mut KERNELS[rank], hal(rank))), &mut (*store(2)).buffers)
    };
    let mut pair = Pair::<_, _>::new(&worlds[0], &worlds[1]);
    report(format_args!("dma_instructions_8"), buffers.measure(&mut pair, in_turn, 8).mean);
    report(format_args!("dma_instructions_65536"), pair.waiting(buffers, 65536, (0, 0)).mean);
    Ok(())
}
