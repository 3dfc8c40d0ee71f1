//! Memory for what no table can hold: from the library's workspace, or from the program's allocator.

use core::cell::{Cell, UnsafeCell};
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::Deref;
use core::ptr;

use crate::error::{Class, Error, Result, require};
use crate::ffi::{Global, Hook};
use crate::pool::{ALIGN, Pool};
use crate::settings::{SCRATCH, WORKSPACE};
use crate::shortage::{self, Shortage};

pub type Allocate = unsafe extern "C" fn(usize) -> *mut u8;
pub type Release = unsafe extern "C" fn(*mut u8);

#[repr(align(16))]
struct Bytes<const N: usize>(UnsafeCell<MaybeUninit<[u8; N]>>);

impl<const N: usize> Bytes<N> {
    const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    fn all(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.0.get().cast(), N)
    }
}

#[cfg_attr(all(feature = "rt", target_os = "none"), unsafe(link_section = ".uninit.workspace"))]
static BYTES: Global<Bytes<{ WORKSPACE + 2 * Pool::<()>::OVERHEAD }>> = Global(Bytes::new());
static PARTS: Global<Pool<()>> = Global(Pool::new());

/// The tool's boards have a heap.
#[cfg(feature = "rt")]
const DEFAULT: Option<(Allocate, Release)> = {
    unsafe extern "C" {
        fn malloc(len: usize) -> *mut u8;
        fn free(start: *mut u8);
    }
    Some((malloc, free))
};
#[cfg(not(feature = "rt"))]
const DEFAULT: Option<(Allocate, Release)> = None;

static ALLOCATOR: Global<Cell<Option<(Allocate, Release)>>> = Global(Cell::new(DEFAULT));

/// What lies just before bytes from an allocator.
#[derive(Clone, Copy)]
struct Receipt(*mut u8, Release);

pub fn set_allocator(allocator: Option<(Allocate, Release)>) -> Result {
    require(allocator.is_some(), Class::Arg, "an allocator needs both functions")?;
    ALLOCATOR.set(allocator);
    Ok(())
}

pub fn has_allocator() -> bool {
    ALLOCATOR.get().is_some()
}

fn exhausted() -> Error {
    let cause = if has_allocator() {
        "the heap has no room for the data"
    } else {
        "the data is too large for the setting MOC_MPI_WORKSPACE, and moc_set_allocator was not called"
    };
    Error::Call(Class::NoMem, cause)
}

type Retry = fn(usize, bool) -> Option<Block>;

static RETRY: Hook<Retry> = Hook::new();

/// Has a call that finds no memory wait for requests to give some back.
pub fn wait_when_short() {
    RETRY.set(Some(|len, is_brief| {
        let mut found = None;
        shortage::outlast(Shortage::Objects, exhausted(), &mut || {
            found = is_brief
                .then(|| Block::in_workspace(len))
                .flatten()
                .or_else(|| Block::at_once(len));
            found.is_some()
        });
        found
    }));
}

/// A block that `is_brief` may be in the workspace even if there is an allocator.
fn after_waiting(len: usize, is_brief: bool) -> Result<Block> {
    RETRY.get().and_then(|retry| retry(len, is_brief)).ok_or_else(exhausted)
}

/// Bytes that are aligned for any type, until this is dropped.
pub struct Block(*mut u8);

impl Block {
    /// For a long life. That leaves the workspace to calls, if there is an allocator.
    pub fn new(len: usize) -> Result<Self> {
        Self::at_once(len).map_or_else(|| after_waiting(len, false), Ok)
    }

    /// The same, with no wait for a request to give memory back.
    pub fn at_once(len: usize) -> Option<Self> {
        if has_allocator() { Self::in_heap(len) } else { Self::in_workspace(len) }
    }

    #[inline(always)]
    fn in_workspace(len: usize) -> Option<Self> {
        // SAFETY: only this pool uses those bytes.
        unsafe { PARTS.0.insert(BYTES.all(), len, |_| Ok(())) }?.ok().map(Self)
    }

    /// From the allocator alone, with no wait.
    pub fn in_heap(len: usize) -> Option<Self> {
        let (allocate, release) = ALLOCATOR.get()?;
        // SAFETY: the program gave the function for this, and it has room for the receipt too.
        unsafe {
            let whole = allocate(len.checked_add(size_of::<Receipt>() + ALIGN)?);
            let after = (!whole.is_null()).then(|| whole.add(size_of::<Receipt>()))?;
            let start = after.map_addr(|at| at.next_multiple_of(ALIGN));
            start.cast::<Receipt>().sub(1).write(Receipt(whole, release));
            Some(Self(start))
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.0
    }

    /// Hands the bytes to the program.
    pub fn leak(self) -> *mut u8 {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// [`leak`](Self::leak) gave `start`, and it is taken back only once.
    pub unsafe fn take_back(start: *mut u8) -> Self {
        Self(start)
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.addr().wrapping_sub(BYTES.all().addr()) <= BYTES.all().len() {
            return PARTS.release(|(), start| start == self.0.addr());
        }
        // SAFETY: any other block has a receipt, which names the way to give it back.
        unsafe {
            let Receipt(whole, release) = self.0.cast::<Receipt>().sub(1).read();
            release(whole);
        }
    }
}

/// Gives `work` the address of `len` aligned bytes.
#[inline(always)]
pub fn lend(len: usize, mut work: impl FnMut(*mut u8) -> Result) -> Result {
    /// A reduction cannot wait for another task's to end: other ranks may run them in another order.
    #[cold]
    #[inline(never)]
    fn from_elsewhere(len: usize, work: &mut dyn FnMut(*mut u8) -> Result) -> Result {
        match Block::in_heap(len) {
            Some(block) => work(block.start()),
            None if len <= SCRATCH => work(Bytes::<SCRATCH>::new().all().cast()),
            None => work(after_waiting(len, true)?.start()),
        }
    }
    match Block::in_workspace(len) {
        Some(block) => work(block.start()),
        None => from_elsewhere(len, &mut work),
    }
}

/// A value in a [`Block`]. It never moves.
pub struct Boxed<T: ?Sized> {
    value: *mut T,
    _block: Block,
}

impl<T> Boxed<T> {
    #[inline(always)]
    pub fn new(value: T) -> Result<Self> {
        // SAFETY: the place is valid, and is given a value.
        unsafe { Self::in_place(|place| place.write(value)) }
    }

    /// # Safety
    ///
    /// `write` leaves a value in the place that it is given.
    #[inline(always)]
    pub unsafe fn in_place(write: impl FnOnce(*mut T)) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGN) };
        let block = Block::new(size_of::<T>())?;
        write(block.start().cast());
        Ok(Self { value: block.start().cast(), _block: block })
    }

    /// The same value as a trait object.
    ///
    /// # Safety
    ///
    /// `coerce` gives the pointer that it is given.
    pub unsafe fn unsize<U: ?Sized>(self, coerce: fn(*mut T) -> *mut U) -> Boxed<U> {
        let value = ManuallyDrop::new(self).value;
        Boxed { value: coerce(value), _block: Block(value.cast()) }
    }
}

impl<T> Boxed<[T]> {
    /// The first `most` of `items`, unless one is an error.
    pub fn collect(most: usize, items: impl Iterator<Item = Result<T>>) -> Result<Self> {
        Self::collect_in(Block::new, most, items)
    }

    /// The same with no wait, for a caller that has borrowed what other tasks may use.
    pub fn collect_at_once(most: usize, items: impl Iterator<Item = Result<T>>) -> Result<Self> {
        Self::collect_in(|len| Block::at_once(len).ok_or_else(exhausted), most, items)
    }

    #[inline(always)]
    fn collect_in(
        allocate: impl FnOnce(usize) -> Result<Block>,
        most: usize,
        items: impl Iterator<Item = Result<T>>,
    ) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGN) };
        let block = allocate(most.saturating_mul(size_of::<T>()))?;
        let start = block.start().cast::<T>();
        let mut made = Self { value: ptr::slice_from_raw_parts_mut(start, 0), _block: block };
        for (index, item) in items.take(most).enumerate() {
            // SAFETY: the block is long enough and aligned.
            unsafe { start.add(index).write(item?) };
            made.value = ptr::slice_from_raw_parts_mut(start, index + 1);
        }
        Ok(made)
    }

    pub fn copy(&self) -> Result<Self>
    where
        T: Copy,
    {
        Self::collect(self.len(), self.iter().copied().map(Ok))
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: it is valid until the drop, and this is its only owner.
        unsafe { &mut *self.value }
    }
}

impl<T: ?Sized> Deref for Boxed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it is valid until the drop.
        unsafe { &*self.value }
    }
}

impl<T: ?Sized> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: this is its only owner, and the block outlasts it.
        unsafe { self.value.drop_in_place() }
    }
}
