//! The ranges of a window that origins may access.

use core::ops::Range;

use crate::error::{Class, Error, Result, require};
use crate::memory::Boxed;

/// They are in order, and do not overlap.
#[derive(Default)]
pub struct Attached {
    room: Option<Boxed<[(usize, usize)]>>,
    len: usize,
}

impl Attached {
    fn all(&self) -> &[(usize, usize)] {
        self.room.as_ref().map_or(&[], |room| &room[..self.len])
    }

    /// The range that holds the `len` bytes at `start`, or as many adjoining ones as it takes.
    pub fn around(&self, start: usize, len: usize) -> Option<Range<usize>> {
        let at = self.all().partition_point(|range| range.0 <= start).checked_sub(1)?;
        let (first, wanted) = (self.all()[at].0, start.checked_add(len)?);
        let mut end = first;
        for range in &self.all()[at..] {
            end = (range.0 == end).then_some(range.1)?;
            if wanted <= end {
                return Some(first..end);
            }
        }
        None
    }

    pub fn insert(&mut self, start: usize, len: usize) -> Result {
        let beyond = Error::Call(Class::Size, "the memory ends beyond the address space");
        let end = start.checked_add(len).ok_or(beyond)?;
        let at = self.all().partition_point(|range| *range < (start, end));
        let (before, after) = self.all().split_at(at);
        let is_free = before.last().is_none_or(|range| range.1 <= start)
            && after.first().is_none_or(|range| end <= range.0);
        require(is_free, Class::RmaAttach, "the memory overlaps some that is attached")?;
        if self.room.as_ref().is_none_or(|room| room.len() == self.len) {
            let padded = self.all().iter().copied().chain(core::iter::repeat((0, 0)));
            self.room = Some(Boxed::collect_at_once(2 * self.len + 1, padded.map(Ok))?);
        }
        if let Some(room) = self.room.as_mut().map(Boxed::as_mut_slice) {
            room.copy_within(at..self.len, at + 1);
            room[at] = (start, end);
        }
        self.len += 1;
        Ok(())
    }

    pub fn remove(&mut self, start: usize) -> Result {
        let at = self.all().binary_search_by_key(&start, |range| range.0).ok();
        let absent = Error::Call(Class::Base, "no memory is attached at that address");
        let (at, room) = at.zip(self.room.as_mut()).ok_or(absent)?;
        room.as_mut_slice().copy_within(at + 1..self.len, at);
        self.len -= 1;
        Ok(())
    }
}
