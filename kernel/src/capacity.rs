//! Table sizes as types, since an associated constant cannot size an array.

/// The size `N`, for the tables of a [`Config`](crate::Config).
///
/// Leave the other two parameters alone. `TAGGED` is 0 for the `Ids` of a configuration with no tagged
/// messages, and `SPILLS` is 1 for the `Receives` of the C library's, which has a heap.
#[derive(Debug)]
pub struct Count<const N: usize, const TAGGED: usize = 1, const SPILLS: usize = 0>;

/// A table's size. Only [`Count`] implements it.
pub trait Capacity: sealed::Storage + 'static {
    /// The number of entries.
    const N: usize;
}

impl<const N: usize, const TAGGED: usize, const SPILLS: usize> Capacity
    for Count<N, TAGGED, SPILLS>
{
    const N: usize = N;
}

pub(crate) mod sealed {
    pub trait Storage {
        /// It is `[T; N]`.
        type Array<T>;
        /// It is `[T; TAGGED]`.
        type IfTagged<T>;
        const TAGGED: usize;
        /// A count that is tagged only if this one spills.
        type Spills: super::Capacity;

        fn filled<T: Copy>(value: T) -> Self::Array<T>;
    }

    impl<const N: usize, const TAGGED: usize, const SPILLS: usize> Storage
        for super::Count<N, TAGGED, SPILLS>
    {
        type Array<T> = [T; N];
        type IfTagged<T> = [T; TAGGED];
        const TAGGED: usize = TAGGED;
        type Spills = super::Count<0, SPILLS>;

        fn filled<T: Copy>(value: T) -> [T; N] {
            [value; N]
        }
    }
}
