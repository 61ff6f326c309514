//! Probes each node, and tells one that cannot be reached from one that is slow, paused or dead.
//!
//! Time alone never counts against a node. A round is missed only when this process reads the node
//! list and finds a new report from the node. That shows that both processes are running and that
//! the store is up, so what has failed is the path between them.

use std::collections::BTreeMap;

use zoneweave_proto::{NodeReport, Reachability};

use super::node_id;
use crate::{MS, SECOND};

const PROBE_US: u64 = 250 * MS;
/// An unanswered probe is repeated this soon, so that a few losses are not taken for a cut.
const RETRY_US: u64 = 40 * MS;
/// When a node becomes doubted.
const DOUBT: Threshold = Threshold { unanswered_us: 400 * MS, missed_rounds: 2 };
/// When a node becomes silent.
const SILENCE: Threshold = Threshold { unanswered_us: 1200 * MS, missed_rounds: 4 };
/// How long a node that was silent must answer before it is no longer doubted. Each relapse doubles
/// it.
const MIN_PROBATION_US: u64 = 3 * SECOND;
const MAX_PROBATION_US: u64 = 30 * SECOND;
/// How long a relapse is remembered, and a doubted node that has left the node list.
const MEMORY_US: u64 = 60 * SECOND;

/// A probe must have gone unanswered both for this long and for this many rounds.
struct Threshold {
    unanswered_us: u64,
    missed_rounds: u32,
}

/// A reachability probe. The process at `address` answers it only if it is the node `node`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Where the node says that it listens.
    pub address: String,
    /// The node's id.
    pub node: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Answering,
    Doubted,
    Silent,
}

#[derive(Clone, Default)]
struct ProbedNode {
    address: String,
    joining: bool,
    /// The number of its latest report.
    sequence: u64,
    /// Since when it has been missing from the node list.
    unlisted_us: Option<u64>,
    probed_us: Option<u64>,
    /// When the oldest unanswered probe was sent, and how many rounds have been missed since.
    waiting: Option<(u64, u32)>,
    state: State,
    heard: bool,
    /// When its last probation ends, and how long that is.
    probation_us: Option<(u64, u64)>,
    on_probation: bool,
}

impl ProbedNode {
    fn update(&mut self, now_us: u64) {
        let has_reached = |Threshold { unanswered_us, missed_rounds }| {
            self.waiting.is_some_and(|(at_us, rounds)| {
                now_us.saturating_sub(at_us) >= unanswered_us && rounds >= missed_rounds
            })
        };
        self.state = match (has_reached(SILENCE), has_reached(DOUBT)) {
            (true, _) => State::Silent,
            (_, true) => State::Doubted,
            _ => State::Answering,
        };
        self.on_probation = self.probation_us.is_some_and(|(until_us, _)| now_us < until_us);
    }

    fn handle_answer(&mut self, now_us: u64) {
        let asked_us = self.waiting.take().map_or(now_us, |(at_us, _)| at_us);
        let recent = self.probation_us.filter(|(until_us, _)| asked_us < until_us + MEMORY_US);
        let length_us = match (self.state, recent) {
            (State::Silent, None) => Some(MIN_PROBATION_US),
            (State::Silent, Some((_, last_us))) => Some((2 * last_us).min(MAX_PROBATION_US)),
            (State::Doubted, Some((_, last_us))) if self.on_probation => Some(last_us),
            _ => None,
        };
        self.probation_us = length_us.map(|length_us| (now_us + length_us, length_us)).or(recent);
        self.heard = true;
        self.update(now_us);
    }

    fn is_doubted(&self) -> bool {
        self.state != State::Answering || self.on_probation
    }
}

/// The nodes that one process probes, by id.
#[derive(Clone, Default)]
pub struct Prober(BTreeMap<u64, ProbedNode>);

impl Prober {
    pub fn handle_node_list<'a>(
        &mut self,
        now_us: u64,
        nodes: impl Iterator<Item = (&'a String, &'a NodeReport)>,
    ) {
        for target in self.0.values_mut() {
            target.unlisted_us.get_or_insert(now_us);
        }
        for (name, report) in nodes {
            let target = self.0.entry(node_id(name)).or_default();
            if let Some((_, rounds)) = &mut target.waiting {
                *rounds = rounds.saturating_add((report.sequence != target.sequence).into());
            }
            target.address.clone_from(&report.address);
            (target.sequence, target.unlisted_us) = (report.sequence, None);
            target.joining = report.admitted_us == 0;
        }
        // Every report lapses while the store is down, which must not clear a node's record.
        self.0.retain(|_, target| {
            target.unlisted_us.is_none_or(|at_us| target.is_doubted() && now_us < at_us + MEMORY_US)
        });
    }

    pub fn handle_answer(&mut self, now_us: u64, node: u64) {
        if let Some(target) = self.0.get_mut(&node) {
            target.handle_answer(now_us);
        }
    }

    pub fn poll_probes(&mut self, now_us: u64) -> Vec<Probe> {
        let mut probes = Vec::new();
        for (&node, target) in &mut self.0 {
            target.update(now_us);
            let retrying = target.waiting.is_some() && target.state != State::Silent;
            let pause_us = if retrying { RETRY_US } else { PROBE_US };
            let due = target.probed_us.is_none_or(|at_us| now_us >= at_us + pause_us);
            if due && target.unlisted_us.is_none() {
                target.probed_us = Some(now_us);
                target.waiting.get_or_insert((now_us, 0));
                probes.push(Probe { address: target.address.clone(), node });
            }
        }
        probes
    }

    pub fn has_heard(&self, node: u64) -> bool {
        self.0.get(&node).is_some_and(|target| target.heard)
    }

    pub fn doubts(&self, node: u64) -> bool {
        self.0.get(&node).is_some_and(|target| target.state != State::Answering)
    }

    /// `joining` says that this process is a node that has yet to be admitted.
    pub fn report(&self, joining: bool) -> Reachability {
        let mut report = Reachability::default();
        for (&node, target) in &self.0 {
            if target.state == State::Silent {
                report.silent.push(node);
            } else if target.is_doubted() {
                report.doubted.push(node);
            } else if target.heard && (joining || target.joining) {
                report.heard.push(node);
            }
        }
        report
    }
}
