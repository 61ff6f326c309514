//! The parts of a save, kept in their saved form while a game migrates them.

use crate::codec::{
    self, BitReader, BitWriter, DecodeError, Decoded, Loaded, Loader, Saver, Schema,
};
use crate::{OldSave, Part, State};

/// A value that stays in its saved form. It never goes on the wire.
#[derive(Clone, Debug, PartialEq)]
pub struct Raw(pub(crate) Vec<u8>);

impl State for Raw {
    codec::flat_by_stand_in!(Vec<u8>, to: |raw| raw.0.clone(), from: |saved| Ok(Raw(saved)));

    fn zero() -> Raw {
        Raw(codec::to_save(&()))
    }

    fn describe(_: &mut Schema) {}

    fn encode(&self, out: &mut BitWriter) {
        out.blob(&self.0);
    }

    fn decode(_: &mut BitReader<'_>) -> Decoded<Raw> {
        Err(DecodeError::Invalid("raw value"))
    }

    fn save(&self, out: &mut Saver) {
        out.raw(&self.0);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Raw> {
        Ok(Raw(input.raw()?.to_vec()))
    }
}

/// The [`OldSave`] through which a game reads and replaces these parts.
pub fn old_save(version: u32, parts: Vec<(Part, &mut Raw)>) -> OldSave<'_> {
    OldSave { version, parts }
}

/// Reads a save. If a field would be lost, the error tells the studio what to do about it.
pub fn read_whole<T: State>(saved: &[u8]) -> Result<T, String> {
    codec::from_whole_save(saved).map_err(|why| match codec::from_save::<T>(saved) {
        Ok(_) => format!(
            "{why}; if it was renamed, keep its saved name with #[state(name = ..)], and if it was \
             removed on purpose, list it in #[state(removed = ..)] and raise SAVE_VERSION"
        ),
        Err(_) => why.to_string(),
    })
}
