//! An instance is made, moved, lost and removed, and its players keep what they own.

use zoneweave::internal::{EntityIdExt, Epoch, ZoneIdExt};
use zoneweave::{EntityId, Instance, Mode, PlayerId, Return, ZoneId};
use zoneweave_client::{ClientEvent, DisconnectReason, Status};
use zoneweave_cluster::{Count, recipe_record};
use zoneweave_engine::EntityExt;
use zoneweave_proto::EnterInstance;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{BROKEN_KIND, Life, TRAPPED_KIND, at, ms, spawn, walk};

#[test]
fn a_player_goes_in_on_its_own_map_and_comes_back_to_where_they_stood() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2).check_determinism());
        let (ada, bo) = (cluster.join(1, "300,40"), cluster.join(2, "301,40"));
        let mut cave = recipe("cave", 4, mode);
        (cave.seed, cave.size_m, cave.kind) = (Some(77), 64, 5);
        go(&mut cluster, ada, Act::Enter(cave.clone()));
        let entered =
            |event: &_| matches!(event, ClientEvent::EnteredInstance(visit) if visit.seed == 77);
        assert_eq!(cluster.events(ada).into_iter().filter(entered).count(), 1);
        let (client, zone) = (cluster.client(ada), cluster.instances()[0]);
        let world = client.world().unwrap();
        assert_eq!(
            (world.seed(), world.instance_kind(), world.layout().bounds().max),
            (77, Some(5), at(64, 64))
        );
        assert_eq!((client.zone(), client.me().unwrap().body.pos), (Some(zone), at(32, 32)));
        assert_eq!(cluster.command(ada, &Act::Enter(cave)), Reply::Refused);

        let crab = spawn(&mut cluster, ada, at(30, 30), Life::Durable, vec![]);
        walk(&mut cluster, ada, 1, 0);
        cluster.run(secs(8));
        assert_eq!(cluster.client(ada).others().map(|other| other.id).collect::<Vec<_>>(), [crab]);
        assert_eq!(cluster.client(bo).others().count(), 0);
        assert!((63_000..64_000).contains(&cluster.entity(PlayerId(1)).unwrap().1.body().pos.x));

        walk(&mut cluster, ada, 0, 0);
        cluster.command(ada, &Act::Leave);
        assert_eq!(returned(&mut cluster, ada), Return::Left);
        assert_eq!(cluster.client(ada).me().unwrap().body.pos, at(300, 40));
        assert_all_closed(&mut cluster);
        assert_eq!(
            (hidden(&cluster, 1).entries, hidden(&cluster, 1).returns),
            (1, vec![Return::Left])
        );
        assert_eq!(
            (cluster.client(bo).others().count(), cluster.total(|s| s.hash_mismatches)),
            (1, 0)
        );
    }
}

#[test]
fn mail_and_broadcasts_pass_between_the_world_and_instances() {
    for mode in MODES {
        let mut cluster = world();
        let clients = [1, 2, 3].map(|player| cluster.join(player, "10,10"));
        go(&mut cluster, clients[0], Act::Enter(recipe("a", 1, mode)));
        go(&mut cluster, clients[1], Act::Enter(recipe("b", 1, mode)));
        let crab = spawn(&mut cluster, clients[0], at(30, 30), Life::Durable, vec![]);
        for (from, to) in [(1, 2), (2, 3), (3, 1)] {
            let give = Act::Give(PlayerId(to).into(), from * 10);
            cluster.command(
                clients[from as usize - 1],
                &Act::All(vec![give, Act::Broadcast(from as u32)]),
            );
        }
        cluster.run(secs(2));
        for client in clients {
            let heard = cluster
                .events(client)
                .into_iter()
                .filter(|e| matches!(e, ClientEvent::Event { .. }));
            assert_eq!(heard.count(), 3, "{mode:?}");
        }
        clients.into_iter().for_each(|client| _ = cluster.command(client, &Act::Leave));
        assert_all_closed(&mut cluster);
        for (client, gift) in clients.into_iter().zip([30, 10, 20]) {
            assert!(cluster.client(client).me().unwrap().private.items.contains(&gift));
        }

        cluster.command(clients[2], &Act::Give(crab, 31));
        cluster.run(secs(1));
        assert!(cluster.client(clients[2]).me().unwrap().private.items.contains(&31));
    }
}

#[test]
fn an_instance_moves_to_another_node_with_its_players_in_it() {
    for mode in MODES {
        let mut cluster = world();
        let ada = cluster.join(1, "10,10");
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        let bat = spawn(&mut cluster, ada, at(120, 120), Life::Transient, vec![]);
        let (zone, stall) = (cluster.instances()[0], cluster.client(ada).stats().longest_stall);
        let node = cluster.node_of(zone).unwrap();
        cluster.drain(node);
        cluster.run(secs(3));
        assert_ne!(cluster.node_of(zone), Some(node));
        let client = cluster.client(ada);
        assert!(
            client.zone() == Some(zone)
                && client.other(bat).is_some()
                && client.status() == Status::Playing
        );
        assert!(
            client.stats().longest_stall <= stall.max(ms(250))
                && client.stats().hash_mismatches == 0
        );
    }
}

#[test]
fn after_a_crash_or_a_panic_its_players_are_back_with_what_they_own() {
    for (mode, panic) in MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let mut cluster = world();
        let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "400,10"));
        [ada, bo]
            .into_iter()
            .for_each(|client| go(&mut cluster, client, Act::Enter(recipe("cave", 2, mode))));
        cluster.command(ada, &Act::Give(PlayerId(2).into(), 10));
        if panic {
            cluster.command(
                ada,
                &Act::Spawn(at(1, 1), Life::Durable, vec![Act::Every(5, vec![Act::Panic])]),
            );
        } else {
            cluster.kill(cluster.node_of(cluster.instances()[0]).unwrap());
        }
        assert_eq!([ada, bo].map(|client| returned(&mut cluster, client)), [Return::Lost; 2]);
        assert_all_closed(&mut cluster);
        let me = cluster.client(bo).me().unwrap();
        assert_eq!((me.body.pos, &me.private.items[..]), (at(400, 10), &[20, 21, 22, 10][..]));
        assert_eq!((cluster.count(Count::InstanceLost), cluster.count(Count::Quarantined)), (1, 0));
    }
}

#[test]
fn one_that_cannot_be_made_or_found_leaves_the_player_where_they_are() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let mut broken = recipe("cave", 1, Mode::State);
    broken.kind = BROKEN_KIND;
    for act in [Act::Enter(broken), Act::Spectate("nowhere".into())] {
        cluster.command(ada, &act);
        assert_eq!(returned(&mut cluster, ada), Return::Unavailable);
    }
    for bad in
        [recipe("", 1, Mode::State), recipe("a", 0, Mode::State), recipe("a", 65, Mode::Lockstep)]
    {
        assert_eq!(cluster.command(ada, &Act::Enter(bad)), Reply::Refused);
    }
    assert_all_closed(&mut cluster);
    assert_eq!(cluster.client(ada).stats().handoffs, 0);
}

#[test]
fn a_player_who_rests_or_is_about_to_is_refused_at_once() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().linger(ms(0)));
    let (ada, enter) = (cluster.join(1, "10,10"), Act::Enter(recipe("cave", 2, Mode::State)));
    cluster.command(ada, &Act::Parting(vec![enter.clone()]));
    cluster.client_mut(ada).leave();
    assert!(cluster.run_until(secs(5), |cluster| cluster.entity(PlayerId(1)).is_none()));
    for (key, act) in [("enter", enter), ("watch", Act::Spectate("cave".into()))] {
        cluster.run(secs(1));
        cluster.audit_with(|entity| assert_eq!(entity.enter_request(), None));
        let call = cluster.backend_command(PlayerId(1), key, &act);
        assert!(cluster.run_until(secs(5), |cluster| cluster.backend_reply(call).is_some()));
        assert_eq!(cluster.backend_reply(call), Some(Ok(Reply::Refused)));
    }

    let ada = cluster.join(1, "");
    go(&mut cluster, ada, Act::Enter(recipe("cave", 2, Mode::State)));
}

#[test]
fn a_player_whose_entry_always_panics_gives_up() {
    let mut cluster = world();
    let (ada, mut trap) = (cluster.join(1, "10,10"), recipe("cave", 1, Mode::State));
    trap.kind = TRAPPED_KIND;
    cluster.command(ada, &Act::Enter(trap));
    assert_eq!(returned(&mut cluster, ada), Return::Unavailable);
    assert_all_closed(&mut cluster);
}

#[test]
fn one_that_is_too_large_to_send_has_its_player_go_home() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    cluster.command(
        ada,
        &Act::All(vec![Act::Bulk(1_100_000), Act::Enter(recipe("cave", 1, Mode::Lockstep))]),
    );
    assert_eq!(returned(&mut cluster, ada), Return::Unavailable);
    assert_all_closed(&mut cluster);
}

#[test]
fn mail_for_an_instance_that_never_was_comes_back() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    for (zone, item) in [(0x7000_0000, 10), (u32::MAX, 11)] {
        cluster.command(ada, &Act::Give(EntityId::from_parts(ZoneId(zone), Epoch(1), 0), item));
    }
    cluster.run(secs(1));
    assert_eq!(
        (&cluster.client(ada).me().unwrap().private.items[..], cluster.collection_sizes()["mail"]),
        (&[12, 10, 11][..], 0)
    );
}

#[test]
fn the_backend_opens_one_and_sends_a_player_there_and_a_kick_sends_them_to_rest() {
    let mut cluster = world();
    let (ada, id) = (cluster.join(1, "10,10"), Some(EntityId::from(PlayerId(1))));
    for name in ["cave", "unused"] {
        let recipe = recipe_record(&Instance::new(name, 1));
        cluster.ask_store(Request::OpenInstance(name.into(), Some(recipe))).unwrap();
    }
    cluster.admin(
        ZoneId(0),
        id,
        Kind::Enter(EnterInstance { instance: "cave".into(), spectator: false }),
    );
    assert!(
        cluster.run_until(secs(5), |cluster| cluster.client(ada).zone()
            == Some(ZoneId::of_instance(1)))
    );
    cluster.admin(ZoneId(0), id, Kind::Kick(true));
    cluster.run(secs(1));
    assert_eq!(cluster.client(ada).status(), Status::Disconnected(DisconnectReason::Kicked));
    assert!(cluster.entity(PlayerId(1)).is_none());
    assert_all_closed(&mut cluster);
}

#[test]
fn five_hundred_come_and_go_and_leave_nothing_behind() {
    let mut cluster = world();
    let clients: Vec<_> = (1..=25).map(|player| cluster.join(player, "10,10")).collect();
    let rows = |cluster: &mut Cluster<Lab>| {
        cluster.run(secs(2));
        let mut collection_sizes = cluster.collection_sizes();
        // A player keeps their handoff data from their first handoff on, so that is no leak.
        collection_sizes.remove("handoff_meta");
        (collection_sizes, cluster.copy_store().0.rows())
    };
    let before = rows(&mut cluster);
    for round in 0..20 {
        for (index, client) in clients.iter().enumerate() {
            let recipe = recipe(&format!("{round} {index}"), 1, MODES[index % 3]);
            cluster.client_mut(*client).command(&Act::Enter(recipe)).unwrap();
        }
        let all_are = |inside| {
            let clients = clients.clone();
            move |cluster: &mut Cluster<Lab>| {
                clients.iter().all(|id| cluster.client(*id).visit().is_some() == inside)
            }
        };
        assert!(cluster.run_until(secs(5), all_are(true)));
        clients.iter().for_each(|client| _ = cluster.client_mut(*client).command(&Act::Leave));
        assert!(cluster.run_until(secs(5), all_are(false)));
    }
    assert_all_closed(&mut cluster);
    assert_eq!(cluster.count(Count::InstanceClosed), 500);
    // The extra row is the count of instances.
    assert_eq!(rows(&mut cluster), (before.0, before.1 + 1));
}
