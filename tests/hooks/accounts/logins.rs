//! `admit`, `logged_in` and `end_session`.

use zoneweave_client::DisconnectReason::{Ended, Refused, TokenExpired};
use zoneweave_sim::internals::*;
use zoneweave_store::Request;

use super::*;
use crate::puppet::rest;

fn unwelcome() -> Login {
    ann().with_claim("refuse", "closed")
}

#[test]
fn the_game_refuses_a_new_or_resting_player_with_its_reason_and_stores_nothing() {
    let mut world = world();
    assert_eq!(refusal(&mut world, &unwelcome()), (Refused, "closed, stranger".into()));
    assert_eq!((world.players(), book(&mut world)), (vec![], None));

    let client = enter(&mut world, &ann());
    rest(&mut world, client);
    let commits = world.commits();
    assert_eq!(refusal(&mut world, &unwelcome()), (Refused, format!("closed, {NAME}")));
    assert_eq!(log(&mut world), ["joined", "logged_in -", "left"]);
    assert_eq!(world.commits(), commits);
}

#[test]
fn a_refused_login_disturbs_no_session_in_handoffs_or_an_instance_and_spares_its_ticket() {
    let mut world = world();
    let client = enter(&mut world, &ann());
    pace(&mut world, client);
    for wait in 0..12 {
        world.run(ms(37 * wait));
        assert_eq!(refusal(&mut world, &unwelcome()), (Refused, format!("closed, {NAME}")));
    }
    world.script(client, |_| 0);
    go_inside(&mut world, client);
    assert_eq!(refusal(&mut world, &unwelcome()).0, Refused);
    assert_eq!(world.count(zoneweave_cluster::Count::Resume), 0);

    world.break_connections(client);
    world.command(client, &Act::Note("resumed".into()));
    assert_eq!(log(&mut world), ["joined", "logged_in -", "resumed"]);
}

#[test]
fn logged_in_runs_once_for_each_login_with_its_claims_even_if_a_crash_loses_it() {
    let mut world = World::new(two_zones().partitions(1).linger(secs(30)));
    enter(&mut world, &ann().with_claim("tier", "free"));
    let client = enter(&mut world, &ann().with_claim("tier", "gold"));
    world.command(client, &Act::Warp(400));
    world.break_connections(client);
    world.command(client, &Act::Note("east".into()));
    assert_eq!(log(&mut world), ["joined", "logged_in free", "logged_in gold", "east"]);

    world.hook_store(|store, now_us, request| match &request {
        Request::Commit(_) => Err(zoneweave_store::StoreError::Unavailable("held".into())),
        _ => store.apply(now_us, request),
    });
    let client = enter(&mut world, &ann().with_claim("tier", "lost"));
    assert_eq!(log(&mut world).len(), 4, "the hook's effect was stored before the crash");
    crash_all(&mut world);
    world.hook_store(|store, now_us, request| store.apply(now_us, request));
    world.command(client, &Act::Note("after".into()));
    assert_eq!(log(&mut world)[4..], ["logged_in lost", "after"]);
}

/// Ann is welcomed, and resumes with another token while she loads the map.
fn resume_with(login: &Login, has_expired: bool) -> (World, ClientId) {
    let mut world = World::new(two_zones().gateways(1).partitions(1).client_load_time(secs(3)));
    let client = world.connect_as(&ann());
    world.run(secs(1));
    if has_expired {
        world.expire_tokens(world.gateways()[0]);
    }
    world.client_mut(client).set_token(token_for(login));
    world.break_connections(client);
    world.run(secs(7));
    assert!(world.count(zoneweave_cluster::Count::Resume) > 0);
    (world, client)
}

#[test]
fn no_hook_sees_a_token_that_was_swapped_for_a_refused_or_an_expired_one() {
    let gold = ann().with_claim("tier", "gold");
    assert_eq!(log(&mut resume_with(&gold, false).0), ["joined", "logged_in gold"]);
    assert_eq!(log(&mut resume_with(&ann(), true).0), ["joined", "logged_in -"]);
    for (login, has_expired, why) in [(gold, true, TokenExpired), (unwelcome(), false, Refused)] {
        let (mut world, client) = resume_with(&login, has_expired);
        assert_eq!((ending(&mut world, client).0, book(&mut world)), (why, None));
    }
}

#[test]
fn the_game_ends_a_session_in_the_world_or_an_instance_and_the_player_may_log_in_again() {
    for is_inside in [false, true] {
        let mut world = World::new(two_zones().partitions(1).linger(secs(30)));
        let client = enter(&mut world, &ann());
        if is_inside {
            go_inside(&mut world, client);
        }
        // The client is away, so it learns the reason only when it resumes.
        world.break_connections(client);
        world.backend_command(ANN, "quit", &Act::Quit("idle".into()));
        assert_eq!(ending(&mut world, client), (Ended, "idle".into()));
        assert_eq!(log(&mut world), ["joined", "logged_in -", "left"]);
        enter(&mut world, &ann());
    }
}

#[test]
fn a_client_that_has_renewed_its_token_resumes_after_that_has_expired_and_its_body_has_left() {
    let mut world = World::new(two_zones().gateways(1).partitions(1).linger(secs(15)));
    let client = enter(&mut world, &ann());
    world.client_mut(client).set_token(token_for(&ann().with_claim("tier", "gold")));
    world.expire_tokens(world.gateways()[0]);
    world.cut_link(client, secs(20));
    world.run(secs(30));
    world.command(client, &Act::Note("resumed".into()));
    assert_eq!(log(&mut world), ["joined", "logged_in -", "left", "joined", "resumed"]);
}

#[test]
fn a_queued_login_whose_token_has_expired_outlasts_a_zone_that_gives_no_verdict() {
    let plan = two_zones().gateways(1).partitions(1).gateway_sessions(1);
    let mut world = World::new(plan);
    let client = enter(&mut world, &ann());
    rest(&mut world, client);
    let other = world.join(8, "100");
    let client = world.connect_as(&ann());
    world.run(secs(1));
    assert_eq!(world.client(client).queue_place(), Some(1));

    world.expire_tokens(world.gateways()[0]);
    world.hook_store(|store, now_us, request| match &request {
        Request::ReadCold(..) => Err(zoneweave_store::StoreError::Unavailable("held".into())),
        _ => store.apply(now_us, request),
    });
    world.client_mut(other).leave();
    world.run(secs(25));
    world.hook_store(|store, now_us, request| store.apply(now_us, request));
    let is_in = world.run_until(secs(5), |world| world.client(client).me().is_some());
    assert!(is_in, "{:?}", world.client(client).status());
}

#[test]
fn the_wait_for_a_verdict_is_not_taken_for_the_round_trip() {
    let mut world = World::new(two_zones().gateways(1).partitions(1));
    let client = enter(&mut world, &ann());
    rest(&mut world, client);
    world.hook_store(|store, now_us, request| match &request {
        Request::ReadCold(..) => Err(zoneweave_store::StoreError::Unavailable("held".into())),
        _ => store.apply(now_us, request),
    });
    let client = world.connect_as(&ann());
    world.run(secs(1));
    world.hook_store(|store, now_us, request| store.apply(now_us, request));
    assert!(world.run_until(secs(5), |world| world.client(client).me().is_some()));
    let round_trip = world.client(client).stats().round_trip;
    assert!(round_trip < ms(150), "{round_trip:?}");
}
