//! The hash by which two images find that they mean the same type.
//!
//! It is part of the format: `services/format.md` lists the bytes that are hashed. Each list
//! and name has its length in front, so no two shapes give the same bytes. Nothing here is called
//! but for a constant, so none of it is linked.

use postcard_schema::schema::{DataModelType, DataModelVariant, NamedType, NamedValue};

/// For a type in postcard's encoding, which takes at most `longest` bytes.
pub const fn of_encoded(schema: &NamedType, longest: usize) -> u32 {
    let hash = Hash::START.byte(b'E').shape(schema);
    // A schema has no capacities, so `longest` stands in. Other types do without postcard's estimate.
    if hash.has_capacity { hash.count(longest) } else { hash }.finish()
}

/// For a type that is sent as its `size` bytes.
pub const fn of_plain(schema: &NamedType, size: usize) -> u32 {
    Hash::START.byte(b'P').shape(schema).count(size).finish()
}

/// For a call. If either of its types suits any, so does the call.
pub const fn of_endpoint(request: u32, reply: u32) -> u32 {
    if request == 0 || reply == 0 {
        return 0;
    }
    Hash::START.byte(b'C').bytes(&request.to_le_bytes()).bytes(&reply.to_le_bytes()).finish()
}

/// FNV-1a of 64 bits.
#[derive(Clone, Copy)]
struct Hash {
    state: u64,
    /// Whether a string, a sequence or a map has been seen.
    has_capacity: bool,
}

impl Hash {
    const START: Self = Self { state: 0xcbf2_9ce4_8422_2325, has_capacity: false };

    /// Never 0, which suits any type.
    const fn finish(self) -> u32 {
        match (self.state >> 32) as u32 ^ self.state as u32 {
            0 => 1,
            folded => folded,
        }
    }

    const fn byte(self, byte: u8) -> Self {
        Self { state: (self.state ^ byte as u64).wrapping_mul(0x0100_0000_01b3), ..self }
    }

    const fn bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            (self, bytes) = (self.byte(*byte), rest);
        }
        self
    }

    /// Four bytes, whatever the core's word size.
    const fn count(self, count: usize) -> Self {
        self.bytes(&(count as u32).to_le_bytes())
    }

    const fn name(self, name: &str) -> Self {
        self.count(name.len()).bytes(name.as_bytes())
    }

    const fn container(self, tag: u8) -> Self {
        Self { has_capacity: true, ..self.byte(tag) }
    }

    /// A type's own name counts only if it has no field or variant to name its meaning. That also
    /// leaves out the names that postcard-schema makes up, such as `Result<T, E>`.
    const fn shape(self, schema: &NamedType) -> Self {
        match *schema.ty {
            DataModelType::Unit => self.byte(0),
            DataModelType::Bool => self.byte(1),
            DataModelType::U8 => self.byte(2),
            DataModelType::U16 => self.byte(3),
            DataModelType::U32 => self.byte(4),
            DataModelType::U64 => self.byte(5),
            DataModelType::U128 => self.byte(6),
            DataModelType::Usize => self.byte(7),
            DataModelType::I8 => self.byte(8),
            DataModelType::I16 => self.byte(9),
            DataModelType::I32 => self.byte(10),
            DataModelType::I64 => self.byte(11),
            DataModelType::I128 => self.byte(12),
            DataModelType::Isize => self.byte(13),
            DataModelType::F32 => self.byte(14),
            DataModelType::F64 => self.byte(15),
            DataModelType::Char => self.byte(16),
            DataModelType::Schema => self.byte(17),
            DataModelType::String => self.container(18),
            DataModelType::ByteArray => self.container(19),
            DataModelType::Seq(item) => self.container(20).shape(item),
            DataModelType::Map { key, val } => self.container(21).shape(key).shape(val),
            DataModelType::Option(inner) => self.byte(22).shape(inner),
            DataModelType::Tuple(items) => self.tuple(items),
            DataModelType::Struct(fields) => self.fields(fields),
            DataModelType::UnitStruct => self.byte(25).name(schema.name).tuple(&[]),
            DataModelType::NewtypeStruct(inner) => self.byte(25).name(schema.name).tuple(&[inner]),
            DataModelType::TupleStruct(items) => self.byte(25).name(schema.name).tuple(items),
            DataModelType::Enum(mut variants) => {
                let mut hash = self.byte(26).count(variants.len());
                while let [variant, rest @ ..] = variants {
                    (hash, variants) = (hash.name(variant.name).variant(variant.ty), rest);
                }
                hash
            }
        }
    }

    const fn variant(self, variant: &DataModelVariant) -> Self {
        match *variant {
            DataModelVariant::UnitVariant => self.tuple(&[]),
            // postcard-schema describes `Ok(T)` as a tuple of one, and a derived `A(T)` as this.
            DataModelVariant::NewtypeVariant(inner) => self.tuple(&[inner]),
            DataModelVariant::TupleVariant(items) => self.tuple(items),
            DataModelVariant::StructVariant(fields) => self.fields(fields),
        }
    }

    const fn tuple(self, mut items: &[&NamedType]) -> Self {
        let mut hash = self.byte(23).count(items.len());
        while let [item, rest @ ..] = items {
            (hash, items) = (hash.shape(item), rest);
        }
        hash
    }

    const fn fields(self, mut fields: &[&NamedValue]) -> Self {
        let mut hash = self.byte(24).count(fields.len());
        while let [field, rest @ ..] = fields {
            (hash, fields) = (hash.name(field.name).shape(field.ty), rest);
        }
        hash
    }
}

#[cfg(test)]
mod tests {
    use super::of_endpoint;
    use crate::Message;

    #[test]
    fn an_endpoint_has_the_fingerprint_of_the_format() {
        assert_eq!(of_endpoint(u8::FINGERPRINT, u16::FINGERPRINT), 0x92b3_3e31);
        assert_eq!([of_endpoint(0, 7), of_endpoint(7, 0)], [0, 0]);
    }
}
