//! Walking any range of a datatype's bytes, without a buffer.

use super::blocks;
use super::layout::{Layout, Shape};

type Visit<'a> = &'a mut dyn FnMut(*mut u8, usize);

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

    /// The predefined datatype of its first byte.
    pub fn basic(&self) -> &Self {
        match self.shape {
            Shape::Strided { child, .. } => child.basic(),
            Shape::Blocks => blocks::from(self, 0).next().map_or(self, |it| it.0.child.basic()),
            Shape::Basic | Shape::Pair { .. } => self,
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

    /// The bytes of the first `elements` basic elements, unless they are too many.
    pub fn bytes_of(&self, elements: usize) -> Option<usize> {
        let whole = elements.checked_div(self.elements).unwrap_or(0);
        let mut rest = elements - whole * self.elements;
        let more = match self.shape {
            _ if rest == 0 => 0,
            Shape::Basic => return None,
            Shape::Pair { value, .. } => value,
            Shape::Strided { child, .. } => child.bytes_of(rest)?,
            Shape::Blocks => blocks::from(self, 0)
                .map(|(block, bytes)| {
                    let now = rest.min(block.child.elements_in(bytes.len())?);
                    rest -= now;
                    block.child.bytes_of(now)
                })
                .sum::<Option<usize>>()?,
        };
        whole.checked_mul(self.size)?.checked_add(more)
    }
}
