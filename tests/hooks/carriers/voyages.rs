//! A ship full of riders that sails in circles around the corner of four zones.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use zoneweave::{EntityId, Other, Rng, Vec3};
use zoneweave_testkit::{ClientId, Cluster, Faults, Plan, Workload, simulate};

use super::sea::*;
use crate::puppet::*;

const CORNER: Vec3 = at(256, 256);

struct Voyage {
    ship: EntityId,
    /// Each with their place on the deck. Once they [stroll](Voyage::stroll), every other one walks along it.
    crew: Vec<(ClientId, EntityId, Vec3)>,
    cargo: EntityId,
}

impl Voyage {
    /// At 10 m/s and 38 degrees a second, a circle has a radius of 15 m and takes 9.4 s.
    fn start(stage: &mut Stage, riders: i32) -> Voyage {
        let berth = CORNER - at(0, 15);
        let captain = join_at(stage, 1, berth);
        let ship = build(stage, captain, berth);
        let cargo = stow(stage, captain, ship, at(-11, 0));
        let board = |n: i32| {
            let client = if n == 0 { captain } else { stage.join(n as u64 + 1, "256") };
            let place = at(n % 5 * 3 - 6, n / 5 * 4 - 6);
            let orders = [Order::Teleport(berth), Order::Board(ship, place)];
            orders.into_iter().for_each(|one| _ = stage.client_mut(client).command(&Act::Sea(one)));
            (client, player(n as u64 + 1), place)
        };
        let crew: Vec<_> = (0..riders).map(board).collect();
        let is_aboard =
            |stage: &mut Stage| crew.iter().all(|one| carrier_of(stage, one.1) == Some(ship));
        assert!(stage.run_until(secs(5), is_aboard));
        sail(stage, captain, ship, 232, 333);
        stage.run(secs(1));
        Voyage { ship, crew, cargo }
    }

    fn stroll(&self, stage: &mut Stage) {
        for (client, ..) in self.crew.iter().skip(1).step_by(2) {
            stage.script(*client, |sight| if sight.tick.0 % 30 < 15 { 100 } else { -100 });
        }
    }

    /// The farthest that any client draws any rider from their place, in millimetres. Those who stroll may be
    /// `stroll_mm` along the deck from it.
    fn worst_error(&self, stage: &Stage, stroll_mm: f64) -> f64 {
        let mut worst = 0.0_f64;
        for &(viewer, me, _) in &self.crew {
            let client = stage.client(viewer);
            let ship = client.other(self.ship).expect("a rider sees the ship");
            for (index, &(_, id, place)) in self.crew.iter().enumerate() {
                let drawn = if id == me {
                    client.drawn_position()
                } else {
                    client.other(id).map(|o| o.pos)
                };
                let (along, across) = on_deck(&ship, drawn.expect("a rider sees every other"));
                let stroll_mm = if index % 2 == 1 { stroll_mm } else { 0.0 };
                let along_error = ((along - f64::from(place.x)).abs() - stroll_mm).max(0.0);
                worst = worst.max(along_error.hypot(across - f64::from(place.y)));
            }
        }
        worst
    }

    /// Requires that the cargo and every player who rides are in the ship's zone, or in none if it is.
    fn check_together(&self, stage: &Stage) -> Result<(), String> {
        let zone_of = |id| stage.entity(id).map(|(zone, _)| zone);
        let crew = self.crew.iter().map(|one| one.1).filter(|id| carrier_of(stage, *id).is_some());
        match crew.chain([self.cargo]).find(|id| zone_of(*id) != zone_of(self.ship)) {
            Some(id) => Err(format!(
                "{id} is in {:?}, and the ship in {:?}",
                zone_of(id),
                zone_of(self.ship)
            )),
            None => Ok(()),
        }
    }
}

/// Worked out in floating point, apart from the code under test.
fn on_deck(ship: &Other<'_, Puppet>, pos: Vec3) -> (f64, f64) {
    let (sin, cos) = (f64::from(ship.deck().unwrap().yaw.0) / 65_536.0 * TAU).sin_cos();
    let (x, y) = (f64::from(pos.x - ship.pos.x), f64::from(pos.y - ship.pos.y));
    (x * cos + y * sin, y * cos - x * sin)
}

fn four_zones() -> Plan {
    Plan::new().zones(2, 2).nodes(2).link("rtt=150ms")
}

#[test]
fn twenty_riders_cross_a_corner_on_a_turning_ship_and_are_drawn_on_its_deck() {
    let mut stage = Stage::new(four_zones());
    let voyage = Voyage::start(&mut stage, 20);
    let faults = |stage: &Stage| {
        [
            stage.total(|s| s.corrections),
            stage.total(|s| s.flickers),
            stage.total(|s| s.hash_mismatches),
        ]
    };
    let before = faults(&stage);
    // All stand for the first circle, and half of them walk for the second.
    for stroll_mm in [0.0, 1500.0] {
        let (mut zones, mut worst_mm) = (BTreeSet::new(), 0.0_f64);
        for _ in 0..200 {
            stage.run(ms(50));
            voyage.check_together(&stage).unwrap();
            zones.extend(stage.entity(voyage.ship).map(|(zone, _)| zone));
            worst_mm = worst_mm.max(voyage.worst_error(&stage, stroll_mm));
        }
        println!("drawn within {worst_mm:.1} mm");
        assert!(worst_mm < 50.0);
        assert_eq!((zones.len(), faults(&stage)), (4, before));
        voyage.stroll(&mut stage);
    }

    // The check notices one who is left behind.
    order(&mut stage, voyage.crew[0].0, Order::StepOff);
    stage.run(ms(500));
    assert!(voyage.worst_error(&stage, 1500.0) > 1000.0);
}

#[test]
fn a_ship_is_drawn_turning_evenly_through_handoffs_and_loss() {
    let mut stage = Stage::new(four_zones().link("rtt=150ms,loss=10%").frame_rate(50));
    let voyage = Voyage::start(&mut stage, 1);
    let mut yaws = Vec::new();
    for _ in 0..1000 {
        stage.run(ms(20));
        yaws.push(stage.client(voyage.crew[0].0).other(voyage.ship).unwrap().deck().unwrap().yaw.0);
    }
    let steps = yaws.windows(2).map(|pair| i32::from(pair[1].wrapping_sub(pair[0]).cast_signed()));
    // 232 a tick is 139 a frame.
    let uneven: Vec<_> = steps.filter(|step| (step - 139).abs() > 70).collect();
    assert!(uneven.len() < 20, "{uneven:?}");
}

#[test]
fn killing_either_node_at_any_step_of_a_handoff_leaves_ship_and_riders_together() {
    let cases = [(0, 0, 3), (1, 0, 3), (0, 3, 20), (1, 3, 20), (0, 40, 3), (1, 40, 3)];
    for (node, delay_ms, riders) in cases {
        let mut stage = Stage::new(four_zones().seed(delay_ms));
        let voyage = Voyage::start(&mut stage, riders);
        voyage.stroll(&mut stage);
        let first = stage.entity(voyage.ship).map(|(zone, _)| zone);
        while stage.entity(voyage.ship).map(|(zone, _)| zone) == first {
            assert!(stage.now() < secs(60));
            stage.run(ms(1));
        }
        stage.run(ms(delay_ms));
        stage.kill(stage.nodes()[node]);
        for _ in 0..120 {
            stage.run(ms(50));
            voyage.check_together(&stage).unwrap();
        }
        assert!(stage.run_until(secs(2), |stage| stage.entity(voyage.ship).is_some()));
        for &(client, id, place) in &voyage.crew {
            let ride = stage.entity(id).unwrap().1.ride().unwrap();
            assert_eq!((ride.carrier, ride.pos.y), (voyage.ship, place.y));
            assert_eq!(
                stage.client(client).other(voyage.cargo).unwrap().ride().unwrap().pos,
                at(-11, 0)
            );
        }
        // A crash undoes some steps, which shifts a stroll along the deck.
        assert!(voyage.worst_error(&stage, RADIUS_MM.into()) < 50.0);
        assert!(stage.audit().is_clean());
    }
}

#[test]
fn riders_too_large_for_one_message_still_arrive_in_the_ship_s_tick() {
    let mut stage = Stage::new(four_zones());
    let voyage = Voyage::start(&mut stage, 1);
    // Riders follow in order of id, so the cargo comes after the player.
    stage.command(voyage.crew[0].0, &Act::Hoard(300_000));
    let mut faults = Faults::default();
    faults.loss = 100;
    stage.set_faults(faults);
    let mut zones = BTreeSet::new();
    for _ in 0..1000 {
        stage.run(ms(10));
        voyage.check_together(&stage).unwrap();
        zones.extend(stage.entity(voyage.ship).map(|(zone, _)| zone));
    }
    assert!(zones.len() > 2);
}

#[test]
fn a_ship_sails_into_unloaded_ground_and_unloads_with_its_cargo() {
    let plan = four_zones().zones(8, 2).always_loaded(0).unload_after(secs(2)).linger(secs(1));
    let mut stage = Stage::new(plan);
    let voyage = Voyage::start(&mut stage, 1);
    let (captain, id, place) = voyage.crew[0];
    let heading = stage.entity(voyage.ship).unwrap().1.public().clone();
    let due_east = Act::Wear(Look { noise: 0, ..heading });
    let orders = vec![Act::Habit(vec![]), due_east, Act::Sea(Order::Sail(0, 1000))];
    stage.command(captain, &send(voyage.ship, Act::All(orders)));
    let corrections = stage.total(|stats| stats.corrections);
    for _ in 0..300 {
        stage.run(ms(100));
        voyage.check_together(&stage).unwrap();
        assert!(voyage.worst_error(&stage, 0.0) < 50.0);
    }
    let stats = stage.client(captain).stats();
    assert!(stats.handoffs >= 3 && stats.longest_stall < ms(250), "{stats:?}");
    assert_eq!(stats.corrections, corrections);

    stage.command(captain, &send(voyage.ship, Act::Sea(Order::Sail(0, 0))));
    rest(&mut stage, captain);
    assert!(stage.run_until(secs(20), |stage| stage.loaded_zones().is_empty()));
    stage.join(1, "");
    stage.run(secs(1));
    assert_eq!(pos_of(&stage, id), pos_of(&stage, voyage.ship) + place);
    assert_eq!([id, voyage.cargo].map(|id| carrier_of(&stage, id)), [Some(voyage.ship); 2]);
}

/// The stored cargo is aboard at every instant, and in the end so is the crew.
#[derive(Default)]
struct Storm(Option<Voyage>);

impl Workload<Puppet> for Storm {
    fn start(&mut self, stage: &mut Cluster<Puppet>, _: &mut Rng) {
        self.0.insert(Voyage::start(stage, 2)).stroll(stage);
    }

    fn check(&mut self, stage: &mut Cluster<Puppet>) -> Result<(), String> {
        let (voyage, mut carrier) = (self.0.as_ref().unwrap(), None);
        stage.audit_with(|entity| {
            if entity.id() == voyage.cargo {
                carrier = entity.ride().map(|ride| ride.carrier);
            }
        });
        if carrier == Some(voyage.ship) { Ok(()) } else { Err("the cargo is overboard".into()) }
    }

    fn settled(&mut self, stage: &mut Cluster<Puppet>) -> Result<(), String> {
        let voyage = self.0.as_ref().unwrap();
        match voyage.crew.iter().find(|one| carrier_of(stage, one.1) != Some(voyage.ship)) {
            Some((_, id, _)) => Err(format!("{id} is overboard")),
            None => voyage.check_together(stage),
        }
    }
}

#[test]
fn ship_and_riders_stay_together_through_a_storm() {
    let seeds = std::env::var("ZONEWEAVE_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 1..=seeds {
        let plan = four_zones().seed(seed).nodes(1 + seed as usize % 3).linger(secs(120));
        let plan = if seed % 2 == 0 { plan.always_loaded(0).unload_after(secs(1)) } else { plan };
        simulate(plan, &mut Storm::default()).unwrap();
    }
}
