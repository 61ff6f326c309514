//! Writes the methods of `State` that compare, copy and save a value.

use proc_macro2::TokenStream;
use quote::quote;

use crate::shape::{Field, Shape, Variant};

pub fn all(shape: &Shape) -> TokenStream {
    let parts = [basics(shape), save(shape), load(shape)];
    quote!(#(#parts)*)
}

pub fn each(shape: &Shape, arm: impl Fn(u64, &Variant) -> TokenStream) -> TokenStream {
    (0..).zip(&shape.variants).map(|(index, variant)| arm(index, variant)).collect()
}

fn basics(shape: &Shape) -> TokenStream {
    let first = shape.variants.iter().find(|v| !v.boxes_itself).unwrap_or(&shape.variants[0]);
    let zero = first.build(first.fields.iter().map(|field| field.default.clone()));
    let comparisons = each(shape, |_, variant| {
        let ((mine, left), (theirs, right)) = (variant.bind("left"), variant.bind("right"));
        let states = variant.states();
        quote!((#mine, #theirs) => true #(&& #states::state_eq(#left, #right))*,)
    });
    // A variant with a cache is cloned, so that the cache stays true to the other fields.
    let copies = each(shape, |_, variant| {
        let ((mine, to), (theirs, from)) = (variant.bind("to"), variant.bind("from"));
        let states = variant.states();
        let arm = quote!((#mine, #theirs) => { #(#states::copy_from(#to, #from);)* });
        if variant.skipped.is_empty() { arm } else { TokenStream::new() }
    });
    let nesting = each(shape, |_, variant| {
        let ((pattern, fields), states) = (variant.bind("field"), variant.states());
        quote!(#pattern => true #(&& #states::nests_within(#fields, levels))*,)
    });
    let detaching = each(shape, |_, variant| {
        let ((pattern, fields), states) = (variant.bind("field"), variant.states());
        quote!(#pattern => { #(#states::detach(#fields, into);)* })
    });
    quote! {
        fn zero() -> Self { #zero }

        #[inline]
        fn state_eq(&self, other: &Self) -> bool {
            match (self, other) {
                #comparisons
                _ => false,
            }
        }

        fn copy_from(&mut self, other: &Self) {
            match (self, other) {
                #copies
                (mine, _) => *mine = ::core::clone::Clone::clone(other),
            }
        }

        fn nests_within(&self, levels: u32) -> bool { match self { #nesting } }

        fn detach(&mut self, into: &mut ::zoneweave::codec::Detached) { match self { #detaching } }
    }
}

fn save(shape: &Shape) -> TokenStream {
    let arms = each(shape, |_, variant| {
        let (pattern, fields) = variant.bind("field");
        let name = &variant.saved_name;
        let tag = shape.is_enum.then(|| quote!(out.variant(#name);));
        let (count, mut omitted, mut writes) = (fields.len(), Vec::new(), Vec::new());
        for (field, value) in variant.fields.iter().zip(&fields) {
            let Field { saved_name, state, default, .. } = field;
            let write = quote!(out.field(#saved_name); #state::save(#value, out););
            if field.omit_zero {
                let is_zero = quote!(#state::state_eq(#value, &#default));
                writes.push(quote!(if !#is_zero { #write }));
                omitted.push(is_zero);
            } else {
                writes.push(write);
            }
        }
        quote!(#pattern => {
            #tag
            out.fields(#count #(- usize::from(#omitted))*);
            #(#writes)*
        })
    });
    quote!(fn save(&self, out: &mut ::zoneweave::codec::Saver) { match self { #arms } })
}

fn load(shape: &Shape) -> TokenStream {
    let fields = |variant: &Variant| {
        let (_, fields) = variant.bind("field");
        let names = variant.fields.iter().map(|field| &field.saved_name);
        let value = variant.build(variant.fields.iter().zip(&fields).map(|(field, name)| {
            let default = &field.default;
            quote!(match #name { ::core::option::Option::Some(value) => value, _ => #default })
        }));
        let (removed, states) = (&variant.removed, variant.states());
        quote!({
            #(let mut #fields = ::core::option::Option::None;)*
            input.fields(|name, input| {
                match name {
                    #(#names => #fields = ::core::option::Option::Some(#states::load(input)?),)*
                    #(#removed => input.skip()?,)*
                    _ => input.unknown()?,
                }
                ::core::result::Result::Ok(())
            })?;
            ::core::result::Result::Ok(#value)
        })
    };
    let body = if shape.is_enum {
        let arms = each(shape, |_, variant| {
            let (name, body) = (&variant.saved_name, fields(variant));
            quote!(#name => #body)
        });
        quote!(match input.variant()? {
            #arms
            other => ::core::result::Result::Err(::zoneweave::codec::SaveError::variant(other)),
        })
    } else {
        fields(&shape.variants[0])
    };
    quote! {
        fn load(input: &mut ::zoneweave::codec::Loader<'_>) -> ::zoneweave::codec::Loaded<Self> { #body }
    }
}
