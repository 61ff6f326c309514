//! The logins, reconnects and handoffs that the machines time. Their shells turn these into traces.
//!
//! Every process can work out a span's trace key from what it knows anyway, so no trace context is
//! sent or stored.

use zoneweave::{EntityId, PlayerId, ZoneId};

/// Identifies a trace: one operation that passes through several processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceKey {
    /// A login or a reconnect, which began the session of this number.
    Session(PlayerId, u64),
    /// The handoff that gave an entity this count of moves.
    Handoff(EntityId, u64),
}

/// One process's part in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    /// At a gateway, from a new connection with a token to its first snapshot.
    Login,
    /// At a gateway, from a new connection with a ticket to its first snapshot.
    Reconnect,
    /// At a gateway, while the store starts the session.
    Admit,
    /// At a zone, from a new session's request to its first snapshot.
    Attach,
    /// At the old zone, until the new one has acknowledged the entity.
    Handoff,
    /// At the old zone, until the store has the entity as mail.
    Depart,
    /// At the new zone, until the store has the entity there.
    Arrive,
    /// At a gateway, from the old zone's last snapshot to the new one's first.
    Reroute,
}

impl SpanKind {
    /// Its name in traces and metrics.
    pub fn name(self) -> &'static str {
        match self {
            SpanKind::Login => "login",
            SpanKind::Reconnect => "reconnect",
            SpanKind::Admit => "admit",
            SpanKind::Attach => "seat",
            SpanKind::Handoff => "handoff",
            SpanKind::Depart => "depart",
            SpanKind::Arrive => "arrive",
            SpanKind::Reroute => "reroute",
        }
    }

    /// Whether it is the root span of its trace.
    pub fn is_root(self) -> bool {
        matches!(self, SpanKind::Login | SpanKind::Reconnect | SpanKind::Handoff)
    }
}

/// A timed step of a trace. Its times are by the clock of the state machine that measured it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The trace that it belongs to.
    pub trace_key: TraceKey,
    /// Which step it is.
    pub kind: SpanKind,
    /// The zone that measured it, or that a gateway was dealing with.
    pub zone: ZoneId,
    /// When it began.
    pub began_us: u64,
    /// When it ended.
    pub ended_us: u64,
    /// Why it ended unfinished, if it did.
    pub failure: Option<&'static str>,
}

impl Span {
    pub(crate) fn begin(trace_key: TraceKey, kind: SpanKind, zone: ZoneId, now_us: u64) -> Span {
        Span { trace_key, kind, zone, began_us: now_us, ended_us: now_us, failure: None }
    }
}
