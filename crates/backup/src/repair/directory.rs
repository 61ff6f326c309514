//! Makes the directory lead to every player's body.
//!
//! The store accepts only an entry with more moves than the last. So where an entry is ahead of the
//! body, the body's count of moves is raised.

use std::collections::BTreeMap;

use zoneweave::{EntityId, PlayerId};
use zoneweave_cluster::records::Key;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Place, Request};

use super::FindingKind;
use super::copies::EntityCopy;
use super::working_copy::{WorkingCopy, entity_of_mut};

pub fn repair_directory(
    world: &mut WorkingCopy,
    bodies: &BTreeMap<EntityId, EntityCopy>,
    stored: Vec<(PlayerId, Place)>,
) {
    let stored = BTreeMap::from_iter(stored);
    let mut entries = stored.clone();
    apply_directory_writes(world, &mut entries);
    for (player, body) in bodies.iter().filter_map(|(id, body)| Some((id.player()?, body))) {
        let entry = repair_entry(world, player, body, entries.get(&player).copied());
        entries.insert(player, entry);
    }

    let mut lost: BTreeMap<_, _> = entries
        .iter()
        .filter(|(_, place)| place.moves > 0)
        .map(|(p, place)| (*p, *place))
        .collect();
    for ((zone, key), _) in world.records() {
        if let Key::Born(player) = key {
            lost.entry(player).or_insert(Place { zone, moves: 0 });
        }
    }
    for (player, place) in lost {
        if !bodies.contains_key(&player.into()) {
            world.report.players_without_body.push(player.0);
            // `admin repair` takes only a player whom the directory knows.
            entries.entry(player).or_insert(place);
        }
    }
    let changed = entries.into_iter().filter(|(player, place)| stored.get(player) != Some(place));
    world.requests.extend(changed.map(|(player, place)| Request::Place(player, place)));
}

/// Applies and deletes the zones' pending directory writes. If a zone made one later, it could
/// point the directory away from the copy that is kept.
fn apply_directory_writes(world: &mut WorkingCopy, entries: &mut BTreeMap<PlayerId, Place>) {
    let writes = world.records().filter_map(|(address, record)| match record {
        Kind::DirectoryWrite(write) => Some((address, *write)),
        _ => None,
    });
    for (address @ (zone, _), write) in writes.collect::<Vec<_>>() {
        let place = Place { zone, moves: write.moves };
        let entry = entries.entry(PlayerId(write.player)).or_insert(place);
        if entry.moves < place.moves {
            *entry = place;
        }
        world.set(address, None);
    }
}

/// Returns the entry that the player is to have.
fn repair_entry(
    world: &mut WorkingCopy,
    player: PlayerId,
    body: &EntityCopy,
    entry: Option<Place>,
) -> Place {
    let arrived = body.destination().map(|zone| Place { zone, moves: body.moves });
    // An entry that already names the destination can stay, unless that is an instance. An instance
    // may close without taking the player, and the entry could then not follow them back.
    if let Some(place) = arrived.filter(|to| entry == Some(*to) && to.zone.instance().is_none()) {
        return place;
    }
    // The entry of a player in the mail names the sender, and their arrival moves it on.
    let in_mail = u64::from(arrived.is_some());
    let mut place = Place { zone: body.holder(), moves: body.moves.saturating_sub(in_mail) };
    if let Some(ahead) = entry.filter(|entry| *entry != place && entry.moves >= place.moves) {
        place.moves = ahead.moves.saturating_add(1);
        let mut record = world.get(body.address).cloned();
        if let Some(saved) = record.as_mut().and_then(entity_of_mut) {
            saved.moves = place.moves.saturating_add(in_mail);
        }
        world.set(body.address, record);
    }
    // With no moves and no birth marker, a login there would make a second body.
    if place.moves == 0 && !body.vacant {
        world.set((place.zone, Key::Born(player)), Some(Kind::Born(player.0)));
    }
    let was = match entry {
        Some(entry) if entry == place || (arrived.is_some() && entry.moves < body.moves) => {
            return place;
        }
        Some(Place { zone, moves }) => format!("named zone {zone} with {moves} moves"),
        None => "was missing".into(),
    };
    let text = format!("the entry of player {player} {was}, and leads to zone {}", place.zone);
    match entry.is_some() && entry == arrived {
        true => world.note(FindingKind::Directory, text),
        false => world.violation(FindingKind::Directory, text),
    }
    place
}
