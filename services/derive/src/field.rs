//! A type's schema, its longest encoding, and the walk through its parts.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, Index};

use crate::bounded;

pub fn implement(input: &DeriveInput) -> TokenStream {
    let (name, generics) = (&input.ident, bounded(input, &quote!(__moc::Field)));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let (shape, most_bytes, write) = match &input.data {
        Data::Struct(data) => of_struct(&data.fields),
        Data::Enum(data) => of_enum(data),
        Data::Union(_) => return TokenStream::new(),
    };
    let text = name.to_string();
    quote! {
        impl #parameters __moc::Field for #name #arguments #clause {
            const SCHEMA: &'static __moc::schema::NamedType =
                &__moc::schema::NamedType { name: #text, ty: &__moc::schema::DataModelType::#shape };
            const MOST_BYTES: usize = #most_bytes;

            fn write(&self, __to: &mut __moc::Encoder<'_, '_>) {
                #write
            }
        }

        impl #parameters __moc::Schema for #name #arguments #clause {
            const SCHEMA: &'static __moc::schema::NamedType = <Self as __moc::Field>::SCHEMA;
        }
    }
}

fn of_struct(fields: &Fields) -> (TokenStream, TokenStream, TokenStream) {
    let write = write_parts(fields.members().map(|member| quote!(&self.#member)));
    (
        shape(fields, ["UnitStruct", "NewtypeStruct", "TupleStruct", "Struct"]),
        most_bytes(fields),
        write,
    )
}

fn of_enum(data: &syn::DataEnum) -> (TokenStream, TokenStream, TokenStream) {
    let variants = data.variants.iter().map(|variant| {
        let kinds = ["UnitVariant", "NewtypeVariant", "TupleVariant", "StructVariant"];
        let (name, shape) = (variant.ident.to_string(), shape(&variant.fields, kinds));
        quote!(&__moc::schema::NamedVariant { name: #name, ty: &__moc::schema::DataModelVariant::#shape })
    });
    let lengths = data.variants.iter().map(|variant| most_bytes(&variant.fields));
    let arms = data.variants.iter().zip(0u32..).map(|(variant, number)| {
        let (name, members) = (&variant.ident, variant.fields.members());
        let locals: Vec<_> = (0..variant.fields.len()).map(|at| format_ident!("__{at}")).collect();
        let write = write_parts(locals.iter().map(|local| quote!(#local)));
        quote!(Self::#name { #(#members: ref #locals),* } => {
            __to.scalar(&#number);
            #write
        })
    });
    (
        quote!(Enum(&[#(#variants),*])),
        quote!(__moc::of_variants(&[#(#lengths),*])),
        quote!(match *self { #(#arms)* }),
    )
}

/// The variant of a schema's enum for these fields, from its names for none, one, several and named ones.
fn shape(fields: &Fields, kinds: [&str; 4]) -> TokenStream {
    let [none, one, several, named] = kinds.map(|kind| format_ident!("{kind}"));
    let schemas = fields.iter().map(|field| of_type(field, &quote!(SCHEMA)));
    let names = fields.iter().flat_map(|field| &field.ident).map(ToString::to_string);
    match fields {
        Fields::Unit => quote!(#none),
        Fields::Unnamed(_) if fields.len() == 1 => quote!(#one(#(#schemas)*)),
        Fields::Unnamed(_) => quote!(#several(&[#(#schemas),*])),
        Fields::Named(_) => {
            quote!(#named(&[#(&__moc::schema::NamedValue { name: #names, ty: #schemas }),*]))
        }
    }
}

fn most_bytes(fields: &Fields) -> TokenStream {
    let lengths = fields.iter().map(|field| of_type(field, &quote!(MOST_BYTES)));
    quote!(__moc::sum(&[#(#lengths),*]))
}

/// A constant of a field's type. If that is no `Field`, the error points at it.
fn of_type(field: &syn::Field, constant: &TokenStream) -> TokenStream {
    let (ty, field) = (&field.ty, quote!(__moc::Field));
    quote_spanned!(ty.span()=> <#ty as #field>::#constant)
}

fn write_parts(parts: impl Iterator<Item = TokenStream>) -> TokenStream {
    let parts: Vec<_> = parts.collect();
    let (count, indices) = (parts.len(), (0..parts.len()).map(Index::from));
    match &parts[..] {
        [] => TokenStream::new(),
        [only] => quote!(__moc::Field::write(#only, __to)),
        _ => quote!(__to.parts(#count, &mut |__index, __to| match __index {
            #(#indices => __moc::Field::write(#parts, __to),)*
            _ => {}
        })),
    }
}
