//! What a porter who hands the kernel a block of RAM is told.
#![allow(unsafe_code)]

use moc_hal::{Clock, Deadline, Doorbell, SharedRam};
use moc_kernel::{Kernel, Standard, shared_bytes};

const BYTES: usize = shared_bytes::<Standard<2>>(2);

#[repr(align(64))]
struct Block([u8; BYTES + 64]);

struct Still;

impl Clock for Still {
    fn now(&self) -> u64 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

impl Doorbell for Still {
    fn ring(&self, _peer: usize) {}

    fn sleep(&self, _deadline: Deadline) {}
}

/// The address of a block of `len` bytes that is `offset` past a line, and any refusal of it.
fn start(offset: usize, len: usize) -> (usize, Option<String>) {
    let block: *mut [u8] = &mut Box::leak(Box::new(Block([0; BYTES + 64]))).0[offset..][..len];
    // SAFETY: the block is leaked, and only this kernel has it.
    let hal = unsafe { SharedRam::new(block, 0, 2, Still) };
    let started = Kernel::<Standard<2>, _>::start(Box::leak(Box::new_uninit()), hal);
    (block.addr(), started.err().map(|error| error.to_string()))
}

#[test]
fn a_block_of_the_computed_size_is_taken_and_a_smaller_one_refused_with_both_sizes() {
    assert_eq!(start(0, BYTES).1, None);
    let (has, needs) = (BYTES / 2 - 4, BYTES / 2);
    let sentence = format!("a rank's window has {has} bytes, but the configuration needs {needs}");
    assert_eq!(start(0, BYTES - 1).1, Some(sentence));
}

#[test]
fn a_misaligned_block_is_refused_with_its_address_and_the_line() {
    let (address, refusal) = start(4, BYTES);
    assert_eq!(refusal, Some(format!("the window at {address:#x} is not aligned to 64 bytes")));
}
