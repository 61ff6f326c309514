//! Turns the spans that the machines time into OpenTelemetry spans and log lines.
//!
//! The trace id and the root span's id are a hash of the world and the [`TraceKey`]. Every process
//! therefore puts its spans under the same root, and no trace context has to be sent between them.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{
    Span as _, SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
    Tracer,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use zoneweave::EntityId;
use zoneweave::internal::EntityIdExt;
use zoneweave_cluster::{Counts, Span, SpanKind, TraceKey};

/// A handoff that takes longer is logged as a warning.
const SLOW_HANDOFF: Duration = Duration::from_secs(1);

thread_local! {
    /// The ids for the root span that this thread is starting. OpenTelemetry takes ids only from
    /// its `IdGenerator`, so they reach [`TraceIds`] through here.
    static ROOT: Cell<Option<(TraceId, SpanId)>> = const { Cell::new(None) };
}

/// Gives a trace's root span the ids derived from its key, and every other span random ids.
#[derive(Debug, Default)]
pub struct TraceIds(RandomIdGenerator);

impl IdGenerator for TraceIds {
    fn new_trace_id(&self) -> TraceId {
        ROOT.get().map_or_else(|| self.0.new_trace_id(), |(trace, _)| trace)
    }

    fn new_span_id(&self) -> SpanId {
        ROOT.get().map_or_else(|| self.0.new_span_id(), |(_, span)| span)
    }
}

/// A service's tracer.
#[derive(Clone)]
pub struct Traces {
    tracer: Arc<BoxedTracer>,
    world: u64,
}

impl Traces {
    /// Reports to the global tracer provider, which must be installed by now with [`TraceIds`].
    /// `world` tells this world from others that report to the same place.
    pub fn global(world: u64) -> Traces {
        Traces { tracer: Arc::new(opentelemetry::global::tracer("zoneweave")), world }
    }

    /// Reports the spans in `counts`. `now_us` is the time on the clock of the machine that timed
    /// them. It never blocks.
    pub fn record(&self, counts: &Counts, now_us: u64) {
        for span in counts.spans() {
            let ago = Duration::from_micros(now_us.saturating_sub(span.ended_us));
            self.report(span, SystemTime::now() - ago);
        }
    }

    fn report(&self, span: &Span, ended: SystemTime) {
        let (kind, entity, number) = match span.trace_key {
            TraceKey::Session(player, session) => (0, EntityId::from(player), session),
            TraceKey::Handoff(entity, moves) => (1, entity, moves),
        };
        let (zone, epoch, counter) = entity.parts();
        let name = [self.world, kind, zone.0.into(), epoch.0.into(), counter, number];
        let hash = xxhash_rust::xxh3::xxh3_128(name.map(u64::to_le_bytes).as_flattened());
        let (trace, root) = (TraceId::from(hash), SpanId::from((hash >> 64) as u64));
        let (step, took) = (span.kind.name(), Duration::from_micros(span.ended_us - span.began_us));

        let attributes = [
            KeyValue::new("zoneweave.entity", entity.to_string()),
            KeyValue::new("zoneweave.zone", span.zone.to_string()),
        ];
        let otel_span = self.tracer.span_builder(step).with_start_time(ended - took);
        let mut parent = Context::new();
        if span.kind.is_root() {
            ROOT.set(Some((trace, root)));
        } else {
            let root = SpanContext::new(trace, root, TraceFlags::SAMPLED, true, TraceState::NONE);
            parent = parent.with_remote_span_context(root);
        }
        let mut otel_span =
            otel_span.with_attributes(attributes).start_with_context(&*self.tracer, &parent);
        ROOT.set(None);
        otel_span.set_status(span.failure.map_or(Status::Unset, Status::error));
        otel_span.end_with_timestamp(ended);

        let (trace_id, zone, took_ms) = (trace, span.zone, took.as_millis() as u64);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(%trace_id, %entity, %zone, took_ms, failure = span.failure, "{step}")
            };
        }
        match span.kind {
            SpanKind::Login | SpanKind::Reconnect => log!(info),
            SpanKind::Handoff if took > SLOW_HANDOFF => log!(warn),
            _ => log!(debug),
        }
    }
}
