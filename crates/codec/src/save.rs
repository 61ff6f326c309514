//! The saved form: CBOR. A struct is a map by field name, and an enum is a map of one entry, from
//! the variant's name to its fields.

use minicbor::{Decoder, Encode, Encoder};

use super::MAX_READ_DEPTH;

/// How the error ends for a save that nests deeper than any hook may write.
pub const TOO_DEEP: &str = "it nests too deep";

/// Why a save could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SaveError(pub String);

impl SaveError {
    /// The save names a variant that the type lacks.
    pub fn variant(name: &str) -> SaveError {
        SaveError(format!("unknown variant {name:?}"))
    }
}

impl From<minicbor::decode::Error> for SaveError {
    fn from(error: minicbor::decode::Error) -> SaveError {
        SaveError(error.to_string())
    }
}

/// The outcome of reading a save.
pub type Loaded<T> = Result<T, SaveError>;

const INFALLIBLE: &str = "writing to a Vec cannot fail";

/// Writes a save.
#[derive(Debug, Default)]
pub struct Saver(Vec<u8>);

impl Saver {
    /// What was written.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub(super) fn scalar(&mut self, value: impl Encode<()>) {
        minicbor::encode(value, &mut self.0).expect(INFALLIBLE);
    }

    /// Writes a value that is in its saved form already.
    pub fn raw(&mut self, value: &[u8]) {
        self.0.extend_from_slice(value);
    }

    /// Starts a list of `len` values.
    pub fn list(&mut self, len: usize) {
        Encoder::new(&mut self.0).array(len as u64).expect(INFALLIBLE);
    }

    /// Starts a struct of `count` fields.
    pub fn fields(&mut self, count: usize) {
        Encoder::new(&mut self.0).map(count as u64).expect(INFALLIBLE);
    }

    /// Starts a field. Its value follows.
    pub fn field(&mut self, name: &str) {
        self.scalar(name);
    }

    /// Starts an enum. Its fields follow.
    pub fn variant(&mut self, name: &str) {
        self.fields(1);
        self.scalar(name);
    }
}

/// Reads a save.
#[derive(Debug)]
pub struct Loader<'a> {
    decoder: Decoder<'a>,
    depth: u32,
    strict: bool,
}

impl<'a> Loader<'a> {
    /// Starts at the first byte. A `strict` loader refuses fields that the type lacks.
    pub fn new(bytes: &'a [u8], strict: bool) -> Self {
        Loader { decoder: Decoder::new(bytes), depth: 0, strict }
    }

    pub(super) fn scalar<T: minicbor::Decode<'a, ()>>(&mut self) -> Loaded<T> {
        Ok(self.decoder.decode()?)
    }

    /// Reads the length of a list.
    pub fn list(&mut self) -> Loaded<u64> {
        self.decoder.array()?.ok_or_else(|| SaveError("a list has no length".into()))
    }

    fn entries(&mut self) -> Loaded<u64> {
        self.decoder.map()?.ok_or_else(|| SaveError("a map has no length".into()))
    }

    /// Reads a struct, calling `field` to read or skip each value.
    pub fn fields(&mut self, mut field: impl FnMut(&str, &mut Self) -> Loaded<()>) -> Loaded<()> {
        self.each_field(&mut field)
    }

    /// Not generic, so that it is not compiled again for each struct and variant.
    fn each_field(&mut self, field: &mut dyn FnMut(&str, &mut Self) -> Loaded<()>) -> Loaded<()> {
        for _ in 0..self.entries()? {
            let name = self.decoder.str()?;
            field(name, self).map_err(|error| SaveError(format!("{name:?}: {error}")))?;
        }
        Ok(())
    }

    /// Reads the name of an enum's variant.
    pub fn variant(&mut self) -> Loaded<&'a str> {
        match self.entries()? {
            1 => Ok(self.decoder.str()?),
            _ => Err(SaveError("expected one variant".into())),
        }
    }

    /// Passes over the value of a field that the type lacks.
    pub fn unknown(&mut self) -> Loaded<()> {
        if self.strict {
            return Err(SaveError("this build has no such field".into()));
        }
        self.skip()
    }

    /// Passes over a value.
    pub fn skip(&mut self) -> Loaded<()> {
        Ok(self.decoder.skip()?)
    }

    /// Reads a value, and leaves it in its saved form.
    pub fn raw(&mut self) -> Loaded<&'a [u8]> {
        let start = self.decoder.position();
        self.decoder.skip()?;
        Ok(self.decoder.input().get(start..self.decoder.position()).unwrap_or_default())
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Loaded<T>) -> Loaded<T> {
        self.descend()?;
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn descend(&mut self) -> Loaded<()> {
        if self.depth == MAX_READ_DEPTH {
            return Err(SaveError(TOO_DEEP.into()));
        }
        self.depth += 1;
        Ok(())
    }

    /// Checks that nothing is left.
    pub fn finish(self) -> Loaded<()> {
        if self.decoder.position() < self.decoder.input().len() {
            return Err(SaveError("bytes follow the value".into()));
        }
        Ok(())
    }
}
