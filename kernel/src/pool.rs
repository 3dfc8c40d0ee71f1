//! A fixed table whose entries are free, held, or held and waiting in one queue.

use core::ops::{Index, IndexMut};

use crate::capacity::{Array, Capacity, Count};

/// The end of a list.
const END: u16 = u16::MAX;

/// An entry with room for the index of the next on its list.
pub(crate) trait Linked {
    fn next(&mut self) -> &mut u16;
}

/// The first `A` entries are handed out by [`take`](Self::take). The `B` after them are for an
/// owner that picks its own indices.
pub(crate) struct Pool<T, A: Capacity, B: Capacity = Count<0>> {
    head: u16,
    tail: u16,
    first_free: u16,
    free: u16,
    entries: Array<T, A, B>,
}

impl<T: Linked, A: Capacity, B: Capacity> Pool<T, A, B> {
    /// Frees every entry.
    pub fn reset(&mut self) {
        (self.head, self.first_free, self.free) = (END, END, 0);
        for index in (0..A::N as u16).rev() {
            self.give(index);
        }
    }

    pub fn free(&self) -> usize {
        self.free.into()
    }

    pub fn used(&self) -> usize {
        A::N - self.free()
    }

    /// Takes an entry if more than `reserve` are free.
    #[inline]
    pub fn take(&mut self, reserve: usize) -> Option<u16> {
        if self.free() <= reserve {
            return None;
        }
        let index = self.first_free;
        self.first_free = *self.entries[index].next();
        self.free -= 1;
        Some(index)
    }

    /// Frees an entry that is not in the queue.
    #[inline]
    pub fn give(&mut self, index: u16) {
        *self.entries[index].next() = self.first_free;
        self.first_free = index;
        self.free += 1;
    }

    #[inline]
    pub fn enqueue(&mut self, index: u16) {
        *self.entries[index].next() = END;
        if self.head == END {
            self.head = index;
        } else {
            *self.entries[self.tail].next() = index;
        }
        self.tail = index;
    }

    /// Takes an entry out of the queue, wherever it stands.
    #[inline]
    pub fn dequeue(&mut self, index: u16) {
        let after = *self.entries[index].next();
        let (mut before, mut link) = (END, &mut self.head);
        while *link != index {
            if *link == END {
                return;
            }
            before = *link;
            link = self.entries[before].next();
        }
        *link = after;
        if after == END {
            self.tail = before;
        }
    }

    #[inline]
    pub fn first(&self) -> Option<u16> {
        (self.head != END).then_some(self.head)
    }

    #[inline]
    pub fn cursor(&self) -> Cursor {
        Cursor(self.head)
    }

    pub fn entries(&mut self) -> &mut [T] {
        self.entries.as_mut_slice()
    }
}

/// A walk along a pool's queue, during which the entry last given may be dequeued.
pub(crate) struct Cursor(u16);

impl Cursor {
    #[inline]
    pub fn next<T: Linked, A: Capacity, B: Capacity>(
        &mut self,
        pool: &mut Pool<T, A, B>,
    ) -> Option<u16> {
        let index = self.0;
        (index != END).then(|| {
            self.0 = *pool[index].next();
            index
        })
    }
}

impl<T, A: Capacity, B: Capacity> Index<u16> for Pool<T, A, B> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u16) -> &T {
        &self.entries[index]
    }
}

impl<T, A: Capacity, B: Capacity> IndexMut<u16> for Pool<T, A, B> {
    #[inline(always)]
    fn index_mut(&mut self, index: u16) -> &mut T {
        &mut self.entries[index]
    }
}
