//! What a hook sees does not depend on where the borders are: it runs where its entity stands, and
//! sees as far as the game's reach.

use zoneweave::{Clock, EntityId, PlayerId, Rng, ZoneId};
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_proto::Position;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::ClientId;

use super::puppet::*;

/// So many metres east, far from anything that the western zone knows of.
const FAR: i32 = 900;
const FAR_ZONE: ZoneId = ZoneId::at(3, 0);

/// Player 1 is in the western zone, and a sleeping entity is 1 m from `FAR`.
fn with_a_far_entity() -> (Stage, ClientId) {
    let mut stage = Stage::new(two_zones().zones(4, 1));
    let client = join(&mut stage, 1, 100);
    stage.command(client, &Act::Spawn(FAR + 1, Look::default()));
    stage.run(secs(1));
    (stage, client)
}

fn diary(stage: &Stage, id: EntityId) -> Diary {
    stage.entity(id).unwrap().1.hidden().clone()
}

fn teleport(metres: i32) -> Kind {
    Kind::Teleport(Position { x_mm: metres * 1000, y_mm: 100_000, z_mm: 0 })
}

#[test]
fn joined_runs_where_create_put_the_player() {
    let mut stage = Stage::new(two_zones().zones(4, 4));
    let first = join(&mut stage, 100, 100);
    stage.command(first, &Act::Spawn(FAR + 1, Look::default()));
    let company = (1..=32).map(|number| {
        let client = join(&mut stage, number, FAR);
        let company = diary(&stage, player(number)).company;
        rest(&mut stage, client);
        company
    });
    assert_eq!(company.collect::<Vec<_>>(), vec![[1]; 32]);
    assert_eq!(stage.count(Count::PastGhosts), 0);
}

#[test]
fn the_hooks_of_a_player_who_was_moved_while_offline_run_at_the_new_place() {
    for hook in ["joined", "mail", "backend_command"] {
        let (mut stage, client) = with_a_far_entity();
        let friend = join(&mut stage, 2, 200);
        rest(&mut stage, client);
        operate(&mut stage, WEST, Some(player(1)), teleport(FAR)).unwrap();
        match hook {
            "joined" => _ = join(&mut stage, 1, FAR),
            "mail" => _ = stage.command(friend, &send(player(1), Act::Search(5))),
            _ => _ = stage.backend_command(PlayerId(1), "a", &Act::Search(5)),
        }
        stage.run(secs(2));
        let Diary { doors, company, found, .. } = stored(&mut stage, player(1));
        let expected = match hook {
            "joined" => (vec![true, false, true], vec![0, 0, 1], vec![]),
            _ => (vec![true, false], vec![0, 0], vec![1]),
        };
        assert_eq!((doors, company, found), expected, "{hook}");
    }
}

#[test]
fn joined_runs_once_and_in_place_whenever_nodes_die_during_a_login() {
    let mut rng = Rng::new(1);
    let (mut stage, _) = with_a_far_entity();
    for number in 2..14 {
        // The first login makes the player, and the second follows a move while offline.
        for (login, metres) in [(1, FAR), (2, 104)] {
            let client = dial(&mut stage, number, &FAR.to_string());
            stage.run(ms((40 + rng.below(200)).into()));
            crash(&mut stage, ZoneId::at(rng.below(4), 0));
            stage.run(secs(6));
            assert_eq!(stage.client(client).server_position().unwrap().x, metres * 1000);
            rest(&mut stage, client);
            let diary = stored(&mut stage, player(number));
            assert_eq!(diary.doors, [true, false].repeat(login), "player {number}");
            stage.backend_command(PlayerId(number), "a", &Act::Warp(104));
            stage.run(secs(1));
        }
    }
    assert_eq!(stage.count(Count::PastGhosts), 0);
}

#[test]
fn every_hook_after_a_long_teleport_runs_at_the_destination() {
    let search = || Act::Search(5);
    for (hook, first, second) in [
        ("command", vec![], Some(search())),
        ("mail", vec![send(player(1), search())], None),
        ("wake", vec![Act::Habit(vec![Act::All(vec![search(), Act::Habit(vec![])])])], None),
        ("act", vec![Act::Reflex(vec![search(), Act::Reflex(vec![])])], None),
    ] {
        let (mut stage, client) = with_a_far_entity();
        let warp = Act::All([first, vec![Act::Warp(FAR)]].concat());
        for command in [warp].into_iter().chain(second) {
            stage.client_mut(client).command(&command).unwrap();
        }
        stage.run(secs(1));
        assert_eq!(diary(&stage, player(1)).found, [1], "{hook}");
        assert!(stage.client(client).stats().longest_stall < ms(300), "{hook}");
    }
}

#[test]
fn a_teleport_costs_no_input_and_fires_each_timer_once() {
    let (mut stage, client) = with_a_far_entity();
    stage.script(client, |_| 1);
    stage.run(secs(1));
    let acts = [Act::Reflex(vec![Act::Search(5)]), Act::Timer(Clock::Game, 1, 7), Act::Warp(FAR)];
    stage.command(client, &Act::All(acts.into()));
    stage.run(secs(1));
    let (diary, me) = (diary(&stage, player(1)), stage.entity(player(1)).unwrap().1);
    assert_eq!(diary.found, vec![1; (me.body().pos.x - FAR * 1000) as usize]);
    assert_eq!((diary.notes.len(), stage.count(Count::InputMissed)), (1, 0));
}

#[test]
fn a_still_world_hands_off_promptly_at_the_slowest_tick_rate() {
    let mut stage = Stage::new(two_zones().zones(4, 1).tick_rate(10));
    let client = join(&mut stage, 1, FAR);
    for (pause_ms, metres) in (1..=10).map(|n| n * 100).zip([100, FAR].into_iter().cycle()) {
        stage.run(ms(pause_ms));
        stage.client_mut(client).command(&Act::Warp(metres)).unwrap();
        let zone = if metres == FAR { FAR_ZONE } else { WEST };
        assert!(stage.run_until(ms(700), |stage| stage.client(client).zone() == Some(zone)));
    }
}

#[test]
fn left_and_returned_wait_for_a_teleport_to_end() {
    let (mut stage, _) = with_a_far_entity();
    let nowhere = zoneweave_proto::EnterInstance { instance: "nothing".into(), spectator: false };
    for kind in [teleport(FAR), Kind::Enter(nowhere)] {
        stage.admin(WEST, Some(player(1)), kind);
        stage.run(ms(5));
    }
    stage.run(secs(1));
    assert_eq!(diary(&stage, player(1)).company, [0, 1]);

    let (mut stage, _) = with_a_far_entity();
    for kind in [teleport(FAR), Kind::Kick(true)] {
        stage.admin(WEST, Some(player(1)), kind);
        stage.run(ms(5));
    }
    stage.run(secs(2));
    let diary = stored(&mut stage, player(1));
    assert_eq!((diary.doors, diary.company), (vec![true, false], vec![0, 1]));
}

#[test]
fn an_entity_that_is_spawned_far_away_first_wakes_there_even_if_that_zone_is_down() {
    for down in [false, true] {
        let (mut stage, client) = with_a_far_entity();
        if down {
            let (west, node) = (stage.node_of(WEST), stage.add_node());
            stage.run(secs(1));
            let call = stage.admin(FAR_ZONE, None, Kind::MoveTo(node.address()));
            assert!(stage.run_until(secs(5), |stage| stage.admin_result(call).is_some()));
            assert_ne!(Some(node), west);
            stage.kill(node);
        }
        let id = stage.command(client, &Act::Launch(FAR, 0, vec![Act::Search(5)])).unwrap();
        stage.run(secs(5));
        let found = diary(&stage, id).found;
        assert!(found.len() > 30 && found.iter().all(|count| *count == 1), "{found:?}");
    }
}

#[test]
fn a_projectile_sees_what_it_passes_however_far_it_flies() {
    let (mut stage, client) = with_a_far_entity();
    let target = stage.command(client, &Act::Spawn(450, Look::default())).unwrap();
    let bolt = stage.command(client, &Act::Launch(200, 1000, vec![Act::Spot(target)])).unwrap();
    stage.run(secs(14));
    // It flies 1 m a tick, through the 150 m on each side of the target.
    assert_eq!(diary(&stage, bolt).found.iter().sum::<u32>(), 301);
}

#[test]
fn a_player_who_cannot_be_handed_off_plays_on_and_their_searches_are_counted() {
    let (mut stage, client) = with_a_far_entity();
    stage.stop_store(secs(5));
    stage.run(ms(300));
    let acts = vec![Act::Warp(FAR), Act::Reflex(vec![Act::Search(5)])];
    stage.client_mut(client).command(&Act::All(acts)).unwrap();
    stage.run(secs(3));
    assert_eq!(stage.client(client).status(), Status::Playing);
    assert!(stage.client(client).stats().longest_stall < ms(700));
    let searches = diary(&stage, player(1)).found.len() as u64;
    assert!(searches > 80 && stage.count(Count::PastGhosts) == searches, "{searches}");
}

#[test]
fn a_search_finds_the_same_wherever_the_borders_are() {
    // The searcher stands 6 m before a border, 1 m past it, or in a world with none.
    for (zones, size_m, past_m) in [(2, 256, -6), (2, 256, 1), (16, 32, -6), (1, 512, -6)] {
        let mut stage =
            Stage::new(two_zones().zones(zones, 128_u32.div_ceil(size_m)).zone_size(size_m));
        let (client, here) = (join(&mut stage, 1, 250), 256 + past_m);
        stage.command(client, &Act::Warp(here));
        let others = [-151, -150, 150, 151]
            .map(|off| stage.command(client, &Act::Spawn(here + off, Look::default())).unwrap());
        stage.run(secs(1));
        stage.command(client, &Act::All(others.map(Act::Spot).into()));
        stage.command(client, &Act::Search(150));
        assert_eq!(stage.count(Count::PastReach), 0);
        stage.command(client, &Act::Search(200));
        assert_eq!(diary(&stage, player(1)).found, [0, 1, 1, 0, 2, 2], "{size_m} m, {past_m}");
        assert_eq!(stage.count(Count::PastReach), 1);
    }
}
