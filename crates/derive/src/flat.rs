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
    let field = |Field { member, state, docs, saved_name, versions, .. }: &Field| {
        let name = match member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        quote!(#codec::Field {
            name: #name,
            docs: #docs,
            saved_name: #saved_name,
            versions: #versions,
            shape: #state::shape(types),
        })
    };
    let variants = shape.variants.iter().map(|variant| {
        let Variant { name, docs, saved_name, versions, removed, .. } = variant;
        let (fields, has_stand_in) = (variant.fields.iter().map(field), variant.stand_in.is_some());
        let push = quote!(variants.push(#codec::Variant {
            name: #name,
            docs: #docs,
            saved_name: #saved_name,
            versions: #versions,
            has_stand_in: #has_stand_in,
            removed: &[#(#removed),*],
            fields: ::std::vec::Vec::from([#(#fields),*]),
        }););
        if versions.is_backend { quote!(if types.has_backend() { #push }) } else { push }
    });
    let (name, docs) = (input.ident.unraw().to_string(), docs(&input.attrs));
    let sort = if shape.is_enum { quote!(Enum) } else { quote!(Struct) };
    let arguments = input.generics.type_params().map(|parameter| &parameter.ident);
    quote! {
        #[inline]
        #[allow(clippy::vec_init_then_push)]
        fn shape(types: &mut #codec::Types) -> #codec::Shape {
            types.declare(::core::any::TypeId::of::<Self>(), |types| #codec::Declaration {
                name: #name,
                module: ::core::module_path!(),
                docs: #docs,
                sort: #codec::Sort::#sort,
                arguments: ::std::vec::Vec::from([#(<#arguments as ::zoneweave::State>::shape(types)),*]),
                variants: { let mut variants = ::std::vec::Vec::new(); #(#variants)* variants },
            })
        }
    }
}

/// Engines do not know the backend's variants, so the tags do not count them.
fn form(shape: &Shape) -> TokenStream {
    let known = || (0u32..).zip(shape.variants.iter().filter(|one| !one.versions.is_backend));
    let writes = known().map(|(index, variant)| {
        let ((pattern, fields), states) = (variant.bind("field"), variant.states());
        let tag = shape.is_enum.then(|| quote!(::zoneweave::State::flatten(&#index, out);));
        quote!(#pattern => { #tag #(#states::flatten(#fields, out);)* })
    });
    let reads = known().map(|(index, variant)| {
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
        fn flatten(&self, out: &mut ::std::vec::Vec<::core::primitive::u8>) {
            match self {
                #(#writes)*
                _ => ::zoneweave::State::flatten(&::core::primitive::u32::MAX, out),
            }
        }

        #[inline]
        fn unflatten(input: &mut ::zoneweave::codec::FlatReader<'_>) -> ::zoneweave::codec::Decoded<Self> {
            match #tag {
                #(#reads)*
                _ => ::core::result::Result::Err(::zoneweave::codec::DecodeError::Invalid("variant")),
            }
        }
    }
}
