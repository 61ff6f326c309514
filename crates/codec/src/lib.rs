//! The [`State`] trait and the three forms that it gives a value: bit-packed for the wire, tagged for
//! the store, and flat for engines. Internal to Zoneweave, with no stable API: use `zoneweave::State`.
//!
//! Decoding never panics, and it allocates no more than the limits here allow.

// The derive writes paths that start with `::zoneweave` and `::zoneweave::codec`. These two lines make
// them resolve in this crate too.
extern crate self as zoneweave;
use crate as codec;

mod bits;
mod discard;
mod flat;
mod items;
mod lists;
mod maps;
mod result;
mod runs;
mod save;
mod scalars;
mod schema;
mod shape;
mod stand_in;
mod tuples;
mod versions;
mod wide;
mod wrappers;

pub use bits::{BitReader, BitWriter, DecodeError, Decoded};
pub use discard::{Detached, discard};
pub use flat::{FlatReader, from_flat, to_flat};
pub use save::{Loaded, Loader, SaveError, Saver, TOO_DEEP};
pub use schema::Schema;
pub use shape::{Declaration, Field, Shape, Sort, Types, Variant};
pub use versions::{ClientVersion, Tags, VersionRange, downgrade, is_whole_at};

/// The deepest nesting of lists, arrays, maps, options and boxes in a value that game code makes.
pub const MAX_DEPTH: u32 = 256;

/// The deepest nesting in a command or an input. It is far below [`MAX_DEPTH`], so that a game can
/// store a command inside its state.
pub const MAX_CLIENT_DEPTH: u32 = 32;

/// The deepest nesting that readers accept. It leaves room for the lists in which Zoneweave keeps a game's values.
pub const MAX_READ_DEPTH: u32 = MAX_DEPTH + 8;

/// In a list with more items than this, each takes at least one bit. So a few bytes cannot ask a
/// reader for millions of steps.
pub const MAX_FREE_ITEMS: usize = 256;

/// A value that can be replicated, hashed and saved. Derive it.
///
/// It exists for `bool`, `char`, integers of up to 128 bits, `String`, `Vec`, `VecDeque`, arrays,
/// `BTreeMap`, `BTreeSet`, `Option`, `Result`, `Box`, tuples of up to 12, and Zoneweave's own values, such
/// as `EntityId`, `Rect` and `Rng`. State holds no floats: use integers in a fixed unit.
///
/// ```
/// use zoneweave::State;
///
/// #[derive(State, Clone, Debug, PartialEq)]
/// #[state(removed = "weight")]
/// struct Bag {
///     items: Vec<String>,
///     #[state(name = "gold", default = 10)]
///     coins: u32,
///     #[state(skip)]
///     cached_worth: Option<u32>,
/// }
/// ```
///
/// Saves name their fields and variants, so both can be added and reordered, and integers can be
/// widened. A field that a save lacks is zero, empty or the first variant, unless
/// `#[state(default = ..)]` says otherwise. `#[state(name = "..")]` keeps the saved name of a field
/// or variant that you rename. A save with a field that the type lacks is refused, unless its struct or
/// variant lists it as `#[state(removed = "..")]`. For that and any other change, see
/// [`Game::SAVE_VERSION`](../zoneweave/trait.Game.html#associatedconstant.SAVE_VERSION).
///
/// `#[state(skip)]` is for a cache. The field is not sent, saved or hashed, and its type need not be
/// `State`. It can be back at its `Default`, or its `default = ..`, in any hook, so a hook must do the
/// same whether or not the cache is filled. In the key of a map or set, `Ord` must ignore it.
///
/// These attributes keep older clients playing. They change nothing in a save. See
/// [`Game::CLIENT_VERSION`](../zoneweave/trait.Game.html#associatedconstant.CLIENT_VERSION).
///
/// | On | Attribute | Meaning |
/// |---|---|---|
/// | A field or variant | `since = N` | Client versions below `N` lack it. A field that was not sent is at its default. |
/// | A field or variant | `until = N` | Version `N` and later lack it. |
/// | A variant | `backend` | No client version has it. |
/// | Such a variant | `stand_in = EXPR` | What a client that lacks it is shown. The variant's fields are in scope as references, by name or as `_0`, `_1` and so on. |
///
/// A variant with no stand-in is left out of the nearest list, set, map or option around it. If there is
/// none, the entity or event is not shown.
///
/// Lists, arrays, maps, options and boxes may nest 32 deep in a command or an input, and 256 deep in
/// any other value. Keep any one entity, event, reply or piece of mail under 1 MiB. See
/// [`LimitError`](../zoneweave/enum.LimitError.html) for what happens past those limits.
///
/// The methods are for the derive alone, and may change in any release.
#[doc(alias("serialize", "Serialize", "replicated", "delta compression", "schema"))]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a game's state",
    label = "this type does not implement `State`",
    note = "for a type of your own, add `#[derive(State)]` to it",
    note = "for `f32` or `f64`, use an integer in a fixed unit, such as millimetres or thousandths",
    note = "for `HashMap` use `BTreeMap`, for `HashSet` use `BTreeSet`, and for `usize` or `isize` use a fixed width such as `u32`",
    note = "for `&str` or `Box<str>` use `String`, for a slice use `Vec`, and for `Rc`, `Arc` or a cell use the value itself",
    note = "for `Instant` or `SystemTime` use `Tick` or Unix milliseconds in a `u64`, and for `Duration` use milliseconds in a `u64`",
    note = "for a cache that need not be sent or saved, mark the field `#[state(skip)]`"
)]
pub trait State: Clone + PartialEq + std::fmt::Debug + Send + Sync + 'static {
    #[doc(hidden)]
    fn zero() -> Self;

    /// As `==`, but skipped fields do not count. Use it to tell whether a state has changed.
    #[doc(hidden)]
    #[inline]
    fn state_eq(&self, other: &Self) -> bool {
        self == other
    }

    /// As `state_eq`, for many. Integers replace it, to be compared as one block of memory.
    #[doc(hidden)]
    fn slice_state_eq(items: &[Self], others: &[Self]) -> bool {
        lists::state_eq(items.iter(), others.iter())
    }

    /// As `clone_from`, which `#[derive(Clone)]` does not pass on to fields.
    #[doc(hidden)]
    fn copy_from(&mut self, other: &Self) {
        self.clone_from(other);
    }

    /// Whether its lists, arrays, maps, options and boxes nest at most this deep.
    #[doc(hidden)]
    #[inline]
    fn nests_within(&self, _levels: u32) -> bool {
        true
    }

    /// Takes out the contents of its lists, maps and boxes, so that dropping it does not recurse.
    #[doc(hidden)]
    #[inline]
    fn detach(&mut self, _into: &mut Detached) {}

    /// As [`downgrade`], in place. If it returns false, the value is of no further use.
    #[doc(hidden)]
    #[inline]
    fn downgrade(&mut self, _version: ClientVersion) -> bool {
        true
    }

    #[doc(hidden)]
    fn describe(schema: &mut Schema);

    #[doc(hidden)]
    fn encode(&self, out: &mut BitWriter);

    #[doc(hidden)]
    fn decode(input: &mut BitReader<'_>) -> Decoded<Self>;

    /// Only for a value that differs from `base`.
    #[doc(hidden)]
    fn encode_delta(&self, _base: &Self, out: &mut BitWriter) {
        self.encode(out);
    }

    #[doc(hidden)]
    fn decode_delta(_base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Self::decode(input)
    }

    /// Writes one bit for whether it differs from `base`, then the delta if it does.
    #[doc(hidden)]
    fn encode_change(&self, base: &Self, out: &mut BitWriter) {
        if out.flag(!self.state_eq(base)) {
            self.encode_delta(base, out);
        }
    }

    #[doc(hidden)]
    fn decode_change(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        if input.flag()? { Self::decode_delta(base, input) } else { Ok(base.clone()) }
    }

    #[doc(hidden)]
    fn save(&self, out: &mut Saver);

    #[doc(hidden)]
    fn load(input: &mut Loader<'_>) -> Loaded<Self>;

    #[doc(hidden)]
    fn shape(types: &mut Types) -> Shape;

    #[doc(hidden)]
    fn flatten(&self, out: &mut Vec<u8>);

    #[doc(hidden)]
    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self>;
}

/// Writes one bit for whether `value` differs from `base`, then the delta if it does.
pub fn encode_change<T: State>(value: &T, base: &T, out: &mut BitWriter) {
    value.encode_change(base, out);
}

/// Reads what [`encode_change`] wrote.
pub fn decode_change<T: State>(base: &T, input: &mut BitReader<'_>) -> Decoded<T> {
    T::decode_change(base, input)
}

/// A value's wire form, padded to whole bytes.
pub fn to_wire<T: State>(value: &T) -> Vec<u8> {
    to_wire_at(value, ClientVersion::ALL)
}

/// As [`to_wire`], for a value that is [downgraded](downgrade) to the version.
pub fn to_wire_at<T: State>(value: &T, version: ClientVersion) -> Vec<u8> {
    let mut out = BitWriter::at(version);
    value.encode(&mut out);
    out.bytes().to_vec()
}

/// Reads what [`to_wire`] wrote, and refuses anything after it.
pub fn from_wire<T: State>(bytes: &[u8]) -> Decoded<T> {
    read(BitReader::new(bytes))
}

/// As [`from_wire`], with the tighter limits of a command or an input.
pub fn from_client<T: State>(bytes: &[u8]) -> Decoded<T> {
    read(BitReader::of_client(bytes))
}

/// Reads what [`to_wire_at`] wrote.
pub fn from_wire_at<T: State>(bytes: &[u8], version: ClientVersion) -> Decoded<T> {
    read(BitReader::new(bytes).at(version))
}

/// As [`from_client`], at a client's version.
pub fn from_client_at<T: State>(bytes: &[u8], version: ClientVersion) -> Decoded<T> {
    read(BitReader::of_client(bytes).at(version))
}

fn read<T: State>(mut input: BitReader<'_>) -> Decoded<T> {
    let value = T::decode(&mut input)?;
    input.finish()?;
    Ok(value)
}

/// A value's saved form.
pub fn to_save<T: State>(value: &T) -> Vec<u8> {
    let mut out = Saver::default();
    value.save(&mut out);
    out.into_bytes()
}

/// Reads what [`to_save`] wrote, passing over any fields that the type no longer has.
pub fn from_save<T: State>(bytes: &[u8]) -> Loaded<T> {
    load(Loader::new(bytes, false))
}

/// Reads what [`to_save`] wrote, and refuses it if that would lose a field not listed as removed.
pub fn from_whole_save<T: State>(bytes: &[u8]) -> Loaded<T> {
    load(Loader::new(bytes, true))
}

fn load<T: State>(mut input: Loader<'_>) -> Loaded<T> {
    let value = T::load(&mut input)?;
    input.finish()?;
    Ok(value)
}

/// The XXH3 hash of a value's wire form. `scratch` is only there to be reused.
pub fn hash<T: State>(value: &T, scratch: &mut BitWriter) -> u64 {
    scratch.clear();
    value.encode(scratch);
    scratch.hash()
}
