//! A large entity costs the store what changed, and comes back whole after a crash.

use zoneweave::PlayerId;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::named::{Act, NamedLab};
use crate::lab::named_steps::{guild, have, stored};
use crate::lab::secs;

#[test]
fn an_edit_each_tick_to_a_list_of_5_000_costs_under_3_kb_a_second() {
    let mut cluster = Cluster::<NamedLab>::new(Plan::new().partitions(1));
    let (client, name) = (cluster.join(1, "10,10"), guild("log"));
    let grow = Act::All(vec![Act::Fill(5000), Act::Every(1, Act::Push(7).into())]);
    cluster.command(client, &grow);
    have(&mut cluster, client, &name, grow);

    let before = cluster.commit_bytes();
    cluster.run(secs(3));
    let rate = (cluster.commit_bytes() - before) / 3;
    println!("a player and a named entity together: {rate} B/s");
    assert!(rate < 3000);

    cluster.kill(cluster.nodes()[0]);
    cluster.add_node();
    cluster.run(secs(5));
    for id in [PlayerId(1).into(), name.id()] {
        let list = stored(&mut cluster, id).unwrap().public.list;
        let (filled, pushed) = list.split_at(5000);
        assert!(filled.iter().copied().eq(0..5000) && pushed.len() > 100);
    }
}

#[test]
fn a_named_entity_that_wakes_for_each_edit_costs_only_the_edit() {
    let mut cluster = Cluster::<NamedLab>::new(Plan::new().partitions(1));
    let (client, name) = (cluster.join(1, "10,10"), guild("bank"));
    have(&mut cluster, client, &name, Act::Fill(5000));
    for index in [0, 2500, 4999] {
        assert!(cluster.run_until(secs(15), |cluster| cluster.entity(name.id()).is_none()));
        let before = cluster.commit_bytes();
        have(&mut cluster, client, &name, Act::Edit(index, u32::MAX));
        let cost = cluster.commit_bytes() - before;
        // The list has 15 kB. Most of the cost is the letter, its reply and the player's own record.
        assert!(cost < 2500, "{cost} bytes");
        assert_eq!(stored(&mut cluster, name.id()).unwrap().public.list[index as usize], u32::MAX);
    }
}
