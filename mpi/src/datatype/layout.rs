//! Where a datatype's bytes lie.

use crate::error::{Class, Error, Result};

pub const TOO_LARGE: Error = Error::Call(Class::Count, "the data would be larger than memory");

/// What a datatype's values are, as far as reductions care.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text, packed data, or a mixture.
    Opaque,
    Byte,
    Bool,
    /// Fortran's truth value, as wide as an `int`.
    Logical,
    Number(Number),
    Complex(Number),
    /// A value and an `int`, with nothing between them.
    Pair(Number),
    /// Fortran's pair, whose index has the type of its value.
    Twins(Number),
}

/// The tables of the predefined operations have this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Float,
    Double,
    LongDouble,
}

impl Kind {
    /// A byte by which another rank knows it.
    pub fn code(self) -> u8 {
        match self {
            Self::Opaque => 0,
            Self::Byte => 1,
            Self::Bool => 2,
            Self::Logical => 3,
            Self::Number(number) => 0x10 | number as u8,
            Self::Complex(number) => 0x20 | number as u8,
            Self::Pair(number) => 0x30 | number as u8,
            Self::Twins(number) => 0x40 | number as u8,
        }
    }

    pub fn from_code(code: u8) -> Option<Self> {
        use Number::{Double, Float, I8, I16, I32, I64, LongDouble, U8, U16, U32, U64};
        let numbers = [I8, I16, I32, I64, U8, U16, U32, U64, Float, Double, LongDouble];
        let (family, member) = (usize::from(code >> 4), usize::from(code & 0xf));
        let Some(family) = family.checked_sub(1) else {
            return [Self::Opaque, Self::Byte, Self::Bool, Self::Logical].get(member).copied();
        };
        let number = *numbers.get(member)?;
        [Self::Number, Self::Complex, Self::Pair, Self::Twins].get(family).map(|of| of(number))
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The handle of a derived datatype.
    pub handle: usize,
    /// The bytes of data in one element.
    pub size: usize,
    pub lower: isize,
    pub extent: isize,
    /// The true lower bound and the true extent.
    pub first: isize,
    pub span: isize,
    /// How many basic elements one element has.
    pub elements: usize,
    /// What all of its data is, for the predefined reductions.
    pub kind: Kind,
    pub align: u8,
    /// For a predefined datatype, the bytes that its first number has in external32.
    pub external: u8,
    /// One element's data is one run, in order.
    pub dense: bool,
    /// So is that of any number of elements.
    pub contiguous: bool,
    /// Its bounds were set, here or in a part, and do not follow from its data.
    pub resized: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Basic,
    /// A value of `value` bytes, and its index at `index_at`.
    Pair {
        value: usize,
        index_at: usize,
    },
    /// Blocks of `block` bytes' worth of `child`, `stride` apart, the first at `start`. The last
    /// may be shorter.
    Strided {
        child: &'static Layout,
        start: isize,
        block: usize,
        stride: isize,
    },
    /// A list in `blocks`.
    Blocks,
}

impl Layout {
    /// The bytes of data in `count` elements.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> Result<usize> {
        self.size.checked_mul(count).ok_or(TOO_LARGE)
    }

    #[inline(always)]
    pub fn is_one_run(&self, bytes: usize) -> bool {
        self.contiguous || self.dense && bytes <= self.size
    }
}
