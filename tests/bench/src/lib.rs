//! Counts the instructions of one message. Both ends run on one hart, one after the other, so no
//! waiting is counted. QEMU's `-icount shift=0` makes the counter exact.
#![no_std]

pub mod pair;

use core::fmt::{self, Write};
use core::hint::black_box;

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

/// Moves one message, and gives its length. `S` is the state of both ends.
pub type Transfer<S> = fn(&mut S, &[u8], &mut [u8]) -> usize;

/// The two ends of a message that does not wait for its receiver.
pub trait Ends {
    fn send(&mut self, data: &[u8]);
    fn receive(&mut self, into: &mut [u8]) -> usize;
}

/// Calls each end for real.
pub fn in_turn<S: Ends>(ends: &mut S, data: &[u8], into: &mut [u8]) -> usize {
    #[inline(never)]
    fn send<S: Ends>(ends: &mut S, data: &[u8]) {
        ends.send(data);
    }
    #[inline(never)]
    fn receive<S: Ends>(ends: &mut S, into: &mut [u8]) -> usize {
        ends.receive(into)
    }
    // Through pointers, so that the compiler cannot fit the ends to their arguments.
    black_box(send::<S> as fn(&mut S, &[u8]))(ends, data);
    black_box(receive::<S> as fn(&mut S, &mut [u8]) -> usize)(ends, into)
}

/// Ends that only return, to count what is not theirs.
struct Idle;

impl Ends for Idle {
    fn send(&mut self, _: &[u8]) {}

    fn receive(&mut self, _: &mut [u8]) -> usize {
        0
    }
}

/// The two returns of [`Idle`], and its length, which real ends have as well.
const IDLE_INSTRUCTIONS: usize = 3;

#[inline(never)]
fn count_one<S>(state: &mut S, transfer: Transfer<S>, data: &[u8], into: &mut [u8]) -> (usize, usize) {
    let (transfer, mut len) = (black_box(transfer), 0);
    (count(|| len = transfer(state, data, into)), len)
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
        let (data, into) = (&mut bytes(&mut self.0)[offsets.0..][..len], &mut bytes(&mut self.1)[offsets.1..][..len]);
        let harness = count_one(&mut Idle, in_turn, data, into).0 - IDLE_INSTRUCTIONS;
        data.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at ^ at >> 8) as u8);
        // Long messages cost the same each time, and take long to check.
        let messages = if len > 4096 { MESSAGES / 10 } else { MESSAGES };
        let (mut total, mut worst) = (0, 0);
        for message in 0..messages {
            data.iter_mut().step_by(4).for_each(|byte| *byte = byte.wrapping_add(message as u8 | 1));
            prepare(state);
            let (instructions, received) = count_one(state, transfer, black_box(data), black_box(into));
            assert!(received == len && data == into, "message {message} of {len} bytes is wrong");
            (total, worst) = (total + instructions - harness, worst.max(instructions - harness));
        }
        Cost { mean: total.div_ceil(messages), worst }
    }
}

fn bytes(words: &mut [u32; WORDS]) -> &mut [u8; 4 * WORDS] {
    // SAFETY: the sizes are equal, and any bytes are valid for both.
    unsafe { &mut *core::ptr::from_mut(words).cast() }
}
