//! Full sync, which is rollback or lockstep: each client has the whole world of an instance. A view is a
//! [`SyncSender`], which reads the instance's one [`SyncLog`].

use bytes::Bytes;
use zoneweave::{Game, Mode, PlayerId, Tick};
use zoneweave_engine::{MAX_ENTITY_BYTES, TickLog, World};
use zoneweave_replication::{SyncLog, SyncSender};
use zoneweave_wire::{Ack, MAX_RELIABLE_BYTES, Missed, full_sync};

use super::{SyncDeps, TickReport, add_reliables, drop_as_too_slow};
use crate::Count;
use crate::zone::context::Context;
use crate::zone::index_pool::IndexPool;
use crate::zone::sessions::{Session, ViewId};
use crate::zone::world::AnyWorld;

/// Each new view costs the whole world, so a client gets one no more often than this.
const MIN_VIEW_MS: u64 = 250;
const OPEN: &str = "a session's view is open";

pub struct FullSync<G: Game> {
    log: SyncLog<G>,
    /// By [`ViewId`].
    senders: Vec<Option<SyncSender<G>>>,
    view_ids: IndexPool,
    /// What each client must match.
    fingerprint: u64,
    /// No client can be sent the last tick's log.
    has_missed_tick: bool,
}

impl<G: Game> FullSync<G> {
    pub fn new(mode: Mode) -> Self {
        FullSync {
            log: SyncLog::new(mode),
            senders: Vec::new(),
            view_ids: IndexPool::default(),
            fingerprint: full_sync::fingerprint::<G>(),
            has_missed_tick: false,
        }
    }

    pub fn open_views(&self) -> usize {
        self.view_ids.in_use()
    }

    pub fn push(&mut self, world: &World<G>, log: TickLog<G>) {
        self.has_missed_tick |= !self.log.push(world, log);
    }

    /// Whether every view must start over, as its client cannot follow the last tick.
    pub fn take_missed_tick(&mut self) -> bool {
        std::mem::take(&mut self.has_missed_tick)
    }

    fn insert(&mut self, sender: SyncSender<G>) -> ViewId {
        let index = self.view_ids.take();
        if index == self.senders.len() {
            self.senders.push(None);
        }
        self.senders[index] = Some(sender);
        ViewId(index)
    }

    pub fn remove(&mut self, view: ViewId) -> SyncSender<G> {
        self.view_ids.give_back(view.0);
        self.senders[view.0].take().expect(OPEN)
    }

    /// Returns the events that the client has not acknowledged.
    pub fn close(&mut self, view: ViewId, now: Tick) -> Vec<Bytes> {
        self.remove(view).close(&self.log, now)
    }

    pub fn missed_by(&self, player: PlayerId, missed: &Missed) -> Vec<Bytes> {
        self.log.missed_by(player.into(), missed)
    }

    /// Says whether the client has acknowledged the view.
    pub fn resend_reliables(&mut self, view: ViewId) -> bool {
        let sender = self.senders[view.0].as_mut().expect(OPEN);
        let acknowledged = sender.is_acknowledged();
        sender.resend_reliables();
        acknowledged
    }

    /// Says whether the client has given the view up, and needs a new one.
    pub fn handle_ack(
        &mut self,
        view: ViewId,
        ack: &Ack,
        session: &mut Session,
        now: Tick,
        cx: &Context,
    ) -> bool {
        let sender = self.senders[view.0].as_mut().expect(OPEN);
        let may_replace = now.since(sender.opened()) >= cx.info.ticks(MIN_VIEW_MS);
        match ack.view.wrapping_sub(sender.view()).cast_signed() {
            0 => !sender.handle_ack(&self.log, ack) || (ack.reset && may_replace),
            // The client has gone on to a deposed owner's view. It has had this view's world already, so
            // that will not be sent again.
            1.. if sender.is_acknowledged() && may_replace => {
                session.skip_view_number(ack.view);
                true
            }
            _ => false,
        }
    }

    /// Opens views and writes frames. Returns the players to send home, because the world cannot be sent
    /// to them.
    pub fn write_frames(
        &mut self,
        report: &TickReport<'_>,
        deps: &mut SyncDeps<'_, G>,
    ) -> Vec<PlayerId> {
        for (index, event) in report.events.iter().enumerate() {
            self.log.show(event.id, event.audience, &event.body, index >= report.first_own);
        }
        let SyncDeps { cx, sessions, inputs, table, .. } = deps;
        let (world, tick) = (deps.world.engine(), deps.world.tick());
        let (mut too_slow, mut unserved, mut too_large) = (Vec::new(), Vec::new(), false);
        for (&id, session) in sessions.iter_mut() {
            let Some(player) = table.player_mut(id) else { continue };
            if !session.has_exact_build(self.fingerprint) {
                cx.counts.bump(Count::OtherBuild);
                unserved.push(id);
                continue;
            }
            if session.view().is_none() && !session.is_silent(cx.now_us()) {
                let missed = player.missed().unwrap_or(Missed { since: tick, ..Missed::default() });
                let view = session.next_view_number();
                if report.has_secrets {
                    unserved.push(id);
                } else if let Some(sender) =
                    SyncSender::open(view, id.into(), &self.log, world, &missed)
                {
                    session.set_view(self.insert(sender));
                    player.take_carried_events();
                } else {
                    cx.counts.bump(Count::Oversized);
                    too_large = true;
                    unserved.push(id);
                }
            }
            let input_ack = inputs.take_ack(session, player.inputs());
            let Some(view) = session.view() else { continue };
            session.end_attach_span(cx);
            let sender = self.senders[view.0].as_mut().expect(OPEN);
            let written = sender.write(&self.log, world, input_ack, session.budget_bytes(cx));
            let mut frame = player.empty_frame(tick, sender.view());
            (frame.number, frame.datagrams) = (written.number.into(), written.datagrams);
            add_reliables(&mut frame, written.reliable_batch);
            let bytes = session.send_frame(frame, cx);
            cx.counts.add(Count::SnapshotByte, bytes);
            cx.counts.add(Count::Oversized, written.oversized.into());
            cx.counts.add(Count::EventBacklog, written.dropped_events);
            too_large |= written.oversized > 0;
            if written.unread {
                too_slow.push(id);
            }
        }
        drop_as_too_slow(too_slow, sessions, cx);
        let culprit = if too_large { oversized_avatar(deps.world) } else { None };
        culprit.map_or(unserved, |player| vec![player])
    }
}

/// The player whose avatar is why a world is too large to send, if sending them home would help. The
/// other players then wait for that, rather than be sent home themselves.
fn oversized_avatar(world: &dyn AnyWorld) -> Option<PlayerId> {
    let members = world.members().into_iter();
    let sizes = members
        .filter_map(|member| Some((world.entity(member.id)?.save().len(), member.id.player()?)));
    let (bytes, player) = sizes.max()?;
    (MAX_RELIABLE_BYTES / 4..MAX_ENTITY_BYTES / 2).contains(&bytes).then_some(player)
}
