//! A zone's share in repairing a player whose entity is lost. [`Repair`](crate::Repair) has the whole
//! procedure.
//!
//! A zone that is asked for the entity, and has none, begins a watch for it. Once every zone has confirmed
//! that its watch still stands, one of them makes a *vacant* record, which the next login fills.

use zoneweave::PlayerId;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, DirectoryWrite, EntityRecord};

use super::Progress;
use super::request::BodySearch;
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::zone::output::{AdminRequestId, StoreCall};
use crate::zone::persistence::ColdRead;
use crate::zone::residents::{PlayerLoader, ResidentDeps};

pub fn advance(
    id: AdminRequestId,
    seek: &mut BodySearch,
    read: &mut ColdRead,
    loader: &mut PlayerLoader,
    deps: &mut ResidentDeps<'_>,
) -> Progress {
    let (player, zone) = (seek.player, deps.cx.zone);
    let has_body = |place: &str| {
        Some(Err(refusal(Cause::Unfit, format!("player {player} has a body {place} zone {zone}"))))
    };
    if deps.world.contains(player.into()) {
        return has_body("in");
    }
    if deps.mail.channels().carries(player.into()) {
        return has_body("in the mail of");
    }
    let watch = *seek.watch.get_or_insert_with(|| loader.watch(player, deps.cx));
    let keys = [Key::Resting(player), Key::Quarantined(player.into())];
    match read.poll(&keys, StoreCall::AdminRead(id), deps.cx, deps.journal)?.as_slice() {
        [None, None] => {}
        [Some(record), None] => {
            return match records::decode(record) {
                Ok(Kind::Resting(record)) if record.vacant => {
                    Some(Ok(AdminResult { repeated: true, ..AdminResult::default() }))
                }
                _ => has_body("at rest in"),
            };
        }
        _ => return has_body("in the quarantine of"),
    }
    if !loader.watch_stands(player, watch) {
        let why = format!("zone {zone} has just restarted or had player {player}; try again");
        return Some(Err(refusal(Cause::Unfit, why)));
    }
    if let Some(moves) = seek.vacate_moves {
        loader.void(player);
        vacate(player, moves, deps);
    }
    Some(Ok(AdminResult { watch, ..AdminResult::default() }))
}

/// Stores a record with no state for a player, and has the directory lead to it.
fn vacate(player: PlayerId, moves: u64, deps: &mut ResidentDeps<'_>) {
    let vacant = EntityRecord {
        id: records::id_to_proto(player.into()),
        save_version: deps.cx.build.save_version,
        moves,
        vacant: true,
        ..EntityRecord::default()
    };
    deps.journal.put(Key::Resting(player), Kind::Resting(vacant));
    deps.journal.put(Key::Born(player), Kind::Born(player.0));
    // The write is keyed as if by mail from this zone. There is none, so it holds up no acknowledgement.
    let write = DirectoryWrite { from: deps.cx.zone.0, number: player.0, player: player.0, moves };
    deps.mail.write_directory(write, deps.journal);
}
