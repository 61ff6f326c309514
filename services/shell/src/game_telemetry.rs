//! Writes the log lines of a game's hooks, and reports their metrics to OpenTelemetry.
//!
//! A metric's name is `'static` and it has no labels, so no text from a player can create a time series.

use std::collections::BTreeMap;
use std::sync::{Once, PoisonError, RwLock};

use opentelemetry::metrics::{Counter, Histogram, Meter};
use zoneweave::{LogLevel, ZoneId};
use zoneweave_engine::{Instrument, LogLine, Sample, Telemetry};

use crate::Metrics;

/// The `reason` under which lines and samples past a limit are counted as dropped.
const DROP_REASON: &str = "game_telemetry";
const MAX_METRICS: usize = 256;
const MAX_NAME_BYTES: usize = 64;
const BUCKETS: [f64; 17] =
    [0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1e3, 2e3, 5e3, 1e4, 1e5, 1e6, 1e7];

enum Metric {
    Counter(Counter<u64>),
    Histogram(Histogram<u64>),
}

impl Metric {
    /// Says whether the sample is of this metric's kind.
    fn take(&self, sample: Sample) -> bool {
        match (self, sample.instrument) {
            (Metric::Counter(counter), Instrument::Counter) => counter.add(sample.value, &[]),
            (Metric::Histogram(values), Instrument::Histogram) => values.record(sample.value, &[]),
            _ => return false,
        }
        true
    }
}

/// The game's metrics on one node, all named `zoneweave_game_*`. Each is made by its first sample.
pub struct GameTelemetry {
    meter: Meter,
    by_name: RwLock<BTreeMap<&'static str, Metric>>,
    metrics: Metrics,
    warning: Once,
}

impl GameTelemetry {
    /// Reports to the global meter provider, and counts what it drops in `metrics`.
    pub fn global(metrics: Metrics) -> GameTelemetry {
        metrics.declare_drops([DROP_REASON]);
        let meter = opentelemetry::global::meter("zoneweave");
        GameTelemetry { meter, by_name: RwLock::default(), metrics, warning: Once::new() }
    }

    /// Takes what one zone's hooks have logged and measured.
    pub fn report(&self, zone: ZoneId, telemetry: Telemetry) {
        telemetry.lines.iter().for_each(|line| log(zone, line));
        let mut dropped = telemetry.dropped;
        for sample in telemetry.samples {
            if !self.take(sample) {
                dropped += 1;
                self.warning.call_once(|| warn_of(sample.name));
            }
        }
        self.metrics.dropped(DROP_REASON, dropped);
    }

    fn take(&self, sample: Sample) -> bool {
        // Prometheus adds this ending to a counter, so with it two names would give one series.
        let name = sample.name.trim_end_matches("_total");
        if let Some(metric) = self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(name)
        {
            return metric.take(sample);
        }
        let mut by_name = self.by_name.write().unwrap_or_else(PoisonError::into_inner);
        is_valid(name)
            && (by_name.len() < MAX_METRICS || by_name.contains_key(name))
            && by_name
                .entry(name)
                .or_insert_with(|| self.make(name, sample.instrument))
                .take(sample)
    }

    fn make(&self, name: &str, instrument: Instrument) -> Metric {
        let name = format!("zoneweave_game_{name}");
        match instrument {
            Instrument::Counter => {
                let builder = self.meter.u64_counter(name);
                Metric::Counter(builder.with_description("Counted by the game.").build())
            }
            Instrument::Histogram => {
                let builder = self.meter.u64_histogram(name).with_boundaries(BUCKETS.into());
                Metric::Histogram(builder.with_description("Observed by the game.").build())
            }
        }
    }
}

fn is_valid(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn warn_of(name: &str) {
    tracing::warn!(
        name,
        "a metric of the game is dropped: a name has 1 to {MAX_NAME_BYTES} of a-z, 0-9 and _, is either \
         counted or observed, and there are {MAX_METRICS} at most"
    );
}

/// The text format leaves out the target, so `from` tells these lines from the node's own.
fn log(zone: ZoneId, line: &LogLine) {
    let (entity, tick) = (line.entity.map(tracing::field::display), line.tick.0);
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(target: "game", from = "game", %zone, entity, tick, "{}", on_one_line(&line.text))
        };
    }
    match line.level {
        LogLevel::Debug => log!(debug),
        LogLevel::Info => log!(info),
        LogLevel::Warn => log!(warn),
        LogLevel::Error => log!(error),
    }
}

/// Escapes control characters, so that a player's text can neither forge a line nor drive a terminal.
fn on_one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::{Arc, Mutex};

    use opentelemetry_sdk::metrics::SdkMeterProvider;
    use zoneweave::{PlayerId, Tick};

    use super::*;

    #[derive(Clone, Default)]
    struct Written(Arc<Mutex<Vec<u8>>>);

    impl io::Write for Written {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    /// What is logged at `info` and above.
    fn logged(during: impl FnOnce()) -> String {
        let written = Written::default();
        let writer = written.clone();
        let lines = tracing_subscriber::fmt().with_ansi(false).without_time();
        tracing::subscriber::with_default(
            lines.with_writer(move || writer.clone()).finish(),
            during,
        );
        String::from_utf8(written.0.lock().unwrap().clone()).unwrap()
    }

    #[test]
    fn a_line_has_its_zone_and_entity_and_a_players_text_cannot_forge_another() {
        let (entity, text) = (Some(PlayerId(7).into()), "Zoë\nERROR \x1b[2J".to_owned());
        let line = LogLine { entity, tick: Tick(90), level: LogLevel::Warn, text };
        let of_site = LogLine { entity: None, text: "patched".into(), ..line.clone() };
        let hidden = LogLine { level: LogLevel::Debug, ..line.clone() };
        let log =
            logged(|| [line, hidden, of_site].iter().for_each(|it| log(ZoneId::at(2, 3), it)));
        assert_eq!(
            Vec::from_iter(log.lines().map(str::trim)),
            [
                r#"WARN game: Zoë\nERROR \u{1b}[2J from="game" zone=2,3 entity=p7 tick=90"#,
                r#"WARN game: patched from="game" zone=2,3 tick=90"#
            ]
        );
    }

    #[test]
    fn metrics_reach_prometheus_and_those_past_a_limit_are_dropped_and_counted() {
        let registry = prometheus::Registry::new();
        let reader = opentelemetry_prometheus::exporter().with_registry(registry.clone());
        let reader = reader.scope_info_enabled(false).build().unwrap();
        opentelemetry::global::set_meter_provider(
            SdkMeterProvider::builder().with_reader(reader).build(),
        );
        let count = |name, value| Sample { instrument: Instrument::Counter, name, value };
        let observe = |name, value| Sample { instrument: Instrument::Histogram, name, value };
        let mut samples = vec![
            count("kills", 2),
            count("kills_total", 3),
            observe("price", 7),
            observe("price", 70),
        ];
        samples.extend([observe("kills", 1), count("Ann's", 1), count("", 1)]);
        samples.extend((0..MAX_METRICS).map(|n| count(format!("n{n}").leak(), 1)));

        let telemetry = Telemetry { samples, dropped: 10, ..Telemetry::default() };
        let log = logged(|| GameTelemetry::global(Metrics::global()).report(ZoneId(0), telemetry));
        assert_eq!(log.matches("a metric of the game is dropped").count(), 1);
        let page = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        for series in [
            "zoneweave_game_kills_total 5",
            "zoneweave_game_price_bucket{le=\"10\"} 1",
            "zoneweave_game_price_sum 77",
            "zoneweave_dropped_total{reason=\"game_telemetry\"} 15",
        ] {
            assert!(page.lines().any(|line| line == series), "no {series} in {page}");
        }
        assert_eq!(page.matches("# TYPE zoneweave_game_").count(), MAX_METRICS);
    }
}
