//! The shortest way for a small message: one link, no tables, and not even the kernel's busy flag.
//!
//! Each function either does all that the general way would, or nothing. A link's [`Gate`]s say
//! whether it may be tried.

use moc_hal::{Fence, Hal};

use super::Link;
use crate::config::Config;
use crate::error::{Fault, check};
use crate::wire::envelope::{self, InlineStamp};
use crate::wire::lane::Layout;

bitflags::bitflags! {
    /// Why one direction of a link may not take the short way.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Gate: u8 {
        /// Something may be ahead of the call, or be wrong. `Engine::open_gates` knows.
        const SHUT = 1;
        /// A closure has the next slot.
        const LENT = 2;
    }
}

/// How many slots early an access is announced. A receiver polls only the nearest.
pub(super) const AHEAD: u8 = 4;

/// The longest payload that is copied by unrolled code.
const UNROLLED_BYTES: usize = 64;

/// Calls `step` with the offset of each word in `len` bytes, by a jump into unrolled code.
///
/// # Safety
///
/// `len` is whole words, and at most [`UNROLLED_BYTES`].
#[inline(always)]
unsafe fn each_word(len: usize, mut step: impl FnMut(usize)) {
    /// Nests a block for each word, so that leaving one falls through all the shorter lengths.
    macro_rules! fall_through {
        ($jump:expr;) => { $jump };
        ($jump:expr; $label:lifetime $words:literal $($rest:tt)*) => {{
            $label: { fall_through!($jump; $($rest)*) }
            step(4 * ($words - 1));
        }};
    }
    macro_rules! unrolled {
        ($($label:lifetime $words:literal)*) => {
            'none: {
                fall_through!(
                    match len / 4 {
                        0 => break 'none,
                        $($words => break $label,)*
                        // SAFETY: the caller's promise.
                        _ => unsafe { core::hint::unreachable_unchecked() },
                    };
                    $($label $words)*
                )
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe { core::hint::assert_unchecked(len & 3 == 0) };
    unrolled!('a 1 'b 2 'c 3 'd 4 'e 5 'f 6 'g 7 'h 8 'i 9 'j 10 'k 11 'l 12 'm 13 'n 14 'o 15 'p 16);
}

/// The next slot out.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    address: usize,
    sequence: u8,
}

impl Slot {
    #[inline(always)]
    pub fn payload(self) -> usize {
        self.address + envelope::PAYLOAD
    }
}

/// A small message that waits in its slot, opened for reading.
#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    pub payload: usize,
    pub len: usize,
    pub tag: u32,
    pub sequence: u8,
}

impl<C: Config, H: Hal> Link<C, H> {
    /// The longest payload for the copy of whole `words`, or for the one that takes any bytes.
    const fn most(words: bool) -> usize {
        if words && Layout::<C>::INLINE > UNROLLED_BYTES {
            UNROLLED_BYTES
        } else {
            Layout::<C>::INLINE
        }
    }

    /// Credit is renewed at least once in each lap of the queue, so once in 256 sends this holds.
    #[inline(always)]
    pub fn owes_glance(&self) -> bool {
        usize::from(self.sent) < C::SLOTS && self.sent == self.limit
    }

    /// Whether the next slot out is free and has credit, and the peer has not restarted. The
    /// backlog must be empty.
    #[inline(always)]
    pub fn has_credit(&mut self, glanced: bool) -> bool {
        if self.sent == self.limit {
            if !glanced && self.owes_glance() {
                return false;
            }
            // A bad acknowledgement leaves the limit alone, and the general way will find it.
            let _ = self.refresh();
            if self.sent == self.limit {
                return false;
            }
        }
        self.check_hello().is_ok()
    }

    /// The next slot out.
    #[inline(always)]
    pub fn next_slot(&self) -> Slot {
        Slot { address: self.lanes.outbound(Layout::<C>::stamp(self.sent)), sequence: self.sent }
    }

    /// Hands over a slot whose payload is written.
    ///
    /// # Safety
    ///
    /// It is the next slot out, the CPU reaches it, and `len` fits an envelope.
    #[inline(always)]
    pub unsafe fn send_slot(&mut self, slot: Slot, stamp: InlineStamp, tag: u32, len: usize) {
        let (hal, Slot { address, sequence }) = (self.lanes.hal, slot);
        self.trace_sent(stamp.context(), tag, len as u32);
        self.sent = sequence.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe {
            hal.store(address + envelope::TAG, tag);
            hal.clean(address, envelope::PAYLOAD + len);
            hal.fence(Fence::Release);
            hal.store(address, stamp.numbered(sequence) + len as u32);
        }
        hal.clean(address, 4);
        hal.expect_store(self.lanes.outbound(Layout::<C>::stamp(sequence.wrapping_add(AHEAD))));
        self.lanes.ring();
    }

    /// Sends the `len` bytes at `from`, and says whether it did. With `WORDS` it takes only whole
    /// aligned words, and calls no function.
    ///
    /// # Safety
    ///
    /// Those bytes are valid for reads, and the outward gate is open.
    #[inline(always)]
    pub unsafe fn send_short<const WORDS: bool>(
        &mut self,
        stamp: InlineStamp,
        tag: u32,
        from: *const u8,
        len: usize,
    ) -> bool {
        if len > Self::most(WORDS) || (WORDS && (from as usize | len) & 3 != 0) {
            return false;
        }
        if !self.has_credit(false) {
            return false;
        }
        let slot = self.next_slot();
        let (hal, payload) = (self.lanes.hal, slot.payload());
        // SAFETY: the bytes fit the slot, which the CPU reaches since the gate is open.
        unsafe {
            if WORDS {
                each_word(len, |at| hal.store(payload + at, from.add(at).cast::<u32>().read()));
            } else {
                hal.write(payload, from, len);
            }
            self.send_slot(slot, stamp, tag, len);
        }
        true
    }

    /// Whether an envelope that a call has been waiting for has come. An answer often follows.
    #[inline(always)]
    pub fn poll_slot(&self) -> bool {
        let has_come = self.has_envelope();
        if has_come {
            self.lanes.hal.expect_store(self.next_slot().address);
        }
        has_come
    }

    /// Announces that a run of envelopes in is being read.
    #[inline(always)]
    pub fn expect_more(&self) {
        let later = Layout::<C>::stamp(self.taken.wrapping_add(AHEAD));
        self.lanes.hal.expect_load(self.lanes.inbound(later));
    }

    /// The next message in, if it is small, has at most `most` bytes, and matches. A peer that
    /// restarts clears its stamps, so its greeting needs no look.
    #[inline(always)]
    pub fn waiting(&self, stamp: InlineStamp, tag: Option<u32>, most: usize) -> Option<Waiting> {
        let taken = self.taken;
        let word = self.lanes.load(Layout::<C>::stamp(taken));
        // Any other sequence number, kind or context leaves more than a length.
        let len = word.wrapping_sub(stamp.numbered(taken)) as usize;
        check(len <= most, Fault::BadEnvelope).ok()?;
        let slot = self.open_slot();
        // SAFETY: the tag is a word of the slot.
        let found = unsafe { self.lanes.hal.load(slot + envelope::TAG) };
        let waiting =
            Waiting { payload: slot + envelope::PAYLOAD, len, tag: found, sequence: taken };
        tag.is_none_or(|tag| tag == found).then_some(waiting)
    }

    /// Moves on from the envelope `sequence` while the unexpected queue is empty, and gives the
    /// acknowledgement for that.
    #[inline(always)]
    pub fn pass(&mut self, sequence: u8) -> u32 {
        self.taken = sequence;
        self.take();
        Layout::<C>::ack(self.taken, 0)
    }

    /// Gives back the slot of the envelope `sequence`, while the unexpected queue is empty.
    #[inline(always)]
    pub fn release_slot(&mut self, sequence: u8) {
        let ack = self.pass(sequence);
        self.give_credit(ack);
    }

    /// Receives into the `capacity` bytes at `into`, if the message is there. `WORDS` is as for
    /// [`send_short`](Self::send_short).
    ///
    /// # Safety
    ///
    /// Those bytes are valid for writes, and the inward gate is open.
    #[inline(always)]
    pub unsafe fn receive_short<const WORDS: bool>(
        &mut self,
        stamp: InlineStamp,
        tag: Option<u32>,
        into: *mut u8,
        capacity: usize,
    ) -> Option<Waiting> {
        if WORDS && into as usize & 3 != 0 {
            return None;
        }
        let message @ Waiting { payload, len, .. } = self.waiting(stamp, tag, Self::most(WORDS))?;
        if len > capacity || (WORDS && len & 3 != 0) {
            return None;
        }
        let hal = self.lanes.hal;
        // SAFETY: the length fits the target and the slot.
        unsafe {
            if WORDS {
                each_word(len, |at| into.add(at).cast::<u32>().write(hal.load(payload + at)));
            } else {
                hal.read(payload, into, len);
            }
        }
        self.release_slot(message.sequence);
        Some(message)
    }
}
