//! The short way for small messages of whole aligned words, while nothing else is pending.
//!
//! Each function either does all that the general way would, or nothing.

use moc_hal::Hal;

use super::{Engine, Link};
use crate::capacity::Capacity;
use crate::config::Config;
use crate::wire::envelope::{self, Context};
use crate::wire::lane::Layout;

/// The longest payload that is copied by unrolled code.
const UNROLLED_BYTES: usize = 64;

/// Calls `step` with the offset of each word in `len` bytes, by a jump into unrolled code.
#[inline(always)]
fn each_word(len: usize, mut step: impl FnMut(usize)) {
    /// Nests a block for each word, so that leaving one falls through all the shorter lengths.
    macro_rules! fall_through {
        ($jump:expr;) => { $jump };
        ($jump:expr; $label:lifetime $offset:literal $($rest:tt)*) => {{
            $label: { fall_through!($jump; $($rest)*) }
            step($offset);
        }};
    }
    macro_rules! unrolled {
        ($($label:lifetime $offset:literal)*) => {
            'none: {
                fall_through!(
                    match len / 4 {
                        $(words if words == $offset / 4 + 1 => break $label,)*
                        _ => break 'none,
                    };
                    $($label $offset)*
                )
            }
        };
    }
    unrolled!('a 0 'b 4 'c 8 'd 12 'e 16 'f 20 'g 24 'h 28 'i 32 'j 36 'k 40 'l 44 'm 48 'n 52 'o 56 'p 60);
}

/// A small message that waits in its slot, opened for reading.
#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    pub payload: usize,
    pub len: usize,
    pub tag: u32,
}

impl<C: Config, H: Hal> Link<C, H> {
    const SHORT: usize =
        if Layout::<C>::INLINE < UNROLLED_BYTES { Layout::<C>::INLINE } else { UNROLLED_BYTES };

    /// The address of the next slot out, if a small message may be stored there by the CPU.
    #[inline(always)]
    pub fn free_slot(&self) -> Option<usize> {
        let open =
            self.sent != self.limit && self.lanes.bus().by_cpu() && self.check_hello().is_ok();
        open.then(|| self.lanes.outbound(Layout::<C>::stamp(self.sent)))
    }

    /// The next message in, if it is small, has at most `most` bytes, and matches.
    #[inline(always)]
    pub fn waiting(&self, context: Context, tag: Option<u32>, most: usize) -> Option<Waiting> {
        if !self.clear || self.check_hello().is_err() {
            return None;
        }
        let stamp = self.lanes.load(Layout::<C>::stamp(self.taken));
        // Any other sequence number, kind or context leaves more than a length.
        let len = stamp.wrapping_sub(context.inline_stamp() + envelope::sequence_bits(self.taken));
        crate::error::check(len as usize <= most, crate::Fault::BadEnvelope).ok()?;
        let slot = self.open_slot();
        // SAFETY: the tag is a word of the slot.
        let found = unsafe { self.lanes.hal.load(slot + envelope::TAG) };
        let waiting = Waiting { payload: slot + envelope::PAYLOAD, len: len as usize, tag: found };
        tag.is_none_or(|tag| tag == found).then_some(waiting)
    }

    /// Gives back the slot of a message that [`waiting`](Self::waiting) found.
    #[inline(always)]
    pub fn release_slot(&mut self) {
        self.take();
        // The link was clear, so every place for unmatched messages is free.
        self.acknowledge((C::Unmatched::N as u32) << 8 | u32::from(self.taken));
    }
}

impl<C: Config, H: Hal> Engine<C, H> {
    /// Sends the `len` bytes at `from`, and says whether it did.
    ///
    /// # Safety
    ///
    /// Those bytes are valid for reads.
    #[inline(always)]
    pub unsafe fn send_short(
        &mut self,
        peer: u8,
        context: Context,
        tag: u32,
        from: *const u8,
        len: usize,
    ) -> bool {
        let link = &mut self.links[peer];
        if self.pending != 0 || len > Link::<C, H>::SHORT || (from as usize | len) & 3 != 0 {
            return false;
        }
        let Some(slot) = link.free_slot() else { return false };
        let hal = link.lanes.hal;
        // SAFETY: the source is whole aligned words, which fit the slot, which the CPU reaches.
        unsafe {
            hal.store(slot + envelope::TAG, tag);
            each_word(len, |at| {
                hal.store(slot + envelope::PAYLOAD + at, from.add(at).cast::<u32>().read())
            });
        }
        hal.clean(slot, envelope::PAYLOAD + len);
        link.trace_sent(context, tag, len as u32);
        link.publish(context.inline_stamp() + len as u32);
        true
    }

    /// Receives into the `capacity` bytes at `into`, if the message is there.
    ///
    /// # Safety
    ///
    /// Those bytes are valid for writes.
    #[inline(always)]
    pub unsafe fn receive_short(
        &mut self,
        peer: u8,
        context: Context,
        tag: Option<u32>,
        into: *mut u8,
        capacity: usize,
    ) -> Option<Waiting> {
        let link = &mut self.links[peer];
        if self.pending != 0 || !link.lanes.bus().by_cpu() {
            return None;
        }
        let message = link.waiting(context, tag, Link::<C, H>::SHORT)?;
        if message.len > capacity || (into as usize | message.len) & 3 != 0 {
            return None;
        }
        let hal = link.lanes.hal;
        // SAFETY: the target is whole aligned words, and the length fits it and the slot.
        each_word(message.len, |at| unsafe {
            into.add(at).cast::<u32>().write(hal.load(message.payload + at));
        });
        link.release_slot();
        Some(message)
    }
}
