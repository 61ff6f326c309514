//! The part of a client that follows a rollback or lockstep instance.

use zoneweave::{Body, EntityId, Game, Mode, State, Vec3};
use zoneweave_engine::Audience;
use zoneweave_mirror::{Contents, ReceiveError, SyncReceiver};
use zoneweave_wire::EventId;

use super::{Play, Swap};
use crate::ClientEvent;
use crate::events::Events;
use crate::prediction::{Ground, Outcome};
use crate::realm::Realm;
use crate::stage::Incoming;

pub struct FullSync<G: Game> {
    pub follower: SyncReceiver<G>,
    /// Whether the player's prediction has yet to start from its world.
    pub new: bool,
}

pub fn ground<'a, G: Game>(
    here: &'a Realm<G>,
    full_sync: &'a mut Option<FullSync<G>>,
    me: EntityId,
) -> Ground<'a, G> {
    match full_sync {
        _ if here.visit().is_some_and(|visit| visit.slot.is_none())
            && here.mode() == Mode::Lockstep =>
        {
            Ground::Still
        }
        Some(full_sync) if here.mode() == Mode::Rollback && !full_sync.new => {
            Ground::World(&mut full_sync.follower, me)
        }
        _ => Ground::Map(&here.game, here.info.layout().bounds()),
    }
}

impl<G: Game> Play<G> {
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
                let realm = self.realms.announced();
                let follower = SyncReceiver::open(view, (realm.game.clone(), realm.mode()), body)?;
                self.full_sync = Some(FullSync { follower, new: true });
                (self.view.abandoned, self.spoilt) = (false, None);
            }
            Contents::TickLog => {
                if let Some(full_sync) =
                    self.full_sync.as_mut().filter(|full_sync| full_sync.follower.view() == view)
                {
                    full_sync.follower.handle_tick_log(body)?;
                }
            }
            Contents::State => {
                if let Some(full_sync) =
                    self.full_sync.as_mut().filter(|full_sync| full_sync.follower.view() == view)
                {
                    full_sync.follower.handle_state(body)?;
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
        (self.view.abandoned, self.spoilt) = (true, Some(view));
    }

    pub(super) fn handle_full_sync_datagram(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) {
        let Some(view) = self.full_sync.as_ref().map(|full_sync| full_sync.follower.view()) else {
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
        let (heard, new) = (full_sync.follower.handle_datagram(bytes)?, full_sync.new);
        let (header, zone) = (heard.header, full_sync.follower.world().setting().zone);
        if Some(zone) != self.realms.announced().instance() {
            return Err(ReceiveError::Stale);
        }
        self.view.close(header.tick);
        self.view.arrived_us = now_us;
        if new {
            let tick = full_sync.follower.world().tick();
            self.change_realm(events);
            if self.swap != Swap::No {
                self.stage.clear(tick, events);
            }
        }
        let truth = self.confirm()?;
        self.follow_header(now_us, (&header, zone, heard.skipped), truth.as_ref(), events);
        self.own.tell(me, events);
        if std::mem::replace(&mut self.swap, Swap::No) != Swap::No {
            events.push(ClientEvent::Resynced);
        }
        if let Some(truth) = truth {
            let age = header.tick.since(truth.tick).min(32) as u32;
            self.reconcile(now_us, truth, !(!header.input_ack.applied).unbounded_shr(age));
        }
        if let Some(full_sync) =
            self.full_sync.as_mut().filter(|_| self.realms.here.mode() == Mode::Rollback)
        {
            self.stage.follow(full_sync.follower.world().public_world(), me);
        }
        Ok(())
    }

    /// Runs what has been confirmed, and gives the player's own state if there was any.
    fn confirm(&mut self) -> Result<Option<Outcome<G::Predicted>>, ReceiveError> {
        let (me, lockstep) =
            (self.welcome.player.into(), self.realms.here.mode() == Mode::Lockstep);
        let Some(FullSync { follower, new }) = &mut self.full_sync else { return Ok(None) };
        let mut fresh = std::mem::take(new);
        if fresh && lockstep {
            self.stage.follow(follower.world().public_world(), me);
        }
        while follower.advance()? {
            fresh = true;
            if lockstep {
                let (tick, world) = (follower.world().tick(), follower.world());
                self.stage.follow(world.public_world(), me);
                let emitted = &mut world.effects().events;
                let ids = EventId::of_all(tick, emitted, false);
                for (id, emitted) in ids.into_iter().zip(emitted.drain(..)) {
                    if emitted.audience != Audience::Owner || emitted.entity == me {
                        self.stage.queue(Incoming { id, event: emitted.event, source: None });
                    }
                }
            }
        }
        let tick = follower.world().tick();
        if !self.realms.here.has_avatar() {
            // A spectator is not in the world, and looks on from its middle.
            let body = Body::new(self.realms.here.info.layout().bounds().center(), Vec3::ZERO);
            return Ok(fresh.then(|| Outcome { tick, body, predicted: State::zero() }));
        }
        let Some(own) = follower.world().entity(me).filter(|_| fresh) else { return Ok(None) };
        self.own.public.set(Some(own.public()));
        self.own.private.set(Some(own.private()));
        Ok(Some(Outcome { tick, body: *own.body(), predicted: own.predicted().clone() }))
    }
}
