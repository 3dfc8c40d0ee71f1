//! Table sizes as types, since an associated constant cannot size an array.

/// The size `N`, for the tables of a [`Config`](crate::Config).
///
/// Leave `TAGGED` alone. It is 0 for the `Ids` of a configuration with no tagged messages.
#[derive(Debug)]
pub struct Count<const N: usize, const TAGGED: usize = 1>;

/// A table's size. Only [`Count`] implements it.
pub trait Capacity: sealed::Storage + 'static {
    /// The number of entries.
    const N: usize;
}

impl<const N: usize, const TAGGED: usize> Capacity for Count<N, TAGGED> {
    const N: usize = N;
}

pub(crate) mod sealed {
    pub trait Storage {
        /// It is `[T; N]`.
        type Array<T>;
        /// It is `[T; TAGGED]`.
        type IfTagged<T>;
        const TAGGED: usize;

        fn filled<T: Copy>(value: T) -> Self::Array<T>;
    }

    impl<const N: usize, const TAGGED: usize> Storage for super::Count<N, TAGGED> {
        type Array<T> = [T; N];
        type IfTagged<T> = [T; TAGGED];
        const TAGGED: usize = TAGGED;

        fn filled<T: Copy>(value: T) -> [T; N] {
            [value; N]
        }
    }
}
