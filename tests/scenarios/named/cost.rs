//! What a claim of a name asks of the store does not depend on how many names there are.

use std::cell::RefCell;
use std::rc::Rc;

use super::filling::with_guilds;
use super::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Cost {
    requests: u64,
    records_read: usize,
    bytes_written: u64,
}

/// The cost of starting on a world with so many names, each with a timer, and then that of 20 claims.
fn costs(names: usize) -> [Cost; 2] {
    let plan = Plan::new().partitions(1).frame_rate(30);
    let ((mut world, ada), first) = (start(plan.clone()), guild("first"));
    let timer = Act::After(3_600_000, Act::Despawn.into());
    have(&mut world, ada, &first, Act::All(vec![timer, Act::Claim(PlayerId(9))]));
    let mut world = with_guilds(world, plan, &first, names);

    let cost = Rc::new(RefCell::new(Cost::default()));
    let counted = Rc::clone(&cost);
    world.hook_store(move |store, now_us, request| {
        let (before, mut cost) = (store.bytes_written(), counted.borrow_mut());
        let answer = store.apply(now_us, request);
        cost.requests += 1;
        cost.bytes_written += store.bytes_written() - before;
        cost.records_read += match &answer {
            Ok(Response::Loaded(snapshot)) => snapshot.records.len(),
            Ok(Response::Records(records)) => records.len(),
            Ok(Response::Cold(records)) => records.len(),
            Ok(Response::Due(entries)) => entries.len(),
            _ => 0,
        };
        answer
    });
    deploy(&mut world);
    let ada = world.join(1, "");
    world.run(secs(1));
    let (start, claim) = (cost.take(), Act::Claim(PlayerId(1)));
    for n in 0..10 {
        let owners = ["copy", "new"]
            .map(|key| have(&mut world, ada, &guild(format!("{key} {n}")), claim.clone()));
        assert_eq!(owners, [9, 1].map(|player| Reply::Owner(PlayerId(player))));
    }
    assert_eq!(world.named_awake(), 20);
    [start, cost.take()]
}

#[test]
fn a_start_and_a_claim_cost_the_store_the_same_with_20_000_names_as_with_1_000() {
    let (few, many) = (costs(1000), costs(20_000));
    println!("{few:?}");
    assert!(few[1].bytes_written > 0 && few[1].records_read > 0);
    assert_eq!(few, many);
}
