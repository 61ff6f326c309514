//! Tells the game when a player logs in, gets a client and loses it.
//!
//! The login for which `connected` last ran is saved with the player. So the two hooks alternate in what is
//! stored, through handoffs and crashes.

use zoneweave::PlayerId;
use zoneweave_proto::down;

use super::{Player, ResidentTable, admitted_login};
use crate::zone::context::Context;
use crate::zone::merge_join::MergeJoin;
use crate::zone::sessions::{Session, Sessions};
use crate::zone::world::AnyWorld;

/// Inside a tick, after the sessions are settled and before their commands run.
pub fn update_presence(
    table: &mut ResidentTable,
    sessions: &mut Sessions,
    world: &mut dyn AnyWorld,
    cx: &mut Context,
) {
    let (mut refused, mut attached) = (Vec::new(), MergeJoin::new(sessions.iter()));
    for (id, player) in table.players_mut() {
        let session = attached.get(id);
        let login = match session {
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
        let Some(session) = session else { continue };
        match log_in(*id, player, session, world) {
            Ok(()) => {
                player.set_connected(login);
                world.set_connected((*id).into(), true);
            }
            Err(refusal) => refused.push((*id, refusal)),
        }
    }
    for (id, refusal) in refused {
        sessions.detach(id, Some(refusal), cx);
    }
}

/// Runs `logged_in`, unless it has run for this login. The error is what to tell the session.
fn log_in(
    id: PlayerId,
    player: &mut Player,
    session: &Session,
    world: &mut dyn AnyWorld,
) -> Result<(), down::Kind> {
    if player.account().is_new_login(session.login())
        && let Some(claims) = session.claims()
    {
        let login = admitted_login(id, claims, session, world.entity(id.into()), world)?;
        player.account_mut().note_logged_in(session.login());
        world.logged_in(&login);
    }
    Ok(())
}

/// Runs `disconnected`, unless it has run since `connected` last did.
pub fn disconnect(id: PlayerId, player: &mut Player, world: &mut dyn AnyWorld) {
    if player.connected().is_some() {
        player.set_connected(None);
        world.set_connected(id.into(), false);
    }
}
