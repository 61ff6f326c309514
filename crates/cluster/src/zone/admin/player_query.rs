//! Says where a zone's players are, for the live map. It only reads, and only when asked.

use zoneweave::{PlayerId, Rng};
use zoneweave_proto::{PlayerPosition, PlayerQuery};

use crate::zone::context::Context;
use crate::zone::residents::ResidentTable;
use crate::zone::sessions::Sessions;
use crate::zone::world::AnyWorld;

const MAX_NAME_BYTES: usize = 64;

/// The players that the query picks, the closest matches first.
pub fn query_players(
    query: &PlayerQuery,
    table: &ResidentTable,
    sessions: &Sessions,
    world: &dyn AnyWorld,
    cx: &Context,
) -> Vec<PlayerPosition> {
    let (find, number) = (query.find.to_lowercase(), query.find.parse().ok());
    let position = |player: PlayerId| {
        if !Rng::new(player.0).bits().is_multiple_of(query.one_in.max(1).into()) {
            return None;
        }
        let pos = world.entity(player.into())?.body().pos;
        let mut name = world.player_name(player.into()).unwrap_or_default();
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        let matches =
            find.is_empty() || number == Some(player.0) || name.to_lowercase().contains(&find);
        matches.then(|| PlayerPosition {
            player: player.0,
            zone: cx.zone.0,
            x_mm: pos.x,
            y_mm: pos.y,
            name,
            lingering: !table.is_online(player, sessions),
        })
    };
    let mut found: Vec<_> = table.players().filter_map(|(player, _)| position(*player)).collect();
    if !find.is_empty() {
        found.sort_by_key(|one| (Some(one.player) != number, one.name.len()));
    }
    found.truncate(query.most as usize);
    found
}
