//! Table sizes as types, since an associated constant cannot size an array.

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
    pub trait Storage {
        /// It is `[T; N]`.
        type Array<T>;

        fn filled<T: Copy>(value: T) -> Self::Array<T>;
    }

    impl<const N: usize> Storage for super::Count<N> {
        type Array<T> = [T; N];

        fn filled<T: Copy>(value: T) -> [T; N] {
            [value; N]
        }
    }
}
