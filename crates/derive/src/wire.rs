//! Writes the methods of `State` that give a value its wire form, at each client version.
//!
//! A type with no `since`, `until` or `backend` gets code that never looks at the version.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Member;

use crate::methods::each;
use crate::options::Versions;
use crate::shape::{Field, Shape, Variant};

pub fn methods(shape: &Shape) -> TokenStream {
    let parts = [description(shape), downgrade(shape), whole(shape), delta(shape)];
    quote!(#(#parts)*)
}

/// The enum's `Tags`, unless every version has all its variants.
fn tags(shape: &Shape) -> Option<TokenStream> {
    let partial = (0u64..).zip(&shape.variants).filter(|(_, one)| !one.versions.is_always());
    let partial = partial.map(|(index, Variant { versions, .. })| quote!((#index, #versions)));
    let (partial, variants) = (Vec::from_iter(partial), shape.variants.len() as u64);
    let tags = quote!(::zoneweave::codec::Tags { variants: #variants, partial: &[#(#partial),*] });
    (!partial.is_empty()).then(|| quote!((#tags)))
}

/// A statement that writes a field, if the writer's version has it.
fn write(Field { versions, .. }: &Field, call: TokenStream) -> TokenStream {
    match versions.is_always() {
        true => quote!(#call;),
        false => quote!(if #versions.has(out.version()) { #call; }),
    }
}

/// An expression that reads a field, if the reader's version has it.
fn read(Field { versions, default, .. }: &Field, call: TokenStream) -> TokenStream {
    match versions.is_always() {
        true => quote!(#call?),
        false => quote!(if #versions.has(input.version()) { #call? } else { #default }),
    }
}

fn description(shape: &Shape) -> TokenStream {
    let within = |versions: Versions, words: TokenStream| match versions.is_always() {
        true => words,
        false => quote!(if schema.includes(#versions) { #words }),
    };
    let words = each(shape, |_, Variant { saved_name, fields, versions, .. }| {
        let fields = fields.iter().map(|Field { saved_name, state, versions, .. }| {
            within(*versions, quote!(schema.word(#saved_name); #state::describe(schema);))
        });
        within(*versions, quote!(schema.word(#saved_name); #(#fields)*))
    });
    quote! {
        fn describe(schema: &mut ::zoneweave::codec::Schema) {
            schema.compound::<Self>(|schema| { #words });
        }
    }
}

/// The version's parameter has a name that no field is likely to have, as a stand-in sees fields by name.
fn downgrade(shape: &Shape) -> TokenStream {
    let version = quote!(__client_version);
    let replacements = each(shape, |_, variant| {
        let Variant { path, versions, stand_in, fields, .. } = variant;
        let bindings = fields.iter().map(|field| match &field.member {
            Member::Named(name) => quote!(#name),
            Member::Unnamed(index) => {
                let name = format_ident!("_{}", index.index);
                quote!(#index: #name)
            }
        });
        let outcome = stand_in.as_ref().map_or(quote!(return false), |value| quote!(#value));
        let arm = quote!(#path { #(#bindings,)* .. } if !#versions.has(#version) => #outcome,);
        if versions.is_always() { TokenStream::new() } else { arm }
    });
    // A stand-in may be absent too. The bound on the rounds ends a cycle of them.
    let rounds = shape.variants.len();
    let replacing = tags(shape).map(|_| {
        quote!(for __round in 0usize.. {
            if __round > #rounds { return false; }
            let stand_in: Self = match &*self { #replacements _ => break };
            *self = stand_in;
        })
    });
    let arms = each(shape, |_, variant| {
        let (pattern, names) = variant.bind("field");
        let fields = variant.fields.iter().zip(names).map(|(field, name)| {
            let Field { state, versions, default, .. } = field;
            let call = quote!(#state::downgrade(#name, #version));
            match versions.is_always() {
                true => call,
                false => {
                    quote!((if #versions.has(#version) { #call } else { *#name = #default; true }))
                }
            }
        });
        quote!(#pattern => true #(&& #fields)*,)
    });
    quote! {
        #[inline]
        #[allow(unreachable_code, clippy::never_loop)]
        fn downgrade(&mut self, #version: ::zoneweave::codec::ClientVersion) -> bool {
            #replacing
            match self { #arms }
        }
    }
}

fn whole(shape: &Shape) -> TokenStream {
    let (tags, bits) = (tags(shape), (shape.variants.len() as u64).next_power_of_two().ilog2());
    let writes = each(shape, |index, variant| {
        let (pattern, names) = variant.bind("field");
        let tag = match &tags {
            Some(tags) => quote!(#tags.write(#index, out)),
            None => quote!(out.bits(#index, #bits)),
        };
        let fields = variant.fields.iter().zip(names).map(|(field @ Field { state, .. }, name)| {
            write(field, quote!(#state::encode(#name, out)))
        });
        quote!(#pattern => { #tag; #(#fields)* })
    });
    let reads = each(shape, |index, variant| {
        let fields = variant.fields.iter();
        let value = variant.build(
            fields.map(|field @ Field { state, .. }| read(field, quote!(#state::decode(input)))),
        );
        quote!(#index => ::core::result::Result::Ok(#value),)
    });
    let index = tags.map_or(quote!(input.bits(#bits)), |tags| quote!(#tags.read(input)));
    quote! {
        fn encode(&self, out: &mut ::zoneweave::codec::BitWriter) { match self { #writes } }

        fn decode(input: &mut ::zoneweave::codec::BitReader<'_>) -> ::zoneweave::codec::Decoded<Self> {
            match #index? {
                #reads
                _ => ::core::result::Result::Err(::zoneweave::codec::DecodeError::Invalid("variant")),
            }
        }
    }
}

/// An enum spends one bit on whether its variant changed, and is sent whole if it did.
fn delta(shape: &Shape) -> TokenStream {
    let switch_bits = |stream: TokenStream| match tags(shape) {
        Some(tags) => quote!(#tags.bits(#stream.version()).min(1)),
        None if shape.variants.len() > 1 => quote!(1),
        None => quote!(0),
    };
    let (written_bits, read_bits) = (switch_bits(quote!(out)), switch_bits(quote!(input)));
    let writes = each(shape, |_, variant| {
        let ((new, news), (old, olds)) = (variant.bind("new"), variant.bind("old"));
        let fields = variant.fields.iter().zip(news.iter().zip(olds));
        let fields = fields.map(|(field @ Field { state, .. }, (new, old))| {
            write(field, quote!(#state::encode_change(#new, #old, out)))
        });
        quote!((#new, #old) => { out.bits(0, switch_bits); #(#fields)* })
    });
    let reads = each(shape, |_, variant| {
        let (old, olds) = variant.bind("old");
        let fields = variant.fields.iter().zip(olds);
        let value = variant.build(fields.map(|(field @ Field { state, .. }, old)| {
            read(field, quote!(#state::decode_change(#old, input)))
        }));
        quote!(#old => ::core::result::Result::Ok(#value),)
    });
    quote! {
        fn encode_delta(&self, base: &Self, out: &mut ::zoneweave::codec::BitWriter) {
            let switch_bits = #written_bits;
            match (self, base) {
                #writes
                _ => {
                    out.bits(1, switch_bits);
                    ::zoneweave::State::encode(self, out);
                }
            }
        }

        fn decode_delta(
            base: &Self,
            input: &mut ::zoneweave::codec::BitReader<'_>,
        ) -> ::zoneweave::codec::Decoded<Self> {
            if input.bits(#read_bits)? == 1 {
                return ::zoneweave::State::decode(input);
            }
            match base { #reads }
        }
    }
}
