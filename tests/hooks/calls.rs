//! Calls to outside services start once stored, are repeated under one key, and are answered once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Faults};

use super::puppet::*;

/// The key and the request of each attempt.
type Attempts = Rc<RefCell<Vec<(String, u32)>>>;

/// A service that echoes. `fate` gives the length and success of an attempt by its index.
fn echo(stage: &mut Stage, mut fate: impl FnMut(usize) -> (Duration, bool) + 'static) -> Attempts {
    let attempts = Attempts::default();
    let log = attempts.clone();
    stage.serve_with(move |call, request| {
        let Act::Note(note) = request else { panic!("{request:?}") };
        assert_eq!(call.from, player(1));
        let (delay, succeeds) = fate(log.borrow().len());
        log.borrow_mut().push((call.key, note));
        (delay, succeeds.then_some(request))
    });
    attempts
}

fn keys(attempts: &Attempts) -> usize {
    attempts.borrow().iter().map(|(key, _)| key).collect::<BTreeSet<_>>().len()
}

#[test]
fn a_call_starts_only_once_it_is_stored() {
    let mut stage = Cluster::new(two_zones());
    let (client, attempts) = (join(&mut stage, 1, 100), echo(&mut stage, |_| (ms(1), true)));
    stage.stop_store(secs(3));
    stage.client_mut(client).command(&Act::All(vec![Act::Note(0), Act::Call(1)])).unwrap();
    stage.run(ms(2900));
    assert_eq!(stage.entity(player(1)).unwrap().1.hidden().notes.len(), 1);
    assert_eq!(*attempts.borrow(), []);
    stage.run(secs(5));
    assert_eq!((notes(&mut stage, player(1)), keys(&attempts)), (vec![0, 1], 1));
}

#[test]
fn a_slow_call_holds_up_neither_ticks_nor_other_calls_and_is_given_up_after_30_s() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let attempts = echo(&mut stage, |n| (if n == 0 { secs(600) } else { ms(10) }, true));
    stage.command(client, &Act::All(vec![Act::Call(1), Act::Call(2)]));
    stage.run(secs(29));
    assert_eq!(notes(&mut stage, player(1)), [2]);
    stage.run(secs(2));
    assert_eq!(notes(&mut stage, player(1)), [2, 1]);
    assert_eq!((attempts.borrow().len(), keys(&attempts)), (3, 2));
    assert_eq!(stage.count(Count::TickSkipped) + stage.count(Count::InputMissed), 0);
}

#[test]
fn a_call_is_repeated_under_one_key_after_failures_and_a_crash() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let attempts = echo(&mut stage, |n| (if n == 2 { secs(2) } else { ms(10) }, n >= 2));
    stage.command(client, &Act::Call(1));
    assert!(stage.run_until(secs(5), |_| attempts.borrow().len() == 3));
    crash(&mut stage, WEST);
    stage.run(secs(5));
    assert_eq!((attempts.borrow().len(), keys(&attempts)), (4, 1));
    crash(&mut stage, WEST);
    stage.run(secs(5));
    assert_eq!((notes(&mut stage, player(1)), attempts.borrow().len()), (vec![1], 4));
    assert_eq!((stage.count(Count::CallError), stage.collection_sizes()["mail"]), (2, 0));
}

#[test]
fn an_answer_finds_a_player_who_has_crossed_a_border_or_gone_offline() {
    for (crosses, leaves) in [(true, false), (false, true), (true, true)] {
        let mut stage = Cluster::new(two_zones());
        let (client, attempts) = (join(&mut stage, 1, 100), echo(&mut stage, |_| (secs(5), true)));
        let warp = Act::Warp(if crosses { 500 } else { 100 });
        stage.command(client, &Act::All(vec![Act::Call(1), warp]));
        stage.run(secs(1));
        assert_eq!(stage.entity(player(1)).unwrap().0, if crosses { EAST } else { WEST });
        if leaves {
            rest(&mut stage, client);
        }
        assert_eq!(notes(&mut stage, player(1)), [0; 0]);
        stage.run(secs(6));
        assert_eq!((notes(&mut stage, player(1)), attempts.borrow().len()), (vec![1], 1));
        assert_eq!(stage.entity(player(1)).is_none(), leaves);
    }
}

#[test]
fn each_of_many_calls_has_its_own_key_and_one_answer_through_faults() {
    let mut all_keys = BTreeSet::new();
    for seed in 0..4 {
        let mut stage = Cluster::new(two_zones().seed(seed).linger(secs(30)));
        let client = join(&mut stage, 1, 250);
        let attempts = echo(&mut stage, |n| (ms(n as u64 * 37 % 500), n % 3 != 0));
        let mut faults = Faults::default();
        (faults.loss, faults.duplication, faults.store_timeout) = (20, 100, 20);
        stage.set_faults(faults);
        pace(&mut stage, client);
        for note in 0..120 {
            stage.client_mut(client).command(&Act::Call(note)).unwrap();
            stage.run(ms(150));
            if note % 40 == 20 {
                stage.kill(stage.nodes()[0]);
                stage.add_node();
            }
        }
        stage.set_faults(Faults::default());
        stage.run(secs(20));
        let mut answers = notes(&mut stage, player(1));
        answers.sort();
        assert!(answers.iter().copied().eq(0..120), "seed {seed}: {answers:?}");
        let requests: BTreeMap<_, _> = attempts.borrow().iter().cloned().collect();
        assert_eq!(requests.len(), 120);
        assert!(attempts.borrow().iter().all(|(key, note)| requests[key] == *note));
        all_keys.extend(requests.into_keys());
    }
    assert_eq!(all_keys.len(), 4 * 120, "two worlds share a key");
}
