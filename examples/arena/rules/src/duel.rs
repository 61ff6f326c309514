//! Duels: two players in a small maze of their own, until one is killed. No coins are at stake.
//!
//! The rules are the same in every mode, and the weapons are those of the open world. In rollback
//! and lockstep a player takes in only their name, and brings back only the result.

use zoneweave::{AvatarRules, Entity, EntityId, Instance, Mode, Spawn, Vec3, Zone};

use crate::{Arena, Duel, Event, Mail, Player, Public, Reply, health, shield};

const SIZE_M: u32 = 48;
/// How long both stay after the end, to see it.
const AFTERMATH_MS: u64 = 1500;

/// No command goes to the avatar. Gifts come from the purse, which stays with the player's own
/// entity, and `Leave` works there too.
pub const AVATAR: AvatarRules<Arena> =
    AvatarRules { take_in, is_for_avatar: |_| false, bring_back };

fn take_in(_: &Arena, me: &mut Entity<Arena>) -> Spawn<Arena> {
    Spawn::new(Vec3::ZERO, Public::Player(Player::new(player_name(me))))
}

fn player_name(me: &Entity<Arena>) -> String {
    me.public().player().map(|player| player.name.clone()).unwrap_or_default()
}

fn bring_back(_: &Arena, _: &mut Zone<'_, Arena>, me: &mut Entity<Arena>, avatar: &Entity<Arena>) {
    let (record, result) = (me.private_mut(), avatar.private());
    record.duel = result.duel;
    record.wins += result.wins;
    record.losses += result.losses;
    record.abandoned += result.abandoned;
}

fn name(room: u64) -> String {
    format!("duel {room}")
}

/// Carries out `Duel`.
pub fn ask(
    zone: &mut Zone<'_, Arena>,
    me: &mut Entity<Arena>,
    (room, mode): (u64, Mode),
    challenge: bool,
) -> Reply {
    let mut recipe = Instance::new(name(room), 2);
    (recipe.size_m, recipe.mode, recipe.is_match) = (SIZE_M, mode, true);
    if me.predicted().dead || me.enter_instance(recipe).is_err() {
        return Reply::Busy;
    }
    if challenge {
        me.hidden_mut().challenge = Some(room);
        zone.broadcast(Event::Challenge { room, mode, name: player_name(me) });
    }
    Reply::Going
}

/// Carries out `Accept`.
pub fn accept(
    zone: &mut Zone<'_, Arena>,
    me: &mut Entity<Arena>,
    (room, mode): (u64, Mode),
) -> Reply {
    let reply = ask(zone, me, (room, mode), false);
    if reply == Reply::Going {
        zone.broadcast(Event::ChallengeOver { room });
    }
    reply
}

/// Carries out `Watch`.
pub fn watch(me: &mut Entity<Arena>, room: u64) -> Reply {
    if me.predicted().dead || me.spectate(name(room)).is_err() { Reply::Busy } else { Reply::Going }
}

/// Puts a player in their corner of the duel, at full health even if they were shot on the way.
pub fn line_up(arena: &Arena, me: &mut Entity<Arena>, state: Duel) {
    let far = arena.world.layout().bounds().max;
    let quarters = if me.visit().is_some_and(|visit| visit.slot == Some(0)) { 1 } else { 3 };
    me.body_mut().teleport(arena.maze.free_spot(far.scaled(quarters, 4)));
    health::restore(me);
    shield::lower(me);
    me.private_mut().duel = Some(state);
}

/// Whether a player may shoot and be shot: in the world always, and in a duel only while it is on.
pub fn is_fair_game(me: &Entity<Arena>) -> bool {
    me.private().duel.is_none_or(|duel| duel == Duel::Fighting)
}

/// Ends a duel whose other player has gone. It looks once a second.
pub fn look_for_rival(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let due = me.private().duel.is_some() && zone.tick().0.is_multiple_of(zone.world().ticks(1000));
    if due
        && zone.near(Vec3::ZERO, 2000 * SIZE_M as i32).all(|other| other.public.player().is_none())
    {
        me.private_mut().abandoned += 1;
        end(zone, me, Duel::Abandoned);
    }
}

/// A player has been killed in a duel.
pub fn lose(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>, winner: EntityId) {
    if zone.send(winner, Mail::Victory).is_ok() {
        me.private_mut().losses += 1;
    }
    end(zone, me, Duel::Lost);
}

/// Handles `Victory`, which reaches the winner even if they have already left the duel.
pub fn win(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    me.private_mut().wins += 1;
    end(zone, me, Duel::Won);
}

fn end(zone: &Zone<'_, Arena>, me: &mut Entity<Arena>, outcome: Duel) {
    if me.private().duel == Some(Duel::Fighting) {
        me.private_mut().duel = Some(outcome);
        me.wake_at(zone.tick() + zone.world().ticks(AFTERMATH_MS));
    }
}

/// A player is back in the world.
pub fn come_back(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    if me.private_mut().duel.take().is_some() {
        health::restore(me);
        shield::raise(me);
    }
    if let Some(room) = me.hidden_mut().challenge.take() {
        zone.broadcast(Event::ChallengeOver { room });
    }
}
