//! A buffer as a datatype describes it.

use core::ptr;

use moc_kernel::raw::{Buffer, Listed, Walk};

use super::derived::{Datatype, Held, find_committed};
use super::layout::Layout;
use super::predefined;
use crate::error::{Class, Result, require};
use crate::ffi::{Address, Integer, natural};
use crate::table::Handle;

/// Elements of one datatype from an address on.
#[derive(Clone, Copy)]
struct Elements {
    base: *mut u8,
    layout: &'static Layout,
}

// SAFETY: a layout's runs add up to the length asked for, and walking calls nothing else.
unsafe impl Walk for Elements {
    fn runs(&self, offset: usize, len: usize, visit: &mut dyn FnMut(*mut u8, usize)) {
        self.layout.walk(self.base, offset, len, visit);
    }
}

/// A buffer, a count and a datatype, checked. It must not move while its buffer is in use.
#[derive(Clone, Copy)]
pub struct Message {
    list: Listed<Elements>,
    len: usize,
}

impl Message {
    /// No bytes.
    pub const NONE: Self = Self {
        list: Listed::new(Elements { base: ptr::null_mut(), layout: predefined::BYTE }),
        len: 0,
    };

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn new(buffer: Address, count: impl Integer, datatype: Handle<Datatype>) -> Result<Self> {
        Self::displaced(buffer, 0, natural(count)?, find_committed(datatype)?)
    }

    /// `count` elements that start `displacement` bytes into the buffer.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn displaced(
        buffer: Address,
        displacement: isize,
        count: usize,
        layout: &'static Layout,
    ) -> Result<Self> {
        let len = layout.bytes(count)?;
        let base = buffer.pointer().wrapping_offset(displacement);
        // A null buffer is `MPI_BOTTOM` if the datatype or the displacement holds an address.
        if buffer.pointer().addr() <= 1 && len != 0 {
            require(!buffer.is_in_place(), Class::Buffer, "MPI_IN_PLACE is not allowed here")?;
            require(
                !base.wrapping_offset(layout.first).is_null(),
                Class::Buffer,
                "the buffer is null",
            )?;
        }
        Ok(Self { list: Listed::new(Elements { base, layout }), len })
    }

    /// Elements in the library's own memory.
    ///
    /// # Safety
    ///
    /// The elements that make up `len` bytes are valid whenever the message is used.
    pub unsafe fn within(base: *mut u8, len: usize, layout: &'static Layout) -> Self {
        Self { list: Listed::new(Elements { base, layout }), len }
    }

    /// Plain bytes.
    ///
    /// # Safety
    ///
    /// As for [`within`](Self::within).
    pub unsafe fn bytes(base: *mut u8, len: usize) -> Self {
        // SAFETY: the bytes are valid whenever the message is used.
        unsafe { Self::within(base, len, predefined::BYTE) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        self.list.walk().layout
    }

    /// The address that the program gave, with any displacement.
    pub fn base(&self) -> *mut u8 {
        self.list.walk().base
    }

    /// For a call that waits, during which another task may free the datatype.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn hold(&self) -> Held {
        Held::new(self.layout())
    }

    /// Whether both have bytes and start at the same one, which MPI forbids.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn aliases(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.list.walk(), other.list.walk());
        let comparable =
            ptr::eq(ours.layout, theirs.layout) || ours.layout.dense && theirs.layout.dense;
        self.len != 0 && other.len != 0 && comparable && self.start() == other.start()
    }

    #[inline(always)]
    fn start(&self) -> *mut u8 {
        self.list.walk().base.wrapping_offset(self.layout().first)
    }

    /// The address of its bytes, if they are one run.
    #[inline(always)]
    pub fn run(&self) -> Option<*mut u8> {
        self.layout().is_one_run(self.len).then(|| self.start())
    }

    /// The same elements, cut off after `len` bytes.
    #[inline(always)]
    pub fn first(&self, len: usize) -> Self {
        Self { list: self.list, len: len.min(self.len) }
    }

    /// Copies its bytes to the first ones of `other`.
    ///
    /// # Safety
    ///
    /// Both are valid, and `other` is no shorter and may be written.
    #[inline(always)]
    pub unsafe fn copy_to(&self, other: &Self) {
        // SAFETY: each copy stays within the first `len` bytes of both.
        unsafe {
            match (self.run(), other.run()) {
                (Some(from), Some(to)) => ptr::copy(from, to, self.len),
                (_, Some(to)) => self.pack(0, to, self.len),
                _ => {
                    let mut done = 0;
                    self.list.walk().runs(0, self.len, &mut |run, len| {
                        other.unpack(done, run, len);
                        done += len;
                    });
                }
            }
        }
    }

    /// One run if the bytes are one, so that the kernel can move them with a single copy.
    #[inline(always)]
    pub fn buffer(&self) -> Buffer {
        if self.layout().is_one_run(self.len) {
            Buffer::new(self.start(), self.len)
        } else {
            Buffer::listed(&self.list, self.len)
        }
    }

    /// Copies `len` of its bytes from `offset` on to `into`.
    ///
    /// # Safety
    ///
    /// The message holds that range, and `into` has room for it.
    pub unsafe fn pack(&self, offset: usize, mut into: *mut u8, len: usize) {
        // SAFETY: the runs are valid, and `into` has room for them.
        self.list.walk().runs(offset, len, &mut |run, len| unsafe {
            ptr::copy(run, into, len);
            into = into.add(len);
        });
    }

    /// The reverse of [`pack`](Self::pack).
    ///
    /// # Safety
    ///
    /// The message holds that range and may be written, and `from` holds `len` bytes.
    pub unsafe fn unpack(&self, offset: usize, mut from: *const u8, len: usize) {
        // SAFETY: the runs may be written, and `from` holds their bytes.
        self.list.walk().runs(offset, len, &mut |run, len| unsafe {
            ptr::copy(from, run, len);
            from = from.add(len);
        });
    }
}
