//! The `State` derive. Internal to Zoneweave: use it as `zoneweave::State`.
//!
//! A struct is treated as an enum with one variant, so each method is written once.

mod flat;
mod methods;
mod options;
mod shape;
mod single_thread;
mod wire;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input, parse_quote};

/// Gives a struct or an enum its wire codec, delta, hash and save format.
#[proc_macro_derive(State, attributes(state))]
pub fn derive_state(input: TokenStream) -> TokenStream {
    let mut input = parse_macro_input!(input as DeriveInput);
    let shape = match shape::Shape::of(&input) {
        Ok(shape) => shape,
        Err(error) => return error.into_compile_error().into(),
    };
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::zoneweave::State));
    }
    if let Some(refusal) = single_thread::refusal(&input) {
        return refusal.into();
    }
    let name = &input.ident;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    let (methods, flat) = (methods::all(&shape), flat::methods(&input, &shape));
    let wire = wire::methods(&shape);
    quote! {
        #[automatically_derived]
        #[allow(unused_variables, unused_mut, unreachable_patterns, unused_parens)]
        impl #generics ::zoneweave::State for #name #arguments #bounds { #methods #wire #flat }
    }
    .into()
}
