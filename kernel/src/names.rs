//! Ranks, tags, wildcards, and what a receive reports.

use core::fmt;

use crate::slab::{Len, RankKey};

/// A core's number within a communicator, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rank(u8);

impl Rank {
    /// The rank with this number. The call that uses it checks that it exists.
    pub const fn new(number: u8) -> Self {
        Self(number)
    }

    pub(crate) fn of<N: Len>(peer: RankKey<N>) -> Self {
        Self(peer.index() as u8)
    }

    /// Its number, for indexing and arithmetic.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The application's label on a message. Every value is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tag(u32);

impl Tag {
    /// The tag with this value.
    pub const fn new(value: u32) -> Self {
        Self(value)
    }

    /// Its value.
    pub const fn value(self) -> u32 {
        self.0
    }
}

/// The wildcard for a receive's source or tag.
#[derive(Clone, Copy, Debug)]
pub struct Any;

/// What a receive asks of a source or a tag: one value, [`Any`], or an `Option` whose `None` is
/// the wildcard.
pub trait Pattern<T>: Copy + sealed::Exactly<T> {}

impl<T, P: Copy + sealed::Exactly<T>> Pattern<T> for P {}

mod sealed {
    pub trait Exactly<T> {
        /// The one value asked for, if there is one.
        fn exactly(self) -> Option<T>;
    }
}

impl<T> sealed::Exactly<T> for Any {
    fn exactly(self) -> Option<T> {
        None
    }
}

impl<T: Copy> sealed::Exactly<T> for Option<T> {
    fn exactly(self) -> Self {
        self
    }
}

impl sealed::Exactly<Rank> for Rank {
    fn exactly(self) -> Option<Self> {
        Some(self)
    }
}

impl sealed::Exactly<Tag> for Tag {
    fn exactly(self) -> Option<Self> {
        Some(self)
    }
}

/// Who will ask how a send or a receive has ended. Zeros are nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(u8);

impl Owner {
    pub const NOBODY: Self = Self(0);
    /// A call, a future, or a request that ends it when dropped.
    pub const CALLER: Self = Self(u8::MAX);

    /// The scope with this number, below 32. It ends even the requests that were forgotten.
    pub const fn scope(number: u8) -> Self {
        Self(number + 1)
    }
}

/// A message's particulars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Status {
    /// Who sent it.
    pub source: Rank,
    /// Its tag.
    pub tag: Tag,
    /// Its length in bytes.
    pub len: usize,
}

impl Status {
    pub(crate) const EMPTY: Self = Self { source: Rank(0), tag: Tag(0), len: 0 };

    /// Its length in whole elements of `T`.
    pub const fn count<T>(&self) -> usize {
        match self.len.checked_div(size_of::<T>()) {
            Some(count) => count,
            None => 0,
        }
    }
}
