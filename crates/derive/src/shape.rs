//! Reads a type's variants and fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Data, DeriveInput, Error, Expr, Fields, GenericArgument, Ident, Member, PathArguments,
    PathSegment, Result, Type,
};

use crate::flat;
use crate::options::{Options, Place, Versions};

pub struct Shape {
    pub is_enum: bool,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    /// `Self`, or `Self::Name`.
    pub path: TokenStream,
    /// Its name in Rust and its doc comment, which are empty for a struct.
    pub name: String,
    pub docs: String,
    pub saved_name: String,
    pub fields: Vec<Field>,
    /// The fields that are not sent or saved, each with the value that it comes back as.
    pub skipped: Vec<(Member, TokenStream)>,
    /// The saved names of the fields that it no longer has, and drops from a save.
    pub removed: Vec<String>,
    /// Whether a field is a `Box` of its own type. Making its zero value would then never end.
    pub boxes_itself: bool,
    pub versions: Versions,
    /// What a client that lacks it is shown.
    pub stand_in: Option<Expr>,
}

pub struct Field {
    pub member: Member,
    pub docs: String,
    /// `<Type as State>`. Every use of the trait goes through it, so a type that lacks the trait gives the
    /// same error each time, which the compiler then prints once.
    pub state: TokenStream,
    pub saved_name: String,
    /// Its value where a save or a client version lacks it.
    pub default: TokenStream,
    /// Whether a save leaves it out while it has that value.
    pub omit_zero: bool,
    pub versions: Versions,
}

impl Shape {
    pub fn of(input: &DeriveInput) -> Result<Shape> {
        let refuse = |why| Err(Error::new_spanned(&input.ident, why));
        let removed = Options::of(&input.attrs, Place::Type)?.removed;
        match &input.data {
            Data::Struct(data) => {
                let variant = Variant::of(quote!(Self), String::new(), &data.fields, removed)?;
                Ok(Shape { is_enum: false, variants: vec![variant] })
            }
            Data::Enum(data) if data.variants.is_empty() => {
                refuse("State needs at least one variant; use `()` for no state")
            }
            Data::Enum(_) if !removed.is_empty() => refuse(
                "`removed` goes on the variant that lost a field; convert a lost variant in `migrate`",
            ),
            Data::Enum(data) => {
                let variants = data.variants.iter().map(|variant| {
                    let ident = &variant.ident;
                    let Options { name, removed, versions, stand_in, .. } =
                        Options::of(&variant.attrs, Place::Variant)?;
                    let name = name.unwrap_or_else(|| ident.unraw().to_string());
                    let boxes_itself =
                        variant.fields.iter().any(|f| is_box_of(&f.ty, &input.ident));
                    let docs = flat::docs(&variant.attrs);
                    let variant =
                        Variant::of(quote!(Self::#ident), name, &variant.fields, removed)?;
                    Ok(Variant {
                        name: ident.unraw().to_string(),
                        docs,
                        boxes_itself,
                        versions,
                        stand_in,
                        ..variant
                    })
                });
                let variants = variants.collect::<Result<Vec<_>>>()?;
                distinct(&input.ident, variants.iter().map(|variant| &variant.saved_name))?;
                Ok(Shape { is_enum: true, variants })
            }
            Data::Union(_) => refuse("State cannot be derived for a union"),
        }
    }
}

impl Variant {
    fn of(
        path: TokenStream,
        saved_name: String,
        source: &Fields,
        removed: Vec<String>,
    ) -> Result<Variant> {
        let (mut fields, mut skipped) = (Vec::new(), Vec::new());
        for (field, member) in source.iter().zip(source.members()) {
            let (options, ty) = (Options::of(&field.attrs, Place::Field)?, &field.ty);
            let default = options.default.map(|expression| quote!(#expression));
            if options.skip {
                let usual = || quote!(<#ty as ::core::default::Default>::default());
                skipped.push((member, default.unwrap_or_else(usual)));
                continue;
            }
            let saved_name = options.name.unwrap_or_else(|| match &member {
                Member::Named(ident) => ident.unraw().to_string(),
                Member::Unnamed(index) => index.index.to_string(),
            });
            let state = quote!(<#ty as ::zoneweave::State>);
            let default = default.unwrap_or_else(|| quote!(#state::zero()));
            fields.push(Field {
                member,
                docs: flat::docs(&field.attrs),
                state,
                saved_name,
                default,
                omit_zero: options.omit_zero,
                versions: options.versions,
            });
        }
        distinct(source, fields.iter().map(|field| &field.saved_name))?;
        if let Some(kept) = fields.iter().find(|field| removed.contains(&field.saved_name)) {
            let why = format!("`{}` is both saved and removed", kept.saved_name);
            return Err(Error::new_spanned(source, why));
        }
        let (name, docs, versions, stand_in) = Default::default();
        Ok(Variant {
            path,
            name,
            docs,
            saved_name,
            fields,
            skipped,
            removed,
            boxes_itself: false,
            versions,
            stand_in,
        })
    }

    /// A pattern for the variant, and the names that it gives the fields that are not skipped.
    pub fn bind(&self, prefix: &str) -> (TokenStream, Vec<Ident>) {
        let names: Vec<_> = (0..self.fields.len()).map(|n| format_ident!("{prefix}{n}")).collect();
        let (path, members) = (&self.path, self.fields.iter().map(|field| &field.member));
        (quote!(#path { #(#members: #names,)* .. }), names)
    }

    /// A constructor for the variant, from one expression for each field that is not skipped.
    pub fn build(&self, values: impl Iterator<Item = TokenStream>) -> TokenStream {
        let (path, members) = (&self.path, self.fields.iter().map(|field| &field.member));
        let skipped = self.skipped.iter().map(|(member, default)| quote!(#member: #default));
        quote!(#path { #(#members: #values,)* #(#skipped,)* })
    }

    /// The [`Field::state`] of each field.
    pub fn states(&self) -> Vec<&TokenStream> {
        self.fields.iter().map(|field| &field.state).collect()
    }
}

fn is_box_of(ty: &Type, name: &Ident) -> bool {
    fn last_segment(ty: &Type) -> Option<&PathSegment> {
        if let Type::Path(ty) = ty { ty.path.segments.last() } else { None }
    }
    if let Some(outer) = last_segment(ty).filter(|outer| outer.ident == "Box")
        && let PathArguments::AngleBracketed(arguments) = &outer.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.first()
    {
        return last_segment(inner)
            .is_some_and(|inner| inner.ident == *name || inner.ident == "Self");
    }
    false
}

fn distinct<'a>(at: impl quote::ToTokens, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::BTreeSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::new_spanned(at, format!("`{name}` is saved twice"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn an_attribute_that_would_do_nothing_is_refused() {
        let refusal = |text| Some(Shape::of(&syn::parse_str(text).unwrap()).err()?.to_string());
        assert_eq!(refusal(r#"enum A { #[state(name = "C")] B(#[state(default = 1)] u8) }"#), None);
        assert!(refusal(r#"#[state(name = "B")] struct A;"#).unwrap().contains("on fields"));
        assert!(refusal("enum A { #[state(default = 1)] B }").unwrap().contains("on fields"));
        assert!(refusal("enum A { #[state(skip)] B }").unwrap().contains("on fields"));
        assert!(
            refusal(r#"struct A(#[state(skip, name = "b")] u8);"#).unwrap().contains("skipped")
        );
        for misplaced in [
            r#"#[state(removed = "B")] enum A { C }"#,
            r#"struct A { #[state(removed = "b")] c: u8 }"#,
            r#"#[state(removed = "b")] struct A { b: u8 }"#,
        ] {
            assert!(refusal(misplaced).unwrap().contains("removed"));
        }
        for (text, why) in [
            ("#[state(since = 2)] struct A;", "on fields and variants"),
            ("struct A(#[state(backend)] u8);", "on variants"),
            ("struct A(#[state(skip, since = 2)] u8);", "skipped"),
            ("struct A(#[state(since = 0)] u8);", "count from 1"),
            ("struct A(#[state(since = 3, until = 3)] u8);", "above `since`"),
            ("enum A { B, #[state(backend, since = 2)] C }", "no client version"),
            ("enum A { B, #[state(stand_in = A::B)] C }", "is for a variant with"),
        ] {
            assert!(refusal(text).unwrap().contains(why), "{text}");
        }
    }
}
