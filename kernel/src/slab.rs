//! Fixed tables, and indices that are in range by their type. All unchecked indexing is here.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::num::NonZeroU16;
use core::ops::{self, BitOr, Deref, DerefMut};

use crate::capacity::Capacity;

/// The length of an [`Array`].
///
/// # Safety
///
/// `Storage<T>` is laid out as `[T; LEN]`.
pub(crate) unsafe trait Len: 'static {
    const LEN: usize;
    type Storage<T>;
}

// SAFETY: only `Count` is a capacity, and its array is just that.
unsafe impl<N: Capacity> Len for N {
    const LEN: usize = N::N;
    type Storage<T> = N::Array<T>;
}

/// `N` entries, and then one more.
#[repr(C)]
pub(crate) struct OneMore<N, T = ()>(N, T);

// SAFETY: `repr(C)` puts an array of `T` and a `T` one after the other, with no padding.
unsafe impl<N: Capacity> Len for OneMore<N> {
    const LEN: usize = N::N + 1;
    type Storage<T> = OneMore<N::Array<T>, T>;
}

/// A `T`, or nothing if `N` is the `Ids` of a configuration with no tagged messages. Only code that
/// such a configuration never runs looks inside, so no check is left in a program.
#[repr(transparent)]
pub(crate) struct IfTagged<T, N: Capacity>(N::IfTagged<T>);

impl<T, N: Capacity> IfTagged<T, N> {
    pub fn new(value: T) -> Self {
        let mut this = MaybeUninit::<Self>::uninit();
        // SAFETY: it is an array that is either empty, or is given its one `T`.
        unsafe {
            if N::TAGGED != 0 {
                this.as_mut_ptr().cast::<T>().write(value);
            }
            this.assume_init()
        }
    }
}

impl<T, N: Capacity> Deref for IfTagged<T, N> {
    type Target = T;

    fn deref(&self) -> &T {
        assert!(N::TAGGED != 0);
        // SAFETY: it is an array that holds a `T`.
        unsafe { &*core::ptr::from_ref(self).cast() }
    }
}

impl<T, N: Capacity> DerefMut for IfTagged<T, N> {
    fn deref_mut(&mut self) -> &mut T {
        assert!(N::TAGGED != 0);
        // SAFETY: it is an array that holds a `T`.
        unsafe { &mut *core::ptr::from_mut(self).cast() }
    }
}

/// Gives an index type the traits that `derive` would tie to its size's.
macro_rules! index_traits {
    ($name:ident) => {
        impl<N> Clone for $name<N> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<N> Copy for $name<N> {}

        impl<N> PartialEq for $name<N> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T, N: Len> ops::Index<$name<N>> for Array<T, N> {
            type Output = T;

            fn index(&self, at: $name<N>) -> &T {
                // SAFETY: the index was checked against `N` when it was made.
                unsafe { &*(&raw const self.0).cast::<T>().add(at.index()) }
            }
        }

        impl<T, N: Len> ops::IndexMut<$name<N>> for Array<T, N> {
            fn index_mut(&mut self, at: $name<N>) -> &mut T {
                // SAFETY: the index was checked against `N` when it was made.
                unsafe { &mut *(&raw mut self.0).cast::<T>().add(at.index()) }
            }
        }
    };
}

/// An index below `N`. Zeros are the `None` of an `Option` of it.
#[repr(transparent)]
pub(crate) struct Key<N>(NonZeroU16, PhantomData<fn() -> N>);

index_traits!(Key);

impl<N: Len> Key<N> {
    pub fn checked(index: usize) -> Option<Self> {
        let fits = index < N::LEN && index < usize::from(u16::MAX);
        fits.then(|| Self(NonZeroU16::MIN.saturating_add(index as u16), PhantomData))
    }

    pub fn index(self) -> usize {
        usize::from(self.0.get()) - 1
    }
}

/// An index below `N`, which is below 65,536. Zeros are the first.
#[repr(transparent)]
pub(crate) struct Index<N>(u16, PhantomData<fn() -> N>);
index_traits!(Index);

impl<N: Len> Index<N> {
    pub const FIRST: Self = {
        assert!(N::LEN != 0 && N::LEN <= u16::MAX as usize);
        Self(0, PhantomData)
    };

    pub fn checked(index: usize) -> Option<Self> {
        (index < N::LEN).then_some(Self(index as u16, Self::FIRST.1))
    }

    /// The first `count`.
    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..count.min(N::LEN)).map(|index| Self(index as u16, Self::FIRST.1))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl<N> From<Index<N>> for Key<N> {
    fn from(index: Index<N>) -> Self {
        // SAFETY: an index is below the greatest `u16`.
        Self(unsafe { NonZeroU16::new_unchecked(index.0 + 1) }, PhantomData)
    }
}

impl<N> From<Key<N>> for Index<N> {
    fn from(key: Key<N>) -> Self {
        Self(key.0.get() - 1, PhantomData)
    }
}

/// A rank in the world, below the most ranks `N`. Zeros are rank 0.
#[repr(transparent)]
pub(crate) struct RankKey<N>(u8, PhantomData<fn() -> N>);

index_traits!(RankKey);

impl<N: Len> RankKey<N> {
    pub const FIRST: Self = {
        assert!(matches!(N::LEN, 1..=32), "Ranks must be 1 to 32");
        Self(0, PhantomData)
    };

    pub fn checked(rank: usize) -> Option<Self> {
        (rank < N::LEN).then_some(Self(rank as u8, PhantomData))
    }

    /// The first `ranks` ranks.
    pub fn all(ranks: usize) -> impl Iterator<Item = Self> + Clone {
        (0..ranks.min(N::LEN)).map(|rank| Self(rank as u8, PhantomData))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The rank after this one round a ring of `ranks`.
    pub fn next(self, ranks: usize) -> Self {
        Self::checked(self.index() + 1).filter(|next| next.index() < ranks).unwrap_or(Self::FIRST)
    }
}

/// How many ranks there are in a group. Holding one proves that they are at most `N`.
#[repr(transparent)]
pub(crate) struct RankCount<N>(u8, PhantomData<fn() -> N>);

impl<N: Len> RankCount<N> {
    pub const NONE: Self = Self(0, PhantomData);

    /// `ranks`, or `N` if that is less.
    pub fn at_most(ranks: usize) -> Self {
        Self(ranks.min(N::LEN) as u8, PhantomData)
    }

    /// That of the ranks up to `last`.
    pub fn through(last: RankKey<N>) -> Self {
        Self(last.0 + 1, PhantomData)
    }

    pub fn get(&self) -> u8 {
        self.0
    }

    /// `rank`, if it is one of them. That needs no second check against `N`.
    pub fn key(&self, rank: usize) -> Option<RankKey<N>> {
        if rank < self.0.into() { Some(RankKey(rank as u8, PhantomData)) } else { None }
    }
}

/// A set of ranks in the world.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct RankSet(pub u32);

impl RankSet {
    pub const EMPTY: Self = Self(0);

    pub fn of<N>(rank: RankKey<N>) -> Self {
        Self(1u32.wrapping_shl(rank.0.into()))
    }

    pub fn contains<N>(self, rank: RankKey<N>) -> bool {
        self.0.wrapping_shr(rank.0.into()) & 1 != 0
    }

    pub fn insert<N>(&mut self, rank: RankKey<N>) {
        self.0 |= Self::of(rank).0;
    }

    pub fn remove<N>(&mut self, rank: RankKey<N>) {
        self.0 &= !Self::of(rank).0;
    }

    /// Its ranks, in order. That costs a step for each rank up to the last.
    pub fn iter<N: Len>(self) -> impl Iterator<Item = RankKey<N>> {
        let (mut left, mut rank) = (self.0 & u32::MAX >> (32 - N::LEN), 0u8);
        core::iter::from_fn(move || {
            while left != 0 {
                let (is_member, key) = (left & 1 != 0, RankKey(rank, PhantomData));
                (left, rank) = (left >> 1, rank + 1);
                if is_member {
                    return Some(key);
                }
            }
            None
        })
    }

    /// Takes out the first rank from `start` on, round the ring.
    pub fn take_from<N: Len>(&mut self, start: RankKey<N>) -> Option<RankKey<N>> {
        self.0 &= u32::MAX >> (32 - N::LEN);
        if self.0 == 0 {
            return None;
        }
        let mut rank = start;
        while !self.contains(rank) {
            rank = rank.next(N::LEN);
        }
        self.remove(rank);
        Some(rank)
    }
}

impl BitOr for RankSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// `N` entries.
#[repr(transparent)]
pub(crate) struct Array<T, N: Len>(N::Storage<T>);

impl<T: Copy, N: Capacity> Array<T, N> {
    pub fn filled(value: T) -> Self {
        Self(N::filled(value))
    }
}

impl<T, N: Len> Array<T, N> {
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: `Len` lays the storage out as so many entries.
        unsafe { core::slice::from_raw_parts((&raw const self.0).cast(), N::LEN) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: `Len` lays the storage out as so many entries.
        unsafe { core::slice::from_raw_parts_mut((&raw mut self.0).cast(), N::LEN) }
    }
}
