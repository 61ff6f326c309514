//! Writes the methods of `State` that serve engines: the type's declaration, and its flat form.
//!
//! They are `#[inline]`, so that code is generated for them only in a crate that uses them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Expr, ExprLit, Lit, Member};

use crate::shape::{Field, Shape, Variant};

pub fn methods(input: &DeriveInput, shape: &Shape) -> TokenStream {
    let (declaration, form) = (declaration(input, shape), form(shape));
    quote!(#declaration #form)
}

/// The doc comment among some attributes.
pub fn docs(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if attribute.path().is_ident("doc") => {
            Some(text.value().trim().to_owned())
        }
        _ => None,
    };
    attributes.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

fn declaration(input: &DeriveInput, shape: &Shape) -> TokenStream {
    let codec = quote!(::zoneweave::codec);
    let field = |Field { member, state, docs, .. }: &Field| {
        let name = match member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        quote!(#codec::Field { name: #name, docs: #docs, shape: #state::shape(types) })
    };
    let variants = shape.variants.iter().map(|Variant { name, docs, fields, .. }| {
        let fields = fields.iter().map(field);
        quote!(#codec::Variant { name: #name, docs: #docs, fields: ::std::vec::Vec::from([#(#fields),*]) })
    });
    let (name, docs) = (input.ident.unraw().to_string(), docs(&input.attrs));
    let sort = if shape.is_enum { quote!(Enum) } else { quote!(Struct) };
    let arguments = input.generics.type_params().map(|parameter| &parameter.ident);
    quote! {
        #[inline]
        fn shape(types: &mut #codec::Types) -> #codec::Shape {
            types.declare(::core::any::TypeId::of::<Self>(), |types| #codec::Declaration {
                name: #name,
                module: ::core::module_path!(),
                docs: #docs,
                sort: #codec::Sort::#sort,
                arguments: ::std::vec::Vec::from([#(<#arguments as ::zoneweave::State>::shape(types)),*]),
                variants: ::std::vec::Vec::from([#(#variants),*]),
            })
        }
    }
}

fn form(shape: &Shape) -> TokenStream {
    let writes = (0u32..).zip(&shape.variants).map(|(index, variant)| {
        let ((pattern, fields), states) = (variant.bind("field"), variant.states());
        let tag = shape.is_enum.then(|| quote!(::zoneweave::State::flatten(&#index, out);));
        quote!(#pattern => { #tag #(#states::flatten(#fields, out);)* })
    });
    let reads = (0u32..).zip(&shape.variants).map(|(index, variant)| {
        let fields = variant.states().into_iter().map(|state| quote!(#state::unflatten(input)?));
        let value = variant.build(fields);
        quote!(#index => ::core::result::Result::Ok(#value),)
    });
    let tag = match shape.is_enum {
        true => quote!(<::core::primitive::u32 as ::zoneweave::State>::unflatten(input)?),
        false => quote!(0u32),
    };
    quote! {
        #[inline]
        fn flatten(&self, out: &mut ::std::vec::Vec<::core::primitive::u8>) { match self { #(#writes)* } }

        #[inline]
        fn unflatten(input: &mut ::zoneweave::codec::FlatReader<'_>) -> ::zoneweave::codec::Decoded<Self> {
            match #tag {
                #(#reads)*
                _ => ::core::result::Result::Err(::zoneweave::codec::DecodeError::Invalid("variant")),
            }
        }
    }
}
