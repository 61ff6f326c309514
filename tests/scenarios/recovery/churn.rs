//! A long run of comings and goings leaves nothing behind.

use std::collections::BTreeMap;

use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{Vec3, ZoneId};
use zoneweave_client::ClientEvent;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

const PLAYERS: u64 = 500;
const ROUNDS: u64 = 40;
const BOLTS_EACH: usize = 50;
const ZONE_M: i32 = 2048;

/// Every player logs in, fires, crosses to the other half of the world and goes, half abruptly.
/// `made` is how many entities each run of a zone has spawned, going by their ids.
fn round(cluster: &mut Cluster<Lab>, round: u64, made: &mut BTreeMap<(ZoneId, Epoch), u64>) {
    let spot = |player: u64, side: u64| {
        let (x, y) = (40 + player as i32 % 20 * 100, 40 + player as i32 / 20 * 160);
        (x + ZONE_M * (side % 2) as i32, y)
    };
    let start = |player| {
        let ((x, y), (far_x, _)) = (spot(player, round), spot(player, round + 1));
        let client = dial(cluster, player, &format!("{x},{y}"));
        let life = |ticks| Act::Every(ticks, vec![Act::Despawn]);
        let flight = vec![Act::SetVel(Vec3::new(500, 0, 0)), life(2)];
        let mut acts = vec![Act::Spawn(at(x, y), Life::Fleeting, flight); BOLTS_EACH];
        acts.push(Act::Teleport(at(far_x, y)));
        // It is handed off too, so it has handoff data and leaves a forwarding address.
        acts.push(Act::Spawn(at(far_x, y), Life::Transient, vec![life(8)]));
        command(cluster, client, Act::All(acts));
        (client, cluster.world().layout().zone_at(at(far_x, y)))
    };
    let clients: Vec<_> = (1..=PLAYERS).map(start).collect();
    wait(cluster, secs(10), |cluster| {
        clients.iter().all(|(client, zone)| {
            let client = cluster.client(*client);
            client.zone() == Some(*zone) && client.stats().commands_confirmed == 1
        })
    });
    if round == 0 {
        let held = cluster.collection_sizes();
        let counted =
            ["attached_sessions", "ghosts", "handoff_meta", "forwarding_addresses", "sessions"]
                .map(|name| held[name]);
        assert!(!counted.contains(&0), "{held:?}");
    }
    for (index, (client, _)) in clients.into_iter().enumerate() {
        for event in cluster.events(client) {
            if let ClientEvent::Reply(_, Reply::Spawned(id)) = event {
                let (zone, epoch, counter) = id.parts();
                let most = made.entry((zone, epoch)).or_default();
                *most = counter.max(*most);
            }
        }
        match (index as u64 + round) % 2 {
            0 => cluster.kill_client(client),
            _ => cluster.client_mut(client).leave(),
        }
    }
    cluster.run(ms(300));
}

/// What the machines hold and the store's records by kind, once all have gone.
fn at_rest(cluster: &mut Cluster<Lab>) -> BTreeMap<String, usize> {
    cluster.run(secs(15));
    let held = cluster.collection_sizes();
    assert!(held.values().all(|count| *count == 0), "{held:?}");
    let mut kinds = BTreeMap::new();
    for zone in cluster.world().layout().zones() {
        let (Ok(Response::Loaded(live)), Ok(Response::Cold(cold))) =
            (cluster.ask_store(Request::Load(zone)), cluster.ask_store(Request::ScanCold(zone)))
        else {
            panic!("the store has no zone {zone}");
        };
        for (key, _) in [live.records, cold].concat() {
            *kinds.entry(key.split(':').next().unwrap().into()).or_default() += 1;
        }
    }
    kinds
}

#[test]
fn twenty_thousand_visits_and_a_million_projectiles_leave_nothing_behind() {
    let plan = Plan::new().zones(2, 2).zone_size(ZONE_M as u32).nodes(2).gateways(2);
    let mut cluster = Cluster::<Lab>::new(plan.tick_rate(10).frame_rate(10).linger(secs(0)));
    let mut made = BTreeMap::new();
    round(&mut cluster, 0, &mut made);
    let baseline = at_rest(&mut cluster);
    assert_eq!(Vec::from_iter(baseline.keys()), ["born", "head", "pair", "rest"]);
    (1..ROUNDS).for_each(|number| round(&mut cluster, number, &mut made));
    assert!(made.values().sum::<u64>() >= 1_000_000, "{made:?}");
    assert_eq!(at_rest(&mut cluster), baseline);
    assert_eq!(cluster.count(Count::Login), PLAYERS * ROUNDS);
    assert!(cluster.count(Count::Handoff) >= 2 * PLAYERS * (ROUNDS - 1));
    assert_conserved(&mut cluster, PLAYERS);
}
