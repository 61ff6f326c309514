//! One frame as the page gets it, in metres and turns. `page/arena.d.ts` has the same shapes.

use serde_json::{Value, json};
use zoneweave::{Angle, Mode, Other, Vec3};
use zoneweave_arena::{Arena, Event, Public, Weapon};
use zoneweave_client::{Client, ClientEvent, Stats, Status};

/// The page's Prediction and Smoothing switches. They change only where things are drawn.
#[derive(Clone, Copy)]
pub struct Drawing {
    pub prediction: bool,
    pub smoothing: bool,
}

pub fn metres(pos: Vec3) -> [f64; 2] {
    [pos.x, pos.y].map(|mm| f64::from(mm) / 1000.0)
}

fn turns(angle: Angle) -> f64 {
    f64::from(angle.0) / 65_536.0
}

pub fn describe(client: &mut Client<Arena>, drawing: Drawing) -> Value {
    let events: Vec<_> = std::iter::from_fn(|| client.next_event()).filter_map(event).collect();
    let others: Vec<_> = client.others().map(|seen| other(client, seen, drawing)).collect();
    let (status, reason) = match client.status() {
        Status::Playing => ("playing", None),
        Status::Reconnecting => ("reconnecting", None),
        Status::Disconnected(reason) => ("disconnected", Some(reason.to_string())),
        _ => ("connecting", None),
    };
    let world = client.world().map(|world| world.layout()).map(|layout| {
        json!({ "size": metres(layout.bounds().max), "zone": layout.zone_size_mm() / 1000 })
    });
    json!({
        "status": status,
        "reason": reason,
        "queuePlace": client.queue_place(),
        "world": world,
        "zone": client.zone().map(|zone| zone.to_string()),
        "duel": duel(client),
        "node": client.node(),
        "me": me(client, drawing),
        "others": others,
        "events": events,
        "stats": stats(client.stats()),
    })
}

fn duel(client: &Client<Arena>) -> Option<Value> {
    let (visit, state) = (client.visit()?, client.me()?.private.duel?);
    Some(
        json!({ "state": lower(state), "mode": lower(visit.mode), "starting": visit.start.is_some() }),
    )
}

fn lower(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn me(client: &Client<Arena>, drawing: Drawing) -> Option<Value> {
    let (me, server) = (client.me()?, client.server_position()?);
    let at = match drawing {
        Drawing { prediction: false, .. } => server,
        Drawing { smoothing: false, .. } => me.body.pos,
        _ => client.drawn_position()?,
    };
    let player = me.public.player()?;
    let fired = [me.predicted.blaster_fired, me.predicted.rifle_fired];
    let is_avatar = client.visit().is_some_and(|at| at.mode != Mode::State && at.slot.is_some());
    Some(json!({
        "id": me.id.to_string(),
        "at": metres(at),
        "name": player.name,
        "health": player.health,
        "aim": turns(player.aim),
        "predicted": metres(me.body.pos),
        "server": metres(server),
        "coins": (!is_avatar).then_some(me.private.coins),
        "fired": fired.map(|tick| tick.map(|tick| tick.0)),
    }))
}

fn other(client: &Client<Arena>, other: Other<'_, Arena>, drawing: Drawing) -> Value {
    let raw = client.server_position_of(other.id).filter(|_| !drawing.smoothing);
    let (id, at) = (other.id.to_string(), metres(raw.unwrap_or(other.pos)));
    match other.public {
        Public::Player(player) => json!({
            "kind": "player",
            "id": id,
            "at": at,
            "name": player.name,
            "health": player.health,
            "aim": turns(player.aim),
        }),
        Public::Bolt => json!({ "kind": "bolt", "at": at, "aim": turns(Angle::of(other.vel)) }),
        Public::Pile { coins } => json!({ "kind": "pile", "at": at, "coins": coins }),
    }
}

fn event(event: ClientEvent<Arena>) -> Option<Value> {
    let blow = |kind: &str, [attacker, victim]: [zoneweave::EntityId; 2], damage: u8| {
        let (attacker, victim) = (attacker.to_string(), victim.to_string());
        json!({ "kind": kind, "attacker": attacker, "victim": victim, "damage": damage })
    };
    Some(match event {
        ClientEvent::Event { event, .. } => match event {
            Event::Shot { weapon: Weapon::Blaster, .. } => return None,
            Event::Shot { from, to, .. } => {
                json!({ "kind": "beam", "from": metres(from), "to": metres(to) })
            }
            Event::Hit { attacker, victim, weapon } => {
                blow("hit", [attacker, victim], weapon.damage())
            }
            Event::Died { attacker, victim } => blow("died", [attacker, victim], 0),
            Event::ChallengeOver { .. } => return None,
            Event::Challenge { room, mode, .. } => {
                json!({ "kind": "challenge", "room": room, "mode": lower(mode) })
            }
        },
        ClientEvent::Handoff(_) => json!({ "kind": "handoff" }),
        ClientEvent::Returned(why) => json!({ "kind": "returned", "why": lower(why) }),
        ClientEvent::Resumed => json!({ "kind": "resumed" }),
        ClientEvent::Resynced => json!({ "kind": "resynced" }),
        _ => return None,
    })
}

fn stats(stats: Stats) -> Value {
    json!({
        "roundTripMs": stats.round_trip.as_secs_f64() * 1000.0,
        "lossUp": stats.loss_up,
        "lossDown": stats.loss_down,
        "bytesUp": stats.bytes_up,
        "bytesDown": stats.bytes_down,
        "pendingInputs": stats.pending_inputs,
        "corrections": stats.corrections,
        "handoffs": stats.handoffs,
        "resumesDelta": stats.resumes_delta,
        "resumesFull": stats.resumes_full,
        "hashMismatches": stats.hash_mismatches,
    })
}
