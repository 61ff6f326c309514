//! In rollback and lockstep a player's entity stays outside, and lives on there.

use zoneweave::{Mode, PlayerId, Return, ZoneId};
use zoneweave_cluster::recording::replay;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{Life, at, game_events, spawn};

const SHARED: [Mode; 2] = [Mode::Rollback, Mode::Lockstep];

fn outside(act: Act) -> Act {
    Act::Outside(act.into())
}

#[test]
fn what_stays_outside_and_what_goes_in_both_survive_a_move_and_a_crash() {
    for (mode, crash) in SHARED.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(3));
        let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "20,10"));
        cluster.command(ada, &Act::All(vec![Act::Log(1), Act::After(2000, Act::Log(4).into())]));
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        cluster.command(bo, &Act::Give(PlayerId(1).into(), 20));
        cluster.command(ada, &outside(Act::Log(2)));
        cluster.command(ada, &Act::All(vec![Act::Log(3), Act::After(15_000, Act::Log(5).into())]));
        let zone = cluster.instances()[0];
        cluster.drain(cluster.node_of(zone).unwrap());
        cluster.run(secs(3));
        let avatar = cluster.client(ada).me().unwrap().private;
        assert_eq!((&avatar.items[..], &avatar.log[..]), (&[10, 11, 12][..], &[3][..]));
        assert!(cluster.audit().totals().iter().map(|(_, count)| count).eq([1; 6]));

        if crash {
            cluster.kill(cluster.node_of(zone).unwrap());
        } else {
            cluster.command(ada, &outside(Act::Leave));
        }
        assert_eq!(returned(&mut cluster, ada), if crash { Return::Lost } else { Return::Left });
        assert_all_closed(&mut cluster);
        cluster.run(secs(15));
        let me = cluster.client(ada).me().unwrap();
        assert_eq!((me.body.pos, &me.private.items[..]), (at(10, 10), &[20, 10, 11, 12][..]));
        assert_eq!(me.private.log, [1, 2, 3, 4, 5]);
    }
}

#[test]
fn mail_between_avatars_stays_between_them_through_a_move() {
    for mode in SHARED {
        let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2));
        let clients = [1, 2].map(|player| cluster.join(player, "10,10"));
        for client in clients {
            go(&mut cluster, client, Act::Enter(recipe("cave", 2, mode)));
        }
        let letter = Act::Send(PlayerId(2).into(), Act::Count.into());
        cluster.command(clients[0], &Act::Every(1, vec![Act::Count, letter]));
        cluster.drain(cluster.node_of(cluster.instances()[0]).unwrap());
        cluster.run(secs(3));
        cluster.command(clients[0], &Act::Every(0, vec![]));
        cluster.run(secs(1));
        assert_eq!(hidden(&cluster, 2).counted, hidden(&cluster, 1).counted);
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn a_spectator_keeps_their_own_state_mail_and_events() {
    for mode in SHARED {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "20,10"));
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        go(&mut cluster, bo, Act::Spectate("cave".into()));
        cluster.kill_client(bo);
        let bo = cluster.join(2, "");
        assert_eq!(cluster.client(bo).me().unwrap().private.items, [20, 21, 22]);
        cluster.command(ada, &Act::Give(PlayerId(2).into(), 10));
        cluster.command(bo, &Act::All(vec![Act::Emit(1), Act::Notify(2), Act::SetHealth(3)]));
        cluster.run(secs(1));
        let me = cluster.client(bo).me().unwrap();
        assert_eq!((me.public.health, &me.private.items[..]), (3, &[20, 21, 22, 10][..]));
        assert_eq!([ada, bo].map(|id| game_events(&cluster.events(id))), [vec![], vec![1, 2]]);
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn what_a_player_server_only_spawns_is_in_the_world_and_their_return_replays() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).check_determinism());
    let ada = cluster.join(1, "10,10");
    cluster.admin(ZoneId(0), None, Kind::Record(true));
    go(&mut cluster, ada, Act::Enter(recipe("cave", 1, Mode::Lockstep)));
    let hatch = outside(Act::Spawn(at(400, 50), Life::Durable, vec![]));
    let Reply::Spawned(chest) = cluster.command(ada, &hatch) else { panic!("it spawns") };
    assert_ne!(spawn(&mut cluster, ada, at(1, 1), Life::Transient, vec![]), chest);
    cluster.command(ada, &Act::Give(chest, 10));
    cluster.run(secs(1));
    cluster.command(ada, &Act::Leave);
    assert_all_closed(&mut cluster);
    let (zone, chest) = cluster.entity(chest).unwrap();
    assert_eq!((zone, chest.body().pos), (ZoneId(1), at(400, 50)));
    assert_eq!(chest.private().items, [10]);

    let call = cluster.admin(ZoneId(0), None, Kind::Record(false));
    cluster.run(secs(1));
    let file = cluster.admin_result(call).cloned().unwrap().unwrap().saved;
    assert!(replay::<Lab>(&Default::default(), &file).unwrap().hashes > 30);
}

#[test]
fn mail_from_anywhere_finds_what_a_player_outside_spawned_after_the_instance_has_closed() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(8, 1));
    let ada = cluster.join(1, "10,10");
    go(&mut cluster, ada, Act::Enter(recipe("cave", 1, Mode::Lockstep)));
    let hatch = outside(Act::Spawn(at(100, 200), Life::Durable, vec![]));
    let Reply::Spawned(chest) = cluster.command(ada, &hatch) else { panic!("it spawns") };
    cluster.command(ada, &Act::Leave);
    assert_all_closed(&mut cluster);
    // At most one of these two zones has a forwarding address for the chest.
    for (player, place) in [(2, "1400,10"), (3, "1900,10")] {
        let giver = cluster.join(player, place);
        cluster.run(secs(1));
        cluster.command(giver, &Act::Give(chest, player * 10));
        cluster.run(secs(1));
    }
    assert_eq!(cluster.entity(chest).unwrap().1.private().items, [20, 30]);
}
