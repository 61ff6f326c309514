//! A store that is away, or refuses writes.

use std::cell::RefCell;
use std::rc::Rc;

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, StoreError};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn play_goes_on_through_a_store_outage_and_no_handoff_starts() {
    // The player reaches the margin between 0.15 s and 1 s into the outage.
    for short_ticks in [5, 10, 20, 30] {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        let client = settle(&mut cluster, 1, "248,100");
        walk(&mut cluster, client, 1, 0);
        wait(&mut cluster, secs(3), |c| body(c, 1).body().pos.x > 258_000 - short_ticks * STEP_MM);
        let hosts = [WEST, EAST].map(|zone| host(&cluster, zone));
        cluster.stop_store(secs(10));
        command(&mut cluster, client, Act::Log(1));
        cluster.run(ms(9900));

        let (zone, entity) = cluster.entity(id(1)).expect("a body that is in no handoff");
        assert!(zone == WEST && entity.body().pos.x > 300_000);
        assert_eq!(cluster.client(client).me().unwrap().private.log, [1]);
        assert_eq!(cluster.client(client).stats().commands_confirmed, 0);
        let took = wait(&mut cluster, secs(2), |cluster| {
            let client = cluster.client(client);
            client.stats().commands_confirmed == 1 && client.zone() == Some(EAST)
        });
        println!("caught up after {took:?}");
        cluster.run(secs(5));
        assert_eq!([WEST, EAST].map(|zone| host(&cluster, zone)), hosts);
        assert_eq!((cluster.count(Count::ZoneFenced), saved(&mut cluster, 1).log), (0, vec![1]));
        assert_stall_under(&cluster, &[client], ms(250));
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn the_newest_state_wins_after_the_store_refused_writes_and_an_old_one_came_late() {
    for linger_s in [0, 30] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().linger(secs(linger_s)));
        let (looter, other) = (settle(&mut cluster, 1, "90,90"), settle(&mut cluster, 2, "99,99"));
        let (until_us, refused) =
            (cluster.copy_store().1 + 30_000_000, Rc::new(RefCell::new(None)));
        let first = refused.clone();
        cluster.hook_store(move |store, now_us, request| match request {
            Request::NodeList | Request::Locate(_) | Request::Load(_) | Request::ReadCold(..) => {
                store.apply(now_us, request)
            }
            _ if now_us >= until_us => store.apply(now_us, request),
            _ => {
                if matches!(request, Request::Commit(_)) {
                    first.borrow_mut().get_or_insert(request);
                }
                Err(StoreError::Unavailable("read only".into()))
            }
        });
        for loot in [1, 2] {
            command(&mut cluster, looter, Act::Log(loot));
            cluster.run(secs(1));
        }
        assert_eq!(cluster.client(looter).me().unwrap().private.log, [1, 2]);
        cluster.client_mut(looter).leave();
        let again = dial(&mut cluster, 1, "0,0");
        cluster.run(ms(27_900));
        assert!(cluster.count(Count::StoreError) > 100);
        assert!(cluster.machine(WEST).unwrap().1.commit_age_us() > 29_000_000);
        assert_eq!(saved(&mut cluster, 1).log, [0; 0]);

        println!("in after {:?}", wait(&mut cluster, secs(7), |c| is_playing(c, again)));
        run_command(&mut cluster, again, Act::Log(3));
        cluster.ask_store(refused.take().expect("a refused commit")).unwrap();
        assert_eq!(saved(&mut cluster, 1).log, [1, 2, 3]);
        assert_stall_under(&cluster, &[other], ms(100));
        assert_conserved(&mut cluster, 2);
    }
}

#[test]
fn a_node_that_loses_the_store_gives_way_and_only_its_confirmed_work_counts() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let (a, b) = (settle(&mut cluster, 1, "240,100"), settle(&mut cluster, 2, "270,100"));
    let cut_off = host(&cluster, WEST);
    cluster.partition_from_store(cut_off, secs(10));
    command(&mut cluster, a, Act::All(vec![Act::Log(1), Act::Give(id(2), 10)]));
    let took = wait(&mut cluster, ms(3500), |c| c.client(a).stats().commands_confirmed == 1);
    println!("confirmed after {took:?}");
    assert_ne!(host(&cluster, WEST), cut_off);
    cluster.run(secs(15));
    assert_eq!((cluster.count(Count::ZoneFenced), saved(&mut cluster, 1).log), (1, vec![1]));
    assert_eq!(saved(&mut cluster, 2).items, [20, 21, 22, 10]);
    assert_stall_under(&cluster, &[a, b], ms(250));
    assert_conserved(&mut cluster, 2);
}
