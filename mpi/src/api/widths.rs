//! The two forms of a function that takes counts: with `int`, and with `MPI_Count` under a name in `_c`.

/// Defines both forms of each function. Its arguments and its body may name these:
///
/// | | plain | `_c` |
/// |---|---|---|
/// | `Count` | `int` | `MPI_Count` |
/// | `Displacement` | `int` | `MPI_Aint` |
/// | `Bytes` | `MPI_Aint` | `MPI_Count` |
///
/// `NAME` is the function's own name.
macro_rules! widths {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> c_int $body:block)*) => {$(
        $crate::api::widths::widths!("", c_int, c_int, isize; $name($($argument: $type),*) $body);
        $crate::api::widths::widths!("_c", i64, isize, i64; $name($($argument: $type),*) $body);
    )*};
    (
        $suffix:literal, $count:ty, $displacement:ty, $bytes:ty;
        $name:ident($($argument:ident: $type:ty),*) $body:block
    ) => {
        #[allow(dead_code, reason = "few functions name all three types")]
        const _: () = {
            type Count = $count;
            type Displacement = $displacement;
            type Bytes = $bytes;
            const NAME: &str = concat!(stringify!($name), $suffix);

            #[unsafe(export_name = concat!("P", stringify!($name), $suffix))]
            extern "C" fn $name($($argument: $type),*) -> c_int $body
        };
    };
}
pub(super) use widths;
