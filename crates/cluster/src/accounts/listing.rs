//! Lists a page of the players, from the store alone.
//!
//! The directory says where each is. Their cold records there say whether they have a body, and whether it
//! is in the world.

use bytes::Bytes;
use zoneweave::PlayerId;
use zoneweave_proto::account_state::Erasure;
use zoneweave_proto::player_summary::Status;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, ListPlayersResponse, PlayerSummary};
use zoneweave_store::{Place, Request, Response};

use super::{CallResult, Job, Step};
use crate::WorldSpec;
use crate::records::{self, Key};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;
/// Players' records may be large, so one request reads only so many.
const PLAYERS_IN_A_READ: usize = 32;
const KEYS_EACH: usize = 3;
/// A page ends short after so many times its limit of directory entries, as any number of them may be of
/// players who have no body.
const MAX_ENTRIES_EACH: u32 = 10;

pub struct Listing {
    limit: u32,
    /// The cursor of the directory's next page, if it has one.
    next: Option<String>,
    /// How many more entries of the directory the page may go through.
    entries_left: usize,
    /// In order of zone. The last are being read.
    unread: Vec<(PlayerId, Place)>,
    players: Vec<PlayerSummary>,
    /// How many of those have had their bans read.
    with_bans: usize,
}

impl Listing {
    pub fn new(page: String, limit: u32) -> Listing {
        let limit = if limit == 0 { DEFAULT_LIMIT } else { limit };
        let entries_left = limit.saturating_mul(MAX_ENTRIES_EACH).min(MAX_LIMIT) as usize;
        Listing {
            limit,
            next: Some(page),
            entries_left,
            unread: Vec::new(),
            players: Vec::new(),
            with_bans: 0,
        }
    }

    fn next_step(&mut self) -> Step {
        if let Some((_, Place { zone, .. })) = self.unread.last() {
            let same_zone = self.unread.iter().rev().take_while(|(_, place)| place.zone == *zone);
            let keys = same_zone.take(PLAYERS_IN_A_READ).flat_map(|(player, _)| keys(*player));
            return Step::Store(Request::ReadCold(*zone, keys.map(Key::text).collect()));
        }
        if let Some(summary) = self.players.get(self.with_bans) {
            return Step::Store(Request::ReadAccount(PlayerId(summary.player)));
        }
        let has_room = self.players.len() < self.limit as usize && self.entries_left > 0;
        if let Some(cursor) = self.next.clone().filter(|_| has_room) {
            let limit = self.limit - self.players.len() as u32;
            return Step::Store(Request::ScanPlayers { cut: None, cursor, limit });
        }
        let mut players = std::mem::take(&mut self.players);
        players.sort_by_key(|summary| summary.player);
        players.dedup_by_key(|summary| summary.player);
        let page = ListPlayersResponse { players, next: self.next.take().unwrap_or_default() };
        Step::done(AdminResult { players: Some(page), ..AdminResult::default() })
    }
}

impl Job for Listing {
    fn start(&mut self, _: &WorldSpec) -> Step {
        if self.limit > MAX_LIMIT {
            return Step::refuse(Cause::Invalid, format!("a page has at most {MAX_LIMIT} players"));
        }
        self.next_step()
    }

    fn on_response(&mut self, response: Response) -> Step {
        match response {
            Response::Players(page) => {
                (self.unread, self.next) = (page.items, page.next);
                self.entries_left = self.entries_left.saturating_sub(self.unread.len());
                self.unread.sort_by_key(|(_, place)| place.zone);
            }
            Response::Records(found) => {
                for found in found.chunks(KEYS_EACH) {
                    let Some((player, place)) = self.unread.pop() else { break };
                    self.players.extend(status(found, place).map(|status| PlayerSummary {
                        player: player.0,
                        status: status.into(),
                        zone: Some(records::cell(place.zone)),
                        ..PlayerSummary::default()
                    }));
                }
            }
            Response::Account(account) => {
                let (summary, until) =
                    (&mut self.players[self.with_bans], account.banned_until_unix_ms);
                summary.banned = until.is_some();
                summary.banned_until_unix_ms = until.filter(|until| *until != u64::MAX);
                self.with_bans += 1;
            }
            Response::UnknownCursor => {
                return Step::refuse(
                    Cause::Invalid,
                    "a page is named by the `next` of the page before",
                );
            }
            _ => return Step::unexpected_response(),
        }
        self.next_step()
    }

    fn on_result(&mut self, _: CallResult) -> Step {
        unreachable!("a listing asks no zone")
    }
}

fn keys(player: PlayerId) -> [Key; KEYS_EACH] {
    [Key::Resting(player), Key::Quarantined(player.into()), Key::Born(player)]
}

/// Gives `None` for a player who has no body.
fn status(found: &[Option<Bytes>], place: Place) -> Option<Status> {
    match found {
        [Some(resting), ..] => match records::decode(resting) {
            Ok(Kind::Resting(record)) if record.vacant => None,
            Ok(Kind::Resting(record)) => match record.account.unwrap_or_default().erasure() {
                Erasure::None => Some(Status::Resting),
                _ => Some(Status::Erasing),
            },
            // A login with a damaged record is refused as `quarantined` too.
            _ => Some(Status::Quarantined),
        },
        [None, Some(_), _] => Some(Status::Quarantined),
        [None, None, None] if place.moves == 0 => None,
        _ => Some(Status::Online),
    }
}
