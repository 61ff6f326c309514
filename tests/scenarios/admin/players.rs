//! What a backend and an operator ask about players, zones and nodes.

use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, Position, Presence};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{BackendCall, BackendError, Cluster};

use crate::lab::steps::*;
use crate::lab::*;

/// Starts a keyed command to player 1.
fn send(cluster: &mut Cluster<Lab>, key: &str, act: Act) -> BackendCall {
    cluster.backend_command(PlayerId(1), key, &act)
}

#[track_caller]
fn answer(cluster: &mut Cluster<Lab>, call: BackendCall) -> Result<Reply, BackendError> {
    wait(cluster, secs(10), |cluster| cluster.backend_reply(call).is_some());
    cluster.backend_reply(call).unwrap()
}

#[track_caller]
fn grant(cluster: &mut Cluster<Lab>, key: &str, act: Act) -> Result<Reply, BackendError> {
    let call = send(cluster, key, act);
    answer(cluster, call)
}

#[track_caller]
fn operate(
    cluster: &mut Cluster<Lab>,
    zone: ZoneId,
    entity: Option<EntityId>,
    kind: Kind,
) -> Result<AdminResult, Cause> {
    let call = cluster.admin(zone, entity, kind);
    wait(cluster, secs(10), |cluster| cluster.admin_result(call).is_some());
    cluster.admin_result(call).unwrap().clone().map_err(|refusal| refusal.cause())
}

/// Makes an admin request about player 1.
#[track_caller]
fn handle(cluster: &mut Cluster<Lab>, kind: Kind) -> Result<(), Cause> {
    operate(cluster, WEST, Some(id(1)), kind).map(drop)
}

fn presence(cluster: &mut Cluster<Lab>) -> Presence {
    operate(cluster, WEST, Some(id(1)), Kind::Locate(true)).unwrap().location.unwrap().presence()
}

fn teleport(x_m: i32) -> Kind {
    Kind::Teleport(Position { x_mm: x_m * 1000, y_mm: 100_000, z_mm: 0 })
}

#[test]
fn commands_and_retried_grants_apply_once_while_the_player_crosses_a_border() {
    let mut cluster = Cluster::<Lab>::new(two_zones().link("rtt=60ms,jitter=20ms,loss=5%"));
    let client = commuters(&mut cluster, 1, 256)[0];
    let push = |cluster: &mut Cluster<Lab>, n: u32| {
        cluster.backend_command(PlayerId(100), &format!("grant {n}"), &Act::Push(n))
    };
    let (before, mut calls) = (cluster.client(client).stats().handoffs, Vec::new());
    for n in 0..100 {
        command(&mut cluster, client, Act::Log(n));
        // One retry races the first attempt, and one finds the player in another zone.
        calls.extend([n, n, n.saturating_sub(8)].map(|n| push(&mut cluster, n)));
        cluster.run(ms(170));
    }
    assert!(cluster.client(client).stats().handoffs >= before + 10);
    cluster.run(secs(2));

    assert_eq!(replies(&cluster.events(client)), 100);
    assert!(calls.iter().all(|call| cluster.backend_reply(*call) == Some(Ok(Reply::Done))));
    let first = |call: &&BackendCall| matches!(cluster.admin_result(**call), Some(Ok(done)) if !done.repeated);
    assert_eq!(calls.iter().filter(first).count(), 100);
    assert_eq!(saved(&mut cluster, 100).log, Vec::from_iter(0..100));
    let mut granted = cluster.client(client).me().unwrap().public.list.clone();
    granted.sort_unstable();
    assert_eq!(granted, Vec::from_iter(0..100));
}

#[test]
fn a_command_reaches_an_offline_player_without_bringing_them_into_the_world() {
    let mut cluster = Cluster::<Lab>::new(two_zones().linger(secs(0)));
    assert_eq!(grant(&mut cluster, "a", Act::Log(1)), Err(BackendError::UnknownPlayer));
    let client = settle(&mut cluster, 1, "400,100");
    cluster.client_mut(client).leave();
    cluster.run(secs(1));
    for _ in 0..2 {
        assert_eq!(grant(&mut cluster, "a", Act::Log(1)), Ok(Reply::Done));
        assert_eq!(saved(&mut cluster, 1).log, [1]);
    }
    assert_eq!(presence(&mut cluster), Presence::Resting);

    settle(&mut cluster, 1, "400,100");
    assert_eq!(grant(&mut cluster, "a", Act::Log(1)), Ok(Reply::Done));
    assert_eq!((body(&cluster, 1).hidden().joins, saved(&mut cluster, 1).log), (2, vec![1]));
}

#[test]
fn a_command_waits_for_a_player_who_is_between_zones() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    assert_eq!(grant(&mut cluster, "before", Act::Log(1)), Ok(Reply::Done));
    command(&mut cluster, client, Act::Teleport(at(400, 100)));
    wait(&mut cluster, ms(500), |cluster| cluster.entity(id(1)).is_none());
    cluster.pause(host(&cluster, EAST), secs(1));

    let calls = [("before", 1), ("during", 2)].map(|(key, n)| send(&mut cluster, key, Act::Log(n)));
    cluster.run(ms(300));
    assert!(cluster.entity(id(1)).is_none() && cluster.backend_reply(calls[1]).is_none());
    assert_eq!(calls.map(|call| answer(&mut cluster, call)), [Ok(Reply::Done), Ok(Reply::Done)]);
    assert_eq!(saved(&mut cluster, 1).log, [1, 2]);
}

#[test]
fn a_command_applies_once_whenever_its_node_is_killed() {
    let mut repeats = Vec::new();
    for steps in 0.. {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        settle(&mut cluster, 1, "100,100");
        let call = send(&mut cluster, "a", Act::Log(1));
        (0..steps).for_each(|_| cluster.step());
        let answered = cluster.backend_reply(call).is_some();
        cluster.kill(host(&cluster, WEST));
        assert_eq!(answer(&mut cluster, call), Ok(Reply::Done));
        assert_eq!(saved(&mut cluster, 1).log, [1], "killed after {steps} steps");
        repeats.push(matches!(cluster.admin_result(call), Some(Ok(done)) if done.repeated));
        if answered {
            break;
        }
    }
    assert!(repeats.contains(&true), "no kill fell between the commit and the answer");
}

#[test]
fn a_key_gives_its_first_reply_and_is_refused_for_another_command() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    settle(&mut cluster, 1, "100,100");
    settle(&mut cluster, 2, "110,100");
    for _ in 0..2 {
        assert_eq!(grant(&mut cluster, "a", Act::Give(id(2), 10)), Ok(Reply::Done));
    }
    assert_eq!(grant(&mut cluster, "b", Act::Give(id(2), 10)), Ok(Reply::Refused));
    assert_eq!(grant(&mut cluster, "a", Act::Give(id(2), 11)), Err(BackendError::KeyReused));
    assert_eq!(saved(&mut cluster, 1).items, [11, 12]);

    let for_another = cluster.backend_command(PlayerId(2), "a", &Act::Log(5));
    assert_eq!(answer(&mut cluster, for_another), Ok(Reply::Done));
}

#[test]
fn a_player_with_too_many_keys_is_refused_new_ones_and_keeps_the_old() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    settle(&mut cluster, 1, "100,100");
    for batch in 0..8 {
        (batch * 512..(batch + 1) * 512)
            .for_each(|n| _ = send(&mut cluster, &n.to_string(), Act::Log(n)));
        cluster.run(ms(500));
    }
    assert_eq!(grant(&mut cluster, "4096", Act::Log(4096)), Err(BackendError::TooManyKeys));
    assert_eq!(grant(&mut cluster, "0", Act::Log(0)), Ok(Reply::Done));
    assert_eq!(saved(&mut cluster, 1).log.len(), 4096);
}

#[test]
fn a_key_lasts_over_a_week_and_then_expires() {
    const DAY_US: u64 = 24 * 3600 * 1_000_000;
    let mut cluster = Cluster::<Lab>::new(two_zones());
    settle(&mut cluster, 1, "100,100");
    assert_eq!(grant(&mut cluster, "webhook", Act::Log(1)), Ok(Reply::Done));
    for (days_later, grants) in [(2, 1), (5, 1), (2, 2)] {
        let (store, clock_us) = cluster.copy_store();
        cluster = Cluster::reopen(two_zones(), (store, clock_us + days_later * DAY_US));
        assert_eq!(grant(&mut cluster, "webhook", Act::Log(1)), Ok(Reply::Done));
        assert_eq!(saved(&mut cluster, 1).log.len(), grants);
    }
}

#[test]
fn a_command_that_panics_is_refused_and_leaves_the_player_playing() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "100,100");
    for _ in 0..3 {
        let refused =
            grant(&mut cluster, "a", Act::All(vec![Act::Log(1), Act::Panic])).unwrap_err();
        assert!(refused.to_string().contains("panicked"), "{refused}");
    }
    assert_eq!(grant(&mut cluster, "a", Act::Log(2)), Ok(Reply::Done));
    assert_eq!(run_command(&mut cluster, client, Act::Log(3)), Reply::Done);
    assert_eq!(saved(&mut cluster, 1).log, [2, 3]);
}

#[test]
fn a_kicked_client_cannot_resume_even_if_it_missed_the_kick_and_a_new_login_works() {
    for cut_off in [false, true] {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        let client = settle(&mut cluster, 1, "400,100");
        assert_eq!(presence(&mut cluster), Presence::Online);
        if cut_off {
            cluster.break_connections(client);
        }
        assert_eq!(handle(&mut cluster, Kind::Kick(true)), Ok(()));
        assert!(cluster.entity(id(1)).is_none());
        if cut_off {
            cluster.kill(host(&cluster, EAST));
        }
        let kicked = Status::Disconnected(DisconnectReason::Kicked);
        wait(&mut cluster, secs(15), |cluster| cluster.client(client).status() == kicked);
        assert_eq!(presence(&mut cluster), Presence::Resting);

        let again = settle(&mut cluster, 1, "400,100");
        assert!(is_playing(&cluster, again));
        assert_eq!((body(&cluster, 1).hidden().joins, body(&cluster, 1).hidden().leaves), (2, 1));
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn a_teleport_moves_a_player_online_or_offline_but_not_out_of_the_world() {
    let mut cluster = Cluster::<Lab>::new(two_zones().linger(secs(0)));
    let client = settle(&mut cluster, 1, "100,100");
    assert_eq!(handle(&mut cluster, teleport(9000)), Err(Cause::Invalid));
    assert_eq!(handle(&mut cluster, teleport(400)), Ok(()));
    cluster.run(secs(1));
    assert_eq!(cluster.entity(id(1)).unwrap().0, EAST);
    assert_eq!(cluster.client(client).server_position(), Some(at(400, 100)));

    cluster.client_mut(client).leave();
    cluster.run(secs(1));
    assert_eq!(handle(&mut cluster, teleport(50)), Ok(()));
    assert_eq!(presence(&mut cluster), Presence::Resting);
    let client = settle(&mut cluster, 1, "1,1");
    assert_eq!(cluster.entity(id(1)).unwrap().0, WEST);
    assert_eq!(cluster.client(client).server_position(), Some(at(50, 100)));
    assert_conserved(&mut cluster, 1);
}

#[test]
fn a_released_player_can_be_repaired_and_play_again() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "400,100");
    assert_eq!(handle(&mut cluster, Kind::Release(true)), Err(Cause::NotFound));
    run_command(&mut cluster, client, Act::Every(10, vec![Act::Panic]));
    cluster.run(secs(3));
    assert_eq!(cluster.audit().report().quarantined, 1);
    assert_eq!(handle(&mut cluster, Kind::Locate(true)), Err(Cause::Unfit));

    assert_eq!(handle(&mut cluster, Kind::Release(true)), Ok(()));
    assert_eq!(cluster.audit().report().quarantined, 0);
    assert_eq!(grant(&mut cluster, "repair", Act::Every(10, vec![])), Ok(Reply::Done));
    let again = settle(&mut cluster, 1, "400,100");
    cluster.run(secs(2));
    assert!(is_playing(&cluster, again));
    assert_eq!((body(&cluster, 1).hidden().joins, body(&cluster, 1).hidden().leaves), (2, 1));
    assert_conserved(&mut cluster, 1);
}

#[test]
fn a_released_player_gets_what_came_back_meanwhile_and_is_seen_across_a_border() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "270,100");
    let watcher = settle(&mut cluster, 2, "280,100");
    let gone = spawn(&mut cluster, client, at(50, 100), Life::Durable, vec![]);
    run_command(&mut cluster, client, Act::Send(gone, Box::new(Act::Despawn)));
    cluster.run(secs(1));
    // The gift comes back only once its giver is in quarantine.
    cluster.pause(host(&cluster, WEST), ms(1500));
    run_command(
        &mut cluster,
        client,
        Act::All(vec![Act::Give(gone, 10), Act::Every(10, vec![Act::Panic])]),
    );
    cluster.run(secs(4));
    let audit = cluster.audit();
    assert_eq!((audit.report().quarantined, audit.report().dead_letters), (1, 0));
    assert_conserved(&mut cluster, 2);

    assert_eq!(handle(&mut cluster, Kind::Release(true)), Ok(()));
    assert_eq!(grant(&mut cluster, "repair", Act::Every(10, vec![])), Ok(Reply::Done));
    let again = settle(&mut cluster, 1, "270,100");
    assert!(body(&cluster, 1).private().items.contains(&10));
    run_command(&mut cluster, again, Act::Teleport(at(240, 100)));
    cluster.run(secs(2));
    assert!(cluster.client(watcher).other(id(1)).is_some());
    assert_conserved(&mut cluster, 2);
}

#[test]
fn a_released_entity_runs_again_unless_it_still_panics() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "100,100");
    let [bomb, victim] = [vec![Act::Every(30, vec![Act::Panic])], vec![]]
        .map(|first| spawn(&mut cluster, client, at(400, 90), Life::Durable, first));
    run_command(&mut cluster, client, Act::All(vec![Act::Give(bomb, 10), Act::Give(victim, 11)]));
    cluster.run(secs(5));
    run_command(&mut cluster, client, Act::Send(victim, Box::new(Act::Panic)));
    cluster.run(secs(5));
    assert_eq!(cluster.audit().report().quarantined, 2);

    let released = [bomb, victim]
        .map(|entity| operate(&mut cluster, EAST, Some(entity), Kind::Release(true)).map(drop));
    assert_eq!(released, [Err(Cause::Panicked), Ok(())]);
    cluster.run(secs(5));
    assert_eq!(cluster.entity(victim).unwrap().1.private().items, [11]);
    assert!(cluster.entity(bomb).is_none() && cluster.audit().report().quarantined == 1);
    assert_conserved(&mut cluster, 1);
}

#[test]
fn a_moved_zone_stays_on_its_node_until_that_is_drained() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let clients = commuters(&mut cluster, 2, 256);
    let (west, east) = (host(&cluster, WEST), host(&cluster, EAST));
    assert!(operate(&mut cluster, WEST, None, Kind::MoveTo(east.address())).is_ok());
    assert_eq!(host(&cluster, WEST), east);
    cluster.run(secs(30));
    assert_eq!(host(&cluster, WEST), east);

    assert!(operate(&mut cluster, WEST, None, Kind::Drain(east.address())).is_ok());
    cluster.run(secs(3));
    assert_eq!((cluster.nodes(), host(&cluster, WEST)), (vec![west], west));
    assert_stall_under(&cluster, &clients, secs(1));
    assert_conserved(&mut cluster, 2);
}
