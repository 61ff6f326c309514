//! Client versions: which fields and variants are on the wire in each.
//!
//! A value's wire form at a version is what a build of that version writes for it. So a variant's tag
//! counts only the variants that the version has.

use super::{BitReader, BitWriter, DecodeError, Decoded, Schema, State};

/// One of a game's client versions, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientVersion(pub u32);

impl ClientVersion {
    /// Has every field and variant, the backend's too. No client speaks it.
    pub const ALL: ClientVersion = ClientVersion(u32::MAX);
    /// Has all but the backend's variants. Rollback and lockstep speak it, as their clients run every hook.
    pub const ALL_BUT_BACKEND: ClientVersion = ClientVersion(u32::MAX - 1);
}

impl Default for ClientVersion {
    fn default() -> Self {
        Self::ALL
    }
}

/// The client versions that have a field or a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionRange {
    /// The first that has it.
    pub since: u32,
    /// The first that no longer has it.
    pub until: u32,
}

impl VersionRange {
    /// With no attribute.
    pub const ALWAYS: VersionRange = VersionRange { since: 0, until: u32::MAX };
    /// `#[state(backend)]`.
    pub const BACKEND: VersionRange = VersionRange { since: u32::MAX, until: u32::MAX };

    /// Whether the version has it.
    #[inline]
    pub fn has(self, version: ClientVersion) -> bool {
        self.since <= version.0
            && (version.0 < self.until || version >= ClientVersion::ALL_BUT_BACKEND)
    }
}

/// The tags of an enum of which some variants are not in every version.
#[derive(Clone, Copy, Debug)]
pub struct Tags {
    /// How many variants the enum has in the source.
    pub variants: u64,
    /// The indexes of those that are not in every version, in order.
    pub partial: &'static [(u64, VersionRange)],
}

impl Tags {
    fn absent(self, version: ClientVersion) -> impl Iterator<Item = u64> {
        self.partial.iter().filter(move |(_, range)| !range.has(version)).map(|(index, _)| *index)
    }

    /// The width of a tag.
    pub fn bits(self, version: ClientVersion) -> u32 {
        (self.variants - self.absent(version).count() as u64).next_power_of_two().ilog2()
    }

    /// # Panics
    /// If the writer's version lacks the variant, which [`downgrade`] would have removed.
    pub fn write(self, index: u64, out: &mut BitWriter) {
        let version = out.version();
        assert!(self.absent(version).all(|absent| absent != index), "a value was not downgraded");
        let tag = index - self.absent(version).filter(|absent| *absent < index).count() as u64;
        out.bits(tag, self.bits(version));
    }

    /// The index of a variant that the reader's version has.
    pub fn read(self, input: &mut BitReader<'_>) -> Decoded<u64> {
        let version = input.version();
        let tag = input.bits(self.bits(version))?;
        let index = self.absent(version).fold(tag, |at, absent| at + u64::from(absent <= at));
        if index < self.variants { Ok(index) } else { Err(DecodeError::Invalid("variant")) }
    }
}

/// What a client of this version is shown for a value.
///
/// A field that the version lacks is at its default, and a variant that it lacks is its stand-in. A
/// variant with no stand-in is left out of the nearest list, set, map or option around it. If there is
/// none, the result is `None`.
pub fn downgrade<T: State>(value: &T, version: ClientVersion) -> Option<T> {
    let mut value = value.clone();
    value.downgrade(version).then_some(value)
}

/// Whether the version has all of a type, so that [`downgrade`] never changes a value. It is slow.
pub fn is_whole_at<T: State>(version: ClientVersion) -> bool {
    let mut schema = Schema::at(version);
    T::describe(&mut schema);
    schema.is_whole()
}
