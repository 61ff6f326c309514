//! When a browser starts a handshake, and with which gateway. It has no clock and no socket.
//!
//! Chromium counts a page's handshakes that are under way, or that failed or were abandoned in the
//! last five minutes. It holds a new one back for 10 ms, doubled for each after the first, up to a
//! minute. So a page that retries through an outage locks itself out. In Chromium, once two
//! handshakes have failed, the next therefore waits until a gateway has answered a *STUN check*: a
//! WebRTC request that shows that UDP gets through, and that costs nothing when it fails.

use std::collections::VecDeque;

use crate::{MS, SECOND};

/// Between the first handshakes with different gateways.
const STAGGER_US: u64 = 500 * MS;
/// Between handshakes, once every gateway has been tried.
const RETRY_US: u64 = 3 * SECOND;

/// Chromium's five minutes, and the longest that it lets a handshake run before them.
const PENALTY_US: u64 = 310 * SECOND;
/// This many failures delay a handshake by about 20 ms, and this many by about 320 ms.
const FREE_FAILURES: usize = 2;
const CHEAP_FAILURES: usize = 6;
/// Chromium resends a handshake for 2.1 s. At this pace no gap is over 4 s, and an outage of 45 s
/// costs eight failures, or about 1.3 s.
const PENALISED_RETRY_US: u64 = 6 * SECOND;
/// Where STUN checks have worked, a handshake without one is still tried this often while failures
/// are cheap, since the page may have moved to a network that drops the checks.
const UNCHECKED_RETRY_US: u64 = 30 * SECOND;

/// The pause between STUN checks of one gateway, and between any two checks. Each is resent for
/// 1.75 s.
const RECHECK_US: u64 = 2 * SECOND;
const CHECK_STAGGER_US: u64 = 250 * MS;
/// A gateway's answer to a STUN check starts no second handshake while its first is younger than
/// this.
const YOUNG_US: u64 = SECOND;

/// What to start, with a gateway's place in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Handshake(usize),
    StunCheck(usize),
}

/// A page's record of failed handshakes, which mirrors Chromium's. It outlasts any one client.
#[derive(Default)]
pub struct Penalties {
    /// When each handshake that has not succeeded was started, oldest first.
    failures_us: VecDeque<u64>,
    /// Whether any STUN check has been answered. None is in a worker, or where WebRTC is turned
    /// off.
    checks_work: bool,
}

#[derive(Clone, Copy, Default)]
struct Gateway {
    dialed_us: Option<u64>,
    checked_us: Option<u64>,
    /// It has answered a STUN check since it was last dialled.
    answered: bool,
    /// When it was last dialled because it had answered. A gateway may answer checks and still
    /// refuse handshakes, so such dials are spaced out.
    dialed_on_answer_us: Option<u64>,
}

/// One search for a connection, from when one is wanted until one opens or is no longer wanted.
struct Search {
    began_us: u64,
    gateways: Vec<Gateway>,
}

pub struct Schedule {
    gateways: usize,
    /// The gateway whose turn it is.
    next: usize,
    search: Option<Search>,
}

impl Schedule {
    /// Clients spread over the gateways if each is given a random `first`.
    pub fn new(gateways: usize, first: usize) -> Schedule {
        Schedule { gateways, next: first % gateways, search: None }
    }

    /// No connection is wanted now.
    pub fn handle_idle(&mut self) {
        self.search = None;
    }

    /// The handshake that began at `began_us` has succeeded.
    pub fn handle_opened(&mut self, began_us: u64, penalties: Option<&mut Penalties>) {
        self.search = None;
        if let Some(Penalties { failures_us, .. }) = penalties {
            let own = failures_us.iter().position(|other_us| *other_us == began_us);
            own.and_then(|own| failures_us.remove(own));
        }
    }

    /// Notes whose session is in use. If that gateway refuses the login, the next in the list is
    /// dialled, even if it took part in the race.
    pub fn handle_chosen(&mut self, gateway: usize) {
        self.next = (gateway + 1) % self.gateways;
    }

    pub fn handle_answer(&mut self, gateway: usize, penalties: &mut Penalties) {
        penalties.checks_work = true;
        if let Some(search) = &mut self.search {
            search.gateways[gateway].answered = true;
        }
    }

    /// Call it until it gives nothing, whenever a connection is wanted. `penalties` is `None` in a
    /// browser that gives none.
    pub fn poll(&mut self, now_us: u64, mut penalties: Option<&mut Penalties>) -> Option<Step> {
        let count = self.gateways;
        let begin = || Search { began_us: now_us, gateways: vec![Gateway::default(); count] };
        let search = self.search.get_or_insert_with(begin);
        let in_turn = (self.next..count).chain(0..self.next);
        if let Some(penalties) = &mut penalties {
            penalties.failures_us.retain(|began_us| now_us < began_us + PENALTY_US);
            if let Some(gateway) = search.take_check(now_us, in_turn.clone()) {
                return Some(Step::StunCheck(gateway));
            }
        }
        let gateway = search.take_answered(now_us, in_turn).or_else(|| {
            search.may_dial_unchecked(now_us, penalties.as_deref()).then_some(self.next)
        })?;
        search.gateways[gateway].dialed_us = Some(now_us);
        search.gateways[gateway].answered = false;
        self.next = (gateway + 1) % count;
        if let Some(penalties) = penalties {
            penalties.failures_us.push_back(now_us);
        }
        Some(Step::Handshake(gateway))
    }
}

impl Search {
    fn take_check(&mut self, now_us: u64, in_turn: impl Iterator<Item = usize>) -> Option<usize> {
        let last_us = self.gateways.iter().filter_map(|gateway| gateway.checked_us).max();
        let oldest = in_turn.min_by_key(|gateway| self.gateways[*gateway].checked_us)?;
        let checked_us = &mut self.gateways[oldest].checked_us;
        let is_due = has_passed(CHECK_STAGGER_US, last_us, now_us)
            && has_passed(RECHECK_US, *checked_us, now_us);
        is_due.then(|| {
            *checked_us = Some(now_us);
            oldest
        })
    }

    fn take_answered(
        &mut self,
        now_us: u64,
        mut in_turn: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        if !has_passed(STAGGER_US, self.last_dialed_us(), now_us) {
            return None;
        }
        let found = in_turn.find(|gateway| {
            let Gateway { answered, dialed_us, dialed_on_answer_us, .. } = self.gateways[*gateway];
            answered
                && has_passed(YOUNG_US, dialed_us, now_us)
                && has_passed(PENALISED_RETRY_US, dialed_on_answer_us, now_us)
        })?;
        self.gateways[found].dialed_on_answer_us = Some(now_us);
        Some(found)
    }

    fn may_dial_unchecked(&self, now_us: u64, penalties: Option<&Penalties>) -> bool {
        let is_first_round = self.gateways.iter().any(|gateway| gateway.dialed_us.is_none());
        let pause_us = if is_first_round { STAGGER_US } else { RETRY_US };
        let is_due = has_passed(pause_us, self.last_dialed_us(), now_us);
        let Some(Penalties { failures_us, checks_work }) = penalties else { return is_due };
        let last_failure_us = failures_us.back().copied();
        let is_affordable = if failures_us.len() < FREE_FAILURES {
            true
        } else if *checks_work {
            let since_us = last_failure_us.max(Some(self.began_us));
            failures_us.len() < CHEAP_FAILURES && has_passed(UNCHECKED_RETRY_US, since_us, now_us)
        } else {
            (is_first_round && failures_us.len() < CHEAP_FAILURES)
                || has_passed(PENALISED_RETRY_US, last_failure_us, now_us)
        };
        is_due && is_affordable
    }

    fn last_dialed_us(&self) -> Option<u64> {
        self.gateways.iter().filter_map(|gateway| gateway.dialed_us).max()
    }
}

/// Also true of something that has never happened.
fn has_passed(pause_us: u64, since_us: Option<u64>, now_us: u64) -> bool {
    since_us.is_none_or(|since_us| now_us >= since_us + pause_us)
}

#[cfg(test)]
mod tests;
