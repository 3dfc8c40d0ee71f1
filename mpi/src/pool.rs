//! A first-fit allocator for a piece of memory. Each part starts with a header that holds a `T`.

use core::cell::Cell;
use core::ptr;

use crate::error::Result;

/// No C type needs more.
pub const ALIGN: usize = 16;

type Link<T> = Cell<Option<&'static Header<T>>>;

#[repr(align(16))]
struct Header<T: 'static> {
    next: Link<T>,
    end: usize,
    value: T,
}

/// The parts in use, in the order of their addresses.
pub struct Pool<T: 'static>(Link<T>);

impl<T> Pool<T> {
    /// What a part takes beside its own bytes and their alignment.
    pub const OVERHEAD: usize = size_of::<Header<T>>();

    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// Finds `len` aligned bytes, and keeps what `fill` makes of them. It gives their address, or
    /// `None` if there is no room.
    ///
    /// # Safety
    ///
    /// `memory` is the pool's alone, and is the same for as long as it has any part. `fill` does not
    /// use the pool.
    #[inline(always)]
    pub unsafe fn insert(
        &'static self,
        memory: *mut [u8],
        len: usize,
        fill: impl FnOnce(*mut u8) -> Result<T>,
    ) -> Option<Result<*mut u8>> {
        let (mut link, mut free) = (&self.0, memory.addr());
        let header: *mut Header<T> = loop {
            let start = free.next_multiple_of(ALIGN);
            let end = memory.addr() + memory.len();
            let limit = link.get().map_or(end, |next| ptr::from_ref(next).addr());
            if limit.checked_sub(start + Self::OVERHEAD).is_some_and(|room| room >= len) {
                break memory.with_addr(start).cast();
            }
            let next = link.get()?;
            (link, free) = (&next.next, next.end);
        };
        let bytes = header.wrapping_add(1).cast::<u8>();
        // SAFETY: the memory is the pool's alone, and the gap is aligned and long enough.
        Some(fill(bytes).map(|value| unsafe {
            header.write(Header { next: link.clone(), end: bytes.addr() + len, value });
            link.set(Some(&*header));
            bytes
        }))
    }

    /// Takes over another pool's only part, which lies in memory of its own. This pool is then not
    /// for [`insert`](Self::insert).
    pub fn adopt(&self, other: &Self) {
        if let Some(header) = other.0.take() {
            header.next.set(self.0.replace(Some(header)));
        }
    }

    /// Frees the parts that are `done`, which is given each one's value and address and does not use
    /// the pool.
    #[inline(always)]
    pub fn release(&self, mut done: impl FnMut(&T, usize) -> bool) {
        let mut link = &self.0;
        while let Some(header) = link.get() {
            if done(&header.value, ptr::from_ref(header).addr() + Self::OVERHEAD) {
                link.set(header.next.get());
                // SAFETY: it has left the list, so nothing reads it again.
                drop(unsafe { ptr::read(&header.value) });
            } else {
                link = &header.next;
            }
        }
    }
}
