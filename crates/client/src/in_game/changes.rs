//! Takes what snapshots and parcels have changed in the view to the stage and the game.

use bytes::Bytes;
use zoneweave::{EntityId, Game, Mode};
use zoneweave_mirror::Change;
use zoneweave_wire::{EventId, ReliableMessage, Subject};

use super::{InGame, Resync};
use crate::events::Events;
use crate::interpolation::Incoming;
use crate::view::Snapshot;
use crate::{ClientEvent, SECOND};

/// The old world is replaced after this long, even if the new one is still not complete.
const RESYNC_TIMEOUT_US: u64 = 3 * SECOND;

impl<G: Game> InGame<G> {
    pub(super) fn follow_others(
        &mut self,
        now_us: u64,
        snapshot: &Snapshot,
        events: &mut Events<G>,
    ) {
        if snapshot.opened {
            self.interpolator.orphan_all(snapshot.header.tick);
        }
        self.apply_changes(events);
        let Some(mirror) = &self.view.mirror else { return };
        match self.resync {
            Resync::Filling(tick, since_us)
                if snapshot.applied.complete || now_us - since_us > RESYNC_TIMEOUT_US =>
            {
                self.resync = Resync::No;
                self.interpolator.clear(tick, events);
                events.push(ClientEvent::Resynced);
                let me = EntityId::from(self.welcome.player);
                for (net_id, id, history) in mirror.entities().filter(|(_, id, _)| *id != me) {
                    self.interpolator.show((net_id, id), history.latest().into(), mirror.tick());
                }
                self.interpolator.enter_all(events);
            }
            Resync::No => self.interpolator.settle(mirror, snapshot.applied.complete),
            _ => {}
        }
    }

    fn apply_changes(&mut self, events: &mut Events<G>) {
        let Some(mirror) = &self.view.mirror else { return };
        let me = EntityId::from(self.welcome.player);
        for change in self.changes.drain(..) {
            match change {
                Change::Removed(net_id, id) if self.resync == Resync::No => {
                    self.interpolator.remove((net_id, id), mirror.tick())
                }
                Change::Removed(..) => {}
                Change::Shown(net_id) => match mirror.entity(net_id) {
                    Some((id, history)) if id == me => {
                        self.own.public.set(Some(history.latest().state))
                    }
                    Some((id, history)) if self.resync == Resync::No => {
                        self.interpolator.show(
                            (net_id, id),
                            history.latest().into(),
                            mirror.tick(),
                        );
                    }
                    _ => {}
                },
                Change::Private => {
                    self.own.private.set(mirror.private().map(|history| history.latest().state))
                }
                // A later, smaller version may have overtaken the notice.
                Change::TooLarge(Subject::Entity(net_id, _)) if mirror.entity(net_id).is_some() => {
                }
                Change::TooLarge(Subject::Motion) if mirror.motion().is_some() => {}
                Change::TooLarge(Subject::Private) if mirror.private().is_some() => {}
                Change::TooLarge(Subject::Entity(_, id)) if id != me => {
                    self.interpolator.withdraw(id, mirror.tick())
                }
                Change::TooLarge(subject) => {
                    match subject {
                        Subject::Entity(..) => self.own.public.set(None),
                        Subject::Motion => self.own.has_motion = false,
                        Subject::Private => self.own.private.set(None),
                    }
                    self.own.handle_too_large(events);
                }
            }
        }
        self.own.tell(me, events);
    }

    pub fn handle_reliables(
        &mut self,
        (view, first): (u8, u64),
        bodies: Vec<Bytes>,
        events: &mut Events<G>,
    ) {
        for body in self.view.handle_reliables(view, first, bodies) {
            if self.maps.announced().mode() == Mode::State {
                self.handle_reliable(view, &body, events);
            } else {
                self.handle_full_sync_reliable(view, &body, events);
            }
        }
    }

    pub(super) fn handle_reliable(&mut self, view: u8, body: &[u8], events: &mut Events<G>) {
        let mirror = self.view.mirror.as_mut().filter(|mirror| mirror.view() == view);
        match (ReliableMessage::<G>::decode(body), mirror) {
            (Ok((sent, ReliableMessage::Event { id, source, event })), _) => {
                let other =
                    self.resync == Resync::No && id.entity.player() != Some(self.welcome.player);
                let source = source.filter(|_| other).map(|source| (source, sent));
                self.queue_event(Incoming { id, event, source });
            }
            // A notice that was not acknowledged in time comes again in the next view.
            (Ok((tick, ReliableMessage::Missed(counts))), _) if tick > self.last_notice => {
                self.last_notice = tick;
                counts
                    .into_iter()
                    .for_each(|(entity, count)| self.tell_missed(entity, count, events));
            }
            (Ok((_, reliable)), Some(mirror)) => mirror.apply_reliable(reliable, &mut self.changes),
            (Ok(_), None) => {}
            (Err(_), mirror) => {
                self.stats.hash_mismatches += 1;
                // No state rests on an event, so the view goes on without one that cannot be read.
                match EventId::of_reliable(body) {
                    Some(id) => self.tell_missed(Some(id.entity), 1, events),
                    None => self.view.abandoned |= mirror.is_some(),
                }
            }
        }
        self.apply_changes(events);
    }

    fn tell_missed(&mut self, entity: Option<EntityId>, count: u64, events: &mut Events<G>) {
        self.stats.events_missed = self.stats.events_missed.saturating_add(count);
        events.push(ClientEvent::EventsMissed { entity, count });
    }
}
