//! A fixed table whose entries are free, held, or held and waiting in one queue.
//!
//! All-zero bytes are an empty one, so it needs no code to start.

use core::ops::{Index, IndexMut};

use crate::capacity::{Array, Capacity, Count};

/// An entry with room for its link to the next on its list.
pub(crate) trait Linked {
    fn next(&mut self) -> &mut u16;
}

/// The first `A` entries are handed out by [`take`](Self::take). The `B` after them are for an
/// owner that picks its own indices.
#[repr(C)]
pub(crate) struct Pool<T, A: Capacity, B: Capacity = Count<0>> {
    /// The queue's links are an index plus one, or 0 for none.
    head: u16,
    tail: u16,
    /// A free entry's link is the next one's index xor its own plus one, so zeros chain them all.
    first_free: u16,
    used: u16,
    entries: Array<T, A, B>,
}

impl<T: Linked, A: Capacity, B: Capacity> Pool<T, A, B> {
    #[inline(always)]
    pub fn free(&self) -> usize {
        A::N - self.used()
    }

    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used.into()
    }

    /// Takes an entry if more than `reserve` are free.
    #[inline]
    pub fn take(&mut self, reserve: usize) -> Option<usize> {
        if self.used() + reserve >= A::N {
            return None;
        }
        let index = usize::from(self.first_free);
        self.first_free = *self.entries[index].next() ^ (index + 1) as u16;
        self.used += 1;
        Some(index)
    }

    /// Frees an entry that is not in the queue.
    #[inline]
    pub fn give(&mut self, index: usize) {
        *self.entries[index].next() = self.first_free ^ (index + 1) as u16;
        self.first_free = index as u16;
        self.used -= 1;
    }

    /// The link out of the entry that `link` names, or for 0 into the queue.
    #[inline(always)]
    fn after(&mut self, link: usize) -> &mut u16 {
        link.checked_sub(1).map_or(&mut self.head, |index| self.entries[index].next())
    }

    #[inline]
    pub fn enqueue(&mut self, index: usize) {
        *self.entries[index].next() = 0;
        *self.after(self.tail.into()) = (index + 1) as u16;
        self.tail = (index + 1) as u16;
    }

    /// Takes an entry out of the queue, wherever it stands there.
    #[inline]
    pub fn dequeue(&mut self, index: usize) {
        let (next, mut before) = (*self.entries[index].next(), 0);
        let mut link = &mut self.head;
        while usize::from(*link) != index + 1 {
            debug_assert!(*link != 0, "the entry is in the queue");
            before = usize::from(*link);
            link = self.entries[before - 1].next();
        }
        *link = next;
        if next == 0 {
            self.tail = before as u16;
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<usize> {
        usize::from(self.head).checked_sub(1)
    }

    #[inline(always)]
    pub fn cursor(&self) -> Cursor {
        Cursor(self.head.into())
    }

    #[inline(always)]
    pub fn entries(&mut self) -> &mut [T] {
        self.entries.as_mut_slice()
    }
}

/// A walk along a pool's queue, during which the entry last given may be dequeued.
pub(crate) struct Cursor(usize);

impl Cursor {
    #[inline(always)]
    pub fn next<T: Linked, A: Capacity, B: Capacity>(
        &mut self,
        pool: &mut Pool<T, A, B>,
    ) -> Option<usize> {
        let index = self.0.checked_sub(1)?;
        self.0 = (*pool[index].next()).into();
        Some(index)
    }
}

impl<T, A: Capacity, B: Capacity, I: Into<usize>> Index<I> for Pool<T, A, B> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: I) -> &T {
        &self.entries[index]
    }
}

impl<T, A: Capacity, B: Capacity, I: Into<usize>> IndexMut<I> for Pool<T, A, B> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.entries[index]
    }
}
