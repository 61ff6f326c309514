//! Who is sent what: concealment, and priority when bandwidth is short.

use bytes::Bytes;
use zoneweave_client::ClientEvent;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::Cluster;

use super::puppet::*;

fn look(name: &str, cloaked: bool) -> Look {
    Look { name: name.into(), cloaked, ..Look::default() }
}

/// All that a client is sent as it logs in and paces over the border, past a cloaked spy on each side
/// whose name, talk and whereabouts depend on a secret.
fn capture(secret: i32, true_sight: bool) -> Vec<Bytes> {
    let mut stage = Cluster::new(two_zones());
    let (master, text) = (join(&mut stage, 1, 10), "s".repeat(secret as usize));
    for metres in [240 - secret, 270 + secret] {
        let spy = stage.command(master, &Act::Spawn(metres, look(&text, true))).unwrap();
        let habit = vec![Act::Say(text.clone()), Act::Warp(metres + secret), Act::Warp(metres)];
        stage.command(master, &send(spy, Act::Habit(habit)));
    }
    let viewer = dial(&mut stage, 2, "250");
    stage.capture(viewer);
    stage.run(secs(2));
    stage.command(viewer, &Act::TrueSight(true_sight));
    pace(&mut stage, viewer);
    stage.run(secs(4));
    assert!(stage.client(viewer).stats().handoffs > 4);
    assert_eq!(stage.client(viewer).others().count(), if true_sight { 2 } else { 0 });
    stage.capture(viewer).to_vec()
}

#[test]
fn no_byte_that_a_client_is_sent_depends_on_a_concealed_entity() {
    assert!(capture(1, false) == capture(7, false));
    assert!(capture(1, true) != capture(7, true));
}

/// All that a client is sent as it logs in and paces over the border, past a crowd that talks and grows.
/// A secret decides how many cloaked spies were there first, how much they say and how many they recruit.
fn tape_in_a_crowd(secret: usize, true_sight: bool) -> Vec<Bytes> {
    let mut stage = Cluster::new(two_zones());
    let master = join(&mut stage, 1, 10);
    let spawn = |metres, cloaked| Act::Spawn(metres, look("", cloaked));
    // No spy crosses the border, as the simulated network's delays depend on how many messages it has carried.
    for (metres, inland) in [(250, -1), (262, 1)] {
        let spy = stage.command(master, &spawn(metres, true)).unwrap();
        let talker = stage.command(master, &spawn(metres, false)).unwrap();
        let plot =
            [Act::Say("psst".into()), spawn(metres, true), spawn(metres + 70 * inland, true)];
        let plot = Act::All(std::iter::repeat_n(plot, secret).flatten().collect());
        let pause = vec![Act::Say("hello".into()); 14];
        let habits = [(spy, plot), (talker, Act::All(vec![spawn(metres, false); 2]))];
        for (id, act) in habits {
            let mut habit = pause.clone();
            habit.push(Act::All(vec![act, Act::Shout("all is well".into())]));
            stage.command(master, &send(id, Act::Habit(habit)));
        }
        let roamer = stage.command(master, &spawn(metres, true)).unwrap();
        let beat = vec![Act::Warp(metres), Act::Warp(metres + 15 * inland * (secret as i32 + 1))];
        stage.command(master, &send(roamer, Act::Habit(beat)));
    }
    let viewer = dial(&mut stage, 2, "250");
    stage.capture(viewer);
    stage.run(secs(1));
    stage.command(viewer, &Act::TrueSight(true_sight));
    pace(&mut stage, viewer);
    stage.run(secs(2));
    assert!(heard(&mut stage, viewer).len() > 100 && stage.client(viewer).others().count() > 10);
    stage.capture(viewer).to_vec()
}

#[test]
fn event_numbers_entity_ids_and_net_ids_do_not_depend_on_what_is_concealed() {
    assert!(tape_in_a_crowd(1, false) == tape_in_a_crowd(3, false));
    assert!(tape_in_a_crowd(1, true) != tape_in_a_crowd(3, true));
}

#[test]
fn what_an_entity_said_while_concealed_stays_secret_once_it_shows_itself() {
    let mut stage = Cluster::new(two_zones());
    let (master, viewer) = (join(&mut stage, 1, 10), join(&mut stage, 2, 250));
    let say =
        |text: &str, cloaked| Act::All(vec![Act::Wear(look("", cloaked)), Act::Say(text.into())]);
    for metres in [240, 270] {
        let spy = stage.command(master, &Act::Spawn(metres, look("", true))).unwrap();
        let habit = [vec![say("secret", true); 3], vec![say("open", false); 4]].concat();
        stage.command(master, &send(spy, Act::Habit(habit)));
    }
    pace(&mut stage, viewer);
    // A node that stalls then sends several ticks at once, of which the first may be secret.
    for turn in 0..40 {
        stage.pause(stage.nodes()[turn % 2], ms(40 + turn as u64 * 5));
        stage.run(ms(450));
    }
    let heard = heard(&mut stage, viewer);
    assert_eq!(heard.iter().filter(|text| *text != "open").count(), 0);
    assert!(heard.len() > 300 && stage.client(viewer).stats().handoffs > 10, "{}", heard.len());
}

#[test]
fn a_concealed_player_is_revealed_viewer_by_viewer_and_always_to_themselves() {
    let mut stage = Cluster::new(two_zones());
    let clients =
        [(1, 245), (2, 240), (3, 240), (4, 270), (5, 270)].map(|(n, m)| join(&mut stage, n, m));
    let mut witnesses = |client: usize, act| {
        stage.command(clients[client], &act);
        stage.client_mut(clients[0]).command(&Act::Say("psst".into())).unwrap();
        stage.run(secs(1));
        let hears = clients.map(|client| heard(&mut stage, client) == ["psst"]);
        let sees = clients.map(|client| stage.client(client).other(player(1)).is_some());
        assert_eq!((hears[0], &hears[1..]), (true, &sees[1..]));
        (1..5).filter(|n| sees[*n]).collect::<Vec<_>>()
    };
    assert_eq!(witnesses(0, Act::Wear(look("", true))), [0; 0]);
    assert_eq!(witnesses(1, Act::TrueSight(true)), [1]);
    assert_eq!(witnesses(3, Act::TrueSight(true)), [1, 3]);
    assert_eq!(witnesses(0, Act::Warp(265)), [1, 3]);
    assert_eq!(witnesses(1, Act::TrueSight(false)), [3]);
    assert_eq!(witnesses(0, Act::Wear(look("", false))), [1, 2, 3, 4]);
    assert_eq!(stage.total(|stats| stats.hash_mismatches), 0);
}

#[test]
fn an_entity_of_higher_priority_is_updated_more_often_under_a_tight_budget() {
    let mut stage = Cluster::new(two_zones().budget_bytes(200));
    let (client, mut urgent) = (join(&mut stage, 1, 100), Vec::new());
    for priority in [1, 3].repeat(40) {
        let spawn = Act::Spawn(110, Look { priority, ..Look::default() });
        let id = stage.command(client, &spawn).unwrap();
        stage.command(client, &send(id, Act::Habit(vec![Act::Stir])));
        urgent.extend((priority == 3).then_some(id));
    }
    stage.run(secs(10));
    let mut updates = [0, 0];
    for event in stage.events(client) {
        if let ClientEvent::Updated(id) = event {
            updates[usize::from(urgent.contains(&id))] += 1;
        }
    }
    assert!(stage.count(Count::Deferred) > 0 && updates[0] > 400, "{updates:?}");
    assert!((2 * updates[0]..4 * updates[0]).contains(&updates[1]), "{updates:?}");
}

#[test]
fn what_a_client_loses_to_a_flood_does_not_depend_on_a_concealed_one() {
    let capture = |secret: u32| {
        let mut stage = Cluster::new(two_zones());
        let master = join(&mut stage, 1, 10);
        for (cloaked, bytes) in [(true, secret), (false, 8000), (false, 10)] {
            let id = stage.command(master, &Act::Spawn(200, look("", cloaked))).unwrap();
            stage.command(master, &send(id, Act::Habit(vec![Act::Chatter(bytes)])));
        }
        let viewer = dial(&mut stage, 2, "200");
        stage.capture(viewer);
        stage.run(secs(8));
        assert!(stage.client(viewer).stats().events_missed > 0);
        stage.capture(viewer).to_vec()
    };
    assert!(capture(1) == capture(5000));
}
