//! The two states that only the viewer's own client is sent: its body with its predicted state, and its
//! private state. Every datagram of a tick has both, so any one of them lets the client reconcile.

use zoneweave::codec::{self, BitWriter};
use zoneweave::{Body, Entity, Game, State, Tick};
use zoneweave_engine::{EntityExt, StateHistory};
use zoneweave_wire::record::{write_delta, write_whole};
use zoneweave_wire::reliable::{self, Subject};
use zoneweave_wire::snapshot::OwnKind;

use super::baselines::Baseline;
use super::viewer::Viewer;
use crate::reliable::Outbox;
use crate::version::StateVersion;

/// Larger records go as reliable messages. With this limit, a header, both own states and any one
/// entity record fit a datagram together.
const MAX_BITS: usize = 250 * 8;

/// One viewer's own states, encoded for one tick.
#[derive(Default)]
pub struct EncodedOwn {
    pub bits: BitWriter,
    /// The version of each state, if `bits` has a record of it.
    pub motion: Option<u32>,
    pub private: Option<u32>,
    /// Their part of the datagram's hash.
    pub hash: u16,
    scratch: BitWriter,
}

/// One state's history, with the number and hash of its latest version at hand.
struct OwnHistory<P> {
    history: StateHistory<P>,
    number: u32,
    hash: u16,
}

impl<P: State> OwnHistory<P> {
    fn new(now: Tick, body: Body, state: &P, scratch: &mut BitWriter) -> Self {
        let history = StateHistory::new(now, body, state.clone(), codec::hash(state, scratch));
        OwnHistory {
            number: history.latest().number,
            hash: history.latest().hash() as u16,
            history,
        }
    }

    #[inline]
    fn record(&mut self, now: Tick, body: Body, state: &P, scratch: &mut BitWriter) {
        if self.history.record((now, now), body, Some(state), scratch) {
            let latest = self.history.latest();
            (self.number, self.hash) = (latest.number, latest.hash() as u16);
        }
    }

    /// Appends the state to `out`, and returns its version if that took a record. Without an `outbox`,
    /// a state that is too large for a datagram waits.
    #[inline]
    fn write(
        &mut self,
        baseline: &mut Baseline,
        subject: Subject,
        version: StateVersion,
        outbox: Option<&mut Outbox>,
        now: Tick,
        out: &mut EncodedOwn,
    ) -> Option<u32> {
        if baseline.acked == Some(self.number) {
            OwnKind::Same.write(&mut out.bits);
            out.hash = out.hash.wrapping_add(self.hash);
            return None;
        }
        if let Some(base) = baseline.acked.and_then(|number| self.history.numbered(number)) {
            self.history.forget_before(base.since);
        }
        if !baseline.in_reliable {
            out.scratch.clear();
            let latest = self.history.latest();
            let kind = match baseline.acked.and_then(|number| self.history.numbered(number)) {
                Some(base) => {
                    write_delta(&latest, &base, now, &mut out.scratch);
                    OwnKind::Delta
                }
                None => {
                    write_whole(&latest, now, &mut out.scratch);
                    OwnKind::Whole
                }
            };
            if out.scratch.len() <= MAX_BITS {
                kind.write(&mut out.bits);
                out.bits.extend(&out.scratch);
                out.hash = out.hash.wrapping_add(self.hash);
                return Some(self.number);
            }
            if let Some(outbox) = outbox {
                match reliable::state(subject, &latest, now) {
                    Some(body) => outbox.push_own_state(body, Some(version)),
                    None => outbox.refuse(reliable::too_large(subject, latest.since), version),
                }
                baseline.in_reliable = true;
            }
        }
        OwnKind::InReliable.write(&mut out.bits);
        None
    }
}

pub struct OwnStates<G: Game> {
    motion: OwnHistory<G::Predicted>,
    private: OwnHistory<G::Private>,
    /// The entity's count of private edits, as last seen. The private state is compared only when the
    /// count has changed.
    private_edits: u64,
}

impl<G: Game> OwnStates<G> {
    pub fn new(me: &Entity<G>, now: Tick, scratch: &mut BitWriter) -> Self {
        OwnStates {
            motion: OwnHistory::new(now, *me.body(), me.predicted(), scratch),
            private: OwnHistory::new(now, Body::default(), me.private(), scratch),
            private_edits: me.private_edits(),
        }
    }

    /// Replaces `out` with both states.
    #[inline]
    pub fn write(&mut self, me: &Entity<G>, viewer: &mut Viewer, now: Tick, out: &mut EncodedOwn) {
        self.motion.record(now, *me.body(), me.predicted(), &mut out.scratch);
        if std::mem::replace(&mut self.private_edits, me.private_edits()) != me.private_edits() {
            self.private.record(now, Body::default(), me.private(), &mut out.scratch);
        }
        out.bits.clear();
        out.hash = 0;
        // Until the client has opened the view, it has no mirror to apply a reliable state to.
        let mut outbox = viewer.baselines.is_opened().then_some(&mut viewer.outbox);
        let (baseline, version) =
            (&mut viewer.baselines.motion, StateVersion::Motion(self.motion.number));
        out.motion =
            self.motion.write(baseline, Subject::Motion, version, outbox.as_deref_mut(), now, out);
        let (baseline, version) =
            (&mut viewer.baselines.private, StateVersion::Private(self.private.number));
        out.private = self.private.write(baseline, Subject::Private, version, outbox, now, out);
    }
}
