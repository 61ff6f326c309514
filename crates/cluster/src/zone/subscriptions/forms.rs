//! A feed's states and entries as one client version has them.
//!
//! A feed keeps one log, with all of the game's types, and numbers its entries alike for every version. So
//! a cursor means the same to all, and a feed needs nothing for a version until that has a subscriber.

use bytes::Bytes;
use zoneweave::codec::{self, BitWriter, ClientVersion};
use zoneweave::{Game, State};
use zoneweave_engine::MAX_VALUE_BYTES;
use zoneweave_proto::FeedEntry;
use zoneweave_proto::feed_entry::Kind;
use zoneweave_wire::forms::downgrade_encoded;

type Downgrade = fn(&[u8], ClientVersion) -> Option<Vec<u8>>;

#[derive(Clone, Copy)]
pub struct FeedForms {
    version: ClientVersion,
    /// Each is `None` if the version has all of the type.
    state: Option<Downgrade>,
    event: Option<Downgrade>,
    change: fn(&[u8], &[u8], ClientVersion) -> Option<Bytes>,
}

impl FeedForms {
    /// It is slow.
    pub fn of<G: Game>(version: ClientVersion) -> FeedForms {
        FeedForms {
            version,
            state: downgrade_of::<G::Public>(version),
            event: downgrade_of::<G::Event>(version),
            change: encode_change::<G::Public>,
        }
    }

    pub fn version(&self) -> ClientVersion {
        self.version
    }

    /// Gives `None` for a state that has no form.
    fn state(&self, whole: &Bytes) -> Option<Bytes> {
        match self.state {
            Some(downgrade) => downgrade(whole, self.version).map(Bytes::from),
            None => Some(whole.clone()),
        }
    }

    /// Whether the version can be shown an entity. `state` is `None` if it is too large to tell.
    pub fn shows(&self, state: Option<&Bytes>) -> bool {
        state.is_none_or(|whole| self.state(whole).is_some())
    }

    /// What a subscriber is sent for a state, unless that is too large.
    pub fn sendable(&self, state: Option<&Bytes>) -> Option<Bytes> {
        self.state(state?).filter(|form| form.len() <= MAX_VALUE_BYTES)
    }

    /// Converts a feed's last entries, after which its state is `state`. `base` is the state before them,
    /// if that is known.
    ///
    /// The log's deltas cannot be converted one by one. So the last change of state brings all of them.
    pub fn convert(&self, entries: &mut [FeedEntry], base: Option<&Bytes>, state: Option<&Bytes>) {
        let mut is_last_change = true;
        for entry in entries.iter_mut().rev() {
            *entry = match (entry.kind(), self.event) {
                (Kind::Event, Some(downgrade)) => match downgrade(&entry.body, self.version) {
                    Some(form) if form.len() <= MAX_VALUE_BYTES => {
                        new_entry(Kind::Event, form.into())
                    }
                    Some(_) => new_entry(Kind::Missed, Bytes::new()),
                    None => new_entry(Kind::Skipped, Bytes::new()),
                },
                (Kind::Delta | Kind::Whole | Kind::TooLarge, _) if self.state.is_some() => {
                    if std::mem::take(&mut is_last_change) {
                        self.change(base, state)
                    } else {
                        new_entry(Kind::Skipped, Bytes::new())
                    }
                }
                _ => continue,
            };
        }
    }

    fn change(&self, base: Option<&Bytes>, state: Option<&Bytes>) -> FeedEntry {
        let Some(whole) = self.sendable(state) else {
            return new_entry(Kind::TooLarge, Bytes::new());
        };
        let base = self.sendable(base);
        if base.as_ref() == Some(&whole) {
            return new_entry(Kind::Skipped, Bytes::new());
        }
        match base.and_then(|base| (self.change)(&whole, &base, self.version)) {
            Some(delta) if delta.len() < whole.len() => new_entry(Kind::Delta, delta),
            _ => new_entry(Kind::Whole, whole),
        }
    }
}

pub fn new_entry(kind: Kind, body: Bytes) -> FeedEntry {
    FeedEntry { kind: kind.into(), body }
}

fn downgrade_of<T: State>(version: ClientVersion) -> Option<Downgrade> {
    (!codec::is_whole_at::<T>(version)).then_some(downgrade_encoded::<T> as Downgrade)
}

fn encode_change<P: State>(state: &[u8], base: &[u8], version: ClientVersion) -> Option<Bytes> {
    let decode = |bytes| codec::from_wire_at::<P>(bytes, version).ok();
    let mut out = BitWriter::at(version);
    codec::encode_change(&decode(state)?, &decode(base)?, &mut out);
    Some(Bytes::copy_from_slice(out.bytes()))
}
