//! One scripted fight in the arena, with and without borders through it.

use zoneweave::{Angle, EntityId, PlayerId, Tick, Vec3};
use zoneweave_arena::{Arena, Command, Event, Input, Weapon};
use zoneweave_client::ClientEvent;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::watching::player;
use crate::lab::{at, secs};

const START: Tick = Tick(900);
const LOOTER: u64 = 1;
const VICTIM: u64 = 2;
const BYSTANDER: u64 = 3;
const SNIPER: u64 = 4;

/// Each fighter, and where they start from the middle of the fight: one in each quarter.
const FIGHTERS: [(u64, i32, i32); 4] =
    [(LOOTER, -4, -4), (VICTIM, 4, 1), (BYSTANDER, -1, 5), (SNIPER, 4, -4)];

/// When, who, with what and at whom.
const SHOTS: [(u64, u64, Weapon, u64); 6] = [
    (10, LOOTER, Weapon::Blaster, VICTIM),
    (10, SNIPER, Weapon::Rifle, BYSTANDER),
    (25, SNIPER, Weapon::Blaster, VICTIM),
    // The victim is running, and at a corner has just been handed off.
    (80, LOOTER, Weapon::Rifle, VICTIM),
    (90, BYSTANDER, Weapon::Blaster, SNIPER),
    (120, SNIPER, Weapon::Rifle, VICTIM),
];

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The hits and deaths that each fighter saw, with their ticks.
    seen: Vec<Vec<(u64, Event)>>,
    health_and_coins: Vec<(u8, u32)>,
}

fn enlist(cluster: &mut Cluster<Arena>, id: u64, pos: Vec3) -> ClientId {
    let client = cluster.join(id, &format!("at={},{}", pos.x, pos.y));
    cluster.script(client, move |sight| {
        let time = sight.tick.since(START);
        let mut input = Input {
            east: -i8::from(id == VICTIM && (40..85).contains(&time)),
            north: i8::from(id == LOOTER && (130..160).contains(&time)),
            ..Input::default()
        };
        if let Some((.., weapon, whom)) = SHOTS.iter().find(|shot| (shot.0, shot.1) == (time, id)) {
            let target = sight.others().find(|other| other.id == player(*whom)).unwrap();
            input.aim = Some(Angle::of(target.pos - sight.me.body.pos));
            (input.blaster, input.rifle) = (*weapon == Weapon::Blaster, *weapon == Weapon::Rifle);
        }
        input
    });
    client
}

/// Has someone far away pick up a pile of 50 coins and send them on.
fn fund(cluster: &mut Cluster<Arena>, to: u64) {
    let piles = cluster.entities().into_iter().filter(|(_, pile)| pile.public().loot() == 50);
    let pos = piles.map(|(_, pile)| pile.body().pos).max_by_key(|pos| pos.x).unwrap();
    let banker = cluster.join(9, &format!("at={},{}", pos.x, pos.y));
    cluster.run(secs(2));
    cluster.client_mut(banker).command(&Command::Give { to: PlayerId(to), coins: 50 }).unwrap();
}

fn run_to(cluster: &mut Cluster<Arena>, time: u64) {
    let zone = cluster.world().layout().zone_at(Vec3::ZERO);
    assert!(
        cluster.run_until(secs(30), |c| c.machine(zone).unwrap().1.world().tick() >= START + time)
    );
}

/// Returns how it went, how many zones the fighters began in, and how often they changed zones.
fn fight(middle: Vec3, link: &str) -> (Outcome, usize, u64) {
    let mut cluster = Cluster::<Arena>::new(Plan::new().zones(2, 2).nodes(4).link(link));
    let clients = FIGHTERS.map(|(id, x, y)| enlist(&mut cluster, id, middle + at(x, y)));
    fund(&mut cluster, VICTIM);
    run_to(&mut cluster, 0);
    let zones = std::collections::BTreeSet::from(clients.map(|c| cluster.client(c).zone()));
    run_to(&mut cluster, 190);
    let gift = Command::Give { to: PlayerId(SNIPER), coins: 20 };
    cluster.client_mut(clients[0]).command(&gift).unwrap();
    run_to(&mut cluster, 208);

    let seen = clients.map(|client| {
        let blow = |event| match event {
            ClientEvent::Event { event: Event::Shot { .. }, .. } => None,
            ClientEvent::Event { tick, event, .. } => Some((tick.since(START), event)),
            _ => None,
        };
        cluster.events(client).into_iter().filter_map(blow).collect()
    });
    let standing = |id: EntityId| {
        let (_, entity) = cluster.entity(id).unwrap();
        (entity.public().player().unwrap().health, entity.private().coins)
    };
    let health_and_coins = FIGHTERS.map(|(id, ..)| standing(player(id))).to_vec();
    assert_eq!(cluster.audit().totals().get("coins"), 4000);
    (Outcome { seen: seen.to_vec(), health_and_coins }, zones.len(), cluster.total(|s| s.handoffs))
}

#[test]
fn a_fight_astride_a_corner_goes_as_it_does_inside_one_zone() {
    for link in ["rtt=20ms", "rtt=150ms"] {
        // Both places are clearings: the world's own corner, and the one that four zones share.
        let (inside, zones, handoffs) = fight(at(6, 6), link);
        assert_eq!((zones, handoffs), (1, 0));
        assert_eq!(inside.health_and_coins, [(100, 30), (0, 0), (65, 0), (80, 20)]);
        assert!(inside.seen.iter().all(|seen| seen.len() == SHOTS.len() + 1), "{inside:?}");

        let (astride, zones, handoffs) = fight(at(256, 256), link);
        assert_eq!((zones, handoffs), (4, 1));
        assert_eq!(astride, inside, "{link}");
    }
}
