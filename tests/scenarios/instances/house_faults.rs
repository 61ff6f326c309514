//! A persistent instance goes on after a crash or a panic, and loses nothing when it cannot run.

use zoneweave::ZoneId;
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;

use super::*;
use crate::lab::{HOUSES_ARE_BROKEN, Life, TRAPPED_KIND, at, command, spawn};

fn kill_its_node(cluster: &mut Cluster<Lab>) {
    cluster.kill(cluster.node_of(cluster.instances()[0]).unwrap());
    cluster.add_node();
}

/// Requires that a player is in an instance, has never been told otherwise, and gets an answer.
#[track_caller]
fn assert_still_inside(cluster: &mut Cluster<Lab>, client: ClientId) {
    assert_eq!(cluster.command(client, &Act::Log(0)), Reply::Done);
    let is_back = |event: &_| matches!(event, ClientEvent::Returned(_));
    assert!(!cluster.events(client).iter().any(is_back));
    let client = cluster.client(client);
    assert!(client.visit().is_some() && client.status() == Status::Playing);
}

#[test]
fn a_wounded_boss_stays_wounded_through_a_crash_and_its_players_play_on() {
    let mut cluster = world();
    let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "400,10"));
    let [boss, _] = [ada, bo].map(|client| visit(&mut cluster, client, "dungeon"));
    for health in [300, 100] {
        cluster.command(ada, &send(boss, Act::SetHealth(health)));
        kill_its_node(&mut cluster);
        cluster.run(secs(4));
        for client in [ada, bo] {
            assert_still_inside(&mut cluster, client);
            assert_eq!(cluster.client(client).other(boss).unwrap().public.health, health);
        }
    }
    assert_eq!((hidden(&cluster, 2).entries, cluster.count(Count::InstanceLost)), (1, 0));
    cluster.command(ada, &Act::Leave);
    leave_to_rest(&mut cluster, bo);
    assert_eq!(cluster.client(bo).me().unwrap().body.pos, at(400, 10));
}

/// Player 1 is in a house, whose chest holds an item and has been quarantined for a letter that panics.
fn with_quarantined_chest() -> (Cluster<Lab>, ClientId, [EntityId; 2]) {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(1, 1).survive_panics());
    let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "10,10"));
    let boss = visit(&mut cluster, ada, "home");
    let will = Act::Parting(vec![Act::Bequeath(PlayerId(1).into())]);
    let chest = spawn(&mut cluster, ada, at(125, 125), Life::Durable, vec![will]);
    cluster.command(ada, &Act::Give(chest, 10));
    command(&mut cluster, bo, send(chest, Act::Panic));
    cluster.run(secs(4));
    (cluster, ada, [boss, chest])
}

fn release(cluster: &mut Cluster<Lab>, id: EntityId) {
    cluster.admin(ZoneId(0), Some(id), Kind::Release(true));
    cluster.run(secs(2));
}

#[test]
fn an_entity_that_keeps_panicking_is_quarantined_and_is_released_into_its_house() {
    let (mut cluster, ada, [boss, chest]) = with_quarantined_chest();
    assert_still_inside(&mut cluster, ada);
    assert!(cluster.entity(boss).is_some() && cluster.entity(chest).is_none());
    assert_eq!((cluster.count(Count::ZonePanicked), cluster.audit().report().quarantined), (2, 1));
    // This run still blames it.
    release(&mut cluster, chest);
    assert_eq!(cluster.audit().report().quarantined, 1);

    leave_to_rest(&mut cluster, ada);
    release(&mut cluster, chest);
    assert_all_closed(&mut cluster);
    visit(&mut cluster, ada, "home");
    assert_eq!(cluster.client(ada).other(chest).unwrap().pos, at(125, 125));
    assert_eq!(cluster.entity(chest).unwrap().1.private().items, [10]);
}

#[test]
fn one_that_is_released_after_its_house_has_ended_is_left_behind() {
    let (mut cluster, ada, [_, chest]) = with_quarantined_chest();
    cluster.command(ada, &Act::EndInstance);
    assert_all_closed(&mut cluster);
    release(&mut cluster, chest);
    assert_eq!(cluster.client(ada).me().unwrap().private.items, [11, 12, 10]);
    assert_all_closed(&mut cluster);
}

#[test]
fn an_entity_that_hangs_is_quarantined_and_the_house_goes_on() {
    use crate::lab::named::{Act, NamedLab, Reply};

    let mut cluster = Cluster::<NamedLab>::new(Plan::new().survive_panics());
    let ada = cluster.join(1, "10,10");
    cluster.command(ada, &Act::Enter(house("home")));
    assert!(cluster.run_until(secs(5), |cluster| cluster.client(ada).visit().is_some()));
    let hang_soon = Act::After(1000, Box::new(Act::Hang));
    cluster.command(ada, &Act::Spawn(at(1, 1), Life::Durable, vec![hang_soon]));
    cluster.run(secs(10));
    assert_eq!(cluster.command(ada, &Act::Read), Reply::Value(0));
    assert!(cluster.client(ada).visit().is_some() && cluster.audit().report().quarantined == 1);
}

#[test]
fn a_player_who_keeps_panicking_is_sent_home_and_the_others_play_on() {
    let mut cluster = world();
    let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "400,10"));
    [ada, bo].into_iter().for_each(|client| _ = visit(&mut cluster, client, "home"));
    let bomb = Act::Spawn(at(1, 1), Life::Transient, vec![Act::Panic]);
    command(&mut cluster, bo, Act::Every(20, vec![bomb]));
    assert_eq!(returned(&mut cluster, bo), Return::Lost);
    assert_still_inside(&mut cluster, ada);
}

#[test]
fn a_player_whose_entry_always_panics_is_turned_away() {
    let mut cluster = world();
    let (ada, mut trap) = (cluster.join(1, "10,10"), house("trap"));
    trap.kind = TRAPPED_KIND;
    cluster.command(ada, &Act::Enter(trap));
    assert_eq!(returned(&mut cluster, ada), Return::Unavailable);
    assert_all_closed(&mut cluster);
}

#[test]
fn one_that_panics_without_end_sends_its_players_home_and_keeps_its_entities() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    let bombs =
        vec![Act::Spawn(at(1, 1), Life::Durable, vec![Act::Every(30, vec![Act::Panic])]); 9];
    cluster.command(ada, &Act::All(bombs));
    assert_eq!(returned(&mut cluster, ada), Return::Lost);
    assert_all_closed(&mut cluster);
    assert_eq!(cluster.count(Count::ZonePanicked), 8);
    assert!(cluster.audit().report().quarantined <= 3);
    stored(&mut cluster, boss);
}

#[test]
fn a_map_that_fails_to_load_loses_no_entity_letter_or_game_time() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    let timer = send(boss, Act::After(5000, Box::new(Act::Log(1))));
    cluster.command(ada, &Act::All(vec![Act::Give(boss, 10), timer]));
    HOUSES_ARE_BROKEN.set(true);
    kill_its_node(&mut cluster);
    assert_eq!(returned(&mut cluster, ada), Return::Lost);
    cluster.command(ada, &Act::Enter(house("home")));
    assert_eq!(returned(&mut cluster, ada), Return::Unavailable);
    assert_all_closed(&mut cluster);
    cluster.command(ada, &Act::Give(boss, 11));
    cluster.run(secs(1));
    assert_all_closed(&mut cluster);

    HOUSES_ARE_BROKEN.set(false);
    assert_eq!(visit(&mut cluster, ada, "home"), boss);
    cluster.run(secs(1));
    let Private { items, log, .. } = stored(&mut cluster, boss);
    assert_eq!((items, log), (vec![10, 11], vec![]));
    cluster.run(secs(5));
    assert_eq!(stored(&mut cluster, boss).log, [1]);
}

#[test]
fn no_id_is_given_twice_after_the_store_has_forgotten_a_run() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    visit(&mut cluster, ada, "home");
    leave_to_rest(&mut cluster, ada);
    let backup = cluster.back_up_store();
    let ids = [(); 2].map(|()| {
        visit(&mut cluster, ada, "home");
        let id = spawn(&mut cluster, ada, at(1, 1), Life::Durable, vec![]);
        leave_to_rest(&mut cluster, ada);
        cluster.restore_store(&backup);
        cluster.run(secs(6));
        id
    });
    assert_ne!(ids[0], ids[1]);
}
