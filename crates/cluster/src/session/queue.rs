//! The login queue: which connections have room at a gateway, and in what order the rest wait.
//!
//! There is one line for the gateway itself, and one for each zone that has had no room for a
//! login. So a player never waits behind another whose zone is overloaded. Only a zone knows when
//! it has room, so the first few in its line keep asking it to attach them. They keep their places
//! until it does.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave_proto::{GatewayLogins, ZoneLine};

use super::ConnectionId;
use crate::throttle::{Lag, Throttle, TimerLag};
use crate::{MS, SECOND, Tuning};

/// The lag at which a gateway admits no newcomers: this share of a tick, but at least the minimum.
const LAG_LIMIT_PERCENT: u64 = 30;
const MIN_LAG_LIMIT_US: u64 = 8 * MS;
/// Players who resume are admitted until the lag is this many times its limit, which is nearly a
/// tick. That lets a full gateway take in the players of one that has failed.
const RESUME_LAG_FACTOR: f64 = 3.0;
const MAX_RESUMES_AT_ONCE: usize = 16;
/// How long a line waits before it asks again, after its zone has had no room.
const RETRY_US: u64 = 200 * MS;
/// The most connections of one line that ask their zone at a time.
const MAX_ASKING: usize = 64;
/// A waiting client is told its place this often. Near the front, it is told of a change sooner.
const REPEAT_US: u64 = 5 * SECOND;
const FRONT_UPDATE_US: u64 = SECOND;
const FRONT_PLACES: u32 = 100;
/// Every process reads every report, so a report names only this many zones' lines.
const MAX_REPORTED_LINES: usize = 8;

/// The order within a line: players who resume, and then by how long they have waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub newcomer: bool,
    pub since_us: u64,
}

/// What a line waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitFor {
    Gateway,
    Zone(ZoneId),
}

#[derive(Default)]
struct Line {
    /// Each waiting connection, with the place that it was last told and when.
    waiters: BTreeMap<(Rank, ConnectionId), Option<(u32, u64)>>,
    /// How many connections besides the first may ask the zone. It grows with each that the zone
    /// takes, and shrinks with each that it turns away.
    window: usize,
    retry_us: u64,
}

pub struct LoginQueue {
    max_admitted: usize,
    max_waiting: usize,
    throttle: Throttle,
    worst_lag_us: u64,
    timer_lag: TimerLag,
    /// The connections that take up room: those that are playing, logging in or asking their zone.
    admitted: BTreeSet<ConnectionId>,
    lines: BTreeMap<WaitFor, Line>,
    waiting: BTreeMap<ConnectionId, (WaitFor, Rank)>,
}

impl LoginQueue {
    pub fn new(tuning: &Tuning, tick_rate_hz: u32) -> LoginQueue {
        let limit_us = SECOND / u64::from(tick_rate_hz) * LAG_LIMIT_PERCENT / 100;
        LoginQueue {
            max_admitted: tuning.gateway_sessions,
            max_waiting: tuning.login_queue,
            throttle: Throttle::new(limit_us.max(MIN_LAG_LIMIT_US)),
            worst_lag_us: 0,
            timer_lag: TimerLag::default(),
            admitted: BTreeSet::new(),
            lines: BTreeMap::new(),
            waiting: BTreeMap::new(),
        }
    }

    pub fn handle_lag(&mut self, lag_us: u64) {
        self.worst_lag_us = self.worst_lag_us.max(lag_us);
    }

    /// Takes the worst lag since the last call as one sample, at this number of `players`.
    pub fn sample_lag(&mut self, now_us: u64, players: usize) {
        let lag_us = self.timer_lag.discount(std::mem::take(&mut self.worst_lag_us), players);
        self.throttle.record(now_us, lag_us, players);
    }

    pub fn lag(&self) -> Lag {
        self.throttle.lag()
    }

    pub fn is_behind(&self) -> bool {
        self.throttle.is_behind()
    }

    /// How many connections wait, in all lines.
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    /// What operators are shown of a gateway with this many `sessions`.
    pub fn report(&self, now_us: u64, sessions: usize) -> GatewayLogins {
        let zone_line = |(wait, line): (&WaitFor, &Line)| match wait {
            WaitFor::Zone(zone) => {
                Some(ZoneLine { zone: zone.0, queued: line.waiters.len() as u32 })
            }
            WaitFor::Gateway => None,
        };
        let mut zone_lines = Vec::from_iter(self.lines.iter().filter_map(zone_line));
        zone_lines.sort_by_key(|line| Reverse(line.queued));
        zone_lines.truncate(MAX_REPORTED_LINES);
        let since_us = self.waiting.values().map(|(_, rank)| rank.since_us).min();
        GatewayLogins {
            sessions: sessions as u32,
            queued: self.len() as u32,
            longest_wait_s: (now_us.saturating_sub(since_us.unwrap_or(now_us)) / SECOND) as u32,
            zone_lines,
        }
    }

    /// Whether a connection is in a line, even if it is asking its zone.
    pub fn has(&self, id: ConnectionId) -> bool {
        self.waiting.contains_key(&id)
    }

    /// Whether a connection is in a line, and is not asking its zone.
    pub fn is_idle(&self, id: ConnectionId) -> bool {
        self.has(id) && !self.admitted.contains(&id)
    }

    /// Whether a connection would get ahead of a zone's line by asking that zone.
    pub fn would_jump(&self, id: ConnectionId, zone: ZoneId) -> bool {
        let wait = WaitFor::Zone(zone);
        self.lines.contains_key(&wait) && self.waiting.get(&id).is_none_or(|(own, _)| *own != wait)
    }

    /// The place in the gateway's line that another connection would get, or 0 if it need not wait.
    pub fn next_place(&self, newcomer: bool) -> u32 {
        let ahead = self.lines.get(&WaitFor::Gateway).map_or(0, |line| match newcomer {
            true => line.waiters.len(),
            false => line.waiters.keys().take_while(|(rank, _)| !rank.newcomer).count(),
        });
        if ahead == 0 && self.allowance(newcomer) > 0 { 0 } else { ahead as u32 + 1 }
    }

    /// Gives a connection room, whether or not there is any.
    pub fn admit(&mut self, id: ConnectionId, newcomer: bool) {
        self.leave_line(id);
        self.admitted.insert(id);
        if newcomer {
            self.throttle.spend();
        }
    }

    /// Whether newcomers are to be refused. Those who have waited before, or resume, may still
    /// join.
    pub fn is_full(&self) -> bool {
        self.len() >= self.max_waiting
    }

    /// Takes one login from the throttle's allowance, and returns whether there was one to take.
    pub fn try_spend(&mut self) -> bool {
        let allowed = self.throttle.allowance(self.admitted.len().saturating_sub(1)) > 0;
        if allowed {
            self.throttle.spend();
        }
        allowed
    }

    /// Puts a connection in a line, or leaves it there, and takes back its room.
    pub fn wait(&mut self, now_us: u64, id: ConnectionId, wait: WaitFor, rank: Rank) {
        let was_asking = self.admitted.remove(&id) && self.has(id);
        if self.waiting.get(&id) != Some(&(wait, rank)) {
            self.leave_line(id);
            self.waiting.insert(id, (wait, rank));
        }
        let new_line = || Line { retry_us: now_us + RETRY_US, ..Line::default() };
        let line = self.lines.entry(wait).or_insert_with(new_line);
        line.waiters.entry((rank, id)).or_default();
        if was_asking {
            (line.window, line.retry_us) = (line.window.saturating_sub(1), now_us + RETRY_US);
        }
    }

    /// A zone has attached a connection. Returns whether the connection had been waiting.
    pub fn handle_entered(&mut self, id: ConnectionId) -> bool {
        let Some((wait, _)) = self.waiting.get(&id) else { return false };
        if let Some(line) = self.lines.get_mut(wait) {
            line.window = (line.window + 1).min(MAX_ASKING - 1);
        }
        self.admit(id, true);
        true
    }

    /// A connection has ended.
    pub fn remove(&mut self, id: ConnectionId) {
        self.leave_line(id);
        self.admitted.remove(&id);
    }

    /// Gives room to as many waiting connections as may have it, and returns them. Resumes go
    /// first. Next are those in zones' lines, which are to ask their zones: they have been through
    /// the gateway's line already. The gateway's newcomers go last.
    pub fn admit_next(&mut self, now_us: u64) -> Vec<ConnectionId> {
        let mut admitted = self.admit_from_gateway_line(false, MAX_RESUMES_AT_ONCE);
        let retrying = self
            .lines
            .iter()
            .filter(|(wait, line)| **wait != WaitFor::Gateway && line.retry_us <= now_us);
        let asking = retrying.flat_map(|(_, line)| line.waiters.keys().take(line.window + 1));
        let mut asking =
            Vec::from_iter(asking.filter(|(_, id)| !self.admitted.contains(id)).copied());
        asking.sort_unstable();
        let mut newcomers = self.allowance(true);
        for (rank, id) in asking {
            if self.allowance(false) == 0 || (rank.newcomer && newcomers == 0) {
                break;
            }
            newcomers -= usize::from(rank.newcomer);
            self.admitted.insert(id);
            admitted.push(id);
        }
        admitted.extend(self.admit_from_gateway_line(true, usize::MAX));
        admitted
    }

    /// The connections that are due to be told their places, with those places.
    pub fn places_due(&mut self, now_us: u64) -> Vec<(ConnectionId, u32)> {
        let mut due = Vec::new();
        for line in self.lines.values_mut() {
            for (place, ((_, id), told)) in (1..).zip(&mut line.waiters) {
                let is_due = told.is_none_or(|(told_place, at_us)| {
                    let soon = place != told_place && place <= FRONT_PLACES;
                    now_us - at_us >= if soon { FRONT_UPDATE_US } else { REPEAT_US }
                });
                if is_due {
                    *told = Some((place, now_us));
                    due.push((*id, place));
                }
            }
        }
        due
    }

    /// The `count` connections with the best ranks in all lines, the best first.
    pub fn front(&self, count: usize) -> Vec<ConnectionId> {
        if count == 0 {
            return Vec::new();
        }
        let mut all = Vec::from_iter(self.waiting.iter().map(|(id, (_, rank))| (*rank, *id)));
        all.sort_unstable();
        all.into_iter().take(count).map(|(_, id)| id).collect()
    }

    fn allowance(&self, newcomer: bool) -> usize {
        let room = self.max_admitted.saturating_sub(self.admitted.len());
        match newcomer || self.lag().ratio() >= RESUME_LAG_FACTOR {
            true => room.min(self.throttle.allowance(self.admitted.len())),
            false => room,
        }
    }

    fn admit_from_gateway_line(&mut self, newcomers: bool, max: usize) -> Vec<ConnectionId> {
        let mut admitted = Vec::new();
        while admitted.len() < max
            && self.allowance(newcomers) > 0
            && let Some(line) = self.lines.get(&WaitFor::Gateway)
            && let Some((&(rank, id), _)) = line.waiters.first_key_value()
            && rank.newcomer == newcomers
        {
            self.admit(id, newcomers);
            admitted.push(id);
        }
        admitted
    }

    fn leave_line(&mut self, id: ConnectionId) {
        let Some((wait, rank)) = self.waiting.remove(&id) else { return };
        let Some(line) = self.lines.get_mut(&wait) else { return };
        line.waiters.remove(&(rank, id));
        if line.waiters.is_empty() {
            self.lines.remove(&wait);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZONE: WaitFor = WaitFor::Zone(ZoneId(0));

    fn queue(gateway_sessions: usize) -> LoginQueue {
        LoginQueue::new(&Tuning { gateway_sessions, ..Tuning::default() }, 30)
    }

    fn newcomer(since_us: u64) -> Rank {
        Rank { newcomer: true, since_us }
    }

    #[test]
    fn resumes_go_first_and_then_those_who_have_waited_longest() {
        let mut queue = queue(2);
        queue.wait(0, 1, WaitFor::Gateway, newcomer(20));
        queue.wait(0, 2, WaitFor::Gateway, newcomer(10));
        queue.wait(0, 3, WaitFor::Gateway, Rank { newcomer: false, since_us: 30 });
        assert_eq!(queue.admit_next(0), [3, 2]);
        assert_eq!(queue.places_due(0), [(1, 1)]);
        queue.remove(3);
        assert_eq!(queue.admit_next(0), [1]);
    }

    #[test]
    fn a_report_counts_every_line_and_names_the_longest_few_for_zones() {
        let mut queue = queue(1);
        queue.wait(0, 100, WaitFor::Gateway, newcomer(2 * SECOND));
        for (id, zone) in (0..).zip((0..20).chain([19])) {
            queue.wait(0, id, WaitFor::Zone(ZoneId(zone)), newcomer(5 * SECOND));
        }
        let report = queue.report(9 * SECOND, 30);
        assert_eq!((report.sessions, report.queued, report.longest_wait_s), (30, 22, 7));
        assert_eq!(report.zone_lines.len(), MAX_REPORTED_LINES);
        assert_eq!(report.zone_lines[0], ZoneLine { zone: 19, queued: 2 });
    }

    #[test]
    fn a_full_zone_holds_up_only_its_own_line_and_is_asked_by_more_once_it_has_room() {
        let mut queue = queue(100);
        for id in 1..=4 {
            queue.wait(0, id, ZONE, newcomer(id));
        }
        assert_eq!((queue.next_place(true), queue.admit_next(0)), (0, vec![]));
        assert_eq!(queue.admit_next(RETRY_US), [1]);
        assert!(queue.handle_entered(1));
        assert_eq!(queue.admit_next(RETRY_US), [2, 3]);
    }
}
