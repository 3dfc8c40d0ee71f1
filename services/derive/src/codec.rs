//! Serde's two traits. A derive cannot add another, so serde's own derives run on a copy of the type.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Expr, Field, GenericArgument, Ident, Lit, LitStr, PathArguments,
    Type, TypeArray, parse_quote,
};

use crate::bounded;
use crate::check::lifetimes;

/// Serde has its own way with arrays up to this length.
const LONGEST_ARRAY: usize = 32;

const SCALARS: [&str; 14] = [
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64",
    "u128",
];

pub fn implement(input: &DeriveInput) -> TokenStream {
    let (name, copy) = (&input.ident, copy(input));
    let generics =
        bounded(input, &quote!(__moc::serde::Serialize + __moc::serde::de::DeserializeOwned));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let borrows = input.generics.lifetimes().map(|it| &it.lifetime);
    let mut reading = bounded(input, &quote!(__moc::serde::Deserialize<'de>));
    reading.params.insert(0, parse_quote!('de: #(#borrows)+*));
    let (reading_parameters, _, reading_clause) = reading.split_for_impl();
    quote! {
        #copy

        impl #parameters __moc::serde::Serialize for #name #arguments #clause {
            fn serialize<__S: __moc::serde::Serializer>(
                &self,
                to: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                __Copy::serialize(self, to)
            }
        }

        impl #reading_parameters __moc::serde::Deserialize<'de> for #name #arguments #reading_clause {
            fn deserialize<__D: __moc::serde::Deserializer<'de>>(
                from: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                __Copy::deserialize(from)
            }
        }

        impl #parameters __moc::WriteField for #name #arguments #clause {
            #[inline(always)]
            fn write_field<__S: __moc::serde::Serializer>(
                &self,
                to: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                __moc::serde::Serialize::serialize(self, to)
            }
        }

        impl #reading_parameters __moc::ReadField<'de> for #name #arguments #reading_clause {
            #[inline(always)]
            fn read_field<__D: __moc::serde::Deserializer<'de>>(
                from: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                __moc::serde::Deserialize::deserialize(from)
            }
        }
    }
}

/// The definition from which serde derives functions for the original.
fn copy(input: &DeriveInput) -> TokenStream {
    let (mut copy, name) = (input.clone(), input.ident.to_string());
    (copy.ident, copy.vis) = (format_ident!("__Copy"), syn::Visibility::Inherited);
    copy.attrs.retain(|it| is_serdes(it) || it.path().is_ident("repr"));
    let parameters: Vec<_> = input.generics.type_params().map(|it| &it.ident).collect();
    let adapt = |field: &mut Field| adapt(field, &parameters);
    match &mut copy.data {
        Data::Struct(data) => data.fields.iter_mut().for_each(adapt),
        Data::Enum(data) => data.variants.iter_mut().for_each(|variant| {
            variant.attrs.retain(is_serdes);
            variant.fields.iter_mut().for_each(adapt);
        }),
        Data::Union(_) => {}
    }
    let bounds = |bound: &str| {
        let each = input.generics.type_params().map(|it| format!("{}: {bound}", it.ident));
        each.collect::<Vec<_>>().join(", ")
    };
    let writes = bounds("__moc::serde::Serialize + __moc::serde::de::DeserializeOwned");
    let reads = bounds("__moc::serde::Deserialize<'de>");
    quote! {
        #[derive(__moc::serde::Serialize, __moc::serde::Deserialize)]
        #[serde(crate = "::moc_services::__private::serde", remote = #name)]
        #[serde(bound(serialize = #writes, deserialize = #reads))]
        #[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case)]
        #copy
    }
}

fn is_serdes(attribute: &Attribute) -> bool {
    attribute.path().is_ident("serde")
}

fn adapt(field: &mut Field, parameters: &[&Ident]) {
    field.attrs.retain(is_serdes);
    let says_so = field.attrs.iter().any(|it| it.to_token_stream().to_string().contains("borrow"));
    if !says_so && !lifetimes(field.ty.to_token_stream()).is_empty() {
        field.attrs.push(parse_quote!(#[serde(borrow)]));
    }
    // The bounds of a type parameter give it only serde's own traits.
    let is_generic = names_any(field.ty.to_token_stream(), parameters);
    match &field.ty {
        ty if suits_serde(ty) => {}
        Type::Array(array) if !is_short(array) && (is_generic || suits_serde(&array.elem)) => {
            field.attrs.push(parse_quote!(#[serde(with = "__moc::BigArray")]));
        }
        _ if is_generic => {}
        ty => {
            let [write, read] = ["__moc::WriteField::write_field", "__moc::ReadField::read_field"]
                .map(|path| LitStr::new(path, ty.span()));
            field
                .attrs
                .push(parse_quote!(#[serde(serialize_with = #write, deserialize_with = #read)]));
        }
    }
}

/// Whether it is spelt out so far that it can hold no long array. Any other name may be an alias of one.
fn suits_serde(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => is_short(array) && suits_serde(&array.elem),
        Type::Group(group) => suits_serde(&group.elem),
        Type::Reference(_) => true,
        Type::Tuple(tuple) => tuple.elems.iter().all(suits_serde),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| match &last.arguments {
            PathArguments::AngleBracketed(list) => {
                ["Option", "Result", "String", "Vec"].iter().any(|name| last.ident == name)
                    && list.args.iter().all(|argument| match argument {
                        GenericArgument::Type(ty) => suits_serde(ty),
                        _ => true,
                    })
            }
            _ => SCALARS.iter().any(|name| last.ident == name),
        }),
        _ => false,
    }
}

fn is_short(array: &TypeArray) -> bool {
    matches!(&array.len, Expr::Lit(syn::ExprLit { lit: Lit::Int(len), .. })
        if len.base10_parse().is_ok_and(|len: usize| len <= LONGEST_ARRAY))
}

fn names_any(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => names_any(group.stream(), names),
        TokenTree::Ident(name) => names.contains(&&name),
        _ => false,
    })
}
