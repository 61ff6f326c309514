//! Mail reaches the entities of a persistent instance exactly once, whether it runs or rests.

use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave_store::Request;

use super::*;
use crate::lab::{Life, at, command, ms, spawn};

/// Player 1 has been in a house, which now rests. Gives its boss.
fn resting() -> (Cluster<Lab>, ClientId, EntityId) {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    leave_to_rest(&mut cluster, ada);
    (cluster, ada, boss)
}

#[test]
fn a_letter_from_any_zone_or_instance_wakes_it_and_it_rests_again() {
    let (mut cluster, ada, boss) = resting();
    let (bo, cy) = (cluster.join(2, "400,10"), cluster.join(3, "10,10"));
    go(&mut cluster, cy, Act::Enter(recipe("cave", 1, Mode::Lockstep)));
    for (client, item) in [(ada, 10), (bo, 20), (cy, 30)] {
        cluster.command(client, &Act::Give(boss, item));
        assert!(cluster.run_until(secs(2), |cluster| cluster.entity(boss).is_some()));
        assert!(cluster.run_until(secs(4), |cluster| cluster.instances().len() == 1));
    }
    leave_to_rest(&mut cluster, cy);
    assert_eq!(stored(&mut cluster, boss).items, [10, 20, 30]);
}

#[test]
fn letters_arrive_once_and_in_order_however_they_fall_against_its_runs() {
    let (mut cluster, ada, boss) = resting();
    let (bo, mut sent) = (cluster.join(2, "400,10"), 0);
    for wait_ms in (1800..2700).step_by(75) {
        for _ in 0..8 {
            command(&mut cluster, ada, send(boss, Act::Log(sent)));
            command(&mut cluster, bo, send(boss, Act::Log(1000 + sent)));
            sent += 1;
            cluster.run(ms(35));
        }
        cluster.run(ms(wait_ms));
    }
    cluster.run(secs(1));
    assert_all_closed(&mut cluster);
    let (of_ada, of_bo): (Vec<_>, Vec<_>) =
        stored(&mut cluster, boss).log.into_iter().partition(|entry| *entry < 1000);
    assert_eq!((of_ada, of_bo), ((0..sent).collect(), (1000..1000 + sent).collect()));
}

#[test]
fn a_late_answer_to_a_call_wakes_it() {
    let (mut cluster, ada, boss) = resting();
    cluster.serve_with(|_, _| (ms(10), None));
    cluster.command(ada, &send(boss, Act::Call(Box::new(Act::Log(7)))));
    cluster.run(secs(1));
    assert_all_closed(&mut cluster);
    cluster.serve_with(|_, request| (ms(10), Some(request)));
    cluster.run(secs(5));
    assert_eq!(stored(&mut cluster, boss).log, [7]);
}

#[test]
fn a_letter_that_comes_back_late_wakes_it() {
    let (mut cluster, ada, boss) = resting();
    let nobody = PlayerId(99);
    cluster.slow_store(move |request| secs(5 * u64::from(*request == Request::Locate(nobody))));
    let pass_on = send(boss, Act::Give(nobody.into(), 10));
    cluster.command(ada, &Act::All(vec![Act::Give(boss, 10), pass_on]));
    cluster.run(secs(4));
    assert!(cluster.instances().is_empty() && stored(&mut cluster, boss).items.is_empty());
    cluster.slow_store(|_| ms(0));
    cluster.run(secs(4));
    assert_eq!(stored(&mut cluster, boss).items, [10]);
}

#[test]
fn mail_for_an_entity_that_it_lacks_comes_back() {
    let (mut cluster, ada, boss) = resting();
    visit(&mut cluster, ada, "home");
    let bo = cluster.join(2, "400,10");
    for (maker, item) in [(boss.parts().0, 20), (cluster.instances()[0], 21)] {
        cluster.command(bo, &Act::Give(EntityId::from_parts(maker, Epoch(1), 99), item));
        cluster.run(secs(1));
    }
    assert_eq!(cluster.client(bo).me().unwrap().private.items, [22, 20, 21]);
    assert_eq!(cluster.collection_sizes()["mail"], 0);
}

#[test]
fn entities_that_never_stop_mailing_each_other_rest_with_their_mail() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    let chatter = Act::Every(1, vec![Act::Count, send(boss, Act::Log(0))]);
    let gossip = spawn(&mut cluster, ada, at(1, 1), Life::Durable, vec![chatter]);
    leave_to_rest(&mut cluster, ada);
    visit(&mut cluster, ada, "home");
    cluster.command(ada, &send(gossip, Act::Every(0, vec![])));
    cluster.run(secs(1));
    let sent = cluster.entity(gossip).unwrap().1.hidden().counted as usize;
    assert_eq!(stored(&mut cluster, boss).log.len(), sent);
}
