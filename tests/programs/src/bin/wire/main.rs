//! Two kernels on one core hold a fixed conversation, and every word that they leave in shared
//! memory is compared with the wire format. It passes on 32- and 64-bit boards alike.
#![no_std]
#![no_main]
#![allow(unsafe_code)]

mod expected;

use moc_hal::{Clock, Deadline, Doorbell, SharedRam};
use moc_kernel::{Any, Communicator, Config, Count, Error, Kernel, Rank, Tag, window_bytes};
use static_cell::StaticCell;

struct Fixed;

impl Config for Fixed {
    type Ranks = Count<2>;
    type InlineWords = Count<4>;
    type Ids = Count<5>;
    type Receives = Count<4>;
    type Blocks = Count<2>;
    type ContextWords = Count<1>;
    type ScratchBytes = Count<32>;
    const LINE: usize = 16;
    const PIECE: usize = 32;
    const ARENA: usize = 64;
    const STAGED: usize = 0;
    const APP_VERSION: u32 = 9;
}

const WORDS: usize = 188;
const _: () = assert!(window_bytes::<Fixed>(2) == 4 * WORDS);
const NOW: Deadline = Deadline::at(0);

/// The kernels take turns, so nothing rings or sleeps and no time passes.
struct Still;

impl Doorbell for Still {
    fn ring(&self, _: usize) {}

    fn sleep(&self, _: Deadline) {}
}

impl Clock for Still {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

type Port = SharedRam<Still>;

#[repr(align(16))]
struct Windows([[u32; WORDS]; 2]);

static LENT: [u32; 8] = [0xbbbb_bbbb; 8];
static mut WINDOWS: Windows = Windows([[0; WORDS]; 2]);
static KERNELS: [StaticCell<Kernel<Fixed, Port>>; 2] = [const { StaticCell::new() }; 2];

fn start(rank: u8) -> Communicator<Fixed, Port> {
    let memory =
        core::ptr::slice_from_raw_parts_mut((&raw mut WINDOWS).cast(), size_of::<Windows>());
    let lent = core::ptr::slice_from_raw_parts(LENT.as_ptr().cast(), size_of_val(&LENT));
    let storage = KERNELS[usize::from(rank)].uninit();
    // SAFETY: each rank gets its storage only once, and only these kernels use the windows.
    let port = unsafe { SharedRam::new(memory, rank, 2, Still).lending(lent) };
    Kernel::start(storage, port).expect("the windows suit the configuration")
}

fn converse_and_compare() -> Result<(), Error> {
    let (first, second) = (start(0), start(1));
    [&first, &second, &first].into_iter().for_each(|world| _ = world.kernel().progress());
    let (to, mut room) = (Rank::new(1), [0u8; 40]);
    first.try_send(to, Tag::new(0x1122_3344), &[1u8, 2, 3, 4, 5])?;
    first.try_send(to, Tag::new(1), &[0xaau8; 20])?;
    first.scope(NOW, |sending| {
        sending.send(to, Tag::new(2), &LENT[2..])?;
        let in_chunks = sending.send(to, Tag::new(3), &[0xccu8; 40])?;
        second.receive(Any, Tag::new(1), &mut room, NOW)?;
        for _ in 0..2 {
            second.receive(Any, Any, &mut room, NOW)?;
        }
        assert_eq!(second.barrier(NOW), Err(Error::TimedOut));
        second.scope(NOW, |receiving| {
            receiving.receive(Any, Any, &mut room)?;
            [&first, &second].into_iter().for_each(|world| _ = world.kernel().progress());
            in_chunks.cancel();
            compare();
            [&first, &second].into_iter().try_for_each(|world| Ok(_ = world.kernel().progress()))
        })
    })
}

fn compare() {
    let mut expected = [[0; WORDS]; 2];
    for &(window, offset, words) in expected::WORDS {
        expected[window][offset / 4..][..words.len()].copy_from_slice(words);
    }
    // SAFETY: neither kernel is in a call.
    let found = unsafe { (&raw const WINDOWS.0).read_volatile() };
    for (window, word) in (0..2).flat_map(|window| (0..WORDS).map(move |word| (window, word))) {
        let (found, expected, offset) = (found[window][word], expected[window][word], 4 * word);
        assert!(found == expected, "window {window} has {found:#x} at {offset}, not {expected:#x}");
    }
}

moc_rt::main!(run);

fn run(_: &moc_rt::World) -> Result<(), Error> {
    converse_and_compare()?;
    defmt::info!("a {}-bit build writes the wire format's bytes", usize::BITS);
    Ok(())
}
