//! Adds up what the bots measured. A rate is the mean over bots of each one's own rate, over its
//! own time in the world, so a late join does not lower it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;
use zoneweave_client::{DisconnectReason, Stats, Status};

const MAX_AGE_US: u64 = 600_000_000;

/// How one bot's run ended.
pub struct Outcome {
    pub status: Status,
    pub stats: Stats,
    /// How long the bot was in the world, and its stats on entering. `None` if it never got in.
    pub in_world: Option<(Duration, Stats)>,
    /// How long it waited in the login queue. `None` if it was never queued.
    pub wait: Option<Duration>,
    /// Whether it was still in the login queue at the end.
    pub waiting: bool,
    pub visible_mean: f64,
    pub matches_finished: u64,
}

pub struct Tally {
    outcomes: Vec<Outcome>,
    own_age_us: Histogram<u64>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    bots: usize,
    connected: usize,
    reconnecting: usize,
    disconnects: usize,
    never_joined: usize,
    queued: usize,
    queued_joined: usize,
    waiting: usize,
    longest_wait_ms: u64,
    disconnect_reasons: BTreeMap<&'static str, usize>,
    #[serde(skip)]
    reasons: BTreeMap<DisconnectReason, usize>,
    handoffs: u64,
    resumes_delta: u64,
    resumes_full: u64,
    resume_bytes: u64,
    inputs_sent: u64,
    inputs_missed: u64,
    corrections: u64,
    hash_mismatches: u64,
    flickers: u64,
    longest_stall_ms: u64,
    own_age_p99_ms: u64,
    commands_confirmed: u64,
    commands_failed: u64,
    matches_finished: u64,
    acks_per_s: f64,
    visible_mean: f64,
    bytes_down_per_s: f64,
    bytes_up_per_s: f64,
}

impl Tally {
    pub fn new() -> Tally {
        let own_age_us = Histogram::new_with_max(MAX_AGE_US, 3).expect("the bounds are constant");
        Tally { outcomes: Vec::new(), own_age_us }
    }

    pub fn sample_own_age(&mut self, age: Duration, ticks: u64) {
        self.own_age_us.saturating_record_n(age.as_micros() as u64, ticks);
    }

    pub fn add(&mut self, outcome: Outcome) {
        self.outcomes.push(outcome);
    }

    pub fn merged(mut self, other: Tally) -> Tally {
        self.outcomes.extend(other.outcomes);
        self.own_age_us += other.own_age_us;
        self
    }

    pub fn summary(&self) -> Summary {
        let all = || self.outcomes.iter();
        let total = |count: fn(&Stats) -> u64| all().map(|bot| count(&bot.stats)).sum();
        let joined =
            || all().filter_map(|bot| Some((bot, bot.in_world.filter(|s| !s.0.is_zero())?)));
        let mean = |sum: f64| (sum / joined().count().max(1) as f64 * 100.0).round() / 100.0 + 0.0;
        let rate = |count: fn(&Stats) -> u64| {
            let each = joined().map(|(bot, (time, first))| {
                count(&bot.stats).saturating_sub(count(&first)) as f64 / time.as_secs_f64()
            });
            mean(each.sum())
        };
        let (mut reasons, mut disconnects) = (BTreeMap::new(), 0);
        for bot in all() {
            if let Status::Disconnected(reason) = bot.status {
                *reasons.entry(reason).or_default() += 1;
                disconnects += usize::from(bot.in_world.is_some());
            }
        }
        let longest_stall = all().map(|bot| bot.stats.longest_stall).max().unwrap_or_default();
        Summary {
            bots: self.outcomes.len(),
            connected: all().filter(|bot| bot.status == Status::Playing).count(),
            reconnecting: all().filter(|bot| bot.status == Status::Reconnecting).count(),
            disconnects,
            never_joined: all().filter(|bot| bot.in_world.is_none()).count(),
            queued: all().filter(|bot| bot.wait.is_some()).count(),
            queued_joined: all().filter(|bot| bot.wait.is_some() && bot.in_world.is_some()).count(),
            waiting: all().filter(|bot| bot.waiting).count(),
            longest_wait_ms: all().filter_map(|bot| bot.wait).max().unwrap_or_default().as_millis()
                as u64,
            disconnect_reasons: reasons.iter().map(|(why, bots)| (why.name(), *bots)).collect(),
            reasons,
            handoffs: total(|stats| stats.handoffs),
            resumes_delta: total(|stats| stats.resumes_delta),
            resumes_full: total(|stats| stats.resumes_full),
            resume_bytes: total(|stats| stats.resume_bytes),
            inputs_sent: total(|stats| stats.inputs_sent),
            inputs_missed: total(|stats| stats.inputs_missed),
            corrections: total(|stats| stats.corrections),
            hash_mismatches: total(|stats| stats.hash_mismatches),
            flickers: total(|stats| stats.flickers),
            longest_stall_ms: longest_stall.as_millis() as u64,
            own_age_p99_ms: self.own_age_us.value_at_quantile(0.99).div_ceil(1000),
            commands_confirmed: total(|stats| stats.commands_confirmed),
            commands_failed: total(|stats| stats.commands_failed),
            matches_finished: all().map(|bot| bot.matches_finished).sum(),
            acks_per_s: rate(|stats| stats.acks),
            visible_mean: mean(joined().map(|(bot, _)| bot.visible_mean).sum()),
            bytes_down_per_s: rate(|stats| stats.bytes_down),
            bytes_up_per_s: rate(|stats| stats.bytes_up),
        }
    }
}

impl Summary {
    pub fn why_none_joined(&self) -> Option<String> {
        let commonest = self.reasons.iter().max_by_key(|(_, bots)| **bots);
        (self.never_joined == self.bots).then(|| match commonest {
            Some((reason, _)) => format!("{reason} ({})", reason.name()),
            None if self.waiting > 0 => "they were still waiting in the login queue".to_owned(),
            None => "no answer came in time; are a gateway and a zone running?".to_owned(),
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { bots, connected, reconnecting, disconnects, never_joined, .. } = self;
        write!(f, "Bots      {connected} of {bots} in the world, {disconnects} disconnected, ")?;
        writeln!(f, "{reconnecting} reconnecting, {never_joined} never joined")?;
        for (reason, bots) in &self.reasons {
            writeln!(f, "          {bots} {}: {reason}", reason.name())?;
        }
        if self.queued > 0 {
            let Summary { queued, queued_joined, waiting, longest_wait_ms, .. } = self;
            write!(f, "Queue     {queued} were told a place, {queued_joined} of them got in, ")?;
            writeln!(f, "{waiting} still waiting, longest wait {longest_wait_ms} ms")?;
        }
        let Summary { inputs_sent, inputs_missed, corrections, commands_confirmed, .. } = self;
        let share = |count: &u64| 100.0 * *count as f64 / *inputs_sent.max(&1) as f64;
        write!(f, "Inputs    {inputs_sent} sent, ")?;
        write!(f, "{inputs_missed} missed ({:.2}%), ", share(inputs_missed))?;
        writeln!(f, "{corrections} corrections ({:.2}%)", share(corrections))?;
        writeln!(
            f,
            "Commands  {commands_confirmed} confirmed, of which {} failed",
            self.commands_failed
        )?;
        let Summary { acks_per_s, own_age_p99_ms, longest_stall_ms, .. } = self;
        write!(f, "Acks      {acks_per_s:.1} a second, longest stall {longest_stall_ms} ms, ")?;
        writeln!(f, "own state {own_age_p99_ms} ms old at p99")?;
        let Summary { visible_mean, flickers, hash_mismatches, handoffs, .. } = self;
        write!(f, "View      {visible_mean:.1} entities, {flickers} flickers, ")?;
        writeln!(f, "{hash_mismatches} hash mismatches")?;
        writeln!(f, "Handoffs  {handoffs}")?;
        if self.matches_finished > 0 {
            writeln!(f, "Matches   {} finished", self.matches_finished)?;
        }
        let Summary { resumes_delta, resumes_full, bytes_down_per_s, bytes_up_per_s, .. } = self;
        writeln!(f, "Resumes   {resumes_delta} by delta, {resumes_full} full")?;
        write!(
            f,
            "Traffic   {bytes_down_per_s:.0} B/s down and {bytes_up_per_s:.0} B/s up, per bot"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bot(status: Status, in_world_s: Option<u64>, acks: u64) -> Outcome {
        let mut stats = Stats::default();
        stats.acks = acks;
        let in_world = in_world_s.map(|seconds| (Duration::from_secs(seconds), Stats::default()));
        Outcome {
            matches_finished: 0,
            status,
            stats,
            in_world,
            wait: None,
            waiting: false,
            visible_mean: 0.0,
        }
    }

    #[test]
    fn bots_that_waited_are_counted_by_whether_they_got_in() {
        let (mut tally, wait) = (Tally::new(), Some(Duration::from_secs(4)));
        tally.add(Outcome { wait, waiting: true, ..bot(Status::Connecting, None, 0) });
        assert!(tally.summary().why_none_joined().unwrap().contains("login queue"));

        tally.add(Outcome { wait, ..bot(Status::Playing, Some(1), 30) });
        tally.add(bot(Status::Playing, Some(5), 150));
        let Summary { queued, queued_joined, waiting, longest_wait_ms, .. } = tally.summary();
        assert_eq!((queued, queued_joined, waiting, longest_wait_ms), (2, 1, 1, 4000));
    }

    #[test]
    fn a_refused_login_is_no_disconnect_and_lowers_no_rate() {
        let mut tally = Tally::new();
        tally.add(bot(Status::Disconnected(DisconnectReason::Full), None, 0));
        assert!(tally.summary().why_none_joined().unwrap().contains("no room"));

        tally.add(bot(Status::Playing, Some(10), 300));
        tally.add(bot(Status::Disconnected(DisconnectReason::Replaced), Some(1), 20));
        let summary = tally.summary();
        assert_eq!((summary.connected, summary.disconnects, summary.never_joined), (1, 1, 1));
        assert_eq!(summary.disconnect_reasons, [("full", 1), ("replaced", 1)].into());
        assert_eq!((summary.acks_per_s, summary.why_none_joined()), (25.0, None));
    }
}
