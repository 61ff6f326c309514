//! Reports the machines' counts and the services' gauges to OpenTelemetry. Names and labels are
//! `'static`, so no text from a player or a peer can create a time series.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram};
use zoneweave_cluster::{Count, Counts, Lag, TraceKey};

const TICK_BUCKETS_S: [f64; 12] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.133, 0.5];
const SPAN_BUCKETS_S: [f64; 11] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

const COUNTERS: &[(&str, &str)] = &[
    ("logins", "Sessions begun with a token."),
    ("resumes", "Sessions begun with a ticket."),
    ("disconnects", "Sessions that a gateway ended or refused."),
    ("inputs", "Ticks that a connected player ran."),
    ("inputs_missed", "Ticks that a connected player ran without their input."),
    ("handoffs", "Entities taken in from another zone."),
    ("queries", "Queries that clients put to named entities."),
    ("named_wakes", "Named entities that were read from the store, or made."),
    ("instances_closed", "Instances that were removed."),
    ("instances_lost", "Instances that a crash or a panic ended."),
    ("commits", "Commits that the store confirmed."),
    ("ledger_entries", "Entries that the store's ledger confirmed."),
    ("snapshot_bytes", "Bytes of datagrams and reliable messages made for clients."),
    ("udp_bytes", "UDP payload to and from clients."),
    ("websocket_bytes", "TCP payload to and from clients that are on WebSocket."),
    ("updates_deferred", "Entity updates put off by a client's budget."),
    ("view_resets", "Views that a client gave up."),
    ("ghost_resets", "Ghost feeds that were started over."),
    ("ticks_thinned", "Ticks in which a late zone sent clients only their own state."),
    ("ticks_skipped", "Ticks that a late zone did not run."),
    ("store_errors", "Store requests that failed or timed out."),
    ("store_rollbacks", "Times that this process went back with a store that had lost writes."),
    ("call_errors", "Failed attempts at a call to an outside service."),
    ("zones_ended", "Zones that stopped running on this node."),
    ("quarantined", "Entities set aside for making the game panic or hang, or for their size."),
    ("hooks_undone", "Hooks that passed a limit, and were undone."),
    ("left_behind", "Durable entities kept in quarantine because their instance ended."),
    ("dead_letters", "Letters kept in the store because neither end could take them."),
    ("dropped", "Whatever was dropped or refused."),
];

/// The `reason` labels of `dropped` that the services count themselves, outside the machines.
const SHELL_DROPS: [&str; 7] = [
    "admin_calls",
    "gateway_gone",
    "gateway_mailbox",
    "stream_full",
    "stream_oversized",
    "stream_stale",
    "zone_mailbox",
];

/// Names a gauge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`GAUGES` describes them")]
pub enum GaugeKind {
    Players,
    Sessions,
    WebSockets,
    LoginQueue,
    Lag,
    LagRatio,
    Zones,
    ZonesUnowned,
    Partitions,
    PartitionsUnowned,
    NamedAwake,
    WorldLost,
    Unreachable,
    CommitAge,
    LedgerAge,
    MailUndelivered,
    MailboxDepth,
    StreamBacklog,
    Tasks,
    UdpReceiveBuffer,
}

const GAUGES: &[(GaugeKind, &str, &str)] = &[
    (GaugeKind::Players, "players", "Players' bodies on this node, online or lingering."),
    (GaugeKind::Sessions, "sessions", "Connections at this gateway."),
    (GaugeKind::WebSockets, "websockets", "Clients' TCP connections at this gateway."),
    (GaugeKind::LoginQueue, "login_queue", "Logins that wait at this gateway for room."),
    (
        GaugeKind::Lag,
        "lag_seconds",
        "How far behind this gateway, or this node's slowest zone, is.",
    ),
    (
        GaugeKind::LagRatio,
        "lag_ratio",
        "That lag as a share of the lag at which logins must wait, up to 1.",
    ),
    (GaugeKind::Zones, "zones", "Zones and instances on this node."),
    (
        GaugeKind::ZonesUnowned,
        "zones_unowned",
        "Zones that no live node runs, as this gateway sees it.",
    ),
    (GaugeKind::Partitions, "partitions", "Partitions on this node."),
    (
        GaugeKind::PartitionsUnowned,
        "partitions_unowned",
        "Partitions that no live node runs, as this gateway sees it.",
    ),
    (GaugeKind::NamedAwake, "named_awake", "Named entities in this node's memory."),
    (GaugeKind::WorldLost, "world_lost", "1 while the world is gone from the store, or is halted."),
    (
        GaugeKind::Unreachable,
        "unreachable",
        "1 while this process is cut off, and so out of service.",
    ),
    (
        GaugeKind::CommitAge,
        "commit_age_seconds",
        "The oldest last commit of a zone with work to save.",
    ),
    (
        GaugeKind::LedgerAge,
        "ledger_age_seconds",
        "How long the oldest entry has waited to be appended to the ledger.",
    ),
    (
        GaugeKind::MailUndelivered,
        "mail_undelivered",
        "Letters, handoffs and calls that are under way.",
    ),
    (GaugeKind::MailboxDepth, "mailbox_depth", "The most batches that waited for one actor."),
    (GaugeKind::StreamBacklog, "stream_backlog_bytes", "What waits to go out over gRPC."),
    (
        GaugeKind::Tasks,
        "tasks",
        "A node's live async tasks, of which each zone, instance and partition is one.",
    ),
    (
        GaugeKind::UdpReceiveBuffer,
        "udp_receive_buffer_bytes",
        "What the system granted of the 4 MiB that a gateway asks for.",
    ),
];

/// A service's instruments, all named `zoneweave_*`.
#[derive(Clone)]
pub struct Metrics(Arc<Instruments>);

struct Instruments {
    tick: Histogram<f64>,
    busy: Counter<f64>,
    login: Histogram<f64>,
    handoff: Histogram<f64>,
    counters: BTreeMap<&'static str, Counter<u64>>,
    gauges: BTreeMap<GaugeKind, Gauge<f64>>,
}

impl Metrics {
    /// Reports to the global meter provider, which must be installed by now. Counters start at
    /// zero, because Prometheus sees no increase in a series' first sample.
    pub fn global() -> Metrics {
        let meter = opentelemetry::global::meter("zoneweave");
        let full = |name: &str| format!("zoneweave_{name}");
        let histogram = |name, help: &'static str, buckets: &[f64]| {
            let builder = meter.f64_histogram(full(name)).with_description(help);
            builder.with_boundaries(buckets.into()).build()
        };
        let counter =
            |(name, help)| (name, meter.u64_counter(full(name)).with_description(help).build());
        let gauge =
            |(kind, name, help)| (kind, meter.f64_gauge(full(name)).with_description(help).build());
        let busy = meter.f64_counter(full("busy_seconds"));
        let metrics = Metrics(Arc::new(Instruments {
            tick: histogram("tick_seconds", "One tick of one zone.", &TICK_BUCKETS_S),
            busy: busy.with_description("Time in ticks, by whose code ran.").build(),
            login: histogram("login_seconds", "Steps of logins and reconnects.", &SPAN_BUCKETS_S),
            handoff: histogram("handoff_seconds", "Steps of handoffs.", &SPAN_BUCKETS_S),
            counters: COUNTERS.iter().copied().map(counter).collect(),
            gauges: GAUGES.iter().copied().map(gauge).collect(),
        }));
        Count::all().for_each(|count| metrics.count(count, 0));
        metrics.declare_drops(SHELL_DROPS);
        metrics
    }

    /// Starts the [`dropped`](Metrics::dropped) counter at zero for each of these reasons.
    pub fn declare_drops(&self, reasons: impl IntoIterator<Item = &'static str>) {
        reasons.into_iter().for_each(|reason| self.add("dropped", Some(("reason", reason)), 0));
    }

    /// Adds what a machine has counted and timed.
    pub fn record(&self, counts: &Counts) {
        counts.iter().for_each(|(count, amount)| self.count(count, amount));
        for span in counts.spans().iter().filter(|span| span.failure.is_none()) {
            let histogram = match span.trace_key {
                TraceKey::Session(..) => &self.0.login,
                TraceKey::Handoff(..) => &self.0.handoff,
            };
            let took = Duration::from_micros(span.ended_us - span.began_us);
            histogram.record(took.as_secs_f64(), &[KeyValue::new("step", span.kind.name())]);
        }
    }

    /// Counts things that were dropped outside the machines.
    pub fn dropped(&self, reason: &'static str, amount: u64) {
        if amount > 0 {
            self.add("dropped", Some(("reason", reason)), amount);
        }
    }

    /// Counts the bytes from and to clients.
    pub fn udp_bytes(&self, up: u64, down: u64) {
        self.add("udp_bytes", Some(("direction", "up")), up);
        self.add("udp_bytes", Some(("direction", "down")), down);
    }

    /// Counts the bytes from and to clients that are on WebSocket.
    pub fn websocket_bytes(&self, up: u64, down: u64) {
        self.add("websocket_bytes", Some(("direction", "up")), up);
        self.add("websocket_bytes", Some(("direction", "down")), down);
    }

    /// Notes how long one tick of one zone took.
    pub fn tick(&self, took: Duration) {
        self.0.tick.record(took.as_secs_f64(), &[]);
    }

    /// Counts time spent in ticks, split between the game's hooks (`game`) and the framework (the
    /// rest of `all`).
    pub fn busy(&self, all: Duration, game: Duration) {
        for (code, time) in [("game", game), ("framework", all.saturating_sub(game))] {
            self.0.busy.add(time.as_secs_f64(), &[KeyValue::new("code", code)]);
        }
    }

    /// Sets the gauges of the lag that login admission uses. `lag` is `None` for a node with no
    /// zones. `role` is a label because `dev` is both a node and a gateway.
    pub fn lag(&self, role: &'static str, lag: Option<Lag>) {
        let role = [KeyValue::new("role", role)];
        self.0.gauges[&GaugeKind::Lag]
            .record(lag.map_or(0.0, |lag| lag.lag_us as f64 / 1e6), &role);
        // Capped at 1. Otherwise one overloaded zone would make an autoscaler add many nodes, none
        // of which can help it.
        self.0.gauges[&GaugeKind::LagRatio].record(lag.map_or(0.0, Lag::ratio).min(1.0), &role);
    }

    /// Sets a gauge.
    pub fn gauge(&self, kind: GaugeKind, value: f64) {
        self.0.gauges[&kind].record(value, &[]);
    }

    pub(crate) fn count(&self, count: Count, amount: u64) {
        let (name, reason) = count.metric();
        self.add(name, reason.map(|reason| ("reason", reason)), amount);
    }

    fn add(&self, name: &str, label: Option<(&'static str, &'static str)>, amount: u64) {
        let label = label.map(|(key, value)| KeyValue::new(key, value));
        self.0.counters[name].add(amount, label.as_slice());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_count_has_a_counter() {
        let has_counter =
            |count: &Count| COUNTERS.iter().any(|(name, _)| *name == count.metric().0);
        assert_eq!(Count::all().find(|count| !has_counter(count)), None);
    }
}
