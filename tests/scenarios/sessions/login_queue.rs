//! Logins wait for room at a gateway or in a zone, in order, and are told their place.

use std::time::Duration;

use zoneweave_client::{ClientEvent, DisconnectReason, Status};
use zoneweave_cluster::{Count, Tuning};
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

/// Room for two, at the gateway and then in the zone.
const LIMITS: [fn(&mut Tuning); 2] = [|t| t.gateway_sessions = 2, |t| t.zone_players = 2];

/// A cluster with players 1 and 2 in it, and no room for more.
fn filled(plan: Plan, limit: fn(&mut Tuning)) -> (Cluster<Lab>, [ClientId; 2]) {
    let mut cluster = Cluster::<Lab>::new(plan.linger(secs(0)).tune(limit));
    let inside = [1, 2].map(|player| settle(&mut cluster, player, "100,100"));
    (cluster, inside)
}

/// Logs players in one after another, each once the one before has a place.
fn line_up<const N: usize>(cluster: &mut Cluster<Lab>, players: [u64; N]) -> [ClientId; N] {
    players.map(|player| {
        let client = dial(cluster, player, "100,100");
        wait(cluster, secs(1), |cluster| cluster.client(client).queue_place().is_some());
        client
    })
}

fn places<const N: usize>(cluster: &Cluster<Lab>, clients: [ClientId; N]) -> [u32; N] {
    clients.map(|client| cluster.client(client).queue_place().unwrap_or(0))
}

#[track_caller]
fn gets_in(cluster: &mut Cluster<Lab>, client: ClientId, limit: Duration) {
    wait(cluster, limit, |cluster| is_playing(cluster, client));
    assert_eq!(cluster.client(client).queue_place(), None);
}

fn playing(cluster: &Cluster<Lab>, clients: &[ClientId]) -> usize {
    clients.iter().filter(|client| is_playing(cluster, **client)).count()
}

#[test]
fn logins_past_a_limit_are_told_their_place_and_get_in_in_order_as_others_leave() {
    for limit in LIMITS {
        let (mut cluster, inside) = filled(Plan::new(), limit);
        let waiting = line_up(&mut cluster, [9, 8, 7, 6]);
        assert_eq!(places(&cluster, waiting), [1, 2, 3, 4]);
        assert_eq!(cluster.client(waiting[0]).status(), Status::Connecting);
        assert_stall_under(&cluster, &inside, ms(100));

        cluster.client_mut(waiting[1]).leave();
        cluster.run(secs(2));
        assert_eq!(places(&cluster, waiting), [1, 0, 2, 3]);
        for (leaver, next) in [(inside[0], 0), (inside[1], 2), (waiting[0], 3)] {
            cluster.client_mut(leaver).leave();
            gets_in(&mut cluster, waiting[next], secs(1));
            cluster.run(secs(2));
            assert_eq!(playing(&cluster, &cluster.clients()), 2);
        }
        let told = cluster.events(waiting[3]).into_iter().filter_map(|event| match event {
            ClientEvent::Queued(place) => Some(place),
            _ => None,
        });
        assert_eq!(Vec::from_iter(told), [4, 3, 2, 1]);
        assert_eq!(
            (cluster.collection_sizes()["queued"], cluster.collection_sizes()["pending_logins"]),
            (0, 0)
        );
        assert_conserved(&mut cluster, 5);
    }
}

#[test]
fn a_long_wait_outlasts_every_timeout_and_the_token_and_costs_next_to_nothing() {
    for limit in LIMITS {
        let (mut cluster, inside) = filled(Plan::new().tick_rate(10).frame_rate(10), limit);
        let [waiting] = line_up(&mut cluster, [3]);
        cluster.expire_tokens(cluster.gateways()[0]);
        cluster.run(secs(200));
        let stats = cluster.client(waiting).stats();
        assert!(stats.bytes_up + stats.bytes_down < 200 * 15, "{stats:?}");

        cluster.client_mut(inside[0]).leave();
        gets_in(&mut cluster, waiting, secs(2));
        run_command(&mut cluster, waiting, Act::Log(1));
        assert_eq!((cluster.count(Count::Login), cluster.count(Count::Resume)), (3, 0));
    }
}

#[test]
fn a_client_whose_connection_breaks_keeps_its_place_though_its_token_has_expired() {
    for limit in LIMITS {
        let (mut cluster, inside) = filled(Plan::new(), limit);
        let waiting = line_up(&mut cluster, [3, 4, 5]);
        cluster.expire_tokens(cluster.gateways()[0]);
        cluster.break_connections(waiting[1]);
        cluster.run(secs(12));
        assert_eq!(
            (places(&cluster, waiting), cluster.collection_sizes()["queued"]),
            ([1, 2, 3], 3)
        );

        let stranger = dial(&mut cluster, 6, "100,100");
        inside.iter().for_each(|client| cluster.client_mut(*client).leave());
        gets_in(&mut cluster, waiting[1], secs(2));
        let expired = Status::Disconnected(DisconnectReason::TokenExpired);
        assert_eq!(cluster.client(stranger).status(), expired);
    }
}

#[test]
fn a_player_holds_one_place_which_their_newest_device_takes_over() {
    for limit in LIMITS {
        let (mut cluster, _) = filled(Plan::new(), limit);
        let [old, other, new] = line_up(&mut cluster, [3, 4, 3]);
        cluster.run(secs(2));
        assert_eq!(cluster.client(old).status(), Status::Disconnected(DisconnectReason::Replaced));
        assert_eq!(
            (places(&cluster, [new, other]), cluster.collection_sizes()["queued"]),
            ([1, 2], 2)
        );
    }
}

#[test]
fn a_player_who_resumes_goes_before_all_who_wait() {
    for limit in LIMITS {
        let (mut cluster, [away, other]) = filled(Plan::new(), limit);
        let [lucky, next] = line_up(&mut cluster, [3, 4]);
        cluster.cut_link(away, secs(16));
        gets_in(&mut cluster, lucky, secs(15));
        wait(&mut cluster, secs(20), |cluster| places(cluster, [away, next]) == [1, 2]);
        assert_eq!(cluster.client(away).status(), Status::Reconnecting);

        cluster.client_mut(other).leave();
        gets_in(&mut cluster, away, secs(1));
        assert!(!is_playing(&cluster, next));
    }
}

#[test]
fn a_login_is_refused_as_full_only_when_the_queue_is() {
    for limit in LIMITS {
        let (mut cluster, _) = filled(Plan::new().login_queue(2), limit);
        let waiting = line_up(&mut cluster, [3, 4]);
        let last = dial(&mut cluster, 5, "100,100");
        let full = Status::Disconnected(DisconnectReason::Full);
        wait(&mut cluster, ms(500), |cluster| cluster.client(last).status() == full);
        assert_eq!(places(&cluster, waiting), [1, 2]);
    }
}

#[test]
fn a_gateway_admits_as_many_as_its_lag_allows_and_more_as_they_leave() {
    // The limit is 30 ms at 10 Hz, so there is room for 40.
    let mut cluster = Cluster::<Lab>::new(Plan::new().tick_rate(10).frame_rate(10));
    cluster.slow_gateway(cluster.gateways()[0], Duration::from_micros(750));
    let mut crowd = Vec::from_iter((1..=20).map(|n| dial(&mut cluster, n, "20,20")));
    cluster.run(secs(2));
    crowd.extend((21..=100).map(|n| dial(&mut cluster, n, &format!("{},200", 2 * n))));
    cluster.run(secs(10));
    let admitted = playing(&cluster, &crowd);
    assert!((40..=48).contains(&admitted), "{admitted}");
    let mut told = Vec::from_iter(crowd.iter().filter_map(|c| cluster.client(*c).queue_place()));
    told.sort_unstable();
    assert!(told.iter().copied().eq(1..=100 - admitted as u32), "{told:?}");

    // The lag is at its limit, and that holds up no resume.
    cluster.break_connections(crowd[0]);
    cluster.run(secs(3));
    assert_stall_under(&cluster, &crowd[..1], ms(1600));

    crowd[..20].iter().for_each(|client| cluster.client_mut(*client).leave());
    cluster.run(secs(5));
    assert!((40..=48).contains(&playing(&cluster, &crowd)));
}

#[test]
fn clients_that_are_slow_to_load_their_map_do_not_all_start_at_once() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().tick_rate(10).frame_rate(10));
    cluster.slow_gateway(cluster.gateways()[0], Duration::from_micros(750));
    let crowd = Vec::from_iter((1..=100).map(|n| dial(&mut cluster, n, &format!("{},200", 2 * n))));
    // Each is welcomed while the gateway is idle, and reads that only seconds later.
    cluster
        .slow_store(|request| ms(if matches!(request, Request::Login { .. }) { 300 } else { 0 }));
    cluster.run(ms(250));
    (0..).zip(&crowd).for_each(|(n, client)| cluster.freeze(*client, ms(1500 + 25 * n)));
    cluster.run(secs(8));
    assert_eq!(cluster.count(Count::Login), 100);
    let admitted = playing(&cluster, &crowd);
    assert!((40..=60).contains(&admitted), "{admitted}");

    let inside = Vec::from_iter(crowd.iter().filter(|client| is_playing(&cluster, **client)));
    inside.into_iter().for_each(|client| cluster.client_mut(*client).leave());
    wait(&mut cluster, secs(10), |cluster| playing(cluster, &crowd) >= 40);
}

#[test]
fn a_zone_that_is_behind_holds_up_its_own_newcomers_and_nobody_elses() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    settle(&mut cluster, 1, "100,100");
    let walker = settle(&mut cluster, 2, "262,100");
    let node = host(&cluster, WEST);
    cluster.slow_node(node, ms(60));
    cluster.run(secs(2));
    let waiting = line_up(&mut cluster, [3, 4, 5]);
    // Whichever zone the directory first sends them to.
    let eastern = Vec::from_iter((6..14).map(|player| dial(&mut cluster, player, "400,100")));
    walk(&mut cluster, walker, -1, 0);
    cluster.run(secs(3));
    assert_eq!((playing(&cluster, &eastern), places(&cluster, waiting)), (8, [1, 2, 3]));
    assert_eq!(cluster.client(walker).zone(), Some(WEST));

    cluster.slow_node(node, ms(0));
    waiting.into_iter().for_each(|client| gets_in(&mut cluster, client, secs(2)));
    cluster.run(secs(1));
    assert_conserved(&mut cluster, 13);
}

#[test]
fn those_who_wait_for_a_zone_take_no_room_at_the_gateway() {
    let plan = two_zones().gateway_sessions(3);
    let (mut cluster, _) = filled(plan, LIMITS[1]);
    line_up(&mut cluster, [3, 4, 5]);
    let eastern = dial(&mut cluster, 6, "400,100");
    gets_in(&mut cluster, eastern, secs(1));
}

#[test]
fn a_zone_takes_the_longest_waiting_through_whichever_gateway() {
    let (mut cluster, inside) = filled(Plan::new().gateways(3), LIMITS[1]);
    let waiting = line_up(&mut cluster, [9, 8, 7, 6]);
    for (leaver, next) in inside.into_iter().chain(waiting).zip(waiting) {
        cluster.client_mut(leaver).leave();
        gets_in(&mut cluster, next, secs(2));
    }
}

#[test]
fn a_zones_queue_outlives_its_node() {
    let (mut cluster, inside) = filled(Plan::new().nodes(2), LIMITS[1]);
    let waiting = line_up(&mut cluster, [3, 4]);
    cluster.drain(host(&cluster, WEST));
    cluster.run(secs(3));
    assert_eq!(places(&cluster, waiting), [1, 2]);
    cluster.client_mut(inside[0]).leave();
    gets_in(&mut cluster, waiting[0], secs(2));
}

#[test]
fn a_login_at_a_full_gateway_finds_another_that_has_room() {
    // With a place to wait in, and with none.
    for login_queue in [10, 0] {
        let tune = |t: &mut Tuning| (t.gateway_sessions, t.login_queue) = (1, login_queue);
        let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(3).tune(tune));
        let inside = [1, 2, 3].map(|player| settle(&mut cluster, player, "100,100"));
        let free = cluster.gateway_of(inside[2]);
        cluster.client_mut(inside[2]).leave();
        let newcomer = dial(&mut cluster, 4, "100,100");
        gets_in(&mut cluster, newcomer, secs(3));
        assert_eq!((cluster.gateway_of(newcomer), cluster.count(Count::Login)), (free, 4));
        cluster.run(secs(1));
        assert_eq!(
            (cluster.collection_sizes()["sessions"], cluster.collection_sizes()["queued"]),
            (3, 0)
        );
    }
}

#[test]
fn a_queue_finds_a_gateway_that_is_added_later() {
    let (mut cluster, _) = filled(Plan::new().tick_rate(10).frame_rate(10), LIMITS[0]);
    let waiting = line_up(&mut cluster, [3, 4]);
    cluster.add_gateway();
    wait(&mut cluster, secs(125), |cluster| playing(cluster, &waiting) == 2);
}

#[test]
fn a_draining_gateway_sends_on_its_players_and_then_its_queue_from_the_front() {
    let (mut cluster, inside) = filled(Plan::new(), LIMITS[0]);
    let (waiting, old) = (line_up(&mut cluster, [3, 4, 5]), cluster.gateways()[0]);
    let new = cluster.add_gateway();
    cluster.run(secs(1));
    cluster.drain(old);
    wait(&mut cluster, secs(4), |cluster| places(cluster, waiting)[0] == 0);
    assert!(cluster.count(Count::Resume) == 2 && places(&cluster, waiting)[2] > 0);
    cluster.run(secs(6));
    assert_eq!((cluster.gateways(), cluster.sessions(new)), (vec![new], 5));
    assert_stall_under(&cluster, &inside, ms(200));
    assert!(!places(&cluster, waiting).contains(&0));
}

#[test]
fn a_queue_waits_out_the_store_and_a_gateway_that_is_behind_never_blames_it() {
    let (mut cluster, inside) = filled(Plan::new(), LIMITS[0]);
    let [early] = line_up(&mut cluster, [3]);
    let gateway = cluster.gateways()[0];
    cluster.slow_gateway(gateway, ms(50));
    cluster.run(secs(6));
    cluster.stop_store(secs(8));
    cluster.run(secs(4));
    let [late] = line_up(&mut cluster, [4]);
    cluster.slow_gateway(gateway, ms(0));
    inside.iter().for_each(|client| cluster.client_mut(*client).leave());
    [early, late].into_iter().for_each(|client| gets_in(&mut cluster, client, secs(8)));
    assert_eq!(cluster.count(Count::Disconnect(DisconnectReason::Unavailable)), 0);
}

#[test]
fn a_gateway_that_is_cut_off_sends_its_queue_on_and_logs_none_of_it_in() {
    let (mut cluster, inside) = filled(Plan::new(), LIMITS[0]);
    let (cut, waiting) = (cluster.gateways()[0], line_up(&mut cluster, [9, 8, 7]));
    cluster.partition(cut, secs(600));
    // The gateway that its clients can go to comes only after the cut has been noticed.
    cluster.run(secs(2));
    cluster.add_gateway();
    wait(&mut cluster, secs(15), |cluster| cluster.sessions(cut) == 0);
    cluster.run(secs(5));
    assert_eq!((playing(&cluster, &inside), cluster.count(Count::Login)), (2, 2));
    assert!(places(&cluster, waiting).iter().all(|place| *place > 0));
}

#[test]
fn a_draining_gateway_sends_on_a_zones_queue_after_its_players() {
    let (mut cluster, inside) = filled(Plan::new(), LIMITS[1]);
    let (old, waiting) = (cluster.gateways()[0], line_up(&mut cluster, [9, 8, 7]));
    cluster.add_gateway();
    cluster.run(secs(1));
    cluster.drain(old);
    cluster.run(secs(1));
    assert_eq!(cluster.count(Count::Resume), 2);
    cluster.run(secs(8));
    let mut places = places(&cluster, waiting);
    places.sort_unstable();
    assert_eq!((playing(&cluster, &inside), places), (2, [1, 2, 3]));
}

#[test]
fn a_player_who_has_to_wait_to_resume_soon_finds_a_gateway_that_is_added() {
    let (mut cluster, _) = filled(Plan::new(), LIMITS[0]);
    let second = cluster.add_gateway();
    let player = dial(&mut cluster, 3, "100,100");
    gets_in(&mut cluster, player, secs(70));
    cluster.kill(second);
    wait(&mut cluster, secs(10), |cluster| cluster.client(player).queue_place().is_some());
    cluster.run(secs(3));
    cluster.add_gateway();
    gets_in(&mut cluster, player, secs(4));
}

#[test]
fn a_waiting_client_moves_to_another_gateway_with_the_token_that_it_was_last_given() {
    let (mut cluster, _) = filled(Plan::new(), LIMITS[0]);
    let [waiter] = line_up(&mut cluster, [9]);
    cluster.client_mut(waiter).set_token("9\0renewed\x0050,50");
    cluster.add_gateway();
    gets_in(&mut cluster, waiter, secs(70));
    assert_eq!(cluster.client(waiter).me().unwrap().body.pos, at(50, 50));
}
