//! A `repr(C)` struct, which is sent as its bytes.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Meta, Token};

pub fn is_wanted(input: &DeriveInput) -> syn::Result<bool> {
    let mut is_c = false;
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("repr")) {
        for repr in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            if repr.path().is_ident("packed") {
                let why = "a message is not packed: order its fields so that it has no padding";
                return Err(Error::new_spanned(repr, why));
            }
            is_c |= repr.path().is_ident("C") && matches!(input.data, Data::Struct(_));
        }
    }
    if is_c && !input.generics.params.is_empty() {
        let why =
            "plain data has no parameters and borrows nothing: remove `repr(C)` to have it encoded";
        return Err(Error::new_spanned(&input.generics, why));
    }
    Ok(is_c)
}

pub fn implement(input: &DeriveInput) -> TokenStream {
    let (name, fields) = (&input.ident, crate::fields(&input.data));
    let (types, size) = (fields.iter().map(|field| &field.ty), quote!(__moc::plain_size));
    let sizes = types.map(|ty| quote_spanned!(ty.span()=> #size::<#ty>()));
    let padded = format!(
        "`{name}` has padding: order its fields from the widest, fill the gap with a field, or remove `repr(C)` to have it encoded"
    );
    quote! {
        const _: () = ::core::assert!(::core::mem::size_of::<#name>() == 0 #(+ #sizes)*, #padded);

        // SAFETY: it is `repr(C)`, and has just been found to have only plain fields and no padding.
        unsafe impl __moc::bytemuck::Zeroable for #name {}
        // SAFETY: as for `Zeroable`.
        unsafe impl __moc::bytemuck::Pod for #name {}

        impl ::moc_services::Message for #name {
            const LONGEST: usize = ::core::mem::size_of::<Self>();
            const FINGERPRINT: u32 =
                <::moc_services::Plain<Self> as ::moc_services::Message>::FINGERPRINT;
            const FORM: ::core::option::Option<(&'static __moc::schema::NamedType, bool)> =
                <::moc_services::Plain<Self> as ::moc_services::Message>::FORM;

            fn encode(&self, bytes: &mut [u8]) -> ::core::option::Option<usize> {
                let own = __moc::bytemuck::bytes_of(self);
                bytes.get_mut(..own.len()).map(|room| room.copy_from_slice(own)).map(|()| own.len())
            }

            #[inline(always)]
            fn decode(bytes: &[u8]) -> ::core::option::Option<Self> {
                <::moc_services::Plain<Self> as ::moc_services::Message>::decode(bytes).map(|it| it.0)
            }

            #[inline(always)]
            fn as_encoded(&self) -> ::core::option::Option<&[u8]> {
                ::core::option::Option::Some(__moc::bytemuck::bytes_of(self))
            }
        }

        impl ::moc_services::Payload for #name {
            type Of<'__of> = Self;
            const IS_PLAIN: bool = true;

            fn write_whole(&self, to: &mut __moc::Encoder<'_, '_>) {
                to.bytes(__moc::bytemuck::bytes_of(self));
            }

            fn read_whole(bytes: &[u8]) -> ::core::option::Option<Self> {
                <Self as ::moc_services::Message>::decode(bytes)
            }
        }
    }
}
