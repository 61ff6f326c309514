//! The part of a client that follows a rollback or lockstep instance.

use zoneweave::{Body, EntityId, Game, Mode, State, Vec3};
use zoneweave_engine::Audience;
use zoneweave_mirror::{Contents, ReceiveError, SyncReceiver};
use zoneweave_wire::EventId;

use super::{InGame, Resync};
use crate::ClientEvent;
use crate::events::Events;
use crate::interpolation::Incoming;
use crate::maps::LoadedMap;
use crate::prediction::{Outcome, Predictor};

pub struct FullSync<G: Game> {
    pub receiver: SyncReceiver<G>,
    /// Whether the player's prediction has yet to start from its world.
    pub new: bool,
}

pub fn predictor<'a, G: Game>(
    here: &'a LoadedMap<G>,
    full_sync: &'a mut Option<FullSync<G>>,
    me: EntityId,
) -> Predictor<'a, G> {
    match full_sync {
        _ if here.visit().is_some_and(|visit| visit.slot.is_none())
            && here.mode() == Mode::Lockstep =>
        {
            Predictor::Still
        }
        Some(full_sync) if here.mode() == Mode::Rollback && !full_sync.new => {
            Predictor::World(&mut full_sync.receiver, me)
        }
        _ => Predictor::Map(&here.game, here.info.layout().bounds()),
    }
}

impl<G: Game> InGame<G> {
    pub(super) fn handle_full_sync_reliable(
        &mut self,
        view: u8,
        body: &[u8],
        events: &mut Events<G>,
    ) {
        if self.follow_full_sync_reliable(view, body, events).is_err() {
            self.give_up_full_sync(view);
        }
    }

    fn follow_full_sync_reliable(
        &mut self,
        view: u8,
        body: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        match Contents::<G>::of(body)? {
            Contents::World => {
                let map = self.maps.announced();
                let receiver = SyncReceiver::open(view, (map.game.clone(), map.mode()), body)?;
                self.full_sync = Some(FullSync { receiver, new: true });
                (self.view.abandoned, self.desynced) = (false, None);
            }
            Contents::TickLog => {
                if let Some(full_sync) =
                    self.full_sync.as_mut().filter(|full_sync| full_sync.receiver.view() == view)
                {
                    full_sync.receiver.handle_tick_log(body)?;
                }
            }
            Contents::State => {
                if let Some(full_sync) =
                    self.full_sync.as_mut().filter(|full_sync| full_sync.receiver.view() == view)
                {
                    full_sync.receiver.handle_state(body)?;
                }
            }
            Contents::Event(event) => self.handle_reliable(view, event, events),
            Contents::Spectator(state) => {
                self.own.public.set(state.as_ref().map(|(public, _)| public));
                self.own.private.set(state.as_ref().map(|(_, private)| private));
                if state.is_none() {
                    self.own.handle_too_large(events);
                }
            }
        }
        Ok(())
    }

    fn give_up_full_sync(&mut self, view: u8) {
        self.stats.hash_mismatches += 1;
        (self.view.abandoned, self.desynced) = (true, Some(view));
    }

    pub(super) fn handle_full_sync_datagram(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) {
        let Some(view) = self.full_sync.as_ref().map(|full_sync| full_sync.receiver.view()) else {
            return;
        };
        if !self.view.abandoned
            && self
                .follow_full_sync(now_us, bytes, events)
                .is_err_and(|why| why != ReceiveError::Stale)
        {
            self.give_up_full_sync(view);
        }
    }

    fn follow_full_sync(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        let me = EntityId::from(self.welcome.player);
        let Some(full_sync) = &mut self.full_sync else { return Ok(()) };
        let (heard, new) = (full_sync.receiver.handle_datagram(bytes)?, full_sync.new);
        let (header, zone) = (heard.header, full_sync.receiver.world().setting().zone);
        if Some(zone) != self.maps.announced().instance() {
            return Err(ReceiveError::Stale);
        }
        self.view.close(header.tick);
        self.view.arrived_us = now_us;
        if new {
            let tick = full_sync.receiver.world().tick();
            self.change_map(events);
            if self.resync != Resync::No {
                self.interpolator.clear(tick, events);
            }
        }
        let truth = self.confirm()?;
        self.follow_header(now_us, (&header, zone, heard.skipped), truth.as_ref(), events);
        self.own.tell(me, events);
        if std::mem::replace(&mut self.resync, Resync::No) != Resync::No {
            events.push(ClientEvent::Resynced);
        }
        if let Some(truth) = truth {
            let age = header.tick.since(truth.tick).min(32) as u32;
            self.reconcile(now_us, truth, !(!header.input_ack.applied).unbounded_shr(age));
        }
        if let Some(full_sync) =
            self.full_sync.as_mut().filter(|_| self.maps.here.mode() == Mode::Rollback)
        {
            self.interpolator.follow(full_sync.receiver.world().public_world(), me);
        }
        Ok(())
    }

    /// Runs what has been confirmed, and gives the player's own state if there was any.
    fn confirm(&mut self) -> Result<Option<Outcome<G::Predicted>>, ReceiveError> {
        let (me, lockstep) = (self.welcome.player.into(), self.maps.here.mode() == Mode::Lockstep);
        let Some(FullSync { receiver, new }) = &mut self.full_sync else { return Ok(None) };
        let mut fresh = std::mem::take(new);
        if fresh && lockstep {
            self.interpolator.follow(receiver.world().public_world(), me);
        }
        while receiver.advance()? {
            fresh = true;
            if lockstep {
                let (tick, world) = (receiver.world().tick(), receiver.world());
                self.interpolator.follow(world.public_world(), me);
                let emitted = &mut world.effects().events;
                let ids = EventId::of_all(tick, emitted, false);
                for (id, emitted) in ids.into_iter().zip(emitted.drain(..)) {
                    if emitted.audience != Audience::Owner || emitted.entity == me {
                        self.interpolator.queue(Incoming {
                            id,
                            event: emitted.event,
                            source: None,
                        });
                    }
                }
            }
        }
        let tick = receiver.world().tick();
        if !self.maps.here.has_avatar() {
            // A spectator is not in the world, and looks on from its middle.
            let body = Body::new(self.maps.here.info.layout().bounds().center(), Vec3::ZERO);
            return Ok(fresh.then(|| Outcome { tick, body, predicted: State::zero() }));
        }
        let Some(own) = receiver.world().entity(me).filter(|_| fresh) else { return Ok(None) };
        self.own.public.set(Some(own.public()));
        self.own.private.set(Some(own.private()));
        Ok(Some(Outcome { tick, body: *own.body(), predicted: own.predicted().clone() }))
    }
}
