//! The descriptions from which the tool writes a C header. Each is JSON that the compiler works out, and
//! that lies in the crate's object file only with the feature `describe`.

use postcard_schema::schema::{DataModelType, DataModelVariant, NamedType, NamedValue};

use crate::message::Message;
use crate::payload::{Payload, fingerprint, longest};
use crate::typed::{Endpoint, LongEndpoint, fingerprint_of, piece_of};

/// Has the header describe further types of a channel, a value, a stream or a frame's items, under these names.
/// It has every endpoint and every type that derives `Message` in any case.
///
/// ```
/// moc_services::export!(Speed = u16, Sample = moc_services::Plain<i16>);
/// ```
#[macro_export]
macro_rules! export {
    ($($name:ident = $type:ty),* $(,)?) => {
        $($crate::__describe!(message::<$type>(stringify!($name)));)*
    };
}

#[cfg(feature = "describe")]
#[doc(hidden)]
#[macro_export]
macro_rules! __describe {
    ($kind:ident::<$type:ty>($name:expr)) => {
        const _: () = {
            #[allow(long_running_const_eval)]
            #[used]
            static __MOC_DESCRIPTION: [u8; $crate::__private::Text::<0>::$kind::<$type>($name)
                .len] = $crate::__private::Text::$kind::<$type>($name).bytes;
        };
    };
}

#[cfg(not(feature = "describe"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __describe {
    ($($anything:tt)*) => {};
}

/// The first `N` bytes of a text, and the length of all of it.
#[allow(missing_docs)]
pub struct Text<const N: usize> {
    pub bytes: [u8; N],
    pub len: usize,
}

/// A type, as far as C needs to know it.
struct Form {
    fingerprint: u32,
    longest: usize,
    /// Its schema and whether it is plain, unless it has an encoding of its own.
    schema: Option<(&'static NamedType, bool)>,
}

impl Form {
    const fn of<T: Message>() -> Self {
        Self { fingerprint: T::FINGERPRINT, longest: T::LONGEST, schema: T::FORM }
    }

    const fn of_payload<T: Payload>() -> Self {
        let schema = Some((T::SCHEMA, T::IS_PLAIN));
        Self { fingerprint: fingerprint::<T>(), longest: longest::<T>(), schema }
    }
}

#[allow(missing_docs)]
impl<const N: usize> Text<N> {
    pub const fn message<T: Message>(name: &str) -> Self {
        Self::item(name, &[Form::of::<T>()], None)
    }

    pub const fn payload<T: Payload>(name: &str) -> Self {
        Self::item(name, &[Form::of_payload::<T>()], None)
    }

    pub const fn endpoint<E: Endpoint>(name: &str) -> Self {
        let both = crate::fingerprint::of_endpoint(E::Request::FINGERPRINT, E::Reply::FINGERPRINT);
        let forms = [Form::of::<E::Request>(), Form::of::<E::Reply>()];
        Self::item(name, &forms, Some((E::NAME, [both as usize, E::CALLS, 0, 0])))
    }

    pub const fn long_endpoint<E: LongEndpoint>(name: &str) -> Self {
        let (request, reply) = (piece_of::<E, E::Request>(), piece_of::<E, E::Reply>());
        let forms = [Form::of_payload::<E::Request>(), Form::of_payload::<E::Reply>()];
        Self::item(
            name,
            &forms,
            Some((E::NAME, [fingerprint_of::<E>() as usize, 1, request, reply])),
        )
    }

    /// An endpoint has its name, its fingerprint, its calls, and if it is long the bytes of its two pieces.
    const fn item(name: &str, mut forms: &[Form], endpoint: Option<(&str, [usize; 4])>) -> Self {
        let mut text = Self { bytes: [0; N], len: 0 };
        text.add(r#"{"name":"#).quote(name);
        if let Some((name, [fingerprint, calls, request, reply])) = endpoint {
            text.add(r#","endpoint":{"name":"#).quote(name);
            text.add(r#","fingerprint":"#).number(fingerprint).add(r#","calls":"#).number(calls);
            text.add(r#","pieces":["#).number(request).add(",").number(reply).add("]}");
        }
        text.add(r#","forms":["#);
        while let [form, rest @ ..] = forms {
            text.add(r#"{"fingerprint":"#).number(form.fingerprint as usize);
            if form.longest != usize::MAX {
                text.add(r#","longest":"#).number(form.longest);
            }
            if let Some((schema, is_plain)) = form.schema {
                text.add(if is_plain { r#","is_plain":true"# } else { "" });
                text.add(r#","shape":"#).shape(schema);
            }
            text.add(if rest.is_empty() { "}" } else { "}," });
            forms = rest;
        }
        text.add("]}");
        text
    }

    const fn byte(&mut self, byte: u8) {
        if self.len < N {
            self.bytes[self.len] = byte;
        }
        self.len += 1;
    }

    const fn add(&mut self, text: &str) -> &mut Self {
        let mut bytes = text.as_bytes();
        while let [byte, rest @ ..] = bytes {
            self.byte(*byte);
            bytes = rest;
        }
        self
    }

    const fn quote(&mut self, text: &str) -> &mut Self {
        let mut bytes = text.as_bytes();
        self.byte(b'"');
        while let [byte, rest @ ..] = bytes {
            if matches!(*byte, ..b' ' | b'"' | b'\\') {
                self.add("\\u00").byte(b'0' + *byte / 16);
                self.byte(b"0123456789abcdef"[*byte as usize % 16]);
            } else {
                self.byte(*byte);
            }
            bytes = rest;
        }
        self.add("\"")
    }

    const fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
        self
    }

    /// The start of a shape, which goes on with its parts.
    const fn open(&mut self, name: &str, kind: &str) -> &mut Self {
        self.add(r#"{"name":"#).quote(name).add(r#","kind":"#).quote(kind).add(r#","parts":["#)
    }

    const fn shape(&mut self, schema: &NamedType) -> &mut Self {
        let name = schema.name;
        match *schema.ty {
            DataModelType::Tuple(items @ [item, ..]) if matches!(name.as_bytes(), b"[T; N]") => {
                self.open(name, "array").unnamed(&[item]);
                return self.add(r#"],"count":"#).number(items.len()).add("}");
            }
            DataModelType::Tuple(items) => self.open(name, "tuple").unnamed(items),
            DataModelType::Seq(item) => self.open(name, "list").unnamed(&[item]),
            DataModelType::Option(inner) => self.open(name, "option").unnamed(&[inner]),
            DataModelType::Struct(fields) => self.open(name, "struct").named(fields),
            DataModelType::UnitStruct => self.open(name, "struct"),
            DataModelType::NewtypeStruct(inner) => self.open(name, "struct").unnamed(&[inner]),
            DataModelType::TupleStruct(items) => self.open(name, "struct").unnamed(items),
            DataModelType::Enum(mut variants) => {
                self.open(name, "enum");
                while let [variant, rest @ ..] = variants {
                    self.add("[")
                        .quote(variant.name)
                        .add(",")
                        .open("", "tuple")
                        .variant(variant.ty);
                    self.add(if rest.is_empty() { "]}]" } else { "]}]," });
                    variants = rest;
                }
                &mut *self
            }
            ref scalar => self.open(name, kind_of(scalar)),
        };
        self.add("]}")
    }

    const fn variant(&mut self, variant: &DataModelVariant) -> &mut Self {
        match *variant {
            DataModelVariant::UnitVariant => self,
            DataModelVariant::NewtypeVariant(inner) => self.unnamed(&[inner]),
            DataModelVariant::TupleVariant(items) => self.unnamed(items),
            DataModelVariant::StructVariant(fields) => self.named(fields),
        }
    }

    const fn unnamed(&mut self, mut items: &[&NamedType]) -> &mut Self {
        while let [item, rest @ ..] = items {
            self.add(r#"["","#).shape(item).add(if rest.is_empty() { "]" } else { "]," });
            items = rest;
        }
        self
    }

    const fn named(&mut self, mut fields: &[&NamedValue]) -> &mut Self {
        while let [field, rest @ ..] = fields {
            self.add("[").quote(field.name).add(",").shape(field.ty);
            self.add(if rest.is_empty() { "]" } else { "]," });
            fields = rest;
        }
        self
    }
}

const fn kind_of(scalar: &DataModelType) -> &'static str {
    match scalar {
        DataModelType::Unit => "tuple",
        DataModelType::Bool => "bool",
        DataModelType::U8 => "u8",
        DataModelType::U16 => "u16",
        DataModelType::U32 => "u32",
        DataModelType::U64 => "u64",
        DataModelType::I8 => "i8",
        DataModelType::I16 => "i16",
        DataModelType::I32 => "i32",
        DataModelType::I64 => "i64",
        DataModelType::F32 => "f32",
        DataModelType::F64 => "f64",
        DataModelType::Char => "char",
        DataModelType::String => "string",
        DataModelType::ByteArray => "bytes",
        _ => "other",
    }
}
