//! Old and new bots mint, burn, pay and travel while the nodes roll from one release to the next. At every
//! instant the ledger must add up to what the store holds. That also shows that no new field is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use prost::Message;
use zoneweave::{Game, Rng, codec};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{NodeReport, Record};
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, MemoryStore, Request};
use zoneweave_testkit::{Cluster, Failure, Plan, Workload, simulate_rollout};

use super::{passes_every_seed, plan};
use crate::patches::game::{Entry, First, Second, Third};

const SEEDS: u64 = 16;

/// Answers the processes' requests in place of the store.
type Sabotage = fn(&mut MemoryStore, u64, Request) -> Answer;

struct Trading<Old> {
    sabotage: Option<Sabotage>,
    old: PhantomData<Old>,
}

/// Checks that entries add up to the audit's totals.
fn adds_up<G: Game>(cluster: &mut Cluster<G>, entries: &[Entry]) -> Result<(), String> {
    let (coins, gems) = (entries.iter().map(|e| e.coins), entries.iter().map(|e| e.gems));
    let recorded = [coins.sum(), gems.sum(), entries.len() as i64];
    let audit = cluster.audit();
    let stored = ["coins", "gems", "entries"].map(|name| audit.totals().get(name));
    if recorded != stored {
        return Err(format!("coins, gems and entries: {recorded:?} recorded, {stored:?} stored"));
    }
    Ok(())
}

impl<Old: Game, New: Game> Workload<New> for Trading<Old> {
    fn start(&mut self, cluster: &mut Cluster<New>, _: &mut Rng) {
        if let Some(sabotage) = self.sabotage {
            cluster.hook_store(sabotage);
        }
        for _ in 0..2 {
            cluster.as_build::<Old>().add_bot("trade");
            cluster.add_bot("trade");
        }
    }

    fn check(&mut self, cluster: &mut Cluster<New>) -> Result<(), String> {
        let (mut by_id, mut numbers) = (BTreeMap::new(), BTreeSet::new());
        for found in cluster.ledger::<Entry>() {
            if !numbers.insert((found.entity, found.entry.number)) {
                return Err(format!("the ledger repeats {found:?}"));
            }
            by_id.insert(found.id, found.entry);
        }
        for unsent in cluster.sim_mut().unsent_entries() {
            by_id.insert(unsent.id, codec::from_save(&unsent.saved).unwrap());
        }
        adds_up(cluster, &Vec::from_iter(by_id.into_values()))
    }

    fn settled(&mut self, cluster: &mut Cluster<New>) -> Result<(), String> {
        let sizes = cluster.collection_sizes();
        if let Some(held) = ["mail", "ledger_batches"].into_iter().find(|name| sizes[name] > 0) {
            return Err(format!("zones still hold {held}"));
        }
        let entries = Vec::from_iter(cluster.ledger().into_iter().map(|found| found.entry));
        adds_up(cluster, &entries)
    }
}

fn roll<Old: Game, New: Game>(plan: Plan, sabotage: Option<Sabotage>) -> Result<(), Failure> {
    let workload = &mut Trading::<Old> { sabotage, old: PhantomData };
    // With fewer nodes, the faults would seldom leave an old one.
    simulate_rollout::<Old, New>(plan.nodes(4).partitions(4), workload)
}

#[test]
fn the_ledger_adds_up_through_a_rollout_that_saves_more_in_every_storm() {
    passes_every_seed(SEEDS, |seed| roll::<Second, Third>(plan(seed), None));
}

#[test]
fn the_ledger_adds_up_between_two_client_versions_in_every_storm() {
    passes_every_seed(8, |seed| roll::<First, Second>(plan(seed), None));
}

#[test]
fn the_ledger_adds_up_through_a_rollout_on_a_store_that_forgets() {
    passes_every_seed(4, |seed| roll::<Second, Third>(plan(seed).forgetful_store(), None));
}

#[track_caller]
fn is_noticed(problem: &str, sabotage: Sabotage) {
    let run = |seed| roll::<Second, Third>(plan(seed), Some(sabotage)).err();
    let failure = (1..=SEEDS).find_map(run).expect("one of the seeds that CI runs to fail");
    assert!(failure.problem.contains(problem), "{failure}");
}

#[test]
fn entries_that_the_ledger_confirms_and_drops_are_noticed() {
    is_noticed("recorded", |store, now_us, request| match request {
        Request::AppendLedger { first: 1, .. } => store.clone().apply(now_us, request),
        request => store.apply(now_us, request),
    });
}

#[test]
fn entries_that_are_appended_twice_are_noticed() {
    is_noticed("the ledger repeats", |store, now_us, request| {
        let mut again = request.clone();
        if let Request::AppendLedger { source, .. } = &mut again {
            source.0 += 2;
            store.apply(now_us, again)?;
        }
        store.apply(now_us, request)
    });
}

#[test]
fn entries_that_are_not_committed_with_their_change_are_noticed() {
    is_noticed("recorded", |store, now_us, mut request| {
        if let Request::Commit(commit) = &mut request {
            commit.writes.retain(|(_, _, put)| {
                let record = put.clone().and_then(|bytes| Record::decode(bytes).ok());
                !matches!(record, Some(Record { kind: Some(Kind::Ledger(_)) }))
            });
        }
        store.apply(now_us, request)
    });
}

#[test]
fn a_zone_that_does_not_move_for_a_newer_builds_mail_is_noticed() {
    is_noticed("zones still hold mail", |store, now_us, mut request| {
        if let Request::Report { node, report, .. } = &mut request
            && node.starts_with("node-")
        {
            let mut node = NodeReport::decode(report.clone()).unwrap();
            node.zones.iter_mut().for_each(|zone| zone.outdated = false);
            *report = node.encode_to_vec().into();
        }
        store.apply(now_us, request)
    });
}
