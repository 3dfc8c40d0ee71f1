//! `#[derive(Message)]`, which lets a type travel between cores. Use it through `moc-services`.
//!
//! ```
//! use moc_services::Message;
//!
//! #[derive(Debug, PartialEq, Message)]
//! enum Command {
//!     Stop,
//!     Turn { rpm: u16 },
//! }
//!
//! let mut bytes = [0; Command::LONGEST];
//! let len = Command::Turn { rpm: 900 }.encode(&mut bytes).unwrap();
//! assert_eq!(Command::decode(&bytes[..len]), Some(Command::Turn { rpm: 900 }));
//! ```
//!
//! Channels, calls and the other services encode and decode such a type for you.

mod check;
mod codec;
mod field;
mod plain;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Field, GenericParam, Generics, parse_quote};

/// Makes a struct or an enum a message of the services.
///
/// - A `repr(C)` struct is plain data, which is sent as its bytes and can be the item of a frame. It has to
///   be `Copy`, with no padding. It gets `bytemuck::Pod` too.
/// - Any other type is sent in postcard's encoding. It gets serde's `Serialize` and `Deserialize`,
///   `postcard_schema::Schema` and postcard's `MaxSize`.
/// - One that borrows a `&str` or a `&[u8]` goes by a long channel or a long call.
///
/// Each field is a number of a fixed width, a `bool`, a `char`, a `Duration`, a type that has this derive too,
/// or an array, a tuple, an `Option`, a `Result` or a `heapless` string or list of those. So the fingerprint
/// covers all of the encoding. A `#[serde]` attribute that could change that fails the build.
///
/// An array may have any length, except inside a field whose type names a type parameter.
#[proc_macro_derive(Message, attributes(serde))]
pub fn derive_message(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    check::all(input)?;
    let (name, is_plain) = (&input.ident, plain::is_wanted(input)?);
    let (field, codec) = (field::implement(input), codec::implement(input));
    let whole = if is_plain { plain::implement(input) } else { encoded(input) };
    let lifetimes = input.generics.lifetimes().map(|_| quote!('static));
    let is_concrete =
        input.generics.params.iter().all(|it| matches!(it, GenericParam::Lifetime(_)));
    let description = is_concrete.then(|| {
        quote!(::moc_services::__describe!(payload::<#name<#(#lifetimes),*>>(stringify!(#name)));)
    });
    Ok(quote! {
        #[allow(unused_qualifications, clippy::all)]
        const _: () = {
            use ::moc_services::__private as __moc;
            #field
            #codec
            #whole
            #description
        };
    })
}

/// What makes a type in postcard's encoding a message, and a payload.
fn encoded(input: &DeriveInput) -> TokenStream {
    let (name, generics) = (&input.ident, bounded(input, &quote!(__moc::Field)));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let max_size = input.generics.lifetimes().next().is_none().then(|| {
        quote! {
            impl #parameters __moc::MaxSize for #name #arguments #clause {
                const POSTCARD_MAX_SIZE: usize = <Self as __moc::Field>::MOST_BYTES;
            }
        }
    });
    let generics = bounded(input, &quote!(__moc::Field + __moc::serde::de::DeserializeOwned));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let borrowed = input.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(_) => quote!('__of),
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident),
    });
    quote! {
        #max_size
        impl #parameters ::moc_services::Payload for #name #arguments #clause {
            type Of<'__of> = #name<#(#borrowed),*>;
        }
    }
}

/// The type's generics, with that bound on each type among them.
fn bounded(input: &DeriveInput, bound: &TokenStream) -> Generics {
    let mut generics = input.generics.clone();
    for parameter in input.generics.type_params() {
        let name = &parameter.ident;
        generics.make_where_clause().predicates.push(parse_quote!(#name: #bound));
    }
    generics
}

/// The fields of a struct, or of all of an enum's variants.
fn fields(data: &Data) -> Vec<&Field> {
    match data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}
