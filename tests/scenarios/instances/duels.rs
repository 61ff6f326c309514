//! The arena's own duels.

use zoneweave::{Mode, PlayerId};
use zoneweave_arena::{Arena, Command, Duel, FULL_HEALTH, Reply};
use zoneweave_testkit::{Cluster, Plan};

use super::MODES;
use crate::lab::secs;

#[test]
fn match_bots_duel_to_the_death_again_and_again_on_a_bad_link() {
    for mode in MODES {
        let plan = Plan::new()
            .nodes(2)
            .link("rtt=150ms,loss=20%")
            .mode(mode)
            .bots(1, "idle")
            .bots(4, "match");
        let mut cluster = Cluster::<Arena>::new(plan);
        cluster.run(secs(60));
        let audit = cluster.audit();
        let totals = ["coins", "wins", "losses"].map(|name| audit.totals().get(name));
        assert!(audit.is_clean() && totals[1] >= 4, "{mode:?}: {audit:?}");
        assert_eq!(
            (totals[0], totals[1], cluster.total(|stats| stats.hash_mismatches)),
            (1000, totals[2], 0)
        );
    }
}

#[test]
fn a_spar_bot_takes_up_a_challenge_and_a_duel_ends_if_the_rival_leaves() {
    let mut cluster = Cluster::<Arena>::new(Plan::new().bots(2, "spar").check_determinism());
    let ada = cluster.join(1, "at=50000,50000");
    let duel = |cluster: &Cluster<Arena>, player| {
        cluster.entity(PlayerId(player)).and_then(|(_, me)| me.private().duel)
    };
    let challenge = Command::Duel { room: 1, mode: Mode::Rollback, challenge: true };
    assert_eq!(cluster.command(ada, &challenge), Reply::Going);
    let fights = |cluster: &mut Cluster<Arena>| duel(cluster, 1) == Some(Duel::Fighting);
    assert!(!cluster.run_until(secs(11), fights), "people have time to accept first");
    assert!(cluster.run_until(secs(7), fights));
    assert_eq!(cluster.command(ada, &challenge), Reply::Busy);
    cluster.command(ada, &Command::Leave);
    let abandoned = |cluster: &mut Cluster<Arena>| {
        (1_000_001..=1_000_002).any(|bot| duel(cluster, bot) == Some(Duel::Abandoned))
    };
    assert!(cluster.run_until(secs(3), abandoned));
    assert!(cluster.run_until(secs(5), |cluster| cluster.instances().is_empty()));
    assert_eq!(cluster.audit().totals().get("abandoned"), 1);
    let me = cluster.client(ada).me().unwrap();
    assert_eq!((me.private.duel, me.public.player().unwrap().health), (None, FULL_HEALTH));
}
