//! What C passes in. Only C makes these pointers, so the crate's second duty covers their use.

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_int};
use core::ops::Deref;

use crate::error::{Class, Error, Result, require};

pub const ANY_SOURCE: c_int = -1;
pub const ANY_TAG: c_int = -2;
pub const PROC_NULL: c_int = -3;
pub const ROOT: c_int = -4;
pub const UNDEFINED: c_int = -32_766;

pub const IS_NULL: &str = "a pointer argument is null";

/// A static. The crate's first duty keeps its users apart.
pub struct Global<T>(pub T);

// SAFETY: calls do not overlap.
unsafe impl<T> Sync for Global<T> {}

impl<T> Deref for Global<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// A way to code that is linked only into the programs that set it.
pub struct Hook<T>(Global<Cell<Option<T>>>);

impl<T: Copy> Hook<T> {
    pub const fn new() -> Self {
        Self(Global(Cell::new(None)))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<T> {
        self.0.get()
    }

    #[inline(always)]
    pub fn set(&self, target: Option<T>) {
        // The optimiser would call a sole value by name, and so link it into every program.
        self.0.set(core::hint::black_box(target));
    }
}

/// A buffer argument, `MPI_BOTTOM` or `MPI_IN_PLACE`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Address(*mut u8);

impl Address {
    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.0.addr() == 1
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut u8 {
        self.0
    }
}

/// An `MPI_Info` whose hints are of no use here.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Hints(#[allow(dead_code, reason = "it only has to be as wide as C's")] usize);

/// A pointer to one value or to an array.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ptr<T>(*mut T);

impl<T: Copy + 'static> Ptr<T> {
    pub const NULL: Self = Self(core::ptr::null_mut());

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Its address, for arguments that may be a mark instead.
    pub fn address(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut T {
        self.0
    }

    /// The place pointed to, for the length of the call.
    #[inline(always)]
    pub fn cell<'call>(self) -> Result<&'call Cell<T>> {
        Ok(&self.cells(1)?[0])
    }

    #[inline(always)]
    pub fn set(self, value: T) -> Result {
        self.cell().map(|cell| cell.set(value))
    }

    /// Sets a result that the caller may not want.
    #[inline(always)]
    pub fn offer(self, value: T) {
        self.optional(0).inspect(|to| to.set(value));
    }

    /// The array pointed to, for the length of the call. An empty one may be null.
    #[inline(always)]
    pub fn cells<'call>(self, len: usize) -> Result<&'call [Cell<T>]> {
        if len == 0 {
            return Ok(&[]);
        }
        require(!self.is_null(), Class::Arg, IS_NULL)?;
        // SAFETY: the caller's array is that long, and cells may overlap other arguments.
        Ok(unsafe { core::slice::from_raw_parts(self.0.cast(), len) })
    }

    /// Element `index` of an array.
    pub fn at(self, index: usize) -> Result<T> {
        Ok(self.cells(index + 1)?[index].get())
    }

    /// The values of an array that is only read.
    pub fn values(self, len: usize) -> Result<impl Iterator<Item = T> + Clone> {
        Ok(self.cells(len)?.iter().map(Cell::get))
    }

    /// Element `index` of an array that may be null, to be ignored.
    #[inline(always)]
    pub fn optional<'call>(self, index: usize) -> Option<&'call Cell<T>> {
        self.cells(index + 1).ok().map(|cells| &cells[index])
    }
}

impl<T> From<&[T]> for Ptr<T> {
    /// The library's own array, for code that only reads it.
    fn from(array: &[T]) -> Self {
        Self(array.as_ptr().cast_mut())
    }
}

impl From<&'static CStr> for Ptr<c_char> {
    fn from(text: &'static CStr) -> Self {
        Self(text.as_ptr().cast_mut())
    }
}

impl Ptr<c_char> {
    /// The bytes of a C string.
    pub fn text<'call>(self) -> Result<&'call [u8]> {
        self.cell()?;
        // SAFETY: the caller passed a string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// Writes a C string and its length. The text is within the limit that `mpi.h` gives.
    pub fn set_text(self, text: &[u8], len: Ptr<c_int>) -> Result {
        self.write_text(text).and_then(|()| len.set(text.len() as c_int))
    }

    /// Writes a C string, for which the caller has room.
    pub fn write_text(self, text: &[u8]) -> Result {
        let bytes = text.iter().chain(&[0]);
        self.cells(text.len() + 1)?.iter().zip(bytes).for_each(|(to, from)| to.set(*from as _));
        Ok(())
    }
}

#[cfg(feature = "rt")]
impl Ptr<Ptr<c_char>> {
    /// The strings of a list that ends with a null pointer, or is null itself.
    pub fn texts<'call>(self) -> impl Iterator<Item = &'call [u8]> + Clone {
        (0..).map_while(move |index| self.at(index).ok()?.text().ok())
    }
}

/// The type of a count or a displacement: `int`, `MPI_Aint` or `MPI_Count`.
pub trait Integer: Copy + TryFrom<usize> + TryInto<usize> + TryInto<isize> + 'static {
    const UNDEFINED: Self;

    fn wide(self) -> i64;

    /// Lets code for every type take an array of this one.
    fn any(array: Ptr<Self>) -> Integers;

    /// As a displacement.
    #[inline(always)]
    fn signed(self) -> Result<isize> {
        self.try_into().map_err(|_| Error::Call(Class::Arg, "a number is beyond the address space"))
    }
}

macro_rules! integers {
    ($($type:ty: $variant:ident),*) => {$(
        impl Integer for $type {
            const UNDEFINED: Self = UNDEFINED as Self;

            #[inline(always)]
            fn wide(self) -> i64 {
                self as i64
            }

            #[inline(always)]
            fn any(array: Ptr<Self>) -> Integers {
                Integers::$variant(array)
            }
        }
    )*};
}

integers!(c_int: Ints, isize: Addresses, i64: Counts);

/// A count of elements or of array entries.
#[inline(always)]
pub fn natural(count: impl Integer) -> Result<usize> {
    require(count.wide() >= 0, Class::Count, "a count is negative")?;
    count.try_into().map_err(|_| Error::Call(Class::Count, "a count is beyond the address space"))
}

/// A number for C, or `MPI_UNDEFINED` if there is none or it is too large.
pub fn or_undefined<N: Integer>(number: Option<usize>) -> N {
    number.and_then(|number| number.try_into().ok()).unwrap_or(N::UNDEFINED)
}

/// An array of any of those types.
#[derive(Clone, Copy)]
pub enum Integers {
    Ints(Ptr<c_int>),
    Addresses(Ptr<isize>),
    Counts(Ptr<i64>),
}

impl Integers {
    pub fn at(self, index: usize) -> Result<i64> {
        match self {
            Self::Ints(array) => array.at(index).map(Integer::wide),
            Self::Addresses(array) => array.at(index).map(Integer::wide),
            Self::Counts(array) => array.at(index),
        }
    }
}
