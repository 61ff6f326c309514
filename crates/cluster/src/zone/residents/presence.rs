//! Tells the game when a player gets a client and loses it.
//!
//! The login for which `connected` last ran is saved with the player. So the two hooks alternate in what is
//! stored, through handoffs and crashes.

use zoneweave::PlayerId;

use super::{Player, ResidentTable};
use crate::zone::context::Context;
use crate::zone::merge_join::MergeJoin;
use crate::zone::sessions::Sessions;
use crate::zone::world::AnyWorld;

/// Inside a tick, after the sessions are settled and before their commands run.
pub fn update_presence(
    table: &mut ResidentTable,
    sessions: &Sessions,
    world: &mut dyn AnyWorld,
    cx: &Context,
) {
    let mut sessions = MergeJoin::new(sessions.iter());
    for (id, player) in table.players_mut() {
        let login = match sessions.get(id) {
            Some(session) => Some(session.login()),
            None => player.connected().filter(|_| player.may_reconnect(cx.now_us())),
        };
        // A player who is in a zone of the grid and unseen is offline, and is here for one tick.
        if login == player.connected()
            || world.is_suspended((*id).into())
            || !(cx.is_instance() || world.is_visible((*id).into()))
        {
            continue;
        }
        disconnect(*id, player, world);
        if login.is_some() {
            player.set_connected(login);
            world.set_connected((*id).into(), true);
        }
    }
}

/// Runs `disconnected`, unless it has run since `connected` last did.
pub fn disconnect(id: PlayerId, player: &mut Player, world: &mut dyn AnyWorld) {
    if player.connected().is_some() {
        player.set_connected(None);
        world.set_connected(id.into(), false);
    }
}
