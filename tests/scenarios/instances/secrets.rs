//! Nothing that a player leaves outside an instance reaches another client.
//!
//! The codec is bit-packed, so searching for a secret would prove little. Each scenario is played
//! twice instead, with different secrets, and the other clients must get the same bytes.

use bytes::Bytes;
use zoneweave::{Login, Mode, PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{Life, at, ms, walk};

/// Puts a secret in the private state, the hidden state, a timer and an event for the owner alone.
fn hoard(secret: u32) -> Act {
    let mut acts = vec![Act::Notify(secret); secret as usize];
    acts.push(Act::Log(secret));
    acts.push(Act::Parting(vec![Act::Emit(secret)]));
    acts.push(Act::After(60_000 + u64::from(secret) * 1000, Act::Log(secret).into()));
    Act::All(acts)
}

/// All that an opponent and a spectator get, from login to return, and the instance's recording.
/// With `careless`, the player takes the secret in.
fn captures(mode: Mode, secret: u32, careless: bool) -> [Vec<Bytes>; 3] {
    let mut cluster = Cluster::<Lab>::new(Plan::new().link("rtt=60ms,loss=5%"));
    let far = format!("{},200", 200 + secret);
    let [ada, friend, lurker] = [1, 2, 100 + u64::from(secret)].map(|n| cluster.join(n, &far));
    let [opponent, spectator] = [3, 4].map(|n| {
        let client = cluster.connect_as(&Login::new(PlayerId(n), "", "10,10"));
        cluster.capture(client);
        client
    });
    cluster.run(secs(2));
    for client in [ada, lurker] {
        cluster.command(client, &hoard(secret));
    }
    cluster.command(ada, &Act::SetHealth(if careless { secret as i32 } else { 5 }));
    let mut duel = recipe("duel", 2, mode);
    duel.is_match = true;
    go(&mut cluster, opponent, Act::Enter(duel.clone()));
    let zone: ZoneId = cluster.instances()[0];
    cluster.admin(zone, None, Kind::Record(true));
    go(&mut cluster, ada, Act::Enter(duel));
    for client in [spectator, lurker] {
        cluster.command(client, &Act::Spectate("duel".into()));
    }
    walk(&mut cluster, ada, 1, 0);
    cluster.run(secs(2));
    assert_eq!(cluster.client(spectator).visit().is_some(), mode != Mode::State);

    // While the match runs: mail both ways, the backend, and commands that are not for the match.
    for player in [1, 100 + u64::from(secret)] {
        cluster.command(friend, &Act::Send(PlayerId(player).into(), hoard(secret).into()));
        cluster.backend_command(PlayerId(player), "grant", &hoard(secret));
    }
    cluster.command(lurker, &hoard(secret));
    let letter = Act::Send(PlayerId(2).into(), Act::Log(secret).into());
    let told = Act::All(vec![hoard(secret), letter, Act::Broadcast(7), Act::Emit(8)]);
    cluster.command(ada, &Act::Outside(told.into()));
    cluster.command(ada, &Act::Spawn(at(120, 120), Life::Transient, vec![Act::Wander(100)]));
    // A new view has the whole world again.
    cluster.cut_link(opponent, ms(5500));
    cluster.run(secs(8));
    assert!(cluster.client(opponent).other(PlayerId(1).into()).is_some());

    let call = cluster.admin(zone, None, Kind::Record(false));
    for client in [ada, opponent] {
        cluster.command(client, &Act::Leave);
    }
    cluster.run(secs(2));
    let log = &cluster.client(ada).me().unwrap().private.log;
    assert_eq!(log, &[secret; 4], "it is all theirs again");
    let recording = cluster.admin_result(call).cloned().unwrap().unwrap().saved;
    [cluster.capture(opponent).to_vec(), cluster.capture(spectator).to_vec(), vec![recording]]
}

/// Whether the opponent's bytes, the spectator's and the recording's depend on the secret.
fn leaks(mode: Mode, careless: bool) -> [bool; 3] {
    let [one, other] = [1, 9].map(|secret| captures(mode, secret, careless));
    assert!(one[0].len() > 200 && one[1].len() > 200);
    [0, 1, 2].map(|index| one[index] != other[index])
}

#[test]
fn no_byte_that_an_opponent_or_a_spectator_gets_depends_on_what_was_left_outside() {
    // Only an operator gets a recording, and in state sync players go in whole.
    assert_eq!(leaks(Mode::State, false), [false, false, true]);
    assert_eq!(leaks(Mode::Rollback, false), [false; 3]);
    assert_eq!(leaks(Mode::Lockstep, false), [false; 3]);
}

#[test]
fn the_bytes_do_differ_for_a_secret_that_is_taken_in() {
    // State sync has no spectators.
    assert_eq!(leaks(Mode::State, true), [true, false, true]);
    assert_eq!(leaks(Mode::Rollback, true), [true; 3]);
    assert_eq!(leaks(Mode::Lockstep, true), [true; 3]);
}
