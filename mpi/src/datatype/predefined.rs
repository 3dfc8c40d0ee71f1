//! The predefined datatypes, as this target's C compiler lays them out.

use core::ffi::{c_char, c_int, c_long, c_longlong, c_short};

use super::layout::{Kind, Layout, Number, Shape};
use super::long_double::LongDouble;

const FIRST: usize = 0x200;

const fn signed<T>() -> Number {
    [Number::I8, Number::I16, Number::I32, Number::I64][size_of::<T>().ilog2() as usize]
}

const fn basic<T>(kind: Kind) -> Layout {
    let size = size_of::<T>();
    Layout {
        handle: FIRST,
        size,
        lower: 0,
        extent: size as isize,
        first: 0,
        span: size as isize,
        elements: 1,
        kind,
        align: align_of::<T>() as u8,
        external: size as u8,
        dense: true,
        contiguous: true,
        resized: false,
        shape: Shape::Basic,
    }
}

const fn int<T>() -> Layout {
    basic::<T>(Kind::Number(signed::<T>()))
}

const fn unsigned<T>() -> Layout {
    let widths = [Number::U8, Number::U16, Number::U32, Number::U64];
    basic::<T>(Kind::Number(widths[size_of::<T>().ilog2() as usize]))
}

/// For a datatype whose numbers have another width in external32 on some target.
const fn external(bytes: u8, layout: Layout) -> Layout {
    Layout { external: bytes, ..layout }
}

const fn complex<T>(number: Number) -> Layout {
    external(size_of::<T>() as u8, basic::<[T; 2]>(Kind::Complex(number)))
}

const fn pair<T>(number: Number) -> Layout {
    located::<T, c_int>(Kind::Pair(number))
}

const fn located<T, Index>(kind: Kind) -> Layout {
    #[repr(C)]
    struct Pair<T, Index>(T, Index);
    let (value, index_at) = (size_of::<T>(), core::mem::offset_of!(Pair<T, Index>, 1));
    let size = value + size_of::<Index>();
    Layout {
        size,
        span: (index_at + size_of::<Index>()) as isize,
        elements: 2,
        dense: value == index_at,
        contiguous: size == size_of::<Pair<T, Index>>(),
        shape: Shape::Pair { value, index_at },
        external: value as u8,
        ..basic::<Pair<T, Index>>(kind)
    }
}

pub const BYTE: &Layout = &basic::<u8>(Kind::Byte);
const BOOL: Layout = basic::<bool>(Kind::Bool);
const FLOAT_COMPLEX: Layout = complex::<f32>(Number::Float);
const DOUBLE_COMPLEX: Layout = complex::<f64>(Number::Double);
const LONG_DOUBLE_COMPLEX: Layout = external(16, complex::<LongDouble>(Number::LongDouble));

macro_rules! predefined {
    ($($handle:literal $name:ident = $layout:expr;)*) => {
        static LAYOUTS: [Option<&Layout>; 0xec] = {
            let mut layouts = [None; 0xec];
            $(layouts[$handle - FIRST] = Some(const { &$layout });)*
            layouts
        };

        /// The name of a predefined datatype, and else nothing.
        pub fn name(handle: usize) -> &'static str {
            match handle {
                $($handle => stringify!($name),)*
                _ => "",
            }
        }
    };
}

predefined! {
    0x201 MPI_AINT = external(8, int::<isize>());
    0x202 MPI_COUNT = int::<i64>();
    0x203 MPI_OFFSET = int::<i64>();
    0x207 MPI_PACKED = basic::<u8>(Kind::Opaque);
    0x208 MPI_SHORT = int::<c_short>();
    0x209 MPI_INT = int::<c_int>();
    0x20a MPI_LONG = external(4, int::<c_long>());
    0x20b MPI_LONG_LONG_INT = int::<c_longlong>();
    0x20c MPI_UNSIGNED_SHORT = unsigned::<c_short>();
    0x20d MPI_UNSIGNED = unsigned::<c_int>();
    0x20e MPI_UNSIGNED_LONG = external(4, unsigned::<c_long>());
    0x20f MPI_UNSIGNED_LONG_LONG = unsigned::<c_longlong>();
    0x210 MPI_FLOAT = basic::<f32>(Kind::Number(Number::Float));
    0x212 MPI_C_COMPLEX = FLOAT_COMPLEX;
    0x213 MPI_CXX_FLOAT_COMPLEX = FLOAT_COMPLEX;
    0x214 MPI_DOUBLE = basic::<f64>(Kind::Number(Number::Double));
    0x216 MPI_C_DOUBLE_COMPLEX = DOUBLE_COMPLEX;
    0x217 MPI_CXX_DOUBLE_COMPLEX = DOUBLE_COMPLEX;
    0x218 MPI_LOGICAL = basic::<u32>(Kind::Logical);
    0x219 MPI_INTEGER = int::<i32>();
    0x21a MPI_REAL = basic::<f32>(Kind::Number(Number::Float));
    0x21b MPI_COMPLEX = FLOAT_COMPLEX;
    0x21c MPI_DOUBLE_PRECISION = basic::<f64>(Kind::Number(Number::Double));
    0x21d MPI_DOUBLE_COMPLEX = DOUBLE_COMPLEX;
    0x21e MPI_CHARACTER = basic::<u8>(Kind::Opaque);
    0x220 MPI_LONG_DOUBLE = external(16, basic::<LongDouble>(Kind::Number(Number::LongDouble)));
    0x224 MPI_C_LONG_DOUBLE_COMPLEX = LONG_DOUBLE_COMPLEX;
    0x225 MPI_CXX_LONG_DOUBLE_COMPLEX = LONG_DOUBLE_COMPLEX;
    0x228 MPI_FLOAT_INT = pair::<f32>(Number::Float);
    0x229 MPI_DOUBLE_INT = pair::<f64>(Number::Double);
    0x22a MPI_LONG_INT = external(4, pair::<c_long>(signed::<c_long>()));
    0x22b MPI_2INT = pair::<c_int>(signed::<c_int>());
    0x22c MPI_SHORT_INT = pair::<c_short>(signed::<c_short>());
    0x22d MPI_LONG_DOUBLE_INT = external(16, pair::<LongDouble>(Number::LongDouble));
    0x230 MPI_2REAL = located::<f32, f32>(Kind::Twins(Number::Float));
    0x231 MPI_2DOUBLE_PRECISION = located::<f64, f64>(Kind::Twins(Number::Double));
    0x232 MPI_2INTEGER = pair::<i32>(Number::I32);
    0x238 MPI_C_BOOL = BOOL;
    0x239 MPI_CXX_BOOL = BOOL;
    0x23c MPI_WCHAR = external(2, basic::<u32>(Kind::Opaque));
    0x240 MPI_INT8_T = int::<i8>();
    0x241 MPI_UINT8_T = unsigned::<u8>();
    0x243 MPI_CHAR = if c_char::MIN == 0 { unsigned::<u8>() } else { int::<i8>() };
    0x244 MPI_SIGNED_CHAR = int::<i8>();
    0x245 MPI_UNSIGNED_CHAR = unsigned::<u8>();
    0x247 MPI_BYTE = *BYTE;
    0x248 MPI_INT16_T = int::<i16>();
    0x249 MPI_UINT16_T = unsigned::<u16>();
    0x250 MPI_INT32_T = int::<i32>();
    0x251 MPI_UINT32_T = unsigned::<u32>();
    0x258 MPI_INT64_T = int::<i64>();
    0x259 MPI_UINT64_T = unsigned::<u64>();
    0x2c1 MPI_INTEGER1 = int::<i8>();
    0x2c9 MPI_INTEGER2 = int::<i16>();
    0x2d1 MPI_INTEGER4 = int::<i32>();
    0x2d2 MPI_REAL4 = basic::<f32>(Kind::Number(Number::Float));
    0x2d9 MPI_INTEGER8 = int::<i64>();
    0x2da MPI_REAL8 = basic::<f64>(Kind::Number(Number::Double));
    0x2db MPI_COMPLEX8 = FLOAT_COMPLEX;
    0x2e1 MPI_INTEGER16 = basic::<u128>(Kind::Opaque);
    0x2e2 MPI_REAL16 = basic::<u128>(Kind::Opaque);
    0x2e3 MPI_COMPLEX16 = DOUBLE_COMPLEX;
    0x2eb MPI_COMPLEX32 = external(16, basic::<[u128; 2]>(Kind::Opaque));
}

#[inline(always)]
pub fn find(handle: usize) -> Option<&'static Layout> {
    *LAYOUTS.get(handle.wrapping_sub(FIRST))?
}

/// The predefined pair of a value and an index of these datatypes.
pub fn pair_of(value: usize, index: usize) -> Option<usize> {
    const INT: usize = 0x209;
    Some(match (value, index) {
        (0x210, INT) => 0x228,
        (0x214, INT) => 0x229,
        (0x20a, INT) => 0x22a,
        (INT, INT) => 0x22b,
        (0x208, INT) => 0x22c,
        (0x220, INT) => 0x22d,
        (0x21a, 0x21a) => 0x230,
        (0x21c, 0x21c) => 0x231,
        (0x219, 0x219) => 0x232,
        _ => return None,
    })
}
