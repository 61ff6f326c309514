//! An operator repairs a player whose body the store has lost, and no other.

use zoneweave::{PlayerId, ZoneId};
use zoneweave_cluster::records::Key;
use zoneweave_cluster::{Repair, RepairStep};
use zoneweave_proto::Refusal;
use zoneweave_proto::refusal::Cause;
use zoneweave_sim::internals::*;
use zoneweave_store::{Commit, Request, Response, Tier};
use zoneweave_testkit::Plan;

use super::puppet::*;

/// Repairs player 1. Zones are asked one by one, and `before` runs ahead of each.
fn repair(stage: &mut Stage, mut before: impl FnMut(&mut Stage, ZoneId)) -> Result<(), Refusal> {
    let (mut repair, mut step) = Repair::begin(PlayerId(1));
    loop {
        step = match step {
            RepairStep::Store(requests) => {
                let answers = requests.into_iter().map(|request| stage.ask_store(request).unwrap());
                repair.handle_store(answers.collect())
            }
            RepairStep::AdminRequests(requests) => {
                let results = requests.into_iter().map(|(zone, kind)| {
                    before(stage, zone);
                    operate(stage, zone, None, kind)
                });
                repair.handle_results(results.collect())
            }
            RepairStep::Over(result) => return result,
        };
    }
}

fn refusal(stage: &mut Stage) -> String {
    repair(stage, |_, _| {}).unwrap_err().why
}

/// A world that has lost player 1, who went offline this many metres east.
fn bereft(metres: i32) -> Stage {
    bereft_in(two_zones, metres)
}

fn bereft_in(plan: fn() -> Plan, metres: i32) -> Stage {
    let mut stage = Stage::new(plan());
    let client = join(&mut stage, 1, metres);
    let zone = stage.entity(player(1)).unwrap().0;
    rest(&mut stage, client);
    let (mut store, now_us) = stage.copy_store();
    let Ok(Response::Fence(epoch, number)) = store.apply(now_us, Request::ReadFence(zone)) else {
        panic!("the zone has no fence");
    };
    let writes = vec![(Tier::Cold, Key::Resting(PlayerId(1)).text(), None)];
    store.apply(now_us, Request::Commit(Commit::new(zone, epoch, number + 1, writes))).unwrap();
    let mut stage = Stage::reopen(plan(), (store, now_us + 10_000_000));
    assert_eq!(stage.audit().report().violations, ["player 1 has no body"]);
    stage
}

#[test]
fn a_repaired_player_logs_in_with_one_new_body() {
    // In one of these the body had never left the zone of its first login.
    for metres in [100, 400] {
        let mut stage = bereft(metres);
        let stuck = dial(&mut stage, 1, "500");
        stage.run(secs(2));
        assert!(stage.client(stuck).me().is_none());
        stage.client_mut(stuck).leave();
        stage.run(secs(1));

        for _ in 0..2 {
            repair(&mut stage, |_, _| {}).unwrap();
            let audit = stage.audit();
            assert!(audit.is_clean() && audit.players() == 0, "{audit:?}");
        }
        let friend = join(&mut stage, 2, 100);
        stage.command(friend, &send(player(1), Act::Note(1)));
        stage.run(secs(1));
        assert_eq!(stored(&mut stage, player(2)).last_mail, Some((player(1), true)));

        crash(&mut stage, WEST);
        stage.run(secs(4));
        let client = join(&mut stage, 1, 500 - metres);
        rest(&mut stage, client);
        assert_eq!(stored(&mut stage, player(1)).doors, [true, false]);
        assert!(refusal(&mut stage).contains("at rest"));
    }
}

#[test]
fn a_player_who_has_a_body_anywhere_is_not_repaired() {
    let mut stage = Stage::new(two_zones());
    assert_eq!(repair(&mut stage, |_, _| {}).unwrap_err().cause(), Cause::NotFound);
    let client = join(&mut stage, 1, 100);
    assert_eq!(refusal(&mut stage), "player 1 has a body in zone 0,0");

    stage.client_mut(client).command(&Act::Warp(400)).unwrap();
    assert!(stage.run_until(secs(1), |stage| stage.entity(player(1)).is_none()));
    stage.pause(stage.node_of(EAST).unwrap(), secs(1));
    assert_eq!(refusal(&mut stage), "player 1 has a body in the mail of zone 0,0");

    stage.command(client, &Act::Enter("cell".into()));
    stage.run(secs(2));
    assert_eq!(refusal(&mut stage), "player 1 has a body in zone i1");
    assert!(stage.audit().is_clean());
}

#[test]
fn a_body_that_is_never_in_the_zone_being_asked_is_noticed() {
    let mut stage = Stage::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let dodge = |stage: &mut Stage, asked| {
        stage.command(client, &Act::Warp(if asked == WEST { 400 } else { 100 }));
        stage.run(secs(1));
    };
    let why = repair(&mut stage, dodge).unwrap_err().why;
    assert_eq!(why, "zone 0,0 has just restarted or had player 1; try again");
    assert!(stage.audit().is_clean());
}

#[test]
fn a_repair_that_another_has_overtaken_makes_no_second_body() {
    let (mut stage, mut asked) = (bereft(100), 0);
    let overtake = |stage: &mut Stage, keeper| {
        asked += 1;
        // Two zones have been asked twice, so this is the request that would make the record.
        if asked == 5 {
            repair(stage, |_, _| {}).unwrap();
            let client = join(stage, 1, 100);
            stage.command(client, &Act::Warp(if keeper == WEST { 400 } else { 100 }));
            stage.run(secs(1));
        }
    };
    assert_eq!(repair(&mut stage, overtake).unwrap_err().cause(), Cause::Unfit);
    let audit = stage.audit();
    assert!(audit.is_clean() && audit.players() == 1, "{audit:?}");
}

fn on_demand() -> Plan {
    two_zones().zones(12, 12).unload_after(secs(1))
}

#[test]
fn where_zones_unload_only_the_players_home_is_asked() {
    let (mut stage, mut asked) = (bereft_in(on_demand, 100), Vec::new());
    for _ in 0..2 {
        repair(&mut stage, |_, zone| asked.push(zone)).unwrap();
        assert!(stage.run_until(secs(20), |stage| stage.loaded_zones().is_empty()));
    }
    assert!(asked.len() == 2 && asked[0] == asked[1], "{asked:?}");

    let client = join(&mut stage, 1, 100);
    stage.run(secs(1));
    assert_eq!(refusal(&mut stage), "player 1 has a body in zone 0,0");
    rest(&mut stage, client);
    assert!(stage.run_until(secs(20), |stage| stage.loaded_zones().is_empty()));
    assert_eq!(refusal(&mut stage), "player 1 has a body at rest in zone 0,0");
    let client = join(&mut stage, 1, 100);
    stage.command(client, &Act::Enter("cell".into()));
    stage.run(secs(2));
    assert_eq!(refusal(&mut stage), "player 1 has a body in zone i1");
    assert!(stage.audit().is_clean());
}

#[test]
fn a_body_that_is_made_after_the_cut_and_leaves_home_is_noticed() {
    let (mut stage, mut is_first) = (bereft_in(on_demand, 100), true);
    let overtake = |stage: &mut Stage, home| {
        if std::mem::take(&mut is_first) {
            stage.run(ms(100));
            repair(stage, |_, _| {}).unwrap();
            join(stage, 1, if home == WEST { 400 } else { 100 });
            stage.run(secs(2));
        }
    };
    assert!(repair(&mut stage, overtake).unwrap_err().why.contains("has just moved"));
    let audit = stage.audit();
    assert!(audit.is_clean() && audit.players() == 1, "{audit:?}");
}
