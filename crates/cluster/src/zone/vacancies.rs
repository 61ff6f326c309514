//! A zone's part in repairing a player whose body is lost. `repair.rs` has the whole procedure.
//!
//! A zone that is asked for a body, and has none, starts a *watch*. The watch ends if that body turns
//! up, and is forgotten if the zone restarts. So while it stands, the zone has not held the body.

use std::collections::BTreeMap;

use zoneweave::{Epoch, Game, PlayerId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, DirectoryWrite, EntityRecord, Refusal, Seek, outcome};
use zoneweave_wire::DisconnectReason;

use super::ZoneMachine;
use super::orders::Stage;
use crate::SECOND;
use crate::admin_router::refusal;
use crate::records::{self, Key};

/// Far longer than a repair may take.
const WATCH_US: u64 = 600 * SECOND;

#[derive(Default)]
pub struct Watches {
    /// Each watch's number, and when it was last asked for.
    watches: BTreeMap<PlayerId, (u64, u64)>,
    begun: u32,
}

impl Watches {
    /// Gives the number of the player's watch, which no other watch of this zone has ever had.
    fn begin(&mut self, now_us: u64, epoch: Epoch, player: PlayerId) -> u64 {
        self.watches.retain(|_, (_, asked_us)| now_us - *asked_us < WATCH_US);
        self.begun = self.begun.wrapping_add(1);
        let new = u64::from(epoch.0) << 32 | u64::from(self.begun);
        let watch = self.watches.entry(player).or_insert((new, now_us));
        watch.1 = now_us;
        watch.0
    }

    fn stands(&self, player: PlayerId, number: u64) -> bool {
        self.watches.get(&player).is_some_and(|watch| watch.0 == number)
    }

    pub fn end(&mut self, player: PlayerId) {
        self.watches.remove(&player);
    }
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn advance_seek(
        &mut self,
        index: usize,
        mut seek: Seek,
    ) -> Option<Result<AdminResult, Refusal>> {
        let (player, zone) = (PlayerId(seek.player), self.zone);
        let has_body = |place: &str| {
            Some(Err(refusal(
                Cause::Unfit,
                format!("player {player} has a body {place} zone {zone}"),
            )))
        };
        if self.world.entity(player.into()).is_some() {
            return has_body("in");
        }
        if self.post.carries(player.into()) {
            return has_body("in the mail of");
        }
        if seek.watch == 0
            && let Stage::Seeking(stored, _) = &mut self.orders[index].stage
        {
            seek.watch = self.searches.watches.begin(self.now_us, self.epoch, player);
            *stored = seek;
        }
        let found =
            self.look_up(index, &[Key::Resting(player), Key::Quarantined(player.into())])?;
        match found.as_slice() {
            [None, None] => {}
            [Some(record), None] => {
                return match records::decode(record) {
                    Ok(Kind::Resting(entity_record)) if entity_record.vacant => {
                        Some(Ok(AdminResult { repeated: true, ..AdminResult::default() }))
                    }
                    _ => has_body("at rest in"),
                };
            }
            _ => return has_body("in the quarantine of"),
        }
        if !self.searches.watches.stands(player, seek.watch) {
            let why = format!("zone {zone} has just restarted or had player {player}; try again");
            return Some(Err(refusal(Cause::Unfit, why)));
        }
        if seek.vacate_moves > 0 {
            self.vacate(player, seek.vacate_moves);
        }
        Some(Ok(AdminResult { watch: seek.watch, ..AdminResult::default() }))
    }

    /// Keeps a record with no state for a player, and has the directory lead to it.
    fn vacate(&mut self, player: PlayerId, moves: u64) {
        let vacant = EntityRecord {
            id: records::id_to_proto(player.into()),
            save_version: G::SAVE_VERSION,
            moves,
            vacant: true,
            ..EntityRecord::default()
        };
        self.searches.void(player);
        self.journal.put(Key::Resting(player), Kind::Resting(vacant));
        self.journal.put(Key::Born(player), Kind::Born(player.0));
        // A zone sends itself no mail, so this holds up no acknowledgement.
        let owed = DirectoryWrite { from: self.zone.0, number: player.0, player: player.0, moves };
        self.post.owe(owed, &mut self.journal);
    }

    /// Acts on a vacant record. A login gets a new body, and for all else there is no such player.
    pub(super) fn fill_vacancy(&mut self, player: PlayerId, vacant: EntityRecord) {
        let attach = self.seats.get(&player).map(|seat| &seat.attach);
        if let Some(birth) = attach.and_then(|a| a.rebirth.as_ref().or(a.birth.as_ref())) {
            return self.create(player, birth.clone(), vacant);
        }
        // A session that played with the lost body must connect again, to bring its login's claims.
        self.refuse(player, DisconnectReason::Moved);
        let why = format!("player {player} has no body until they log in or are imported");
        self.turn_orders_away(player, &outcome::Kind::Refused(refusal(Cause::NotFound, why)));
        if let Some(vacant) = self.keep_letters(player, vacant) {
            self.journal.put(Key::Resting(player), Kind::Resting(vacant));
        }
    }
}
