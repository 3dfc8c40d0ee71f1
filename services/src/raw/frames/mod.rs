//! Frames: slots at the end of the sender's window, which no start clears, and a channel of their places.
//!
//! Each side has a word with a bit for each slot, which it flips as it sends or gives back that slot.
//! A receiver also shows which it holds, so that after a start or a loss the sender can keep clear of those.
//! Handlers use no frames, so nothing here is masked.

mod holds;
mod receiver;
mod sender;

use core::mem::MaybeUninit;

use moc_hal::Interrupts;
use moc_kernel::annex::Annex;
use moc_kernel::{Config, Rank};

pub use self::receiver::FrameReceiver;
pub use self::sender::FrameSender;
use crate::code::{Code, Outcome};
use crate::directory::entries;
use crate::format::entry::BODY;
use crate::format::{Lengths, Role, Shape, binding};
use crate::raw::channel::slot_after;

const MOST_SLOTS: usize = 32;
/// A frame's place is one word, which has its bytes above its first slot.
const SLOT_BITS: u32 = 5;

/// In a receiver's binding: the flips of the slots given back.
const RETURNED: usize = binding::ROLE + 4;

/// In the body of either end: how far into this rank's `FRAMES` the last of its own slots reach.
const POOL_END: usize = 0;
/// In a sender's body: where its first slot is in its window. That is there before the first frame.
const POOL: usize = 4;

/// A frame that is being filled or read. It starts as `moc_frame` does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame {
    pub bytes: *mut u8,
    pub len: usize,
    /// A bit for each of its slots.
    slots: u32,
    /// Its first slot while it is being filled, and its sender's rank while it is being read.
    index: u32,
}

impl Frame {
    pub const NONE: Self = Self { bytes: core::ptr::null_mut(), len: 0, slots: 0, index: 0 };

    pub fn source(&self) -> Rank {
        Rank::new(self.index as u8)
    }
}

/// Where a check that succeeds leaves its frame. With none it takes nothing.
type Out<'a> = Option<&'a mut MaybeUninit<Frame>>;

/// The frame that `check` gives.
///
/// # Safety
///
/// If it succeeds it has written one.
unsafe fn given(check: impl FnOnce(Out<'_>) -> Outcome) -> Result<Frame, Code> {
    let mut frame = MaybeUninit::uninit();
    check(Some(&mut frame))?;
    // SAFETY: it has succeeded, and so has written one.
    Ok(unsafe { frame.assume_init() })
}

/// The place after the one at `slot`, in the body of a sender with this shape.
fn place_after(slot: u32, shape: Shape) -> u32 {
    slot_after(slot, shape, Lengths::new(0, 0))
}

/// A bit for each slot of `unit` bytes that a frame of `len` takes, if it starts in the first and fits `depth`.
fn run_of(len: usize, unit: usize, depth: usize) -> Option<u32> {
    if len <= unit {
        return Some(1);
    }
    let more = (len - 1).checked_div(unit).filter(|&more| more < depth.min(MOST_SLOTS))?;
    Some(u32::MAX >> (31 - more))
}

/// Where in this rank's `FRAMES` so many more bytes would start, or how many are lacking.
fn find_room<C: Config, H: Interrupts>(annex: Annex<'_, C, H>, len: usize) -> Result<usize, Code> {
    let ends = entries(annex.own(), annex.news())
        .map_while(Result::ok)
        .filter(|it| it.2 | 1 == Role::FrameReceiver as u32);
    let used = ends.filter_map(|it| it.0.glance(BODY + POOL_END).ok()).max().unwrap_or(0) as usize;
    match used.saturating_add(len).saturating_sub(C::FRAMES.next_multiple_of(C::LINE)) {
        0 => Ok(used),
        lacking => Err(Code::no_room(lacking.min(0xff_ffff) as u32, true)),
    }
}
