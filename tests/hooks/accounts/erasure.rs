//! `admin delete`.

use zoneweave::Rng;
use zoneweave_client::DisconnectReason::{Banned, Deleted, Quarantined};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{AccountCall, AdminCall, AdminStep, Count};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{AdminResult, DeadLetter, EraseProgress, Letter, Outcome, outcome};
use zoneweave_sim::internals::*;
use zoneweave_store::{Commit, Request, Response, Tier};
use zoneweave_testkit::BackendError;

use super::club::{FIRST_COINS, guild};
use super::*;
use crate::puppet::{EAST, WEST, rest};

fn store_has_name(world: &World) -> bool {
    format!("{:?}", world.copy_store().0).contains(NAME)
}

/// Ann is online, and in the guild.
fn with_member() -> (World, ClientId) {
    let mut world = world();
    let client = enter(&mut world, &ann());
    world.command(client, &Act::Join);
    world.run(secs(1));
    assert!(store_has_name(&world));
    (world, client)
}

/// Gives the log that `erased` saw.
#[track_caller]
fn assert_erased(world: &mut World, others: u64) -> String {
    assert!(!store_has_name(world));
    let audit = world.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!(
        (audit.players(), audit.totals().get("coins")),
        (others, (others as i64 + 1) * FIRST_COINS)
    );
    assert!(!world.players().contains(&ANN));
    let [log] = &world.named(&guild()).unwrap().hidden().log.clone()[..] else {
        panic!("`erased` did not run once");
    };
    log.clone()
}

#[test]
fn a_player_is_settled_and_erased_from_wherever_they_are_and_the_number_starts_anew() {
    for place in ["online", "resting", "instance", "teleported"] {
        let (mut world, client) = with_member();
        match place {
            "instance" => go_inside(&mut world, client),
            "resting" | "teleported" => rest(&mut world, client),
            _ => {}
        }
        if place == "teleported" {
            world.backend_command(ANN, "warp", &Act::Warp(500));
            world.run(secs(1));
        }
        world.delete_player(ANN).unwrap();
        assert_eq!(
            assert_erased(&mut world, 0),
            "joined, logged_in -, left, erasing, erasing",
            "{place}"
        );
        if let "online" | "instance" = place {
            assert_eq!(ending(&mut world, client).0, Deleted);
        }
        assert_eq!(world.delete_player(ANN), Ok(()));

        enter(&mut world, &Login::new(ANN, "Bo", "400"));
        assert_eq!(log(&mut world), ["joined", "logged_in -"]);
    }
    assert_eq!(world().delete_player(ANN), Err(BackendError::UnknownPlayer));
}

#[test]
fn without_an_erasure_a_removed_name_stays_in_the_guilds_diffs() {
    let mut world = world();
    for (key, act) in [("in", Act::Enrol(NAME.into())), ("out", Act::Resign(NAME.into()))] {
        world.backend_command_named(&guild(), key, &act);
        world.run(secs(1));
    }
    assert!(world.named(&guild()).unwrap().hidden().members.is_empty() && store_has_name(&world));
}

#[test]
fn a_game_that_waits_keeps_the_player_locked_out_until_it_has_settled_or_is_forced() {
    for force in [false, true] {
        let (mut world, client) = with_member();
        world.command(client, &Act::Auction(true));
        let error = world.delete_player(ANN).unwrap_err().to_string();
        assert!(error.contains("`erasing` hook still waits"), "{error}");
        let mut world = world.upgrade::<Club>().unwrap();
        assert_eq!((refusal(&mut world, &ann()).0, world.players()), (Deleted, vec![ANN]));
        assert_eq!(log(&mut world)[2..], ["left", "erasing", "erasing"]);

        world.ban(ANN, None);
        if force {
            world.force_delete_player(ANN).unwrap();
        } else {
            world.backend_command(ANN, "sold", &Act::Auction(false));
            world.delete_player(ANN).unwrap();
        }
        assert_erased(&mut world, 0);
        assert_eq!(refusal(&mut world, &ann()).0, Banned);
    }
}

#[test]
fn mail_in_flight_is_waited_for_and_later_mail_goes_back() {
    let (mut world, client) = with_member();
    let friend = world.join(8, "400");
    world.run(secs(1));
    world.isolate_zone(EAST, secs(4));
    for to in [8, 99] {
        world.command(client, &Act::Tip(PlayerId(to).into()));
    }
    world.delete_player(ANN).unwrap();
    assert_erased(&mut world, 1);

    world.command(friend, &Act::Tip(ANN.into()));
    world.run(secs(1));
    assert_eq!(world.entity(PlayerId(8)).unwrap().1.hidden().coins, FIRST_COINS + 5);
}

#[test]
fn a_dead_letter_of_theirs_is_given_back_to_them_first() {
    let (mut world, _) = with_member();
    world.backend_command(ANN, "paid", &Act::Coins(-5));
    world.run(secs(1));
    let (mut store, now_us) = world.upgrade::<Club>().map(|_| world.copy_store()).unwrap();
    let Ok(Response::Fence(epoch, number)) = store.apply(now_us, Request::ReadFence(WEST)) else {
        panic!("the zone has no fence");
    };
    let [to, from] = [ANN, PlayerId(99)].map(|player| records::id_to_proto(player.into()));
    let mail = zoneweave::codec::to_save(&Act::Signed(NAME.into(), 5)).into();
    let save_version = <Club as zoneweave::Game>::SAVE_VERSION;
    let letter = Some(Letter { to, from, mail, save_version, returned: true, ..Letter::default() });
    let record = records::encode(Kind::DeadLetter(DeadLetter { epoch: epoch.0, index: 1, letter }));
    let writes = vec![(Tier::Cold, Key::DeadLetter(epoch, 1).text(), Some(record))];
    store.apply(now_us, Request::Commit(Commit::new(WEST, epoch, number + 1, writes))).unwrap();
    let mut world = World::reopen(two_zones().partitions(1), (store, now_us + 10_000_000));
    assert_eq!(world.audit().report().dead_letters, 1);

    world.delete_player(ANN).unwrap();
    assert_erased(&mut world, 0);
}

#[test]
fn a_player_whose_hooks_panic_is_erased_only_by_force() {
    let mut world = World::new(two_zones().partitions(1).survive_panics());
    let client = enter(&mut world, &ann());
    world.command(client, &Act::Curse);
    assert!(world.run_until(secs(30), |world| world.audit().report().quarantined == 1));
    assert_eq!(ending(&mut world, client).0, Quarantined);

    for _ in 0..8 {
        if world.audit().report().quarantined == 1 && world.count(Count::Quarantined) > 1 {
            break;
        }
        let error = world.delete_player(ANN).unwrap_err().to_string();
        assert!(error.contains("--force"), "{error}");
        world.run(secs(2));
    }
    world.force_delete_player(ANN).unwrap();
    let audit = world.audit();
    assert!(
        audit.is_clean() && audit.report().quarantined == 0 && !store_has_name(&world),
        "{audit:?}"
    );
    enter(&mut world, &Login::new(ANN, "Bo", "100"));
}

#[test]
fn an_erasure_in_the_middle_of_handoffs_survives_faults_crashes_and_a_second_console() {
    for seed in 0..6 {
        let (mut world, mut rng) =
            (World::new(two_zones().partitions(1).seed(seed)), Rng::new(seed));
        let client = enter(&mut world, &ann());
        world.command(client, &Act::Join);
        pace(&mut world, client);
        world.set_faults(storm());
        world.run(ms(rng.below(1000).into()));
        let first = world.sim_mut().account_call(AccountCall::erase(ANN, false));
        world.run(ms(rng.below(1500).into()));
        crash_all(&mut world);
        assert!((0..3).any(|_| world.delete_player(ANN).is_ok()), "seed {seed}");
        assert_erased(&mut world, 0);
        assert!(world.run_until(secs(20), |world| world.admin_result(first).is_some()));
    }
}

#[test]
fn mail_that_comes_back_after_a_forced_erasure_is_counted() {
    let mut world = world();
    let client = enter(&mut world, &ann());
    world.join(8, "400");
    world.delete_player(PlayerId(8)).unwrap();
    world.isolate_zone(EAST, secs(6));
    world.command(client, &Act::Tip(PlayerId(8).into()));
    world.force_delete_player(ANN).unwrap();
    assert_eq!((world.count(Count::ErasedMail), store_has_name(&world)), (1, false));
}

#[test]
fn zones_are_read_side_by_side_and_a_wait_reads_only_those_that_hold_mail() {
    let (mut world, client) = with_member();
    world.join(8, "400");
    world.run(secs(1));
    world.isolate_zone(EAST, secs(4));
    world.command(client, &Act::Tip(PlayerId(8).into()));

    // This stands in for the console, and for a zone that has erased the player.
    let erased = AdminResult { erase_progress: EraseProgress::Erased.into(), ..Default::default() };
    let erased = Outcome { kind: Some(outcome::Kind::Done(erased)) };
    let (mut call, mut widths) = (AccountCall::erase(ANN, false), Vec::new());
    let mut step = call.begin();
    loop {
        step = match step {
            AdminStep::Store(request) => call.handle_store(world.ask_store(request)),
            AdminStep::StoreAll(all) => {
                widths.push(all.len());
                call.handle_store_all(all.into_iter().map(|one| world.ask_store(one)).collect())
            }
            AdminStep::Send(..) => call.handle_outcome(Some(erased.clone())),
            AdminStep::Pause(pause_us) => {
                world.run(ms(pause_us / 1000));
                call.begin()
            }
            AdminStep::Over(result) => break assert!(result.is_ok(), "{result:?}"),
        };
    }
    // The whole world is read for mail before and after the wait, for dead letters, and to fold its diffs.
    let count = |width| widths.iter().filter(|other| **other == width).count();
    assert!(count(3) == 4 && count(1) > 4, "{widths:?}");
}

#[test]
fn a_player_at_rest_in_a_vast_world_is_erased_from_their_unloaded_zone() {
    let plan = two_zones().partitions(1).zones(256, 256).unload_after(secs(1));
    let mut world = World::new(plan);
    let client = enter(&mut world, &ann());
    world.command(client, &Act::Join);
    rest(&mut world, client);
    assert!(world.run_until(secs(20), |world| world.loaded_zones().is_empty()));
    assert!(store_has_name(&world));
    world.delete_player(ANN).unwrap();
    assert!(!store_has_name(&world) && world.loaded_zones().len() < 10);
}
