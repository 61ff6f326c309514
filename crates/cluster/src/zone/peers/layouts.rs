//! The layouts in which this build can exchange ghosts and events with other builds.
//!
//! A layout is a hash of some types at one client version. Two zones of one build use the layout of the
//! whole types, which costs no conversion and has what no client is sent.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use bytes::Bytes;
use zoneweave::State;
use zoneweave::codec::{self, ClientVersion, Schema};
use zoneweave_proto::GhostEvent;
use zoneweave_wire::forms::wire_form;

/// One way in which some types are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub hash: u64,
    pub version: ClientVersion,
}

/// Each distinct layout of some types.
pub struct Layouts {
    whole: Layout,
    versions: RangeInclusive<u32>,
    hash_at: fn(ClientVersion) -> u64,
    /// Hashing is slow, and most zones never meet another build.
    others: OnceLock<Vec<Layout>>,
}

impl Layouts {
    pub fn of<T: State>(versions: RangeInclusive<u32>) -> Layouts {
        let whole = Layout { hash: hash_at::<T>(ClientVersion::ALL), version: ClientVersion::ALL };
        Layouts { whole, versions, hash_at: hash_at::<T>, others: OnceLock::new() }
    }

    pub fn whole(&self) -> Layout {
        self.whole
    }

    /// Those that differ from the whole one, the newest first.
    pub fn others(&self) -> &[Layout] {
        self.others.get_or_init(|| {
            let mut others = Vec::<Layout>::new();
            for version in self.versions.clone().rev().map(ClientVersion) {
                let hash = (self.hash_at)(version);
                if hash != self.whole.hash && others.iter().all(|other| other.hash != hash) {
                    others.push(Layout { hash, version });
                }
            }
            others
        })
    }

    pub fn find(&self, hash: u64) -> Option<Layout> {
        if hash == self.whole.hash {
            return Some(self.whole);
        }
        self.others().iter().copied().find(|layout| layout.hash == hash)
    }

    pub fn newest_version(&self) -> u32 {
        *self.versions.end()
    }

    /// The layout to write for a build that has this whole layout and this client version. If the two
    /// builds have none in common, it is one that the other will refuse.
    pub fn for_build(&self, whole_hash: u64, client_version: u32) -> Layout {
        self.find(whole_hash).unwrap_or_else(|| {
            let version = client_version.min(self.newest_version());
            let shared = self.versions.contains(&version).then_some(ClientVersion(version));
            shared.and_then(|version| self.find((self.hash_at)(version))).unwrap_or(self.whole)
        })
    }
}

fn hash_at<T: State>(version: ClientVersion) -> u64 {
    let mut schema = Schema::at(version);
    T::describe(&mut schema);
    schema.fingerprint()
}

/// The layouts of one build.
pub struct BuildLayouts {
    /// Of public states and events together.
    pub ghosts: Layouts,
    /// Of events alone.
    pub broadcasts: Layouts,
    convert_event: fn(&[u8], ClientVersion, ClientVersion) -> Option<Bytes>,
}

impl BuildLayouts {
    pub fn of<Public: State, Event: State>(versions: RangeInclusive<u32>) -> BuildLayouts {
        BuildLayouts {
            ghosts: Layouts::of::<(Public, Event)>(versions.clone()),
            broadcasts: Layouts::of::<Event>(versions),
            convert_event: convert::<Event>,
        }
    }

    /// Writes events at another version. It leaves out those that have no form there, or cannot be read.
    pub fn convert_events(
        &self,
        mut events: Vec<GhostEvent>,
        from: ClientVersion,
        to: ClientVersion,
    ) -> Vec<GhostEvent> {
        if from != to {
            events.retain_mut(|event| {
                (self.convert_event)(&event.event, from, to)
                    .map(|body| event.event = body)
                    .is_some()
            });
        }
        events
    }
}

impl Default for BuildLayouts {
    fn default() -> Self {
        BuildLayouts::of::<(), ()>(1..=1)
    }
}

fn convert<T: State>(bytes: &[u8], from: ClientVersion, to: ClientVersion) -> Option<Bytes> {
    wire_form(codec::from_wire_at::<T>(bytes, from).ok()?, to).map(Bytes::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(State, Clone, Debug, PartialEq)]
    enum Sound {
        Shout,
        #[state(since = 3)]
        Music,
        #[state(backend)]
        Alarm,
    }

    #[test]
    fn a_neighbour_gets_the_whole_layout_if_it_has_it_and_otherwise_the_lower_versions() {
        let layouts = Layouts::of::<Sound>(2..=4);
        let version = |hash, client_version| layouts.for_build(hash, client_version).version;
        assert_eq!(version(layouts.whole().hash, 2), ClientVersion::ALL);
        assert_eq!([2, 3, 9].map(|theirs| version(0, theirs).0), [2, 4, 4], "3 and 4 are alike");
        assert_eq!(version(0, 1), ClientVersion::ALL, "they have no version in common");
        assert_eq!(layouts.find(0), None);
    }
}
