//! Where a datatype's bytes lie, and walking any range of them without a buffer.

use super::predefined::Kind;
use super::{Datatype, TOO_LARGE, blocks};
use crate::error::Result;
use crate::table::Handle;

type Visit<'a> = &'a mut dyn FnMut(*mut u8, usize);

#[derive(Clone, Copy)]
pub struct Layout {
    pub handle: Handle<Datatype>,
    /// The bytes of data in one element.
    pub size: usize,
    pub lower: isize,
    pub extent: isize,
    /// The true lower bound and the true extent.
    pub first: isize,
    pub span: isize,
    /// How many basic elements one element has.
    pub elements: usize,
    /// What all of its data is, for the predefined reductions.
    pub kind: Kind,
    pub align: u8,
    /// One element's data is one run, in order.
    pub dense: bool,
    /// So is that of any number of elements.
    pub contiguous: bool,
    /// Its bounds were set, here or in a part, and do not follow from its data.
    pub resized: bool,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Basic,
    /// A value of `value` bytes, and an `int` at `index_at`.
    Pair {
        value: usize,
        index_at: usize,
    },
    /// Blocks of `block` bytes' worth of `child`, `stride` apart, the first at `start`.
    Strided {
        child: &'static Layout,
        start: isize,
        block: usize,
        stride: isize,
    },
    /// A list in [`blocks`].
    Blocks,
}

/// Cuts a range of bytes at multiples of `unit`, giving each piece's unit, offset in it and length.
#[inline(always)]
fn cut(offset: usize, mut len: usize, unit: usize, mut piece: impl FnMut(isize, usize, usize)) {
    let Some(index) = offset.checked_div(unit) else { return };
    let (mut index, mut within) = (index as isize, offset % unit);
    while len != 0 {
        let now = len.min(unit - within);
        piece(index, within, now);
        (index, within, len) = (index + 1, 0, len - now);
    }
}

impl Layout {
    /// The bytes of data in `count` elements.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> Result<usize> {
        self.size.checked_mul(count).ok_or(TOO_LARGE)
    }

    #[inline(always)]
    pub fn is_one_run(&self, bytes: usize) -> bool {
        self.contiguous || self.dense && bytes <= self.size
    }

    /// Visits the runs that hold `len` bytes from `offset` of the elements at `base`.
    #[inline]
    pub fn walk(&self, base: *mut u8, offset: usize, len: usize, visit: Visit<'_>) {
        if len == 0 {
        } else if self.contiguous {
            visit(base.wrapping_offset(self.first).wrapping_add(offset), len);
        } else {
            self.walk_apart(base, offset, len, visit);
        }
    }

    fn walk_apart(&self, base: *mut u8, offset: usize, len: usize, visit: Visit<'_>) {
        cut(offset, len, self.size, |index, offset, len| {
            self.walk_one(
                base.wrapping_offset(index.wrapping_mul(self.extent)),
                offset,
                len,
                visit,
            );
        });
    }

    #[inline(always)]
    fn walk_one(&self, base: *mut u8, mut offset: usize, mut len: usize, visit: Visit<'_>) {
        match self.shape {
            Shape::Pair { value, index_at } if !self.dense => {
                let now = value.saturating_sub(offset).min(len);
                if now != 0 {
                    visit(base.wrapping_add(offset), now);
                }
                if now != len {
                    visit(base.wrapping_add(index_at + offset + now - value), len - now);
                }
            }
            Shape::Strided { child, start, block, stride } if !self.dense => {
                cut(offset, len, block, |index, offset, len| {
                    let at = start.wrapping_add(index.wrapping_mul(stride));
                    child.walk(base.wrapping_offset(at), offset, len, visit);
                });
            }
            Shape::Blocks if !self.dense => {
                for (block, bytes) in blocks::from(self, offset) {
                    let now = len.min(bytes.end - offset);
                    block.child.walk(
                        base.wrapping_offset(block.displacement),
                        offset - bytes.start,
                        now,
                        visit,
                    );
                    (offset, len) = (offset + now, len - now);
                    if len == 0 {
                        break;
                    }
                }
            }
            _ => visit(base.wrapping_offset(self.first).wrapping_add(offset), len),
        }
    }

    /// How many basic elements the first `bytes` hold, unless they end within one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let whole = bytes.checked_div(self.size).unwrap_or(0);
        let rest = bytes - whole * self.size;
        let more = match self.shape {
            _ if rest == 0 => 0,
            _ if self.size == 0 => return None,
            Shape::Basic => return None,
            Shape::Pair { value, .. } => (rest == value).then_some(1)?,
            Shape::Strided { child, .. } => child.elements_in(rest)?,
            Shape::Blocks => blocks::from(self, 0)
                .take_while(|(_, bytes)| bytes.start < rest)
                .map(|(block, bytes)| block.child.elements_in(bytes.end.min(rest) - bytes.start))
                .sum::<Option<usize>>()?,
        };
        Some(whole * self.elements + more)
    }
}
