//! A type's structure, as far as its encoding goes.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub name: String,
    pub kind: Kind,
    /// Its fields, its variants as tuples, or its one item. Each has a name, which may be empty.
    pub parts: Vec<(String, Shape)>,
    /// The length of an array, or the capacity of a string or a list.
    pub count: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Char,
    Str,
    Bytes,
    String,
    List,
    Array,
    Option,
    Tuple,
    Struct,
    Enum,
    Other,
}

/// A kind that `moc_codec.h` reads and writes whole.
pub struct Scalar {
    pub c_type: &'static str,
    /// As in `moc_put_u8`.
    pub codec: &'static str,
    longest: usize,
}

impl Kind {
    pub fn scalar(self) -> Option<Scalar> {
        let (c_type, codec, longest) = match self {
            Self::Bool => ("bool", "bool", 1),
            Self::U8 => ("uint8_t", "u8", 1),
            Self::U16 => ("uint16_t", "u16", 3),
            Self::U32 => ("uint32_t", "u32", 5),
            Self::U64 => ("uint64_t", "u64", 10),
            Self::I8 => ("int8_t", "i8", 1),
            Self::I16 => ("int16_t", "i16", 3),
            Self::I32 => ("int32_t", "i32", 5),
            Self::I64 => ("int64_t", "i64", 10),
            Self::F32 => ("float", "f32", 4),
            Self::F64 => ("double", "f64", 8),
            Self::Char => ("uint32_t", "char", 5),
            Self::Str => ("moc_str", "str", usize::MAX),
            Self::Bytes => ("moc_bytes", "bytes", usize::MAX),
            _ => return None,
        };
        Some(Scalar { c_type, codec, longest })
    }
}

impl Shape {
    /// The same with every capacity, if C can have it. `longest` is its longest encoding.
    pub fn checked(&self, longest: Option<usize>) -> Result<Self> {
        let mut shape = self.clone();
        shape.check()?;
        let with = |capacity| {
            let mut shape = shape.clone();
            (shape.fill(capacity), shape)
        };
        // The four separate derives leave capacities out, but one alone shows in the longest encoding.
        let mut fits = (0..=longest.unwrap_or(0))
            .map(|it| with(it).1)
            .filter(|it| Some(it.longest()) == longest);
        match with(0) {
            (0, shape) => Ok(shape),
            (unknown, _) => fits.next().filter(|_| unknown == 1 && fits.next().is_none()).context(
                "the capacities of its strings and lists are unknown: put them in a type that has `#[derive(Message)]`",
            ),
        }
    }

    fn check(&mut self) -> Result<()> {
        ensure!(self.kind != Kind::Other, "C has nothing for `{}`", self.name);
        ensure!(
            self.kind != Kind::Enum || !self.parts.is_empty(),
            "`{}` has no variants",
            self.name
        );
        match (self.kind, &*self.name) {
            (Kind::String, "&str") => self.kind = Kind::Str,
            (Kind::List, "&[u8]") => self.kind = Kind::Bytes,
            (Kind::String | Kind::List, name) => self.count = name.parse().ok(),
            _ => {}
        }
        self.parts.iter_mut().try_for_each(|(_, part)| part.check())
    }

    /// Sets each capacity that is unknown, and counts them.
    fn fill(&mut self, capacity: usize) -> usize {
        let is_unknown = matches!(self.kind, Kind::String | Kind::List) && self.count.is_none();
        self.count = self.count.or(is_unknown.then_some(capacity));
        let parts = self.parts.iter_mut().map(|(_, part)| part.fill(capacity));
        parts.sum::<usize>() + usize::from(is_unknown)
    }

    /// The bytes of its longest encoding, as postcard counts them.
    fn longest(&self) -> usize {
        let varint = |number: usize| (number | 1).ilog2() as usize / 7 + 1;
        let parts = self.parts.iter().map(|(_, part)| part.longest());
        let (sum, count) = (parts.clone().fold(0, usize::saturating_add), self.count.unwrap_or(0));
        match self.kind {
            Kind::String => varint(count) + count,
            Kind::List => sum.saturating_mul(count).saturating_add(varint(count)),
            Kind::Array => sum.saturating_mul(count),
            Kind::Option => sum.saturating_add(1),
            Kind::Enum => parts.max().unwrap_or(0).saturating_add(varint(self.parts.len())),
            kind => kind.scalar().map_or(sum, |scalar| scalar.longest),
        }
    }

    /// Whether it has only one value, which takes no bytes.
    pub fn is_empty(&self) -> bool {
        self.longest() == 0
    }

    /// Whether it is an enum whose variants hold nothing.
    pub fn is_number(&self) -> bool {
        self.kind == Kind::Enum && self.parts.iter().all(|(_, fields)| fields.is_empty())
    }

    /// The name of a struct or an enum, unless that is made up, as `Result<T, E>` is.
    pub fn own_name(&self) -> Option<&str> {
        let is_named = matches!(self.kind, Kind::Struct | Kind::Enum) && !self.name.contains('<');
        is_named.then_some(&self.name)
    }

    /// It and all that it is made of.
    pub fn all(&self) -> Vec<&Self> {
        self.parts.iter().flat_map(|(_, part)| part.all()).chain([self]).collect()
    }
}
