//! Looks for players who are wanted here, by a session, a letter or an order, and are not in the
//! world.
//!
//! A search reads the player's cold records and then, for letters, the directory. It starts only
//! while the player has no unconfirmed write, has one read in flight, and is void if the player
//! turns up meanwhile. So what it finds is never stale.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use zoneweave::{EntityId, Game, PlayerId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{EntityRecord, down, outcome};
use zoneweave_store::{Answer, Place, Request, Response};
use zoneweave_wire::DisconnectReason;

use super::seats::Seat;
use super::vacancies::Watches;
use super::{Call, ZoneMachine};
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::{Count, MS};

const RETRY_US: u64 = 100 * MS;
/// Limits the reads that a zone has in flight.
const MAX_SEARCHES: usize = 512;
/// Letters start no search past this many, so that logins and orders always have room.
const MAX_LETTER_SEARCHES: usize = 384;
/// The most letters kept with a quarantined player. Any more are dead letters.
const MAX_HELD: usize = 1024;

enum Search {
    Reading,
    Locating {
        born: bool,
    },
    /// The answer that is on its way is to be ignored.
    Void,
    /// Not to be tried again before this time.
    Pausing(u64),
    Found(Box<EntityRecord>),
    Quarantined(Box<EntityRecord>),
    Unreadable,
    Absent {
        born: bool,
    },
    Located {
        born: bool,
        place: Option<Place>,
    },
}

#[derive(Default)]
pub struct Searches {
    searches: BTreeMap<PlayerId, Search>,
    /// Resting players' records that are known without a read. Each is looked at in the next tick.
    found: BTreeMap<PlayerId, EntityRecord>,
    /// The last player whose search began, for logins and orders and for letters. The next turn is
    /// the player after them, so that low numbers cannot keep high ones waiting.
    turns: [PlayerId; 2],
    pub watches: Watches,
    /// Entities that are not let in: they keep making the game panic, made it hang, or are far too large.
    pub suspects: Vec<EntityId>,
    /// Entities whose spawns did that.
    pub makers: Vec<EntityId>,
}

fn keys(player: PlayerId) -> [Key; 3] {
    [Key::Resting(player), Key::Quarantined(player.into()), Key::Born(player)]
}

impl Searches {
    pub fn len(&self) -> usize {
        self.searches.len() + self.found.len()
    }

    pub fn keep_found(&mut self, player: PlayerId, entity_record: EntityRecord) {
        self.found.insert(player, entity_record);
    }

    /// The player has turned up, so all that was found out about them is out of date.
    pub fn void(&mut self, player: PlayerId) {
        self.watches.end(player);
        self.found.remove(&player);
        if let Some(Search::Reading | Search::Locating { .. } | Search::Void) =
            self.searches.remove(&player)
        {
            self.searches.insert(player, Search::Void);
        }
    }

    pub fn answered(&mut self, now_us: u64, player: PlayerId, answer: Answer) {
        let next = match (self.searches.remove(&player), answer) {
            (Some(Search::Reading), Ok(Response::Records(records))) => match records.as_slice() {
                [Some(resting), ..] => match records::decode(resting) {
                    Ok(Kind::Resting(entity_record)) => Search::Found(Box::new(entity_record)),
                    _ => Search::Unreadable,
                },
                [None, None, born] => Search::Absent { born: born.is_some() },
                [None, Some(record), _] => match records::decode(record) {
                    Ok(Kind::Quarantined(entity_record)) => {
                        Search::Quarantined(Box::new(entity_record))
                    }
                    _ => Search::Unreadable,
                },
                _ => Search::Unreadable,
            },
            (Some(Search::Locating { born }), Ok(Response::Located(place))) => {
                Search::Located { born, place }
            }
            (Some(Search::Void) | None, _) => return,
            _ => Search::Pausing(now_us + RETRY_US),
        };
        self.searches.insert(player, next);
    }
}

impl<G: Game> ZoneMachine<G> {
    /// The players who are not here: those whom a chosen seat or an order is waiting for, and those
    /// whom a letter is.
    fn wanted_players(&self, chosen: impl Fn(&Seat<G>) -> bool) -> [BTreeSet<PlayerId>; 2] {
        let is_absent = |player: &PlayerId| !self.players.contains_key(player);
        let seated = self.seats.iter().filter(|(_, seat)| seat.viewer.is_none() && chosen(seat));
        let ordered = self.orders.iter().filter_map(|order| order.awaited_player());
        [
            seated.map(|(player, _)| *player).chain(ordered).filter(is_absent).collect(),
            self.letters.awaited_players().filter(is_absent).collect(),
        ]
    }

    pub(super) fn start_searches(&mut self) {
        let wanted = self.wanted_players(|seat| seat.wants_search(self.now_us));
        for (kind, most) in [MAX_SEARCHES, MAX_LETTER_SEARCHES].into_iter().enumerate() {
            let last = self.searches.turns[kind];
            let later = wanted[kind].range((Bound::Excluded(last), Bound::Unbounded));
            for &player in later.chain(wanted[kind].range(..=last)) {
                if self.searches.searches.len() >= most {
                    break;
                }
                if self.start_search(player) {
                    self.searches.turns[kind] = player;
                }
            }
        }
    }

    /// Says whether it began a read.
    fn start_search(&mut self, player: PlayerId) -> bool {
        let Searches { searches, found, .. } = &mut self.searches;
        if searches.contains_key(&player) || found.contains_key(&player) {
            return false;
        }
        let mut touched = keys(player).into_iter().chain([Key::Entity(player.into())]);
        if touched.any(|key| self.journal.is_unconfirmed(key)) {
            self.journal.hurry();
            return false;
        }
        searches.insert(player, Search::Reading);
        let request = Request::ReadCold(self.zone, keys(player).map(Key::text).into());
        self.ask(Call::Search(player), request);
        true
    }

    /// Acts on what searches have found. Returns the players who are here for this tick alone, to
    /// get their mail or their orders.
    pub(super) fn conclude_searches(&mut self) -> Vec<PlayerId> {
        let now_us = self.now_us;
        let concluded = self.searches.searches.extract_if(.., |_, search| match search {
            Search::Reading | Search::Locating { .. } | Search::Void => false,
            Search::Pausing(until_us) => *until_us <= now_us,
            _ => true,
        });
        let (mut concluded, mut woken) = (concluded.collect::<Vec<_>>(), Vec::new());
        if !self.searches.found.is_empty() {
            let wanted = self.wanted_players(|_| true);
            let found = std::mem::take(&mut self.searches.found).into_iter();
            let found = found.filter(|(player, _)| wanted.iter().any(|set| set.contains(player)));
            concluded
                .extend(found.map(|(player, record)| (player, Search::Found(Box::new(record)))));
        }
        for (player, search) in concluded {
            let suspect = self.searches.suspects.contains(&player.into());
            match search {
                Search::Found(entity_record) if entity_record.vacant && suspect => {
                    self.bar(player, "is quarantined");
                }
                Search::Found(entity_record) if entity_record.vacant => {
                    self.fill_vacancy(player, *entity_record)
                }
                Search::Found(entity_record) if suspect => {
                    self.counts.bump(Count::Quarantined);
                    self.journal.delete(Key::Resting(player));
                    self.journal
                        .put(Key::Quarantined(player.into()), Kind::Quarantined(*entity_record));
                }
                Search::Found(entity_record) => woken.extend(self.wake(player, *entity_record)),
                Search::Quarantined(entity_record) => {
                    if let Some(entity_record) = self.keep_letters(player, *entity_record) {
                        let key = Key::Quarantined(player.into());
                        self.journal.put(key, Kind::Quarantined(entity_record));
                    }
                    self.bar(player, "is quarantined");
                }
                Search::Unreadable => {
                    self.counts.bump(Count::Unreadable);
                    self.bar(player, "has a damaged record");
                }
                // With no record, it is `create` or `joined` that panics for them.
                Search::Absent { born: false } if suspect => self.bar(player, "is quarantined"),
                Search::Absent { born } => self.absent(player, born),
                Search::Located { born, place } => self.located(player, born, place),
                _ => {}
            }
        }
        woken
    }

    /// Mail that is on its way back, or is the answer to a call, has nobody else to go to. Gives
    /// the record back if it now holds more of that.
    pub(super) fn keep_letters(
        &mut self,
        player: PlayerId,
        mut entity_record: EntityRecord,
    ) -> Option<EntityRecord> {
        let before = entity_record.held.len();
        for letter in self.letters.take_for(player) {
            if (letter.returned || letter.from == letter.to) && entity_record.held.len() < MAX_HELD
            {
                entity_record.held.push(letter);
            } else {
                self.bounce(letter);
            }
        }
        (entity_record.held.len() > before).then_some(entity_record)
    }

    pub(super) fn bar(&mut self, player: PlayerId, why: &str) {
        self.refuse(player, DisconnectReason::Quarantined);
        let why = format!("player {player} {why}");
        self.turn_orders_away(player, &outcome::Kind::Refused(refusal(Cause::Unfit, why)));
        self.letters.take_for(player).into_iter().for_each(|letter| self.bounce(letter));
    }

    fn absent(&mut self, player: PlayerId, born: bool) {
        let birth = self
            .seats
            .get(&player)
            .filter(|_| self.lodge.is_none())
            .and_then(|seat| seat.attach.birth.clone());
        if let Some(birth) = birth.filter(|_| !born) {
            self.create(player, birth, EntityRecord::default());
            // Only a full zone leaves them unborn, and that ends their seat.
            if self.journal.is_unconfirmed(Key::Born(player)) {
                return;
            }
        }
        if self.seats.get(&player).is_some_and(|seat| seat.wants_search(self.now_us)) {
            self.unseat(player, Some(down::Kind::NotHere(true)));
        }
        self.turn_orders_away(player, &outcome::Kind::Absent(born));
        if self.letters.awaited_players().any(|awaited| awaited == player) {
            self.searches.searches.insert(player, Search::Locating { born });
            self.ask(Call::Search(player), Request::Locate(player));
        }
    }

    fn located(&mut self, player: PlayerId, born: bool, place: Option<Place>) {
        match place
            .filter(|place| self.info.layout().has(place.zone) || place.zone.instance().is_some())
        {
            Some(place)
                if place.zone != self.zone && !self.doors.open_instances.is_gone(place.zone) =>
            {
                for letter in self.letters.take_for(player) {
                    self.forward(place.zone, zoneweave_proto::Letter { traced: true, ..letter });
                }
            }
            // They have left, and the zone that has them has yet to tell the directory.
            Some(place) if born || place.moves > 0 => {
                self.searches.searches.insert(player, Search::Pausing(self.now_us + RETRY_US));
            }
            _ => self.letters.take_for(player).into_iter().for_each(|letter| self.bounce(letter)),
        }
    }
}
