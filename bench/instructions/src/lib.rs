//! Counts the instructions of one message. Both ends run on one hart, one after the other, so no
//! waiting is counted. QEMU's `-icount shift=0` makes the counter exact.
#![no_std]

pub mod pair;
pub mod timed;
#[cfg(target_arch = "riscv32")]
pub mod turns;

use core::arch::asm;
use core::fmt::{self, Write};
use core::slice;

use riscv::register::minstret;

/// The messages that a figure is the mean of.
pub const MESSAGES: usize = 1000;

/// The longest message, and room to misalign it.
const WORDS: usize = 16 * 1024 + 2;

/// Prints one figure for the tool.
pub fn report(name: fmt::Arguments<'_>, value: usize) {
    let mut line = heapless::String::<80>::new();
    writeln!(line, "{name} {value}").expect("the name is short");
    moc_rt::write_stdout(line.as_bytes());
}

/// The instructions that `run` takes, and a few that read the counter.
#[inline(always)]
pub fn count(run: impl FnOnce()) -> usize {
    let before = minstret::read();
    run();
    minstret::read().wrapping_sub(before)
}

/// Clears a doorbell, as every receive in these benchmarks must.
#[inline(always)]
pub fn clear_doorbell() {
    // SAFETY: this is the running hart's software interrupt register on both machines.
    unsafe { (0x200_0000 as *mut u32).write_volatile(0) };
}

/// Moves one message, and gives the instructions spent and its length. `S` is both ends' state.
pub type Transfer<S> = fn(&mut S, &[u8], &mut [u8]) -> (usize, usize);

/// Calls `function`, and gives its instructions, from its first to its return, and its result.
///
/// # Safety
///
/// It is an `extern "C"` function that may be called with these arguments.
unsafe fn call(function: *const (), arguments: [usize; 4]) -> (usize, usize) {
    let (before, after, result): (usize, usize, usize);
    // SAFETY: the caller gives an `extern "C"` function that takes these arguments.
    unsafe {
        asm!(
            "csrr s2, minstret",
            "jalr {function}",
            "csrr s3, minstret",
            function = in(reg) function,
            inout("a0") arguments[0] => result,
            in("a1") arguments[1],
            in("a2") arguments[2],
            in("a3") arguments[3],
            out("s2") before,
            out("s3") after,
            clobber_abi("C"),
        );
    }
    // The first read of the counter and the jump are not the function's.
    (after.wrapping_sub(before) - 2, result)
}

/// The two ends of a message that does not wait for its receiver.
pub trait Ends {
    /// What an end works on.
    type End;

    /// The sending end and the receiving one, each with the number of its peer.
    fn ends(&mut self) -> [(*mut Self::End, u8); 2];

    /// # Safety
    ///
    /// `end` comes from [`ends`](Self::ends).
    unsafe fn send(end: *mut Self::End, peer: u8, data: &[u8]);

    /// # Safety
    ///
    /// `end` comes from [`ends`](Self::ends).
    unsafe fn receive(end: *mut Self::End, peer: u8, into: &mut [u8]) -> usize;
}

/// Calls each end for real.
pub fn in_turn<S: Ends>(ends: &mut S, data: &[u8], into: &mut [u8]) -> (usize, usize) {
    unsafe extern "C" fn send<S: Ends>(end: *mut S::End, peer: u8, data: *const u8, len: usize) {
        // SAFETY: these are the references below.
        unsafe { S::send(end, peer, slice::from_raw_parts(data, len)) }
    }
    let [(sender, to), (receiver, from)] = ends.ends();
    // SAFETY: the arguments are those of the functions.
    unsafe {
        let (sending, _) =
            call(send::<S> as _, [sender as _, to.into(), data.as_ptr() as _, data.len()]);
        let (receiving, len) = call(
            receive::<S> as _,
            [receiver as _, from.into(), into.as_mut_ptr() as _, into.len()],
        );
        (sending + receiving, len)
    }
}

#[inline(never)]
unsafe extern "C" fn receive<S: Ends>(
    end: *mut S::End,
    peer: u8,
    into: *mut u8,
    len: usize,
) -> usize {
    // SAFETY: the callers have these from references.
    unsafe { S::receive(end, peer, slice::from_raw_parts_mut(into, len)) }
}

/// A message whose calls cannot be told apart by end, since one end's lie around the other's.
pub trait Interleaved<S> {
    fn transfer(state: &mut S, data: &[u8], into: &mut [u8]) -> usize;
}

/// Counts all of an [`Interleaved`] transfer.
pub fn together<S, I: Interleaved<S>>(
    state: &mut S,
    data: &[u8],
    into: &mut [u8],
) -> (usize, usize) {
    unsafe extern "C" fn both<S, I: Interleaved<S>>(
        state: &mut S,
        data: *const u8,
        into: *mut u8,
        len: usize,
    ) -> usize {
        // SAFETY: these are the references below.
        unsafe {
            I::transfer(
                state,
                slice::from_raw_parts(data, len),
                slice::from_raw_parts_mut(into, len),
            )
        }
    }
    assert_eq!(data.len(), into.len());
    // SAFETY: the arguments are those of the function.
    unsafe {
        call(
            both::<S, I> as _,
            [
                core::ptr::from_mut(state) as _,
                data.as_ptr() as _,
                into.as_mut_ptr() as _,
                data.len(),
            ],
        )
    }
}

/// What messages cost.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Rounded up.
    pub mean: usize,
    pub worst: usize,
}

/// The buffers at both ends.
pub struct Buffers([u32; WORDS], [u32; WORDS]);

impl Buffers {
    pub const EMPTY: Self = Self([0; WORDS], [0; WORDS]);

    /// The cost of messages of `len` bytes in aligned buffers.
    pub fn measure<S>(&mut self, state: &mut S, transfer: Transfer<S>, len: usize) -> Cost {
        self.measure_with(state, transfer, len, (0, 0), &mut |_| {})
    }

    /// The cost with the buffers at `offsets`, and `prepare` called, uncounted, before each message.
    /// The contents differ each time, and are checked.
    pub fn measure_with<S>(
        &mut self,
        state: &mut S,
        transfer: Transfer<S>,
        len: usize,
        offsets: (usize, usize),
        prepare: &mut dyn FnMut(&mut S),
    ) -> Cost {
        let (data, into) = (
            &mut bytes(&mut self.0)[offsets.0..][..len],
            &mut bytes(&mut self.1)[offsets.1..][..len],
        );
        data.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at ^ at >> 8) as u8);
        // Long messages cost the same each time, and take long to check.
        let messages = if len > 4096 { MESSAGES / 10 } else { MESSAGES };
        let (mut total, mut worst) = (0, 0);
        for message in 0..messages {
            data.iter_mut()
                .step_by(4)
                .for_each(|byte| *byte = byte.wrapping_add(message as u8 | 1));
            prepare(state);
            let (instructions, received) = transfer(state, data, into);
            assert!(received == len && data == into, "message {message} of {len} bytes is wrong");
            (total, worst) = (total + instructions, worst.max(instructions));
        }
        Cost { mean: total.div_ceil(messages), worst }
    }
}

fn bytes(words: &mut [u32; WORDS]) -> &mut [u8; 4 * WORDS] {
    // SAFETY: the sizes are equal, and any bytes are valid for both.
    unsafe { &mut *core::ptr::from_mut(words).cast() }
}
