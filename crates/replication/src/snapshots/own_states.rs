//! The two states that only the viewer's own client is sent: its body with its predicted state, and its
//! private state. Every datagram of a tick has both, so any one of them lets the client reconcile.

use std::borrow::Cow;

use zoneweave::codec::{self, BitWriter, ClientVersion};
use zoneweave::{Body, Entity, EntityId, Game, State, Tick, WorldInfo};
use zoneweave_engine::{EntityExt, StateHistory};
use zoneweave_wire::MAX_RELIABLE_BYTES;
use zoneweave_wire::forms::downgrade;
use zoneweave_wire::record::{write_delta, write_whole};
use zoneweave_wire::reliable::{self, HeldState, MAX_HEADER_BYTES, Subject};
use zoneweave_wire::snapshot::OwnKind;

use super::baselines::Baseline;
use super::chains::{StateMessage, repeats_edits};
use super::version_groups::WholeTypes;
use super::viewer::Viewer;

/// Larger records go as reliable messages. With this limit, a header, both own states and any one
/// entity record fit a datagram together.
const MAX_BITS: usize = 250 * 8;
/// A private state goes on a chain when its unacknowledged versions take about this much memory, since a
/// chain keeps only two.
const MAX_HISTORY_BYTES: usize = 4 << 20;

/// One viewer's own states, encoded for one tick.
pub struct EncodedOwn {
    pub bits: BitWriter,
    /// The version of each state, if `bits` has a record of it.
    pub motion: Option<u32>,
    pub private: Option<u32>,
    /// Their part of the datagram's hash.
    pub hash: u16,
    whole: WholeTypes,
    /// It is at the viewer's client version.
    scratch: BitWriter,
}

impl EncodedOwn {
    pub fn new(version: ClientVersion, whole: WholeTypes) -> EncodedOwn {
        let (bits, scratch) = (BitWriter::default(), BitWriter::at(version));
        EncodedOwn { bits, motion: None, private: None, hash: 0, whole, scratch }
    }

    #[inline]
    fn predicted<'a, G: Game>(&self, me: &'a Entity<G>) -> Option<Cow<'a, G::Predicted>> {
        self.form(me.predicted(), self.whole.predicted)
    }

    #[inline]
    fn private<'a, G: Game>(&self, me: &'a Entity<G>) -> Option<Cow<'a, G::Private>> {
        self.form(me.private(), self.whole.private)
    }

    #[inline]
    fn form<'a, P: State>(&self, state: &'a P, is_whole: bool) -> Option<Cow<'a, P>> {
        if is_whole {
            return Some(Cow::Borrowed(state));
        }
        downgrade(state.clone(), self.scratch.version()).map(Cow::Owned)
    }
}

/// One state's history, with the number, hash and encoded size of its latest version at hand.
struct OwnHistory<P> {
    history: StateHistory<P>,
    number: u32,
    hash: u16,
    state_bytes: u32,
}

impl<P: State> OwnHistory<P> {
    fn new(now: Tick, body: Body, state: &P, scratch: &mut BitWriter) -> Self {
        let history = StateHistory::new(now, body, state.clone(), codec::hash(state, scratch));
        OwnHistory {
            number: history.latest().number,
            hash: history.latest().hash() as u16,
            state_bytes: scratch.bytes().len() as u32,
            history,
        }
    }

    #[inline]
    fn record(&mut self, now: Tick, body: Body, state: &P, scratch: &mut BitWriter) {
        scratch.clear();
        if self.history.record((now, now), body, Some(state), scratch) {
            let latest = self.history.latest();
            (self.number, self.hash) = (latest.number, latest.hash() as u16);
            // A state that has changed was encoded there to be hashed.
            if !scratch.is_empty() {
                self.state_bytes = scratch.len().div_ceil(8) as u32;
            }
        }
    }

    /// Appends the state to `out`, unless it needs a reliable message.
    #[inline]
    fn write(
        &mut self,
        state: HeldState,
        baseline: Baseline,
        now: Tick,
        out: &mut EncodedOwn,
    ) -> OwnKind {
        let kind = if baseline.acked == Some(self.number) {
            OwnKind::Same
        } else if baseline.in_reliable {
            OwnKind::InReliable
        } else {
            self.encode(state, baseline.acked, now, &mut out.scratch)
        };
        kind.write(&mut out.bits);
        if kind != OwnKind::InReliable {
            out.hash = out.hash.wrapping_add(self.hash);
        }
        if matches!(kind, OwnKind::Delta | OwnKind::Whole) {
            out.bits.extend(&out.scratch);
        }
        kind
    }

    /// Replaces `record` with the latest version, and says how that is to be sent.
    #[inline]
    fn encode(
        &mut self,
        state: HeldState,
        acked: Option<u32>,
        now: Tick,
        record: &mut BitWriter,
    ) -> OwnKind {
        if let Some(base) = acked.and_then(|number| self.history.numbered(number)) {
            self.history.forget_before(base.since);
        }
        record.clear();
        let latest = self.history.latest();
        let Some(base) = acked.and_then(|number| self.history.numbered(number)) else {
            write_whole(&latest, now, record);
            return if record.len() > MAX_BITS { OwnKind::InReliable } else { OwnKind::Whole };
        };
        write_delta(&latest, &base, now, record);
        // The client cannot reconcile while its motion is on a chain, so that goes there only if it must.
        let prefers_chain = state == HeldState::Private && {
            let versions = self.number.wrapping_sub(base.number) as usize;
            versions * self.state_bytes as usize > MAX_HISTORY_BYTES
                || repeats_edits(record, &base, &self.history)
        };
        if record.len() > MAX_BITS || prefers_chain { OwnKind::InReliable } else { OwnKind::Delta }
    }

    /// Sends the latest version as a reliable message, if one is due.
    #[cold]
    fn chain(
        &mut self,
        (state, me): (HeldState, EntityId),
        baseline: Baseline,
        viewer: &mut Viewer,
        world: &WorldInfo,
        now: Tick,
    ) {
        let base = match viewer.chains.get_mut(state) {
            Some(chain) if chain.tip() != self.number && chain.is_due(now, false) => {
                Some(chain.tip())
            }
            // Until the client has opened the view, it has no mirror to apply a reliable state to.
            None if !baseline.in_reliable && viewer.baselines.is_opened() => baseline.acked,
            _ => return,
        };
        let (latest, state_bytes) = (self.history.latest(), self.state_bytes as usize);
        let is_sendable = state_bytes + MAX_HEADER_BYTES <= MAX_RELIABLE_BYTES;
        let base = base.and_then(|number| self.history.numbered(number)).filter(|_| is_sendable);
        let delta = base.map(|base| reliable::delta(state, &latest, &base, now, viewer.version));
        let delta = delta.and_then(|delta| StateMessage::delta(self.number, &delta, state_bytes));
        let whole = || {
            let body = reliable::state(Subject::of(state, me), &latest, now, viewer.version)?;
            Some(StateMessage::whole(self.number, body))
        };
        let Some(mut message) = delta.or_else(whole) else {
            return viewer.refuse_large((state, me), self.number, latest.since);
        };
        message.has_edits &= state == HeldState::Private;
        viewer.send_on_chain((state, me), message, world, now);
        // All that follows is against this version or a later one.
        self.history.forget_before(now);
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
    /// Gives `None` if either state has no form in the viewer's client version.
    pub fn new(me: &Entity<G>, now: Tick, out: &mut EncodedOwn) -> Option<Self> {
        let (predicted, private) = (out.predicted(me)?, out.private(me)?);
        Some(OwnStates {
            motion: OwnHistory::new(now, me.motion(), &*predicted, &mut out.scratch),
            private: OwnHistory::new(now, Body::default(), &*private, &mut out.scratch),
            private_edits: me.private_edits(),
        })
    }

    /// Replaces `out` with both states. Says whether it held back an edit of the private state, or gives
    /// `None` if either has no form.
    #[inline]
    pub fn write(
        &mut self,
        me: &Entity<G>,
        viewer: &mut Viewer,
        world: &WorldInfo,
        now: Tick,
        out: &mut EncodedOwn,
    ) -> Option<bool> {
        let is_paused = !viewer.chains.is_empty() && end_chains(viewer, now);
        let is_edited = self.private_edits != me.private_edits();
        let predicted = out.predicted(me)?;
        self.motion.record(now, me.motion(), &*predicted, &mut out.scratch);
        // A version that could not be sent is not worth copying and hashing.
        if is_edited && !is_paused {
            let private = out.private(me)?;
            self.private_edits = me.private_edits();
            self.private.record(now, Body::default(), &*private, &mut out.scratch);
        }
        out.bits.clear();
        (out.hash, out.motion, out.private) = (0, None, None);
        let (motion, private) = (viewer.baselines.motion, viewer.baselines.private);
        match self.motion.write(HeldState::Motion, motion, now, out) {
            OwnKind::Same => {}
            OwnKind::Delta | OwnKind::Whole => out.motion = Some(self.motion.number),
            OwnKind::InReliable => {
                self.motion.chain((HeldState::Motion, me.id()), motion, viewer, world, now)
            }
        }
        if is_edited && is_paused {
            OwnKind::InReliable.write(&mut out.bits);
            return Some(true);
        }
        match self.private.write(HeldState::Private, private, now, out) {
            OwnKind::Same => {}
            OwnKind::Delta | OwnKind::Whole => out.private = Some(self.private.number),
            OwnKind::InReliable => {
                self.private.chain((HeldState::Private, me.id()), private, viewer, world, now)
            }
        }
        Some(false)
    }
}

/// Ends the chains of own states that are over. Says whether the private state still has one, and that has
/// no message due.
#[cold]
fn end_chains(viewer: &mut Viewer, now: Tick) -> bool {
    for state in [HeldState::Motion, HeldState::Private] {
        if viewer.chains.get_mut(state).is_some_and(|chain| chain.is_over(now)) {
            viewer.end_chain(state);
        }
    }
    viewer.chains.get_mut(HeldState::Private).is_some_and(|chain| !chain.is_due(now, false))
}
