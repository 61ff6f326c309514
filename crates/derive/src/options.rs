//! Reads `#[state(..)]` attributes, and refuses one that would do nothing where it stands.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, LitInt, LitStr, Result};

/// What an attribute stands on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Type,
    Variant,
    Field,
}

#[derive(Default)]
pub struct Options {
    pub name: Option<String>,
    pub default: Option<Expr>,
    pub removed: Vec<String>,
    pub skip: bool,
    /// For Zoneweave's own types: the field is left out of a save while it has its default.
    pub omit_zero: bool,
    pub versions: Versions,
    pub stand_in: Option<Expr>,
}

/// The client versions that have a field or a variant. As tokens it is a `VersionRange`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Versions {
    since: Option<u32>,
    until: Option<u32>,
    pub is_backend: bool,
}

impl Versions {
    pub fn is_always(self) -> bool {
        self == Versions::default()
    }
}

impl ToTokens for Versions {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let since = if self.is_backend { u32::MAX } else { self.since.unwrap_or(0) };
        let until = self.until.unwrap_or(u32::MAX);
        tokens.extend(quote!((::zoneweave::codec::VersionRange { since: #since, until: #until })));
    }
}

impl Options {
    pub fn of(attributes: &[Attribute], place: Place) -> Result<Options> {
        let mut options = Options::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("state")) {
            attribute.parse_nested_meta(|meta| options.read(&meta, place))?;
        }
        match options.conflict() {
            Some(why) => Err(Error::new_spanned(quote!(#(#attributes)*), why)),
            None => Ok(options),
        }
    }

    fn read(&mut self, meta: &ParseNestedMeta<'_>, place: Place) -> Result<()> {
        let key = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
        let (fits, places) = match key.as_str() {
            "name" | "since" | "until" => (place != Place::Type, "on fields and variants"),
            "default" | "skip" | "omit_zero" => (place == Place::Field, "on fields"),
            "backend" | "stand_in" => (place == Place::Variant, "on variants"),
            "removed" => (place != Place::Field, "on the struct or the variant that lost a field"),
            _ => {
                return Err(meta.error(
                    "expected `name`, `default`, `removed`, `skip`, `since`, `until`, `backend` or `stand_in`",
                ));
            }
        };
        if !fits {
            return Err(meta.error(format!("`{key}` goes {places}")));
        }
        match key.as_str() {
            "name" => self.name = Some(meta.value()?.parse::<LitStr>()?.value()),
            "removed" => self.removed.push(meta.value()?.parse::<LitStr>()?.value()),
            "default" => self.default = Some(meta.value()?.parse()?),
            "stand_in" => self.stand_in = Some(meta.value()?.parse()?),
            "since" => self.versions.since = Some(version(meta)?),
            "until" => self.versions.until = Some(version(meta)?),
            "backend" => self.versions.is_backend = true,
            "omit_zero" => self.omit_zero = true,
            _ => self.skip = true,
        }
        Ok(())
    }

    fn conflict(&self) -> Option<&'static str> {
        let Versions { since, until, is_backend } = self.versions;
        if self.skip && (self.name.is_some() || !self.versions.is_always()) {
            Some("a skipped field is not saved or sent, so it has no `name`, `since` or `until`")
        } else if is_backend && since.or(until).is_some() {
            Some("no client version has a `backend` variant, so it has no `since` or `until`")
        } else if until.is_some_and(|until| until <= since.unwrap_or(1)) {
            Some(
                "`until` is the first version that lacks it, so it must be above `since`, and above 1",
            )
        } else if self.stand_in.is_some() && self.versions.is_always() {
            Some("a `stand_in` is for a variant with `since`, `until` or `backend`")
        } else {
            None
        }
    }
}

fn version(meta: &ParseNestedMeta<'_>) -> Result<u32> {
    match meta.value()?.parse::<LitInt>()?.base10_parse()? {
        version @ 1..0xffff_fffe => Ok(version),
        _ => Err(meta.error("client versions count from 1, and are below `u32::MAX - 1`")),
    }
}
