//! Breaks one rule at a time, from the store's side, and requires that the simulator notices.
//!
//! No seed is pinned. Each test tries the seeds that CI runs until one fails, and prints that failure.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use zoneweave::{Game, Rng, ZoneId};
use zoneweave_proto::Record;
use zoneweave_proto::record::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, CommitResult, MemoryStore, Request, Response};
use zoneweave_testkit::{Cluster, Failure, Workload, simulate};

use super::bank::Banking;
use super::plan;
use super::trade::Trade;

trait Hook: FnMut(&mut MemoryStore, u64, Request) -> Answer + Clone + 'static {}
impl<F: FnMut(&mut MemoryStore, u64, Request) -> Answer + Clone + 'static> Hook for F {}

struct Sabotaged<W, H>(W, H);

impl<G: Game, W: Workload<G>, H: Hook> Workload<G> for Sabotaged<W, H> {
    fn start(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {
        cluster.hook_store(self.1.clone());
        self.0.start(cluster, rng);
    }

    fn act(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {
        self.0.act(cluster, rng);
    }

    fn check(&mut self, cluster: &mut Cluster<G>) -> Result<(), String> {
        self.0.check(cluster)
    }

    fn settled(&mut self, cluster: &mut Cluster<G>) -> Result<(), String> {
        self.0.settled(cluster)
    }
}

fn is_noticed(hook: impl Hook) {
    is_noticed_by(Trade::default, 200, hook);
}

fn is_noticed_by<G: Game, W: Workload<G>>(workload: fn() -> W, seeds: u64, hook: impl Hook) {
    let run = |seed| simulate(plan(seed), &mut Sabotaged(workload(), hook.clone())).err();
    let failure: Failure =
        (1..=seeds).find_map(run).expect("one of the seeds that CI runs to fail");
    println!("{failure}");
    assert!(!failure.problem.contains("panicked"), "{failure}");
    assert_eq!(simulate(plan(failure.seed), &mut workload()), Ok(()), "with no sabotage");
    assert_eq!(run(failure.seed), Some(failure), "a failure replays from its seed");
}

#[test]
fn a_store_that_does_not_fence_is_noticed() {
    let mut epochs = BTreeMap::new();
    is_noticed(move |store: &mut MemoryStore, now_us, mut request| {
        if let Request::Commit(commit) = &mut request {
            commit.epoch = epochs.get(&commit.zone).copied().unwrap_or(commit.epoch);
        }
        let answer = store.apply(now_us, request.clone());
        if let (Request::Acquire { zone, .. }, Ok(Response::Acquired(Some(epoch)))) =
            (request, &answer)
        {
            epochs.insert(zone, *epoch);
        }
        answer
    });
}

#[test]
fn a_store_that_ignores_commit_numbers_is_noticed() {
    is_noticed(|store: &mut MemoryStore, now_us, mut request| {
        if let Request::Commit(commit) = &mut request
            && let Response::Loaded(snapshot) = store.apply(now_us, Request::Load(commit.zone))?
        {
            commit.number = snapshot.number + 1;
        }
        store.apply(now_us, request)
    });
}

#[test]
fn mail_that_leaves_before_its_commit_is_noticed() {
    let mut held = VecDeque::new();
    is_noticed(move |store: &mut MemoryStore, now_us, request| {
        while let Some((_, commit)) = held.pop_front_if(|(due_us, _)| *due_us <= now_us) {
            store.apply(now_us, commit)?;
        }
        // Only the commits that hold mail are confirmed early, and later ones keep their order.
        match &request {
            Request::Commit(commit) => {
                let mail = commit
                    .writes
                    .iter()
                    .any(|(_, key, put)| key.starts_with("out:") && put.is_some());
                if !mail
                    && held.iter().all(
                        |(_, other)| !matches!(other, Request::Commit(c) if c.zone == commit.zone),
                    )
                {
                    return store.apply(now_us, request);
                }
                held.push_back((now_us + 100_000, request));
                Ok(Response::Committed(CommitResult::Stored))
            }
            _ => store.apply(now_us, request),
        }
    });
}

#[test]
fn mail_that_is_applied_twice_is_noticed() {
    is_noticed(|store: &mut MemoryStore, now_us, request| {
        let Request::Load(zone) = request else { return store.apply(now_us, request) };
        let Response::Loaded(mut snapshot) = store.apply(now_us, request)? else { unreachable!() };
        // A zone that restarts forgets that it has had the last mail, if its sender will repeat it.
        for (_, bytes) in &mut snapshot.records {
            if let Ok(Record { kind: Some(Kind::Pair(mut pair)) }) = Record::decode(bytes.clone())
                && let Response::Loaded(sender) =
                    store.apply(now_us, Request::Load(ZoneId(pair.zone)))?
                && sender
                    .records
                    .iter()
                    .any(|(key, _)| *key == format!("out:{}:{}", zone.0, pair.received))
            {
                pair.received -= 1;
                *bytes = Record { kind: Some(Kind::Pair(pair)) }.encode_to_vec().into();
            }
        }
        Ok(Response::Loaded(snapshot))
    });
}

#[test]
fn a_zone_that_forgets_the_backends_keys_is_noticed() {
    is_noticed(|store: &mut MemoryStore, now_us, request| {
        let mut response = store.apply(now_us, request)?;
        if let Response::Loaded(snapshot) = &mut response {
            for (_, bytes) in &mut snapshot.records {
                if let Ok(Record { kind: Some(Kind::Entity(mut one)) }) =
                    Record::decode(bytes.clone())
                {
                    one.idempotency_records.clear();
                    *bytes = Record { kind: Some(Kind::Entity(one)) }.encode_to_vec().into();
                }
            }
        }
        Ok(response)
    });
}

#[test]
fn a_named_entity_that_is_made_a_second_time_is_noticed() {
    is_noticed_by(Banking::default, 12, |store: &mut MemoryStore, now_us, request| match request {
        Request::ReadCold(zone, keys) if zone.partition().is_some() => {
            Ok(Response::Records(vec![None; keys.len()]))
        }
        request => store.apply(now_us, request),
    });
}

#[test]
fn a_partition_that_forgets_its_timers_is_noticed() {
    is_noticed_by(Banking::default, 12, |store: &mut MemoryStore, now_us, request| match request {
        Request::ReadDue { .. } => Ok(Response::Due(Vec::new())),
        request => store.apply(now_us, request),
    });
}
