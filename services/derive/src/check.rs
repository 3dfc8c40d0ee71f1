//! What the derive refuses, since a fingerprint would not cover it.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Meta, Token};

/// The attributes of serde that postcard's encoding does not depend on.
const HARMLESS: [&str; 4] = ["rename", "rename_all", "alias", "borrow"];

pub fn all(input: &DeriveInput) -> syn::Result<()> {
    let variants = match &input.data {
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union is no message")),
        Data::Enum(data) => data.variants.iter().collect(),
        Data::Struct(_) => Vec::new(),
    };
    let fields = crate::fields(&input.data);
    let attributes = input.attrs.iter().chain(variants.iter().flat_map(|it| &it.attrs));
    for attribute in attributes.chain(fields.iter().flat_map(|it| &it.attrs)) {
        if !attribute.path().is_ident("serde") {
            continue;
        }
        for option in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            if !HARMLESS.iter().any(|name| option.path().is_ident(name)) {
                let name = option.path().to_token_stream();
                let why = format!(
                    "`#[serde({name})]` may change the encoding, which the fingerprint would not show: remove it, or give the field a type that has the encoding you want"
                );
                return Err(Error::new_spanned(option, why));
            }
        }
    }
    let is_static =
        |it: &&&syn::Field| lifetimes(it.ty.to_token_stream()).contains(&"static".into());
    fields.iter().find(is_static).map_or(Ok(()), |field| {
        let why = "a message borrows from its receiver's buffer: give the type a lifetime, as in `&'a str`";
        Err(Error::new_spanned(&field.ty, why))
    })
}

/// The name of each lifetime among `tokens`.
pub fn lifetimes(tokens: TokenStream) -> Vec<String> {
    let (mut names, mut is_after_tick) = (Vec::new(), false);
    for token in tokens {
        match &token {
            TokenTree::Group(group) => names.extend(lifetimes(group.stream())),
            TokenTree::Ident(name) if is_after_tick => names.push(name.to_string()),
            _ => {}
        }
        is_after_tick = matches!(token, TokenTree::Punct(mark) if mark.as_char() == '\'');
    }
    names
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn an_attribute_that_may_change_the_encoding_is_named_wherever_it_stands() {
        let refusals: [(DeriveInput, &str); 5] = [
            (
                parse_quote!(
                    struct A {
                        #[serde(with = "postcard::fixint::le")]
                        a: u16,
                    }
                ),
                "with",
            ),
            (
                parse_quote!(
                    struct A(u8, #[serde(rename = "b", skip)] u8);
                ),
                "skip",
            ),
            (
                parse_quote!(
                    #[serde(untagged)]
                    enum A {
                        B(u8),
                    }
                ),
                "untagged",
            ),
            (
                parse_quote!(
                    enum A {
                        #[serde(other)]
                        B,
                    }
                ),
                "other",
            ),
            (
                parse_quote!(
                    enum A {
                        B {
                            #[serde(flatten)]
                            c: C,
                        },
                    }
                ),
                "flatten",
            ),
        ];
        for (input, name) in refusals {
            let refusal = all(&input).unwrap_err().to_string();
            assert!(refusal.starts_with(&format!("`#[serde({name})]` may change")), "{refusal}");
        }
        assert!(
            all(&parse_quote!(
                #[serde(rename_all = "lowercase")]
                enum A {
                    B,
                }
            ))
            .is_ok()
        );
    }
}
