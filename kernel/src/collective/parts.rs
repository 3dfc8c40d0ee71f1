//! Cutting buffers into the parts that schedules move.

use core::mem::MaybeUninit;
use core::ops::Range;

use crate::buffer::{Buffer, Listed, Walk};
use crate::capacity::sealed::Storage;
use crate::config::Config;

/// Each rank's block of a gather, scatter or all-to-all. It may be called from inside the kernel,
/// so it must neither unwind nor call the kernel.
pub type Blocks<'a> = &'a dyn Fn(usize) -> Buffer;

/// A range of a buffer. It must stay where it is while its [`buffer`](Self::buffer) is in use.
pub(super) struct Part {
    list: Listed<Skipped>,
    len: usize,
}

struct Skipped {
    whole: Buffer,
    offset: usize,
}

// SAFETY: it passes the range on to a buffer that holds it.
unsafe impl Walk for Skipped {
    fn runs(&self, offset: usize, len: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        // SAFETY: the whole is valid whenever the part is used.
        unsafe { self.whole.runs(self.offset + offset, len, |_, run, len| visit(run, len)) }
    }
}

impl Part {
    pub fn new(whole: Buffer, bytes: Range<usize>) -> Self {
        Self { list: Listed::new(Skipped { whole, offset: bytes.start }), len: bytes.len() }
    }

    pub fn buffer(&self) -> Buffer {
        let Skipped { whole, offset } = *self.list.walk();
        match whole.contiguous() {
            Some(start) => Buffer::new(start.wrapping_add(offset), self.len),
            None => Buffer::listed(&self.list, self.len),
        }
    }
}

/// The bytes of `size` blocks, and all of them as one buffer if they lie end to end.
pub(super) fn join(blocks: Blocks<'_>, size: usize) -> (usize, Option<Buffer>) {
    let (mut start, mut len) = (blocks(0).contiguous(), 0);
    for block in (0..size).map(blocks) {
        start = start.filter(|start| block.contiguous() == Some(start.wrapping_add(len)));
        len += block.len();
    }
    (len, start.map(|start| Buffer::new(start, len)))
}

/// The blocks of some ranks in a row, round the ring, as one message.
pub(super) struct Arc<'a> {
    blocks: Blocks<'a>,
    first: usize,
    count: usize,
    size: usize,
    /// The same bytes up to the end of the ring and from its start, if the blocks are one run.
    joined: Option<[Buffer; 2]>,
}

impl<'a> Arc<'a> {
    /// The blocks of `count` ranks from `first` on. `whole` is what [`join`] gave for all `size`.
    pub fn new(
        blocks: Blocks<'a>,
        size: usize,
        whole: Option<Buffer>,
        first: usize,
        count: usize,
    ) -> Listed<Self> {
        let joined = whole.filter(|_| count > 1).map(|whole| {
            let (base, end) = (whole.into_parts().0, first + count);
            let offset = |rank| blocks(rank).into_parts().0.addr() - base.addr();
            let (start, stop) = (offset(first), if end < size { offset(end) } else { whole.len() });
            let rest = if end > size { offset(end - size) } else { 0 };
            [Buffer::new(base.wrapping_add(start), stop - start), Buffer::new(base, rest)]
        });
        Listed::new(Self { blocks, first, count, size, joined })
    }

    /// The arc must stay where it is while this is in use.
    pub fn buffer(list: &Listed<Self>) -> Buffer {
        match list.walk() {
            Self { joined: Some([only, rest]), .. } if rest.is_empty() => *only,
            Self { blocks, first, count: 1, .. } => blocks(*first),
            arc => Buffer::listed(list, arc.each().map(|part| part.len()).sum()),
        }
    }

    fn each(&self) -> impl Iterator<Item = Buffer> {
        let wrap = |rank: usize| rank.checked_sub(self.size).unwrap_or(rank);
        (0..self.joined.map_or(self.count, |both| both.len())).map(move |index| {
            match &self.joined {
                Some(both) => both[index & 1],
                None => (self.blocks)(wrap(self.first + index)),
            }
        })
    }
}

// SAFETY: the blocks add up to the length, and each byte of the range is visited once.
unsafe impl Walk for Arc<'_> {
    fn runs(&self, mut offset: usize, mut len: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        for block in self.each() {
            let now = block.len().saturating_sub(offset).min(len);
            if now != 0 {
                // SAFETY: the blocks are valid whenever the arc is used, and this range is in one.
                unsafe { block.runs(offset, now, |_, run, len| visit(run, len)) };
            }
            (offset, len) = (offset.saturating_sub(block.len()), len - now);
        }
    }
}

/// The ranges, of at most `step`, that make up `whole`.
pub(super) fn steps(whole: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |start: usize| {
        (start < whole.end).then(|| start..start + step.max(1).min(whole.end - start))
    };
    core::iter::successors(from(whole.start), move |last| from(last.end))
}

/// The steps of `len` bytes, of which only the last is short, and perhaps empty. So a partner with another
/// length gets a message that it does not expect.
pub(super) fn closed_steps(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |start: usize| start..start + step.min(len - start);
    core::iter::successors(Some(from(0)), move |last| {
        (last.len() == step.max(1)).then(|| from(last.end))
    })
}

/// Room for partial results, aligned for any element.
#[repr(align(16))]
pub(crate) struct Scratch<C: Config>(MaybeUninit<<C::ScratchBytes as Storage>::Array<u8>>);

impl<C: Config> Scratch<C> {
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub fn bytes(&mut self) -> *mut [u8] {
        let len = size_of_val(&self.0);
        core::ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr().cast(), len)
    }
}
