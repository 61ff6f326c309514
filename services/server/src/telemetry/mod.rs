//! Logs, and where metrics and traces go. The standard `OTEL_*` variables set up OTLP.
//!
//! Logs and exports are written by dedicated threads, behind bounded queues that drop when full. A
//! slow or dead collector therefore cannot delay a tick.

mod otlp;
#[cfg(test)]
mod tests;
mod variables;

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::Result;
use opentelemetry::{KeyValue, global};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SdkTracerProvider, SpanExporter};
use prometheus::Registry;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use zoneweave_shell::TraceIds;

use self::variables::{Exporter, Variables};
use crate::settings::LogFormat;

const MAX_LINES_WAITING: usize = 16_384;
/// How long an exit waits for the collector to take what is left.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Starts logging, unless the program has installed a subscriber of its own. Dropping the guard
/// flushes the log.
pub fn start_logs(filter: Targets, format: LogFormat) -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_LINES_WAITING);
    let (writer, guard) = queue.finish(stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text if stderr().is_terminal() => lines.with_target(false).boxed(),
        LogFormat::Text => lines.with_target(false).with_ansi(false).boxed(),
    };
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
    guard
}

/// A service's providers.
pub struct Telemetry {
    /// What `/metrics` shows.
    pub registry: Registry,
    meters: SdkMeterProvider,
    tracers: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Installs the global providers. Call it on the runtime, before any service starts. An exporter
    /// that cannot be set up is logged and left out, as a world matters more than its telemetry.
    pub fn start(role: &str) -> Result<Telemetry> {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        let variables = Variables::new(std::env::vars_os().map(|(k, v)| (text(k), text(v))));
        let (registry, resource) = (Registry::new(), resource(role, &variables)?);
        let meters = meters(&variables, registry.clone(), resource.clone())?;
        global::set_meter_provider(meters.clone());
        let tracers = tracers(&variables, resource);
        if let Some(tracers) = &tracers {
            global::set_tracer_provider(tracers.clone());
        }
        for warning in variables.into_warnings() {
            tracing::warn!("{warning}");
        }
        Ok(Telemetry { registry, meters, tracers })
    }

    /// Sends what is left. The library logs a failure itself.
    pub async fn flush(self) {
        let Telemetry { meters, tracers, .. } = self;
        let (done, both) = std::sync::mpsc::channel::<()>();
        let also_done = done.clone();
        // Use plain threads, because the runtime would wait for its own blocking threads at exit,
        // and the collector may never answer.
        std::thread::spawn(move || drop((meters.shutdown(), done)));
        std::thread::spawn(move || drop((tracers.map(|tracers| tracers.shutdown()), also_done)));
        let _ = tokio::task::spawn_blocking(move || both.recv_timeout(FLUSH_TIMEOUT)).await;
    }
}

/// Describes the process: a service name from its role, and a random instance id that keeps
/// processes' metrics apart. The `OTEL_*` variables can override both.
fn resource(role: &str, variables: &Variables) -> Result<Resource> {
    Ok(Resource::builder_empty()
        .with_service_name(format!("zoneweave-{role}"))
        .with_attribute(KeyValue::new("service.instance.id", format!("{:016x}", getrandom::u64()?)))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_attributes(variables.resource_attributes())
        .build())
}

fn meters(
    variables: &Variables,
    registry: Registry,
    resource: Resource,
) -> Result<SdkMeterProvider> {
    let scraped = opentelemetry_prometheus::exporter().with_registry(registry);
    let mut meters = SdkMeterProvider::builder()
        .with_reader(scraped.scope_info_enabled(false).build()?)
        .with_resource(resource);
    for exporter in variables.exporters("METRICS") {
        match exporter {
            Exporter::Console => {
                let exporter = opentelemetry_stdout::MetricExporter::default();
                meters = meters.with_reader(periodic(exporter, variables));
            }
            Exporter::Otlp => match otlp::metrics(variables) {
                Ok(exporter) => meters = meters.with_reader(periodic(exporter, variables)),
                Err(error) => tracing::error!("metrics are not sent over OTLP: {error:#}"),
            },
        }
    }
    Ok(meters.build())
}

fn periodic<E: PushMetricExporter>(exporter: E, variables: &Variables) -> PeriodicReader<E> {
    PeriodicReader::builder(exporter).with_interval(variables.metric_interval()).build()
}

fn tracers(variables: &Variables, resource: Resource) -> Option<SdkTracerProvider> {
    let mut processors = Vec::new();
    for exporter in variables.exporters("TRACES") {
        match exporter {
            Exporter::Console => {
                processors.push(batched(opentelemetry_stdout::SpanExporter::default(), variables));
            }
            Exporter::Otlp => match otlp::spans(variables) {
                Ok(exporter) => processors.push(batched(exporter, variables)),
                Err(error) => tracing::error!("traces are not sent over OTLP: {error:#}"),
            },
        }
    }
    if processors.is_empty() {
        return None;
    }
    let mut tracers = SdkTracerProvider::builder()
        .with_id_generator(TraceIds::default())
        .with_sampler(variables.sampler())
        .with_resource(resource);
    for processor in processors {
        tracers = tracers.with_span_processor(processor);
    }
    Some(tracers.build())
}

fn batched(exporter: impl SpanExporter + 'static, variables: &Variables) -> BatchSpanProcessor {
    BatchSpanProcessor::builder(exporter).with_batch_config(variables.span_batches()).build()
}
