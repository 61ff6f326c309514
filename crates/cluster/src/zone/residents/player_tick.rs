//! The players' share of a tick: their sessions, their commands, their inputs, and their linger time.

use zoneweave::{EntityId, Game, PlayerId, Rect, Return, Tick};
use zoneweave_engine::EntityExt;
use zoneweave_wire::DisconnectReason;

use super::ResidentTable;
use super::presence::disconnect;
use crate::Count;
use crate::zone::context::Context;
use crate::zone::mail::Arrival;
use crate::zone::merge_join::MergeJoin;
use crate::zone::persistence::Journal;
use crate::zone::sessions::{InputBuffers, Sessions, superseded};
use crate::zone::world::{AnyWorld, GameWorld};

/// The most time that a player makes up: that of the way here, and of the wait for a session.
const MAX_MADE_UP_MS: u64 = 2 * Arrival::CATCH_UP_MS;

/// Detaches the sessions that have timed out, are barred, or that their player's saved session number fences.
/// The rest keep their players from going offline.
pub fn settle_sessions(
    table: &mut ResidentTable,
    sessions: &mut Sessions,
    world: &mut dyn AnyWorld,
    cx: &mut Context,
) {
    let (mut ended, mut players) = (Vec::new(), MergeJoin::new(table.players_mut()));
    for (&id, session) in sessions.iter() {
        if session.has_timed_out(cx.now_us()) {
            ended.push((id, None));
        }
        let Some(player) = players.get(&id) else { continue };
        if let Some(refusal) = player.account().refusal(session.login()) {
            ended.push((id, Some(refusal)));
            continue;
        }
        if session.number() < player.session() {
            ended.push((id, Some(superseded(session.number(), player.login()))));
            continue;
        }
        player.on_heard(session.heard_us(), cx);
        if session.number() > player.session() {
            player.adopt_session(session, cx);
            world.mark_dirty(id.into());
        }
    }
    for (id, last_message) in ended {
        sessions.detach(id, last_message, cx);
    }
}

/// A client that has sent a command that cannot be decoded is disconnected.
pub fn run_commands(
    table: &mut ResidentTable,
    sessions: &mut Sessions,
    lockstep: bool,
    world: &mut dyn AnyWorld,
    journal: &mut Journal,
    cx: &mut Context,
) {
    let mut malformed = Vec::new();
    for (&id, session) in sessions.iter_mut() {
        if session.commands().has_commands()
            && let Some(player) = table.player_mut(id)
        {
            let (commands, cursor) = (session.commands_mut(), player.cursor_mut());
            if commands.run(id.into(), cursor, lockstep, world, journal, cx).is_err() {
                malformed.push(id);
            }
        }
    }
    for id in malformed {
        sessions.refuse(id, DisconnectReason::Malformed, cx);
    }
}

/// Gives every visible player one input, or one for each tick that they are behind. Those who stand in an
/// `unheard` area wait, and make up the ticks later.
pub fn run_inputs<G: Game>(
    table: &mut ResidentTable,
    sessions: &Sessions,
    inputs: &mut InputBuffers<G>,
    unheard: &[Rect],
    world: &mut GameWorld<G>,
    cx: &mut Context,
) {
    let now = world.tick();
    let earliest = now - cx.info.ticks(MAX_MADE_UP_MS);
    let (mut expected, mut missed, mut sessions) = (0, 0, MergeJoin::new(sessions.iter()));
    for (id, player) in table.players_mut() {
        let (session, id) = (sessions.get(id), EntityId::from(*id));
        if !world.is_visible(id) {
            player.stop_waiting();
            continue;
        }
        if session.is_none() && player.awaits_session(cx.now_us()) {
            continue;
        }
        let behind = if player.stop_waiting() { world.engine().entity(id) } else { None };
        let first = behind.map_or(now, |entity| earliest.max(entity.stepped() + 1));
        let holds = |area: &Rect| {
            world.engine().entity(id).is_some_and(|entity| area.contains(entity.body().pos))
        };
        let awaits_ghosts = unheard.iter().any(holds);
        for tick in first.0..now.0 + 1 {
            player.set_suspended(awaits_ghosts || world.is_suspended(id));
            if player.is_suspended() {
                break;
            }
            let choose = || inputs.choose(world.game(), Tick(tick), player.inputs_mut(), session);
            let chosen = world.engine().public_world().hook_monitor().watch(id, choose);
            if session.is_some() && player.inputs().is_active() {
                (expected, missed) = (expected + 1, missed + u64::from(chosen.seen.is_none()));
            }
            world.engine_mut().input(id, Tick(tick), &chosen.input, chosen.seen);
        }
    }
    cx.counts.add(Count::Input, expected);
    cx.counts.add(Count::InputMissed, missed);
}

/// Consumes spectators' inputs. They move nothing, but a client steers its clock by their acks.
pub fn run_spectator_inputs<G: Game>(
    spectators: &[PlayerId],
    table: &mut ResidentTable,
    sessions: &Sessions,
    inputs: &mut InputBuffers<G>,
    world: &GameWorld<G>,
) {
    for &id in spectators {
        let state = table.player_mut(id).expect("a spectator is a resident").inputs_mut();
        let choose = || _ = inputs.choose(world.game(), world.tick(), state, sessions.get(id));
        world.engine().public_world().hook_monitor().watch(id.into(), choose);
    }
}

/// Tells the game of the players whose linger time is over, and returns them: they are to go offline at
/// the end of the tick. Nobody goes offline in an instance, which sends them home instead.
pub fn dismiss_lingerers(
    table: &mut ResidentTable,
    world: &mut dyn AnyWorld,
    cx: &Context,
) -> Vec<PlayerId> {
    let over = table.players().filter(|(_, player)| player.has_lingered_out(cx.now_us()));
    let over: Vec<_> =
        over.map(|(id, _)| *id).filter(|&id| !world.is_suspended(id.into())).collect();
    for &id in &over {
        if cx.is_instance() {
            world.dismiss(id.into(), Return::Silent)
        } else {
            disconnect(id, table.player_mut(id).expect("the player is in the table"), world);
            world.left(id.into())
        }
    }
    if cx.is_instance() { Vec::new() } else { over }
}
