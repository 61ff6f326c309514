//! Logs, and where metrics and traces go. The standard `OTEL_*` variables set up OTLP.
//!
//! Logs and exports are written by threads of their own, behind bounded queues that drop when they
//! are full. So nothing that happens to their readers reaches a tick.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use opentelemetry::trace::{Link, SpanKind, TraceId};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{Config, SamplingResult, SdkTracerProvider, ShouldSample};
use prometheus::Registry;
use tonic::transport::{Certificate, ClientTlsConfig};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use zoneweave_shell::JourneyIds;

use crate::keys;
use crate::settings::LogFormat;

const MOST_LINES_WAITING: usize = 16_384;
/// How long an exit waits for the collector to take what is left.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Keeps a subscriber that the program has installed itself. Dropping the guard flushes the log.
pub fn start_logs(filter: Targets, format: LogFormat) -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MOST_LINES_WAITING);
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
    /// Installs the global providers. Call it on the runtime, before any service starts.
    pub fn start(role: &str) -> Result<Telemetry> {
        let registry = Registry::new();
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone());
        let resource = resource(role)?;
        let mut meters = SdkMeterProvider::builder()
            .with_reader(scraped.scope_info_enabled(false).build()?)
            .with_resource(resource.clone());
        if let Some(transport) = transport("METRICS")? {
            let exporter = match transport {
                Transport::Grpc(tls) => {
                    MetricExporter::builder().with_tonic().with_tls_config(*tls).build()
                }
                Transport::Http => MetricExporter::builder().with_http().build(),
            };
            meters = meters.with_periodic_exporter(exporter.context("cannot export metrics")?);
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());

        let exporter = transport("TRACES")?.map(|transport| match transport {
            Transport::Grpc(tls) => {
                SpanExporter::builder().with_tonic().with_tls_config(*tls).build()
            }
            Transport::Http => SpanExporter::builder().with_http().build(),
        });
        let tracers = exporter.transpose().context("cannot export traces")?.map(|exporter| {
            SdkTracerProvider::builder()
                .with_batch_exporter(exporter)
                .with_id_generator(JourneyIds::default())
                .with_sampler(AsRoot(Config::default().sampler))
                .with_resource(resource)
                .build()
        });
        tracers.iter().cloned().for_each(global::set_tracer_provider);
        Ok(Telemetry { registry, meters, tracers })
    }

    /// Sends what is left. The library logs a failure itself.
    pub async fn flush(self) {
        let Telemetry { meters, tracers, .. } = self;
        let (done, both) = std::sync::mpsc::channel::<()>();
        let also_done = done.clone();
        // Plain threads, as the runtime would wait for its own at the exit.
        std::thread::spawn(move || drop((meters.shutdown(), done)));
        std::thread::spawn(move || drop((tracers.map(|tracers| tracers.shutdown()), also_done)));
        let _ = tokio::task::spawn_blocking(move || both.recv_timeout(FLUSH_TIMEOUT)).await;
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.trim().is_empty())
}

/// The variables override the role's name, and the id that keeps two processes' metrics apart.
fn resource(role: &str) -> Result<Resource> {
    Ok(Resource::builder_empty()
        .with_service_name(format!("zoneweave-{role}"))
        .with_attribute(KeyValue::new("service.instance.id", format!("{:016x}", getrandom::u64()?)))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build())
}

enum Transport {
    Grpc(Box<ClientTlsConfig>),
    Http,
}

/// How a signal is exported, if it is. With no endpoint it is not, unless it is asked for by name.
fn transport(signal: &str) -> Result<Option<Transport>> {
    let otlp = |name: &str| {
        variable(&format!("EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
    };
    let word = |value: String| value.trim().to_ascii_lowercase();
    let wanted = match variable(&format!("{signal}_EXPORTER")).map(word).as_deref() {
        None => otlp("ENDPOINT").is_some(),
        Some("otlp") => true,
        Some("none" | "prometheus") => false,
        Some(other) => bail!("OTEL_{signal}_EXPORTER is {other:?}, and must be otlp or none"),
    };
    if !wanted || variable("SDK_DISABLED").map(word).is_some_and(|value| value == "true") {
        return Ok(None);
    }
    let secure = otlp("ENDPOINT").map(word).is_some_and(|url| url.starts_with("https:"));
    Ok(Some(match otlp("PROTOCOL").map(word).as_deref() {
        Some("grpc") => Transport::Grpc(Box::new(match otlp("CERTIFICATE") {
            None => ClientTlsConfig::new().with_enabled_roots(),
            Some(path) => {
                let pem = keys::read(path.as_ref(), Ok)?;
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
            }
        })),
        None | Some("http/protobuf") if secure => {
            bail!("an https collector needs OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
        }
        None | Some("http/protobuf") => Transport::Http,
        Some(other) => bail!("the OTLP protocol is {other:?}, and must be grpc or http/protobuf"),
    }))
}

/// Judges every span as its root is judged, by the trace's id. No process is told what another chose.
#[derive(Clone, Debug)]
struct AsRoot(Box<dyn ShouldSample>);

impl ShouldSample for AsRoot {
    fn should_sample(
        &self,
        _: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        self.0.should_sample(None, trace, name, kind, attributes, links)
    }
}
