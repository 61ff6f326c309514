//! Commands that are held for a player who has no body.

use zoneweave_cluster::audit::{StoreDump, ZoneDump, audit};
use zoneweave_cluster::{Partitions, records};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{AccountState, EntityRecord, Gift};
use zoneweave_sim::internals::*;
use zoneweave_store::Place;
use zoneweave_testkit::{BackendCall, BackendError};

use super::*;
use crate::puppet::WEST;

fn answer(world: &mut World, call: BackendCall) -> Result<u32, BackendError> {
    assert!(world.run_until(secs(30), |world| world.backend_reply(call).is_some()));
    world.backend_reply(call).unwrap()
}

fn hold(world: &mut World, key: &str, text: &str) -> Result<u32, BackendError> {
    let call = world.backend_command_held(ANN, key, &Act::Note(text.into()));
    answer(world, call)
}

#[test]
fn gifts_run_once_and_in_order_at_the_first_login_wherever_that_starts() {
    // One of the two starts outside the zone that makes the body.
    for metres in ["100", "400"] {
        let mut world = world();
        let call = world.backend_command(ANN, "a", &Act::Note("sword".into()));
        assert_eq!(answer(&mut world, call), Err(BackendError::UnknownPlayer));
        world.set_faults(storm());
        for (key, text) in [("a", "sword"), ("b", "shield"), ("a", "sword")] {
            assert_eq!(hold(&mut world, key, text), Err(BackendError::Held));
        }
        assert_eq!(hold(&mut world, "a", "axe"), Err(BackendError::KeyReused));
        assert_eq!((book(&mut world), world.audit().players(), world.players()), (None, 0, vec![]));

        crash_all(&mut world);
        enter(&mut world, &Login::new(ANN, NAME, metres));
        crash_all(&mut world);
        assert_eq!(hold(&mut world, "a", "sword"), Ok(3));
        assert_eq!(hold(&mut world, "c", "helm"), Ok(5));
        world.set_faults(Faults::default());
        assert_eq!(log(&mut world), ["joined", "logged_in -", "sword", "shield", "helm"]);
    }
}

#[test]
fn a_gift_that_races_the_first_login_runs_once() {
    for wait in 0..8 {
        let mut world = world();
        world.connect_as(&ann());
        world.run(ms(25 * wait));
        assert!(matches!(hold(&mut world, "a", "sword"), Ok(_) | Err(BackendError::Held)));
        world.run(secs(1));
        assert_eq!(log(&mut world).iter().filter(|line| *line == "sword").count(), 1);
    }
}

#[test]
fn gifts_past_the_limit_are_refused_and_erasure_drops_the_rest() {
    let mut world = world();
    let note = Act::Note(NAME.into());
    let calls =
        Vec::from_iter((0..257).map(|n| world.backend_command_held(ANN, &n.to_string(), &note)));
    let answers = Vec::from_iter(calls.into_iter().map(|call| answer(&mut world, call)));
    let count =
        |error| answers.iter().filter(|answer| answer.as_ref().err() == Some(&error)).count();
    assert_eq!([BackendError::Held, BackendError::TooManyKeys].map(count), [256, 1]);

    world.delete_player(ANN).unwrap();
    assert_eq!(hold(&mut world, "0", "anew"), Err(BackendError::Held));
    enter(&mut world, &ann());
    assert_eq!(log(&mut world), ["joined", "logged_in -", "anew"]);
}

#[test]
fn an_undone_gift_is_held_until_a_repeat_has_run_it() {
    let mut world = world();
    for (key, act) in [("a", Act::Auction(true)), ("b", Act::Fragile)] {
        let call = world.backend_command_held(ANN, key, &act);
        assert_eq!(answer(&mut world, call), Err(BackendError::Held));
    }
    let client = enter(&mut world, &ann());
    world.command(client, &Act::Auction(false));
    let is_held = |world: &World| format!("{:?}", world.copy_store().0).contains("Fragile");
    assert!(is_held(&world));

    let call = world.backend_command_held(ANN, "b", &Act::Fragile);
    assert_eq!(answer(&mut world, call), Ok(3));
    assert!(!is_held(&world), "it would run again when its key has expired");
}

#[test]
fn audit_finds_a_gift_that_a_patch_has_made_unreadable() {
    let unreadable = |variant: &str| {
        let command = zoneweave::codec::to_save(&variant.to_string()).into();
        let gifts = vec![Gift { key: "a".into(), command }];
        let account = Some(AccountState { gifts, ..AccountState::default() });
        let id = records::id_to_proto(ANN.into());
        let vacant =
            Kind::Resting(EntityRecord { id, vacant: true, account, ..Default::default() });
        let records = vec![(records::Key::Resting(ANN).text(), records::encode(vacant))];
        let dump = StoreDump {
            zones: vec![ZoneDump { zone: WEST, records, due: Vec::new() }],
            directory: vec![(ANN, Place { zone: WEST, moves: 0 })],
            partitions: Partitions::new(1).unwrap(),
        };
        audit(&Club, &dump, &mut |_| ()).unreadable
    };
    assert_eq!(["Join", "Removed"].map(unreadable), [0, 1]);
}
