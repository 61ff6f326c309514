//! Reads the `OTEL_*` variables as the OpenTelemetry specification says. An empty one is unset,
//! letter case does not count in a choice, and a value that is not understood is ignored with a
//! warning. The SDK reads many of them too, but keeps to none of those rules.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::{BatchConfig, BatchConfigBuilder, Sampler};
use percent_encoding::percent_decode_str;

/// The specification's largest integer. As a timeout, it stands for no limit.
pub const MAX_MS: u64 = i32::MAX as u64;
/// Bounded because the SDK allocates the whole queue up front, at some hundreds of bytes a span.
const MAX_QUEUED_SPANS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exporter {
    Otlp,
    Console,
}

/// The `OTEL_*` variables. Methods take their names without that prefix.
pub struct Variables {
    values: BTreeMap<String, String>,
    /// A set, so that a variable which both traces and metrics read is warned of once.
    warnings: RefCell<BTreeSet<String>>,
}

impl Variables {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Variables {
        let ours = environment.into_iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("OTEL_")?.to_owned(), value.trim().to_owned()))
        });
        let values = ours.filter(|(_, value)| !value.is_empty()).collect();
        Variables { values, warnings: RefCell::default() }
    }

    pub fn into_warnings(self) -> BTreeSet<String> {
        self.warnings.into_inner()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn warn(&self, name: &str, problem: &str) {
        self.warnings.borrow_mut().insert(format!("OTEL_{name}: {problem}"));
    }

    pub fn choice<T: Clone>(&self, name: &str, known: &[(&str, T)]) -> Option<T> {
        self.one_of(name, self.text(name)?, known)
    }

    fn one_of<T: Clone>(&self, name: &str, word: &str, known: &[(&str, T)]) -> Option<T> {
        let found = known.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        if found.is_none() {
            let words: Vec<_> = known.iter().map(|(word, _)| *word).collect();
            self.warn(name, &format!("ignoring {word:?}, which is none of: {}", words.join(", ")));
        }
        found.map(|(_, value)| value.clone())
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        self.text(name)?;
        Some(self.choice(name, &[("true", true), ("false", false)]) == Some(true))
    }

    pub fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Option<T>
    where
        T: FromStr + PartialOrd + std::fmt::Display,
    {
        let text = self.text(name)?;
        let number = text.parse().ok().filter(|number| range.contains(number));
        if number.is_none() {
            let (min, max) = range.into_inner();
            self.warn(name, &format!("ignoring {text:?}, which is no number from {min} to {max}"));
        }
        number
    }

    /// A list such as `a=1,b=x%20y`. A warning shows none of it, as headers hold secrets.
    pub fn pairs(&self, name: &str) -> Option<Vec<(String, String)>> {
        let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into());
        let entries = self.text(name)?.split(',').filter(|entry| !entry.trim().is_empty());
        let pairs = entries.filter_map(|entry| {
            let halves = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            let pair = halves.and_then(|(key, value)| decode(key).zip(decode(value)));
            if pair.is_none() {
                self.warn(name, "ignoring an entry that is not KEY=VALUE");
            }
            pair
        });
        Some(pairs.collect())
    }

    /// The exporters of a signal, `TRACES` or `METRICS`. The default is OTLP if an endpoint is set,
    /// and otherwise none.
    pub fn exporters(&self, signal: &str) -> BTreeSet<Exporter> {
        if self.boolean("SDK_DISABLED") == Some(true) {
            return BTreeSet::new();
        }
        let mut known = vec![
            ("otlp", Some(Exporter::Otlp)),
            ("console", Some(Exporter::Console)),
            ("none", None),
        ];
        if signal == "METRICS" {
            // `/metrics` is always served.
            known.push(("prometheus", None));
        }
        let name = format!("{signal}_EXPORTER");
        let words = self.text(&name).unwrap_or_default().split(',').map(str::trim);
        let words = words.filter(|word| !word.is_empty());
        let mut chosen: Vec<_> =
            words.filter_map(|word| self.one_of(&name, word, &known)).collect();
        if chosen.is_empty() {
            chosen.push(
                self.otlp(signal, "ENDPOINT", |name| self.text(name)).map(|_| Exporter::Otlp),
            );
        }
        chosen.into_iter().flatten().collect()
    }

    /// Reads an option of the OTLP exporter: the signal's own, or else the one for all signals.
    pub fn otlp<T>(
        &self,
        signal: &str,
        option: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        read(&format!("EXPORTER_OTLP_{signal}_{option}"))
            .or_else(|| read(&format!("EXPORTER_OTLP_{option}")))
    }

    /// The sampler. Processes do not send each other their sampling decisions, so each span is
    /// sampled by its trace id alone, as its root is. The parent-based samplers therefore act like
    /// the plain ones.
    pub fn sampler(&self) -> Sampler {
        let known = [
            ("always_on", Some(Sampler::AlwaysOn)),
            ("always_off", Some(Sampler::AlwaysOff)),
            ("traceidratio", None),
            ("parentbased_always_on", Some(Sampler::AlwaysOn)),
            ("parentbased_always_off", Some(Sampler::AlwaysOff)),
            ("parentbased_traceidratio", None),
        ];
        let ratio = || self.number("TRACES_SAMPLER_ARG", 0.0..=1.0).unwrap_or(1.0);
        match self.choice("TRACES_SAMPLER", &known) {
            None => Sampler::AlwaysOn,
            Some(Some(sampler)) => sampler,
            Some(None) => Sampler::TraceIdRatioBased(ratio()),
        }
    }

    pub fn span_batches(&self) -> BatchConfig {
        let size = |name, default| self.number(name, 1..=MAX_QUEUED_SPANS).unwrap_or(default);
        let delay_ms = self.number("BSP_SCHEDULE_DELAY", 0..=MAX_MS).unwrap_or(5000);
        BatchConfigBuilder::default()
            .with_max_queue_size(size("BSP_MAX_QUEUE_SIZE", 2048))
            .with_max_export_batch_size(size("BSP_MAX_EXPORT_BATCH_SIZE", 512))
            // With no delay at all, the exporter's thread would spin.
            .with_scheduled_delay(Duration::from_millis(delay_ms.max(1)))
            .build()
    }

    pub fn metric_interval(&self) -> Duration {
        Duration::from_millis(self.number("METRIC_EXPORT_INTERVAL", 1..=MAX_MS).unwrap_or(60_000))
    }

    /// If a key appears twice, the later value wins.
    pub fn resource_attributes(&self) -> Vec<KeyValue> {
        let pairs = self.pairs("RESOURCE_ATTRIBUTES").into_iter().flatten();
        let name = self.text("SERVICE_NAME").map(|name| ("service.name".into(), name.into()));
        pairs.chain(name).map(|(key, value)| KeyValue::new(key, value)).collect()
    }
}
