//! Refuses a field that cannot cross threads, with one error.
//!
//! The compiler reports any other unsupported field once. This kind also breaks the trait's bounds of `Send`
//! and `Sync`, in every type that holds it, which buries the cause under dozens of errors.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Type};

/// What the derive writes instead if a field has an `Rc` or a `RefCell`. It never compiles.
pub fn refusal(input: &DeriveInput) -> Option<TokenStream> {
    let types: Vec<&Type> = match &input.data {
        Data::Struct(data) => data.fields.iter().map(|field| &field.ty).collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|v| &v.fields).map(|f| &f.ty).collect(),
        Data::Union(_) => return None,
    };
    let (ty, found) = types.into_iter().find_map(|ty| Some((ty, find(ty.to_token_stream())?)))?;
    let why = format!(
        "`{found}` cannot be part of a game's state, which crosses threads: use the value itself, or \
         `Arc` or `OnceLock` in a `#[state(skip)]` field"
    );
    let error = quote_spanned!(ty.span()=> ::core::compile_error!(#why));
    let (name, (generics, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    // The compiler takes a bound with an error in it as met, so these silence the errors that would follow.
    Some(quote! {
        unsafe impl #generics ::core::marker::Send for #name #arguments where #error: Sized {}
        unsafe impl #generics ::core::marker::Sync for #name #arguments where #error: Sized {}
        impl #generics ::zoneweave::State for #name #arguments where #error: Sized {
            fn zero() -> Self { loop {} }
            fn describe(_: &mut ::zoneweave::codec::Schema) {}
            fn encode(&self, _: &mut ::zoneweave::codec::BitWriter) {}
            fn decode(_: &mut ::zoneweave::codec::BitReader<'_>) -> ::zoneweave::codec::Decoded<Self> { loop {} }
            fn shape(_: &mut ::zoneweave::codec::Types) -> ::zoneweave::codec::Shape { loop {} }
            fn flatten(&self, _: &mut ::std::vec::Vec<u8>) {}
            fn unflatten(_: &mut ::zoneweave::codec::FlatReader<'_>) -> ::zoneweave::codec::Decoded<Self> { loop {} }
            fn save(&self, _: &mut ::zoneweave::codec::Saver) {}
            fn load(_: &mut ::zoneweave::codec::Loader<'_>) -> ::zoneweave::codec::Loaded<Self> { loop {} }
        }
    })
}

/// The first `Rc<` or `RefCell<` in a type, at any depth. `Cell` is left out, as games have their own.
fn find(tokens: TokenStream) -> Option<String> {
    let mut last = None;
    tokens.into_iter().find_map(|token| match (last.replace(token.to_string()), token) {
        (_, TokenTree::Group(group)) => find(group.stream()),
        (Some(name), TokenTree::Punct(next)) if next.as_char() == '<' => {
            ["Rc", "RefCell"].contains(&name.as_str()).then_some(name)
        }
        _ => None,
    })
}
