//! Table sizes as types, since an associated constant cannot size an array.

use core::ops::{Index, IndexMut};

/// The size `N`, for the tables of a [`Config`](crate::Config).
#[derive(Debug)]
pub struct Count<const N: usize>;

/// A table's size. Only [`Count`] implements it.
pub trait Capacity: sealed::Storage + 'static {
    /// The number of entries.
    const N: usize;
}

impl<const N: usize> Capacity for Count<N> {
    const N: usize = N;
}

pub(crate) mod sealed {
    use heapless::{Vec, VecView};

    pub trait Storage {
        /// Laid out as `[T; N]`.
        type Array<T>;
        type Vec<T>;

        fn filled<T: Copy>(value: T) -> Self::Array<T>;
        fn empty<T>() -> Self::Vec<T>;
        fn view<T>(vec: &mut Self::Vec<T>) -> &mut VecView<T>;
    }

    impl<const N: usize> Storage for super::Count<N> {
        type Array<T> = [T; N];
        type Vec<T> = Vec<T, N>;

        fn filled<T: Copy>(value: T) -> [T; N] {
            [value; N]
        }

        fn empty<T>() -> Vec<T, N> {
            Vec::new()
        }

        fn view<T>(vec: &mut Vec<T, N>) -> &mut VecView<T> {
            vec
        }
    }
}

/// An array of `A` plus `B` entries. To be small and never panic, it checks indices only in debug
/// builds: each one comes from the kernel's own lists, or is checked where it enters the kernel.
#[repr(C)]
pub(crate) struct Array<T, A: Capacity, B: Capacity = Count<0>>(A::Array<T>, B::Array<T>);

impl<T, A: Capacity, B: Capacity> Array<T, A, B> {
    pub const LEN: usize = A::N + B::N;

    pub fn filled(value: T) -> Self
    where
        T: Copy,
    {
        Self(A::filled(value), B::filled(value))
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: `repr(C)` puts the two arrays of `T` one after the other, with no padding.
        unsafe { core::slice::from_raw_parts((&raw const *self).cast(), Self::LEN) }
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as in `as_slice`.
        unsafe { core::slice::from_raw_parts_mut((&raw mut *self).cast(), Self::LEN) }
    }
}

impl<T, A: Capacity, B: Capacity, I: Into<usize>> Index<I> for Array<T, A, B> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: I) -> &T {
        // SAFETY: see the type's doc.
        unsafe { self.as_slice().get_unchecked(index.into()) }
    }
}

impl<T, A: Capacity, B: Capacity, I: Into<usize>> IndexMut<I> for Array<T, A, B> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: see the type's doc.
        unsafe { self.as_mut_slice().get_unchecked_mut(index.into()) }
    }
}
