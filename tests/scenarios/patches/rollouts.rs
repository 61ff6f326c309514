//! A rollout to a build that saves more: nobody waits at a border, and nothing saved is lost.

use zoneweave::{Instance, Name, PlayerId};
use zoneweave_cluster::Count;
use zoneweave_store::{Request, Response};

use super::game::third::{Act, Order, Reply};
use super::game::{First, Second, Third, To, guild, second};
use super::*;

const ANN: PlayerId = PlayerId(1);
const BOB: PlayerId = PlayerId(2);
/// The most that a player or a letter waits for a zone to move to a newer node.
const PROMPTLY: Duration = Duration::from_secs(1);

/// Ann stands in the east, which alone runs the third release. She has a gem, and 5 coins.
fn ann_on_a_new_node(mut cluster: Cluster<Second>) -> (Cluster<Second>, ClientId, ProcessId) {
    let ann = cluster.join(ANN.0, "70,32");
    let node = split::<_, Third>(&mut cluster, &[EAST]);
    for act in [Act::GiveGem(To::Id(ANN.into())), Act::Do(Order::Mint(5))] {
        order(&mut cluster.as_build::<Third>(), ANN.into(), act);
    }
    (cluster, ann, node)
}

fn mixed() -> (Cluster<Second>, ClientId, ProcessId) {
    ann_on_a_new_node(Cluster::new(plan()))
}

fn gems_of(cluster: &mut Cluster<Third>, id: impl Into<EntityId>) -> i64 {
    let (id, mut gems) = (id.into(), 0);
    let audit = cluster.audit_with(|one| gems += one.private().gems * i64::from(one.id() == id));
    assert!(audit.is_clean(), "{audit:?}");
    gems
}

#[track_caller]
fn promptly(cluster: &mut Cluster<Third>, done: impl FnMut(&mut Cluster<Third>) -> bool) {
    let began = cluster.now();
    assert!(cluster.run_until(PROMPTLY, done), "{:?}", cluster.counts());
    println!("it took {:?}", cluster.now() - began);
}

#[test]
fn a_zone_moves_to_a_newer_node_for_a_player_who_walks_in_and_others_stay() {
    let (mut cluster, ann, node) = ann_on_a_new_node(Cluster::new(plan().zones(3, 1)));
    cluster.script(ann, |_| second::Steer { dx: -1, ..Default::default() });
    assert!(cluster.run_until(secs(5), |c| c.client(ann).me().unwrap().body.pos.x < 62_000));

    let mut new = cluster.as_build::<Third>();
    promptly(&mut new, |new| new.entity(ANN).is_some_and(|(zone, _)| zone == WEST));
    new.run(secs(1));
    assert_eq!(gems_of(&mut new, ANN), 1);
    assert_ne!(new.node_of(ZoneId::at(2, 0)), Some(node));
    assert_undisturbed(&new, &[ann], Duration::from_millis(250));
}

#[test]
fn a_partition_stays_for_a_letter_that_it_can_read_and_moves_for_one_that_it_cannot() {
    let (mut cluster, _, node) = mixed();
    let (mut new, name) = (cluster.as_build::<Third>(), guild("owls"));
    order(&mut new, ANN.into(), Act::Do(Order::Pay(To::Name(name.clone()), 2)));
    promptly(&mut new, |new| new.named(&name).is_some_and(|owls| owls.private().coins == 2));
    assert_ne!(new.node_of(new.partition_of(&name)), Some(node));

    order(&mut new, ANN.into(), Act::GiveGem(To::Name(name.clone())));
    promptly(&mut new, |new| gems_of(new, name.id()) == 1);
    assert_eq!(new.count(Count::Unreadable), 0, "a rollout raises no alarm");
}

#[test]
fn a_letter_for_a_new_named_kind_is_not_returned_by_an_older_partition() {
    let (mut cluster, ..) = mixed();
    let (mut new, name) = (cluster.as_build::<Third>(), Name::new("vault", "royal"));
    order(&mut new, ANN.into(), Act::Do(Order::Pay(To::Name(name.clone()), 2)));
    promptly(&mut new, |new| new.named(&name).is_some_and(|vault| vault.private().coins == 2));
}

#[test]
fn a_new_letter_reaches_an_offline_player_in_an_older_zone_who_then_logs_in() {
    let mut cluster = Cluster::<Second>::new(plan().linger(Duration::ZERO));
    let bob = cluster.join(BOB.0, "10,32");
    cluster.client_mut(bob).leave();
    let (mut cluster, ..) = ann_on_a_new_node(cluster);
    assert!(cluster.entity(BOB).is_none());

    let mut new = cluster.as_build::<Third>();
    order(&mut new, ANN.into(), Act::GiveGem(To::Id(BOB.into())));
    promptly(&mut new, |new| gems_of(new, BOB) == 1);
    let bob = new.join(BOB.0, "");
    assert_eq!(new.client(bob).me().unwrap().private.gems, 1);
}

#[test]
fn a_new_player_whom_a_newer_zone_makes_starts_on_older_ground() {
    let (mut cluster, _, node) = mixed();
    // A player's number decides which zone makes them.
    for player in 2..12 {
        let began = cluster.now();
        cluster.join(player, "10,32");
        assert!(cluster.now() - began < 2 * PROMPTLY);
    }
    assert_eq!(cluster.node_of(WEST), Some(node));
}

#[test]
fn an_older_instance_moves_for_a_newer_player_and_so_does_the_zone_that_its_players_return_to() {
    let mut cluster = Cluster::<Second>::new(plan());
    let (bob, hall) = (cluster.join(BOB.0, "10,32"), Instance::new("hall", 4));
    cluster.command(bob, &second::Act::Enter(hall.clone()));
    cluster.run(secs(2));
    let (mut cluster, ann, node) = ann_on_a_new_node(cluster);
    let instance = cluster.instances()[0];
    assert_ne!(cluster.node_of(instance), Some(node));

    let mut new = cluster.as_build::<Third>();
    for (player, act, zone) in [(ANN, Act::Enter(hall), instance), (BOB, Act::Leave, WEST)] {
        assert_eq!(order(&mut new, player.into(), act), Reply::Done);
        promptly(&mut new, |new| new.entity(player).is_some_and(|(found, _)| found == zone));
    }
    new.run(secs(1));
    assert_eq!(gems_of(&mut new, ANN), 1);
    assert_undisturbed(&new, &[ann, bob], PROMPTLY);
}

#[test]
fn old_and_new_players_commute_through_two_rollouts_and_a_rollback() {
    let mut cluster = Cluster::<First>::new(plan().nodes(2).gateways(2));
    cluster.as_build::<Second>().add_bot("commute");
    let oldest = cluster.add_bot("commute");
    cluster.run(secs(2));
    cluster.roll_to::<Second>().unwrap();
    cluster.roll_to::<First>().unwrap();
    cluster.roll_to::<Second>().unwrap();
    assert_undisturbed(&cluster, &cluster.clients(), PROMPTLY);

    cluster.client_mut(oldest).leave();
    cluster.as_build::<Third>().add_bot("commute");
    cluster.run(secs(2));
    cluster.roll_to::<Third>().unwrap();
    let handoffs = cluster.total(|stats| stats.handoffs);
    cluster.run(secs(4));
    assert!(cluster.total(|stats| stats.handoffs) > handoffs);
    let mut clients = cluster.clients();
    clients.retain(|client| *client != oldest);
    assert_undisturbed(&cluster, &clients, PROMPTLY);
    assert_eq!(cluster.as_build::<Third>().entities().len(), 3);

    let nodes = cluster.nodes();
    let refusal = cluster.roll_to::<Second>().unwrap_err().to_string();
    assert!(refusal.contains("a build that saves more than this one wrote it"), "{refusal}");
    assert_eq!(cluster.nodes(), nodes);
}

#[test]
fn in_a_busy_world_new_nodes_stand_by_until_they_are_as_many_as_the_old() {
    let mut cluster = Cluster::<Second>::new(plan().zones(4, 1).nodes(4).bots(2, "commute"));
    let old = cluster.nodes();
    old.iter().for_each(|node| cluster.slow_node(*node, Duration::from_millis(12)));
    cluster.run(secs(8));
    let is_old = |cluster: &Cluster<Second>, zone| old.contains(&cluster.node_of(zone).unwrap());

    for (step, has_begun) in [(0, false), (1, true)] {
        cluster.as_build::<Third>().add_node();
        cluster.run(secs(1));
        cluster.drain(old[step]);
        cluster.run(secs(3));
        let zones = cluster.sim().zones();
        assert_eq!(zones.iter().any(|zone| !is_old(&cluster, *zone)), has_begun, "step {step}");
    }
    cluster.roll_to::<Third>().unwrap();
    assert_undisturbed(&cluster, &cluster.clients(), PROMPTLY);
}

#[test]
fn the_zones_of_the_only_new_node_wait_for_its_replacement_if_it_dies() {
    let (mut cluster, ann, node) = ann_on_a_new_node(Cluster::new(plan().zones(3, 1)));
    // The load would have a new node stand by, if the rollout had not begun.
    cluster.slow_node(cluster.nodes()[0], Duration::from_millis(12));
    cluster.add_node();
    cluster.run(secs(6));
    cluster.kill(node);
    cluster.run(secs(5));
    assert_eq!(cluster.node_of(EAST), None);

    let mut new = cluster.as_build::<Third>();
    let replacement = new.add_node();
    assert!(new.run_until(secs(3), |new| new.is_ready(replacement)));
    promptly(&mut new, |new| new.node_of(EAST) == Some(replacement));
    new.run(secs(2));
    assert_eq!(gems_of(&mut new, ANN), 1);
    assert_undisturbed(&new, &[ann], secs(8));
}

#[test]
fn the_only_new_node_plays_on_as_it_drains_until_it_is_replaced_or_a_minute_has_passed() {
    let (mut cluster, ann, node) = mixed();
    cluster.drain(node);
    cluster.run(secs(10));
    let replacement = cluster.as_build::<Third>().add_node();
    assert!(cluster.run_until(secs(5), |cluster| !cluster.nodes().contains(&node)));
    assert_undisturbed(&cluster, &[ann], PROMPTLY);

    cluster.drain(replacement);
    assert!(cluster.run_until(secs(62), |cluster| cluster.nodes().len() == 1));
    assert_eq!(gems_of(&mut cluster.as_build::<Third>(), ANN), 1);
}

#[test]
fn a_zone_that_the_newer_node_cannot_load_goes_back_once_and_stays() {
    let (mut cluster, ..) = mixed();
    let (old, bob) = (cluster.nodes()[0], cluster.join(BOB.0, "10,32"));
    let mut is_on_old_node = true;
    cluster.hook_store(move |store, now_us, request| {
        let mut response = store.apply(now_us, request.clone())?;
        match (request, &mut response) {
            (Request::Acquire { zone: WEST, node, .. }, Response::Acquired(Some(_))) => {
                is_on_old_node = node.starts_with("node-0-");
            }
            (Request::Load(WEST), Response::Loaded(snapshot)) if !is_on_old_node => {
                snapshot.records.iter_mut().for_each(|(_, record)| *record = vec![0xff].into());
            }
            _ => {}
        }
        Ok(response)
    });
    let mut new = cluster.as_build::<Third>();
    order(&mut new, ANN.into(), Act::GiveGem(To::Id(BOB.into())));
    new.run(secs(25));
    assert_eq!((new.node_of(WEST), new.count(Count::ZoneUnreadable)), (Some(old), 1));
    assert_eq!(new.audit().totals().get("gems"), 2, "the letter waits");
    assert_undisturbed(&new, &[bob], secs(3));
}
