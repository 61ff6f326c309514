//! The two states that only the viewer's own client is sent. Every datagram of a tick has them.

use zoneweave::codec::{self, BitWriter};
use zoneweave::{Body, Entity, Game, State, Tick};
use zoneweave_engine::StateHistory;
use zoneweave_wire::record::{write_delta, write_whole};
use zoneweave_wire::reliable::{self, Subject};
use zoneweave_wire::snapshot::own_kind;

use super::baselines::{Baseline, Baselines, StateVersion};
use crate::reliable::outbox::Outbox;

/// Larger records go by parcel. With this, a header, both own states and any record fit together.
const MAX_BITS: usize = 250 * 8;

/// One state's past, with the number and hash of its latest version at hand.
struct OwnHistory<P> {
    history: StateHistory<P>,
    number: u32,
    hash: u16,
}

/// What was written of one state: its version if there is a record, and its part of the hash.
type Wrote = (Option<u32>, u16);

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

    #[inline]
    fn write(
        &mut self,
        baseline: &mut Baseline,
        (subject, version): (Subject, StateVersion),
        outbox: Option<&mut Outbox>,
        (now, out, scratch): (Tick, &mut BitWriter, &mut BitWriter),
    ) -> Wrote {
        if baseline.acked == Some(self.number) {
            out.bits(own_kind::SAME, 2);
            return (None, self.hash);
        }
        if let Some(base) = baseline.acked.and_then(|number| self.history.numbered(number)) {
            self.history.forget_before(base.since);
        }
        if !baseline.in_reliable {
            scratch.clear();
            let latest = self.history.latest();
            let base = baseline.acked.and_then(|number| self.history.numbered(number));
            match &base {
                Some(base) => write_delta(&latest, base, now, scratch),
                None => write_whole(&latest, now, scratch),
            }
            if scratch.len() <= MAX_BITS {
                out.bits(if base.is_some() { own_kind::DELTA } else { own_kind::WHOLE }, 2);
                out.extend(scratch);
                return (Some(self.number), self.hash);
            }
            if let Some(outbox) = outbox {
                match reliable::state(subject, &latest, now) {
                    Some(body) => outbox.push_own_state(body, Some(version)),
                    None => outbox.refuse(reliable::too_large(subject, latest.since), version),
                }
                baseline.in_reliable = true;
            }
        }
        out.bits(own_kind::IN_RELIABLE, 2);
        (None, 0)
    }
}

pub struct OwnStates<G: Game> {
    motion: OwnHistory<G::Predicted>,
    private: OwnHistory<G::Private>,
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

    /// Replaces `out` with both states. Returns the versions that it has records of, and its hash.
    #[inline]
    pub fn write(
        &mut self,
        me: &Entity<G>,
        (baselines, outbox): (&mut Baselines, &mut Outbox),
        (now, out, scratch): (Tick, &mut BitWriter, &mut BitWriter),
    ) -> ([Option<u32>; 2], u16) {
        self.motion.record(now, *me.body(), me.predicted(), scratch);
        if std::mem::replace(&mut self.private_edits, me.private_edits()) != me.private_edits() {
            self.private.record(now, Body::default(), me.private(), scratch);
        }
        out.clear();
        let mut outbox = baselines.is_opened().then_some(outbox);
        let reliable = (Subject::Motion, StateVersion::Motion(self.motion.number));
        let pen = (now, &mut *out, &mut *scratch);
        let motion = self.motion.write(&mut baselines.motion, reliable, outbox.as_deref_mut(), pen);
        let reliable = (Subject::Private, StateVersion::Private(self.private.number));
        let private =
            self.private.write(&mut baselines.private, reliable, outbox, (now, out, scratch));
        ([motion.0, private.0], motion.1.wrapping_add(private.1))
    }
}
