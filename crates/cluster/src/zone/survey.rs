//! Says where a zone's players are, for the live map. It only reads, and only when asked.

use zoneweave::{Game, PlayerId, Rng};
use zoneweave_proto::{PlayerPosition, PlayerQuery};

use super::ZoneMachine;

const MAX_NAME_BYTES: usize = 64;

impl<G: Game> ZoneMachine<G> {
    /// The players that the request picks, the closest matches first. An instance is not on the map.
    pub fn query_players(&self, request: &PlayerQuery) -> Vec<PlayerPosition> {
        let (find, number) = (request.find.to_lowercase(), request.find.parse().ok());
        let sight = |&player: &PlayerId| {
            if !Rng::new(player.0).bits().is_multiple_of(request.one_in.max(1).into()) {
                return None;
            }
            let entity = self.world.entity(player.into())?;
            let name = self.game.player_name(entity).unwrap_or_default();
            let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
            let found =
                find.is_empty() || number == Some(player.0) || name.to_lowercase().contains(&find);
            found.then(|| PlayerPosition {
                player: player.0,
                zone: self.zone.0,
                x_mm: entity.body().pos.x,
                y_mm: entity.body().pos.y,
                name: name.into(),
                lingering: !self.is_online(player),
            })
        };
        let mut found: Vec<_> =
            self.players.keys().filter(|_| self.lodge.is_none()).filter_map(sight).collect();
        if !find.is_empty() {
            found.sort_by_key(|one| (Some(one.player) != number, one.name.len()));
        }
        found.truncate(request.most as usize);
        found
    }
}
