//! A match's slots, who is refused one, and when it starts.

use zoneweave::{Instance, Mode, Return, Visit};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{Cluster, Plan};

use super::*;

fn duel(mode: Mode) -> Act {
    let mut duel: Instance = recipe("duel", 2, mode);
    (duel.is_match, duel.timeout_ms) = (true, 3000);
    Act::Enter(duel)
}

fn starts(cluster: &mut Cluster<Lab>, client: ClientId) -> Vec<Visit> {
    let start =
        |event| if let ClientEvent::MatchStarting(visit) = event { Some(visit) } else { None };
    cluster.events(client).into_iter().filter_map(start).collect()
}

#[test]
fn each_gets_a_slot_the_seed_and_one_start_tick_and_one_too_many_is_refused() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2).link("rtt=150ms,loss=20%"));
        let [ada, bo, cy] = [1, 2, 3].map(|player| cluster.join(player, "10,10"));
        go(&mut cluster, ada, duel(mode));
        cluster.run(secs(4));
        assert_eq!(starts(&mut cluster, ada), []);
        go(&mut cluster, bo, duel(mode));
        cluster.command(cy, &duel(mode));
        assert_eq!(returned(&mut cluster, cy), Return::Full);
        cluster.run(secs(2));

        let ([first], [second]) = (&starts(&mut cluster, ada)[..], &starts(&mut cluster, bo)[..])
        else {
            panic!("each is told once");
        };
        assert_eq!((first.slot, second.slot), (Some(0), Some(1)));
        assert_eq!((first.seed, first.start), (second.seed, second.start));
        assert_eq!(first.seed, cluster.client(ada).world().unwrap().seed());
        assert_eq!(
            [1, 2].map(|player| hidden(&cluster, player).starts),
            [[first.start.unwrap()]; 2]
        );

        cluster.command(bo, &Act::Leave);
        assert_eq!(returned(&mut cluster, bo), Return::Left);
        cluster.command(cy, &duel(mode));
        assert_eq!(returned(&mut cluster, cy), Return::Started);
        assert_eq!(hidden(&cluster, 3).returns, [Return::Full, Return::Started]);
    }
}

#[test]
fn a_silent_player_holds_up_no_start_and_frees_their_slot() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let [ada, bo, cy] = [1, 2, 3].map(|player| cluster.join(player, "10,10"));
        go(&mut cluster, ada, duel(mode));
        cluster.cut_link(ada, secs(8));
        cluster.run(crate::lab::ms(1500));
        go(&mut cluster, bo, duel(mode));
        cluster.run(secs(3));
        assert_eq!(
            (hidden(&cluster, 1).returns, starts(&mut cluster, bo)),
            (vec![Return::Silent], vec![])
        );

        go(&mut cluster, cy, duel(mode));
        assert_eq!(returned(&mut cluster, ada), Return::Silent);
        assert_eq!(starts(&mut cluster, cy)[0].slot, Some(0));
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}
