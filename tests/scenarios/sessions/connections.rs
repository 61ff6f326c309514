//! One player, several connections: the newest wins, and a slow one harms only itself.

use std::cell::RefCell;
use std::rc::Rc;

use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, StoreError};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn only_the_clients_that_stop_reading_are_dropped() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().tick_rate(10).frame_rate(20));
    let clients: Vec<_> =
        (1..=50).map(|n| dial(&mut cluster, n, &format!("{},100", 75 + n))).collect();
    cluster.run(secs(2));
    let (frozen, deaf, well) = (&clients[..7], &clients[7..15], &clients[15..]);
    frozen.iter().for_each(|client| cluster.freeze(*client, secs(600)));
    // These go on sending, so it is not their silence that gives them away.
    deaf.iter().for_each(|client| cluster.stop_reading(*client));
    let crier = Act::Every(1, vec![Act::Count; 10]);
    command(&mut cluster, well[0], Act::Spawn(at(100, 90), Life::Durable, vec![crier]));
    let too_slow = Count::Disconnect(DisconnectReason::TooSlow);
    let took = wait(&mut cluster, secs(180), |cluster| cluster.count(too_slow) == 8);
    cluster.run(secs(1));
    println!("dropped after {took:?}");

    for client in deaf {
        let dropped = Status::Disconnected(DisconnectReason::TooSlow);
        assert_eq!(cluster.client(*client).status(), dropped);
    }
    for client in well {
        let counted = game_events(&cluster.events(*client));
        assert!(counted.len() as u64 >= took.as_secs() * 100);
        assert!(counted.iter().copied().eq(0..counted.len() as u32));
    }
    let silent = Count::Disconnect(DisconnectReason::Silent);
    assert_eq!((cluster.count(silent), cluster.count(too_slow)), (7, 8));
    assert_eq!(
        (cluster.collection_sizes()["sessions"], cluster.collection_sizes()["attached_sessions"]),
        (35, 35)
    );
    assert_stall_under(&cluster, well, ms(200));
}

#[test]
fn a_new_session_outlasts_the_late_command_and_the_timeout_of_the_old() {
    // The old gateway wakes with the command either before or after it gives up on its client.
    for pause_s in [3, 14] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(2).linger(secs(0)));
        let client = settle(&mut cluster, 1, "100,100");
        let old = cluster.gateway_of(client).unwrap();
        cluster.pause(old, secs(pause_s));
        command(&mut cluster, client, Act::Log(1));
        cluster.run(ms(100));
        cluster.break_connections(client);
        wait(&mut cluster, secs(2), |c| c.client(client).stats().commands_confirmed == 1);
        let new = cluster.gateway_of(client).unwrap();
        assert_ne!(new, old);
        run_command(&mut cluster, client, Act::Log(2));
        cluster.run(secs(30));

        assert_eq!((cluster.sessions(old), cluster.gateway_of(client)), (0, Some(new)));
        assert_eq!((cluster.count(Count::Resume), body(&cluster, 1).hidden().joins), (1, 1));
        assert_eq!(saved(&mut cluster, 1).log, [1, 2]);
        assert_stall_under(&cluster, &[client], ms(1200));
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn a_second_device_replaces_the_first_for_good() {
    for (gateways, first_is_away) in [(1, false), (2, false), (1, true), (2, true)] {
        let mut cluster = Cluster::<Lab>::new(two_zones().gateways(gateways));
        let first = settle(&mut cluster, 1, "100,100");
        run_command(&mut cluster, first, Act::Log(1));
        if first_is_away {
            cluster.break_connections(first);
            cluster.cut_link(first, secs(4));
            command(&mut cluster, first, Act::Log(99));
        }
        let second = cluster.join(1, "0,0");
        run_command(&mut cluster, second, Act::Log(2));
        cluster.run(secs(20));
        let replaced = Status::Disconnected(DisconnectReason::Replaced);
        assert_eq!(cluster.client(first).status(), replaced);
        assert_eq!(saved(&mut cluster, 1).log, [1, 2]);
        assert_stall_under(&cluster, &[second], ms(100));
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn play_goes_on_within_two_seconds_when_a_flow_no_longer_reaches_its_connection() {
    for (gateways, fighting) in [(1, true), (1, false), (2, true), (2, false)] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(gateways).link("rtt=150ms"));
        let client = settle(&mut cluster, 1, "100,100");
        if fighting {
            cluster.script(client, |_| Input { x: 1, y: 0, pulse: true });
            command(&mut cluster, client, Act::Log(1));
        }
        cluster.run(ms(100));
        let old = cluster.gateway_of(client);
        cluster.break_connections(client);
        cluster.run(secs(2));
        let pulses = body(&cluster, 1).predicted().pulses;
        cluster.run(secs(1));

        assert_eq!(body(&cluster, 1).predicted().pulses - pulses, if fighting { 30 } else { 0 });
        assert_eq!(saved(&mut cluster, 1).log.len(), usize::from(fighting));
        assert_eq!(cluster.gateway_of(client) == old, gateways == 1);
        assert_eq!((cluster.count(Count::Resume), resumes(&cluster, client)), (1, (1, 0)));
        assert_stall_under(&cluster, &[client], secs(2));
    }
}

#[test]
fn a_login_that_reaches_the_store_late_or_twice_replaces_nobody() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let logins = Rc::new(RefCell::new(Vec::new()));
    let log = logins.clone();
    cluster.hook_store(move |store, now_us, request| {
        if matches!(request, Request::Login { .. }) {
            log.borrow_mut().push(request.clone());
            if log.borrow().len() == 1 {
                return Err(StoreError::Unavailable("timed out".into()));
            }
        }
        store.apply(now_us, request)
    });
    let client = settle(&mut cluster, 1, "100,100");
    run_command(&mut cluster, client, Act::Log(1));
    assert_eq!(logins.borrow().len(), 2);
    for login in logins.take() {
        // Its reply is lost, so the command would run again if this counted as another login.
        command(&mut cluster, client, Act::Log(2));
        cluster.run(ms(30));
        cluster.break_connections(client);
        cluster.ask_store(login).unwrap();
        cluster.run(secs(3));
        assert!(is_playing(&cluster, client));
    }
    assert_eq!(saved(&mut cluster, 1).log, [1, 2, 2]);
}

#[test]
fn a_hello_that_a_paused_gateway_reads_late_replaces_nobody() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(2));
    let (client, slow) = (dial(&mut cluster, 1, "100,100"), cluster.gateways()[0]);
    wait(&mut cluster, secs(1), |cluster| cluster.sessions(slow) == 1);
    cluster.pause(slow, secs(8));
    cluster.run(secs(9));
    assert!(is_playing(&cluster, client) && cluster.gateway_of(client) != Some(slow));
    cluster.break_connections(client);
    run_command(&mut cluster, client, Act::Log(1));
}

#[test]
fn a_client_is_finished_only_once_its_goodbye_has_gone() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    assert!(!cluster.client(client).is_finished());
    cluster.client_mut(client).leave();
    assert!(!cluster.client(client).is_finished());
    wait(&mut cluster, ms(50), |cluster| cluster.client(client).is_finished());
    wait(&mut cluster, ms(20), |cluster| cluster.collection_sizes()["sessions"] == 0);
}
