//! Bans, and the list of players.

use zoneweave_client::DisconnectReason::Banned;
use zoneweave_cluster::AccountCall;
use zoneweave_proto::player_summary::Status as Listed;
use zoneweave_sim::internals::*;

use super::*;
use crate::puppet::rest;

#[test]
fn a_ban_ends_the_session_and_holds_through_a_resume_and_a_restart_until_it_is_lifted() {
    for is_away in [false, true] {
        let mut world = world();
        let client = enter(&mut world, &ann());
        pace(&mut world, client);
        world.run(secs(1));
        if is_away {
            world.break_connections(client);
        }
        world.ban(ANN, None);
        assert_eq!(ending(&mut world, client).0, Banned);
        assert_eq!(world.client(client).banned_until_unix_ms(), None);
        assert_eq!(log(&mut world), ["joined", "logged_in -", "left"]);

        let mut world = world.upgrade::<Club>().unwrap();
        assert_eq!(refusal(&mut world, &ann()).0, Banned);
        world.unban(ANN);
        enter(&mut world, &ann());
    }
}

#[test]
fn a_ban_for_a_time_works_on_a_stranger_tells_its_end_and_lapses() {
    let mut world = world();
    world.ban(ANN, Some(60));
    let client = world.connect_as(&ann());
    assert_eq!(ending(&mut world, client).0, Banned);
    assert!(world.client(client).banned_until_unix_ms().is_some());
    assert_eq!(world.players(), []);
    world.step_store_clock(50_000);
    assert_eq!(refusal(&mut world, &ann()).0, Banned);
    world.step_store_clock(10_000);
    enter(&mut world, &ann());
}

#[test]
fn a_ban_reaches_a_new_player_who_is_still_loading_or_waits_for_room() {
    let mut world = World::new(two_zones().zones(1, 1).partitions(1).zone_players(1));
    world.join(1, "100");
    let queued = world.connect_as(&ann());
    world.run(secs(1));
    assert!(
        world.client(queued).me().is_none() && world.count(zoneweave_cluster::Count::Login) == 2
    );
    world.ban(ANN, None);
    assert_eq!((ending(&mut world, queued).0, book(&mut world)), (Banned, None));
}

#[test]
fn pages_list_each_player_once_with_their_status() {
    let mut world = world();
    let clients =
        Vec::from_iter((1..=9).map(|number| world.join(number, &(number * 50).to_string())));
    rest(&mut world, clients[0]);
    world.ban(PlayerId(2), None);
    world.delete_player(PlayerId(3)).unwrap();
    let (mut listed, mut pages, mut next) = (Vec::new(), 0, Some(String::new()));
    while let Some(cursor) = next {
        let call = world.sim_mut().account_call(AccountCall::list(cursor, 3));
        let page = world.admin_result(call).unwrap().clone().unwrap().players.unwrap();
        listed.extend(page.players.iter().map(|one| (one.player, one.status(), one.banned)));
        (pages, next) = (pages + 1, Some(page.next).filter(|next| !next.is_empty()));
    }
    listed.sort();
    let online = (4..=9).map(|number| (number, Listed::Online, false));
    let offline = [(1, Listed::Resting, false), (2, Listed::Resting, true)];
    assert_eq!(listed, Vec::from_iter(offline.into_iter().chain(online)));
    assert!(pages >= 3, "{pages}");
}

#[test]
fn a_page_ends_short_among_many_players_who_have_no_body() {
    let mut world = world();
    for number in 1..=12 {
        world.backend_command_held(PlayerId(number), "gift", &Act::Join);
    }
    world.run(secs(1));
    let call = world.sim_mut().account_call(AccountCall::list(String::new(), 1));
    let page = world.admin_result(call).unwrap().clone().unwrap().players.unwrap();
    assert!(page.players.is_empty() && !page.next.is_empty());
    assert_eq!(world.players(), []);
}
