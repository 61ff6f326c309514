//! Brings a player who is not in the world into it, for the session, letter or admin request that waits
//! for them. If they cannot be had here, it tells each of those so.
//!
//! It has no state of its own: the [`PlayerLoader`](super::residents::PlayerLoader) reads the store, and
//! this acts on what was found.

mod checks;
#[cfg(test)]
mod tests;
mod vacancy;
mod wake;

use zoneweave::PlayerId;
use zoneweave::internal::LayoutExt;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{EntityRecord, down, outcome};
use zoneweave_store::Place;
use zoneweave_wire::DisconnectReason;

use super::admin::Admin;
use super::residents::{Found, ResidentDeps, Residents, Wanted, quarantine_offline};
use super::sessions::Session;
use crate::Count;
use crate::admin_router::refusal;
use crate::records::Key;

/// The most letters that are kept with a quarantined or vacant record. Any more become dead letters.
const MAX_HELD: usize = 1024;

/// After a tick, starts to load the players who are wanted and are not here.
pub fn start_loads(admin: &Admin, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
    let wanted = wanted(|session| session.wants_load(deps.cx.now_us()), admin, residents, deps);
    residents.loader_mut().start_loads(&wanted, deps.cx, deps.journal);
}

fn wanted(
    counts: impl Fn(&Session) -> bool,
    admin: &Admin,
    residents: &Residents,
    deps: &ResidentDeps<'_>,
) -> Wanted {
    let is_absent = |player: &PlayerId| !residents.table().has_player(*player);
    // A session with a view has its player here, which saves looking most of them up.
    let sessions =
        deps.sessions.iter().filter(|(_, session)| session.view().is_none() && counts(session));
    let players = sessions.map(|(player, _)| *player).chain(admin.awaited_players());
    let players = players.chain(residents.login_checks().players());
    Wanted {
        by_session_or_admin: players.filter(is_absent).collect(),
        by_letter: deps.mail.waiting().awaited_players().filter(is_absent).collect(),
    }
}

/// Inside a tick, acts on what the loads have found. Returns the offline players who are in the world for
/// this tick alone, to get their mail or their admin requests.
pub fn finish_loads(
    admin: &mut Admin,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Vec<PlayerId> {
    checks::answer_without_loads(residents, deps);
    let mut all_found = residents.loader_mut().take_found(deps.cx.now_us());
    let kept = residents.loader_mut().take_kept_records();
    if !kept.is_empty() {
        let wanted = wanted(|_| true, admin, residents, deps);
        for (player, record) in kept {
            if wanted.by_session_or_admin.contains(&player) || wanted.by_letter.contains(&player) {
                all_found.push((player, Found::Offline(Box::new(record))));
            }
        }
    }
    let mut visiting = Vec::new();
    for (player, found) in all_found {
        // A login's check only reads, so it wakes nobody.
        if checks::answer_from_load(player, &found, residents, deps)
            && !deps.sessions.contains(player)
            && !admin.awaited_players().any(|awaited| awaited == player)
            && !deps.mail.waiting().awaits(player)
        {
            continue;
        }
        if vacancy::serve_admin(player, &found, admin, residents, deps) {
            // Whatever else waits for the player finds the new record.
            continue;
        }
        let suspect = residents.suspects().contains(player.into());
        match found {
            Found::Offline(record) if record.vacant && suspect => {
                bar(player, "is quarantined", admin, deps)
            }
            Found::Offline(record) if record.vacant => {
                vacancy::fill(player, *record, admin, residents, deps)
            }
            Found::Offline(record) if suspect => {
                deps.journal.delete(Key::Resting(player));
                quarantine_offline(player, *record, deps.cx, deps.journal);
            }
            Found::Offline(record) => match wake::wake(player, *record, admin, residents, deps) {
                Ok(for_one_tick) => visiting.extend(for_one_tick.then_some(player)),
                Err(why) => {
                    deps.cx.counts.bump(Count::Unreadable);
                    bar(player, &format!("cannot be read by this build: {why}"), admin, deps);
                }
            },
            Found::Quarantined(mut record) => {
                if hold_letters(player, &mut record, deps) {
                    deps.journal.put(Key::Quarantined(player.into()), Kind::Quarantined(*record));
                }
                bar(player, "is quarantined", admin, deps);
            }
            Found::Damaged => {
                deps.cx.counts.bump(Count::Unreadable);
                bar(player, "has a damaged record", admin, deps);
            }
            // A suspect with no record is one for whom `create` or `joined` panics.
            Found::Absent { born: false } if suspect => bar(player, "is quarantined", admin, deps),
            Found::Absent { born } => on_absent(player, born, admin, residents, deps),
            Found::Located { born, place } => on_located(player, born, place, residents, deps),
        }
    }
    visiting
}

/// Turns away everything that waits for a player who is here but cannot be woken.
fn bar(player: PlayerId, why: &str, admin: &mut Admin, deps: &mut ResidentDeps<'_>) {
    deps.sessions.refuse(player, DisconnectReason::Quarantined, deps.cx);
    let refused = outcome::Kind::Refused(refusal(Cause::Unfit, format!("player {player} {why}")));
    admin.turn_away(player, &refused, deps.cx);
    deps.router().bounce_waiting(player);
}

/// Sends back a player's waiting letters. A letter that is already on its way back, or is the answer to a
/// call, has nobody else to go to, and is kept in the record. Says whether the record changed.
fn hold_letters(player: PlayerId, record: &mut EntityRecord, deps: &mut ResidentDeps<'_>) -> bool {
    let before = record.held.len();
    for letter in deps.mail.waiting_mut().take_for(player) {
        if (letter.returned || letter.from == letter.to) && record.held.len() < MAX_HELD {
            record.held.push(letter);
        } else {
            deps.router().bounce(letter);
        }
    }
    record.held.len() > before
}

/// The zone has no record of the player. A first login makes one. Letters go on to ask the directory.
fn on_absent(
    player: PlayerId,
    born: bool,
    admin: &mut Admin,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    if !born
        && !deps.cx.is_instance()
        && let Some(birth) = deps.sessions.get(player).and_then(Session::birth)
    {
        wake::create(player, birth.clone(), EntityRecord::default(), residents, deps);
        // Only a refusal or a full zone leaves the player unborn, and that has detached their session.
        if deps.journal.is_unconfirmed(Key::Born(player)) {
            return;
        }
    }
    if deps.sessions.get(player).is_some_and(|session| session.wants_load(deps.cx.now_us())) {
        deps.sessions.detach(player, Some(down::Kind::NotHere(true)), deps.cx);
    }
    admin.turn_away(player, &outcome::Kind::Absent(born), deps.cx);
    if deps.mail.waiting().awaits(player) {
        residents.loader_mut().locate(player, born, deps.cx);
    }
}

/// Sends an absent player's letters where the directory says, or back.
fn on_located(
    player: PlayerId,
    born: bool,
    place: Option<Place>,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    let layout = deps.cx.info.layout();
    match place.filter(|place| layout.has(place.zone) || place.zone.instance().is_some()) {
        Some(Place { zone, .. })
            if zone != deps.cx.zone && !deps.peers.instances().is_gone(zone) =>
        {
            deps.router().forward_waiting(player, zone);
        }
        // The player has left, and the zone that has them has yet to write the directory.
        Some(place) if born || place.moves > 0 => {
            residents.loader_mut().pause(player, deps.cx.now_us())
        }
        _ => deps.router().bounce_waiting(player),
    }
}
