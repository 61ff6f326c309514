//! Looks in the store for players who are wanted here, and are not in the world.
//!
//! A load reads the player's cold records, and then, for letters, the directory. It starts only while the
//! player has no unconfirmed write, has one read in flight, and is void if the player turns up meanwhile.
//! So what it finds is never stale. The `login` part acts on it.
//!
//! A *watch* makes the same promise to `admin repair`, for longer: while it stands, this zone has not held
//! the player. It ends if they turn up, and is forgotten if the zone restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use bytes::Bytes;
use zoneweave::PlayerId;
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Answer, Place, Request, Response};

use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::output::StoreCall;
use crate::zone::persistence::Journal;
use crate::{MS, SECOND};

const RETRY_US: u64 = 100 * MS;
/// Limits the reads that a zone has in flight.
const MAX_LOADS: usize = 512;
/// Letters start no load past this many, so that logins and admin requests always have room.
const MAX_LETTER_LOADS: usize = 384;
/// Far longer than a repair may take.
const WATCH_US: u64 = 600 * SECOND;

/// The players who are not here, by what is waiting for them.
pub struct Wanted {
    pub by_session_or_admin: BTreeSet<PlayerId>,
    pub by_letter: BTreeSet<PlayerId>,
}

/// What the store has for a player. `born` says that their first login was in this zone.
pub enum Found {
    Offline(Box<EntityRecord>),
    Quarantined(Box<EntityRecord>),
    Damaged,
    Absent {
        born: bool,
    },
    /// The directory's entry for a player who is absent.
    Located {
        born: bool,
        place: Option<Place>,
    },
}

enum Load {
    Reading,
    Locating {
        born: bool,
    },
    /// The answer that is on its way is stale.
    Void,
    /// Not to be tried again before this time.
    Paused(u64),
    Done(Found),
}

struct Watch {
    number: u64,
    asked_us: u64,
}

#[derive(Default)]
pub struct PlayerLoader {
    loads: BTreeMap<PlayerId, Load>,
    /// Offline players' records that are known without a read. Each is kept until the next tick.
    kept: BTreeMap<PlayerId, EntityRecord>,
    /// For each set of [`Wanted`], the last player whose load began. The next round starts after them, so
    /// that low ids cannot keep high ones waiting.
    last_started: [PlayerId; 2],
    watches: BTreeMap<PlayerId, Watch>,
    watches_begun: u32,
}

impl PlayerLoader {
    pub fn len(&self) -> usize {
        self.loads.len() + self.kept.len()
    }

    pub fn start_loads(&mut self, wanted: &Wanted, cx: &mut Context, journal: &mut Journal) {
        let sets =
            [(&wanted.by_session_or_admin, MAX_LOADS), (&wanted.by_letter, MAX_LETTER_LOADS)];
        for (index, (players, limit)) in sets.into_iter().enumerate() {
            let last = self.last_started[index];
            let later = players.range((Bound::Excluded(last), Bound::Unbounded));
            for &player in later.chain(players.range(..=last)) {
                if self.loads.len() >= limit {
                    break;
                }
                if self.start_load(player, cx, journal) {
                    self.last_started[index] = player;
                }
            }
        }
    }

    /// Says whether it began a read.
    fn start_load(&mut self, player: PlayerId, cx: &mut Context, journal: &mut Journal) -> bool {
        if self.loads.contains_key(&player) || self.kept.contains_key(&player) {
            return false;
        }
        if cx.is_partition() {
            // No player has a record here.
            self.locate(player, false, cx);
            return true;
        }
        let keys = [Key::Resting(player), Key::Quarantined(player.into()), Key::Born(player)];
        if keys
            .into_iter()
            .chain([Key::Entity(player.into())])
            .any(|key| journal.is_unconfirmed(key))
        {
            journal.request_commit();
            return false;
        }
        self.loads.insert(player, Load::Reading);
        let request = Request::ReadCold(cx.zone, keys.map(Key::text).into());
        cx.ask_store(StoreCall::LoadPlayer(player), request);
        true
    }

    /// Goes on to ask the directory for a player who is absent.
    pub fn locate(&mut self, player: PlayerId, born: bool, cx: &mut Context) {
        self.loads.insert(player, Load::Locating { born });
        cx.ask_store(StoreCall::LoadPlayer(player), Request::Locate(player));
    }

    /// Has a player's next load wait a little.
    pub fn pause(&mut self, player: PlayerId, now_us: u64) {
        self.loads.insert(player, Load::Paused(now_us + RETRY_US));
    }

    pub fn handle_answer(&mut self, player: PlayerId, answer: Answer, now_us: u64) {
        let found = match (self.loads.remove(&player), answer) {
            (Some(Load::Reading), Ok(Response::Records(records))) => interpret(&records),
            (Some(Load::Locating { born }), Ok(Response::Located(place))) => {
                Found::Located { born, place }
            }
            (Some(Load::Void) | None, _) => return,
            _ => return self.pause(player, now_us),
        };
        self.loads.insert(player, Load::Done(found));
    }

    /// Ends the loads and pauses that are over, and returns what the loads found.
    pub fn take_found(&mut self, now_us: u64) -> Vec<(PlayerId, Found)> {
        let over = self.loads.extract_if(.., |_, load| match load {
            Load::Reading | Load::Locating { .. } | Load::Void => false,
            Load::Paused(until_us) => *until_us <= now_us,
            Load::Done(_) => true,
        });
        let found = over.filter_map(|(player, load)| match load {
            Load::Done(found) => Some((player, found)),
            _ => None,
        });
        found.collect()
    }

    /// Saves the next tick from reading an offline player's record, which is at hand.
    pub fn keep_record(&mut self, player: PlayerId, record: EntityRecord) {
        self.kept.insert(player, record);
    }

    pub fn take_kept_records(&mut self) -> BTreeMap<PlayerId, EntityRecord> {
        std::mem::take(&mut self.kept)
    }

    /// The player has turned up, or their cold records have changed, so all that was found is stale.
    pub fn void(&mut self, player: PlayerId) {
        self.watches.remove(&player);
        self.kept.remove(&player);
        if let Some(Load::Reading | Load::Locating { .. } | Load::Void) = self.loads.remove(&player)
        {
            self.loads.insert(player, Load::Void);
        }
    }

    /// Begins or renews a watch for a player. No other watch of this zone has ever had its number.
    pub fn watch(&mut self, player: PlayerId, cx: &Context) -> u64 {
        self.watches.retain(|_, watch| cx.now_us() - watch.asked_us < WATCH_US);
        self.watches_begun = self.watches_begun.wrapping_add(1);
        let number = u64::from(cx.epoch.0) << 32 | u64::from(self.watches_begun);
        let watch = self.watches.entry(player).or_insert(Watch { number, asked_us: cx.now_us() });
        watch.asked_us = cx.now_us();
        watch.number
    }

    pub fn watch_stands(&self, player: PlayerId, number: u64) -> bool {
        self.watches.get(&player).is_some_and(|watch| watch.number == number)
    }
}

/// Reads the answer for a player's offline record, quarantined record and birth marker.
fn interpret(records: &[Option<Bytes>]) -> Found {
    match records {
        [Some(record), ..] => match records::decode(record) {
            Ok(Kind::Resting(record)) => Found::Offline(Box::new(record)),
            _ => Found::Damaged,
        },
        [None, Some(record), _] => match records::decode(record) {
            Ok(Kind::Quarantined(record)) => Found::Quarantined(Box::new(record)),
            _ => Found::Damaged,
        },
        [None, None, born] => Found::Absent { born: born.is_some() },
        _ => Found::Damaged,
    }
}
