//! Gates and rafts that `predict_in` sees cause no correction. With `--nocapture`, the tests print what they measure.

use zoneweave::{EntityId, Instance, Mode, Tick, Vec3, ZoneId};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::solids::{GATE_HALF_MM, GATE_SHUT, RAFT};
use crate::lab::watching::{player, run_commands};
use crate::lab::{Act, Input, Lab, Life, NATIVES, STEP_MM, at, ms, secs, spawn, walk};

const SHUT: Act = Act::SetHealth(GATE_SHUT);

/// A player so many metres east, near a border that is 256 m east.
fn arrive(link: &str, metres: i32) -> (Cluster<Lab>, ClientId) {
    let mut cluster = Cluster::new(Plan::new().zones(2, 1).nodes(2).link(link));
    let client = cluster.join(1, &format!("{metres},100"));
    cluster.run(secs(3));
    (cluster, client)
}

/// A player in the middle of an instance, 128 m east and north.
fn enter(mode: Mode) -> (Cluster<Lab>, ClientId) {
    let (mut cluster, client) = arrive("rtt=150ms", 100);
    let mut recipe = Instance::new("yard", 2);
    recipe.mode = mode;
    cluster.command(client, &Act::Enter(recipe));
    assert!(cluster.run_until(secs(10), |cluster| cluster.client(client).visit().is_some()));
    cluster.run(secs(1));
    (cluster, client)
}

fn place(cluster: &mut Cluster<Lab>, client: ClientId, pos: Vec3, first: Vec<Act>) -> EntityId {
    let id = spawn(cluster, client, pos, Life::Durable, first);
    cluster.run(secs(1));
    id
}

/// A gate that is shut for two seconds, and then open for one.
fn swinging() -> Vec<Act> {
    let open_later = Act::After(2000, Box::new(Act::SetHealth(0)));
    vec![Act::Every(90, vec![SHUT, open_later])]
}

#[derive(Debug)]
struct Walk {
    corrections: u64,
    missed: u64,
    /// The ticks in which the gate stopped the player.
    blocked: u32,
    /// How often the player got from one side of the gate to the other.
    passes: u32,
}

/// Walks to and fro through a gate, turning 3 m past it.
fn pace(cluster: &mut Cluster<Lab>, client: ClientId, gate: Vec3, seconds: u64) -> Walk {
    let mut x = 1;
    cluster.script(client, move |sight| {
        let past_mm = sight.me.body.pos.x - gate.x;
        if past_mm.abs() > GATE_HALF_MM + 3000 {
            x = -past_mm.signum() as i8;
        }
        Input { x, y: 0, pulse: false }
    });
    cluster.run(ms(100));
    let (before, mut blocked, mut passes) = (cluster.client(client).stats(), 0, 0);
    let mut was_east = false;
    for _ in 0..seconds * 30 {
        cluster.run(secs(1) / 30);
        let body = cluster.client(client).me().unwrap().body;
        blocked += u32::from(body.vel == Vec3::ZERO);
        passes += u32::from(std::mem::replace(&mut was_east, body.pos.x > gate.x) != was_east);
    }
    let stats = cluster.client(client).stats();
    assert_eq!(stats.hash_mismatches, 0);
    let (corrections, missed) =
        (stats.corrections - before.corrections, stats.inputs_missed - before.inputs_missed);
    let walk = Walk { corrections, missed, blocked, passes };
    println!("{walk:?}");
    walk
}

#[track_caller]
fn assert_stands_at(cluster: &Cluster<Lab>, gate: Vec3) {
    let gap_mm = gate.x - GATE_HALF_MM - cluster.entity(player(1)).unwrap().1.body().pos.x;
    assert!((0..STEP_MM).contains(&gap_mm), "{gap_mm} mm before the gate");
}

#[test]
fn walking_into_a_shut_gate_causes_no_correction_on_either_side_of_a_border() {
    for gate in [at(254, 100), at(258, 100), at(262, 100)] {
        let (mut cluster, client) = arrive("rtt=150ms", 250);
        place(&mut cluster, client, gate, vec![SHUT]);
        let walk = pace(&mut cluster, client, gate, 4);
        assert!(walk.corrections == 0 && walk.blocked > 40, "{walk:?}");
        assert_stands_at(&cluster, gate);
    }
}

#[test]
fn nor_does_one_that_opens_and_shuts_even_past_the_rewind_limit() {
    for (link, gate) in [("rtt=150ms", 100), ("rtt=150ms", 257), ("rtt=250ms", 100)] {
        let (mut cluster, client) = arrive(link, gate - 4);
        place(&mut cluster, client, at(gate, 100), swinging());
        let walk = pace(&mut cluster, client, at(gate, 100), 15);
        assert!(walk.corrections == 0 && walk.blocked > 20 && walk.passes > 3, "{link}: {walk:?}");
    }
}

#[test]
fn a_gate_that_shuts_sooner_than_the_client_can_hear_is_corrected() {
    let (mut cluster, client) = arrive("rtt=900ms", 96);
    place(&mut cluster, client, at(100, 100), swinging());
    assert!(pace(&mut cluster, client, at(100, 100), 15).corrections > 0);
}

#[test]
fn under_loss_and_a_short_budget_a_gate_adds_few_corrections() {
    for (link, crowd, unheard) in [("rtt=150ms,loss=10%", 0, 2), ("rtt=100ms,rate=64kbit", 150, 0)]
    {
        let (mut cluster, client) = arrive("rtt=100ms", 96);
        place(&mut cluster, client, at(100, 100), swinging());
        let fidget = vec![Act::Every(1, vec![Act::Wander(20)])];
        let fidgeter = |n| Act::Spawn(at(95 + n % 10, 98 + n % 4), Life::Transient, fidget.clone());
        run_commands(&mut cluster, client, (0..crowd).map(fidgeter));
        cluster.set_link(client, link);
        cluster.run(secs(6));
        let walk = pace(&mut cluster, client, at(100, 100), 15);
        assert!(walk.corrections <= walk.missed + unheard && walk.blocked > 20, "{link}: {walk:?}");
    }
}

#[test]
fn a_gate_stays_shut_while_its_zone_moves_and_recovers() {
    let (mut cluster, client) = arrive("rtt=150ms", 96);
    place(&mut cluster, client, at(100, 100), vec![SHUT]);
    walk(&mut cluster, client, 1, 0);
    cluster.run(secs(2));
    for stop in [Cluster::drain, Cluster::kill] {
        cluster.add_node();
        let node = cluster.node_of(ZoneId::at(0, 0)).unwrap();
        stop(&mut cluster, node);
        cluster.run(secs(6));
        assert_ne!(cluster.node_of(ZoneId::at(0, 0)), Some(node));
        assert_stands_at(&cluster, at(100, 100));
    }
}

#[test]
fn so_does_a_gate_over_the_border_of_a_zone_that_moves_or_recovers() {
    let gate = at(257, 100);
    // A gate that the player spawned so near the border would stay in their zone.
    NATIVES.set(vec![(gate, Tick(0), SHUT)]);
    for (nodes, late_ms, kills) in [(2, 0, false), (2, 200, false), (2, 0, true), (1, 0, true)] {
        let mut cluster = Cluster::new(Plan::new().zones(2, 1).nodes(nodes).link("rtt=150ms"));
        let client = cluster.join(1, "253,100");
        walk(&mut cluster, client, 1, 0);
        cluster.run(secs(3));
        let (node, before) =
            (cluster.node_of(ZoneId::at(0, 0)).unwrap(), cluster.client(client).stats());
        cluster.add_node();
        if kills {
            cluster.kill(node)
        } else {
            cluster.drain(node)
        }
        assert!(cluster.run_until(secs(10), |cluster| {
            cluster.isolate_zone(ZoneId::at(1, 0), ms(late_ms));
            cluster.node_of(ZoneId::at(0, 0)).is_some_and(|owner| owner != node)
        }));
        cluster.run(secs(3));
        assert_stands_at(&cluster, gate);
        assert!(kills || cluster.client(client).stats().corrections == before.corrections);
    }
}

#[test]
fn a_gate_in_an_unloaded_zone_stops_a_player_who_runs_or_teleports_to_it() {
    let gate = at(769, 100);
    NATIVES.set(vec![(gate, Tick(0), SHUT)]);
    for start in [at(768, 100) - Vec3::new(100, 0, 0), at(630, 100)] {
        let plan = Plan::new().zones(5, 1).nodes(2).always_loaded(0).unload_after(secs(1));
        let mut cluster = Cluster::new(plan.link("rtt=150ms"));
        let client = cluster.join(1, "760,100");
        cluster.run(secs(1));
        cluster.command(client, &Act::Teleport(at(10, 100)));
        assert!(cluster.run_until(secs(30), |cluster| !cluster.is_loaded(ZoneId::at(3, 0))));
        walk(&mut cluster, client, 1, 0);
        cluster.command(client, &Act::Teleport(start));
        cluster.run(secs(1));
        let before = cluster.client(client).stats().corrections;
        cluster.run(secs(2 + u64::from(gate.x.abs_diff(start.x)) / 5000));
        assert_stands_at(&cluster, gate);
        assert_eq!(cluster.client(client).stats().corrections, before);
    }
}

#[test]
fn gates_are_predicted_in_every_mode_of_an_instance() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, client) = enter(mode);
        place(&mut cluster, client, at(132, 128), swinging());
        let walk = pace(&mut cluster, client, at(132, 128), 10);
        assert!(
            walk.corrections == 0 && walk.blocked > 10 && walk.passes > 1,
            "{mode:?}: {walk:?}"
        );
    }
}

#[test]
fn stepping_on_and_off_a_turning_raft_is_predicted_and_drawn_on_its_deck() {
    let (mut cluster, client) = arrive("rtt=150ms", 250);
    let handoffs = cluster.client(client).stats().handoffs;
    ride_a_raft(&mut cluster, client, at(232, 102));
    assert!(cluster.client(client).stats().handoffs > handoffs);
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, client) = enter(mode);
        ride_a_raft(&mut cluster, client, at(110, 130));
    }
}

/// A raft comes from `start` and takes the player up, who walks about on it and then off it.
fn ride_a_raft(cluster: &mut Cluster<Lab>, client: ClientId, start: Vec3) {
    let sail = vec![
        Act::SetHealth(RAFT),
        Act::SetVel(Vec3::new(150, 0, 0)),
        Act::Every(1, vec![Act::Push(0)]),
    ];
    let before = cluster.client(client).stats();
    let raft = place(cluster, client, start, sail);
    assert!(cluster.run_until(secs(4), |cluster| cluster.client(client).ride().is_some()));
    walk(cluster, client, 1, 0);
    cluster.run(ms(500));
    walk(cluster, client, 0, 0);
    cluster.run(ms(500));
    for _ in 0..200 {
        cluster.run(ms(20));
        let (own, ride) =
            (cluster.client(client), cluster.entity(player(1)).map(|own| own.1.ride()));
        // The player is in no zone during a handoff.
        let Some(ride) = ride.map(Option::unwrap) else { continue };
        let drawn = own.others().find(|other| other.id == raft).unwrap();
        let place = drawn.pos + drawn.deck().unwrap().to_world(ride.pos);
        assert!(own.drawn_position().unwrap().within(5, place));
        assert!(own.ride().unwrap().pos.within(5, ride.pos));
        assert_eq!((own.me().unwrap().ride, own.me().unwrap().body.pos), (Some(ride), place));
    }
    walk(cluster, client, 0, 1);
    cluster.run(secs(4));
    let stats = cluster.client(client).stats();
    assert_eq!(
        (cluster.client(client).ride(), cluster.entity(player(1)).unwrap().1.ride()),
        (None, None)
    );
    assert_eq!((stats.corrections, stats.hash_mismatches), (before.corrections, 0));
}
