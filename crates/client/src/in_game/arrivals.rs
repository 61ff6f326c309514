//! What [`InGame`] does with each datagram and reliable message that arrives.

use bytes::Bytes;
use zoneweave::{EntityId, Game, Mode, Vec3};
use zoneweave_mirror::ReceiveError;
use zoneweave_wire::full_sync::{self, SyncMessage};
use zoneweave_wire::{EventId, ReliableMessage, reliable};

use super::held::HeldReliables;
use super::local_player::{Carriers, LocalPlayer};
use super::view::Snapshot;
use super::{InGame, predictor};
use crate::ClientEvent;
use crate::clocks::{Arrival, Clocks};
use crate::events::Events;
use crate::interpolation::Incoming;
use crate::prediction::Motion;

impl<G: Game> InGame<G> {
    pub fn handle_datagram(&mut self, now_us: u64, bytes: &[u8], events: &mut Events<G>) {
        if self.is_loading() {
            return;
        }
        let is_sync = bytes.first() == Some(&full_sync::KIND);
        let outcome = if !is_sync {
            self.handle_snapshot(now_us, bytes, events)
        } else if const { G::AVATAR.is_some() } {
            self.handle_sync_datagram(now_us, bytes, events)
        } else {
            Err(ReceiveError::Stale)
        };
        if outcome.is_err_and(|error| error != ReceiveError::Stale) {
            self.stats.hash_mismatches += 1;
            if is_sync && let Some(receiver) = self.view.receiver() {
                self.view.abandon_as_desynced(receiver.view());
            }
        }
    }

    pub fn handle_reliables(
        &mut self,
        now_us: u64,
        view: u8,
        first: u64,
        bodies: Vec<Bytes>,
        events: &mut Events<G>,
    ) {
        if self.is_loading() {
            return HeldReliables::push(&mut self.held, now_us, view, first, bodies);
        }
        for body in &self.view.handle_reliables(view, first, bodies) {
            if self.maps.announced().mode() == Mode::State {
                self.handle_reliable(view, body, events);
            } else if const { G::AVATAR.is_some() }
                && !self.maps.is_in_doubt()
                && self.handle_sync_message(view, body, events).is_err()
            {
                self.stats.hash_mismatches += 1;
                self.view.abandon_as_desynced(view);
            }
        }
    }

    fn handle_snapshot(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        if self.maps.is_changing() && self.view.awaits_reliables(bytes) {
            return Ok(());
        }
        let snapshot =
            self.view.handle_snapshot(now_us, bytes, self.maps.announced().instance())?;
        let tick = snapshot.arrival.header.tick;
        if snapshot.opened {
            if self.maps.is_changing() {
                self.solids.clear();
            }
            self.solids.begin_view(tick);
            self.world.change_map(&mut self.maps, events);
        }
        self.solids.follow(self.maps.current().game(), self.view.changes());
        self.solids.end_snapshot(tick, snapshot.applied.complete);
        let truth = self.motion_in(&snapshot);
        let is_new_tick = self.handle_arrival(now_us, &snapshot.arrival, truth.as_ref(), events);
        if is_new_tick && let Some(truth) = truth {
            self.reconcile(now_us, truth, snapshot.arrival.header.input_ack.applied);
        }
        self.world.handle_snapshot(now_us, &snapshot, &mut self.view, events);
        if self.player.as_ref().is_some_and(|player| player.clocks().has_just_resumed(now_us)) {
            self.stats.resume_bytes += bytes.len() as u64;
        }
        Ok(())
    }

    /// The player's motion at a snapshot's tick, if the mirror has it, and their carrier too.
    fn motion_in(&self, snapshot: &Snapshot) -> Option<Motion<G::Predicted>> {
        let own = self.view.mirror()?.motion().filter(|_| snapshot.applied.own_known)?.latest();
        let tick = snapshot.arrival.header.tick;
        let motion = Motion { tick, body: own.body_at(tick), predicted: own.state.clone() };
        self.position_in_world(&motion).map(|_| motion)
    }

    /// Where the server has the player, who may be riding.
    fn position_in_world(&self, truth: &Motion<G::Predicted>) -> Option<Vec3> {
        let Some(carrier) = truth.body.frame.carrier() else { return Some(truth.body.pos) };
        match self.view.mirror() {
            Some(_) => Some(self.solids.pose(carrier, truth.tick)?.to_world(truth.body).pos),
            None => Some(self.view.receiver()?.world().entity(self.world.me())?.body().pos),
        }
    }

    fn handle_sync_datagram(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        let instance = self.maps.announced().instance();
        let (arrival, opened) = self.view.handle_sync_datagram(now_us, bytes, instance)?;
        let receiver = self.view.running_receiver().expect("it has taken a datagram");
        if opened {
            self.solids.clear();
            self.world.change_map(&mut self.maps, events);
            self.world.begin_sync_view(receiver.world().tick(), events);
        }
        let truth = self.world.apply_confirmed(receiver, opened, self.maps.current())?;
        self.handle_arrival(now_us, &arrival, truth.as_ref(), events);
        self.world.end_sync_datagram(events);
        if let Some(truth) = truth {
            // The input ack counts back from the datagram's tick, and the confirmed tick may be earlier.
            // Ticks that are shifted in from beyond the ack count as applied.
            let age = arrival.header.tick.since(truth.tick).min(32) as u32;
            self.reconcile(now_us, truth, !(!arrival.header.input_ack.applied).unbounded_shr(age));
        }
        if self.maps.current().mode() == Mode::Rollback
            && let Some(receiver) = self.view.receiver()
        {
            self.world.follow(receiver);
        }
        Ok(())
    }

    /// Steers the clocks by a datagram of any mode, and says whether it is of a new tick.
    fn handle_arrival(
        &mut self,
        now_us: u64,
        arrival: &Arrival,
        truth: Option<&Motion<G::Predicted>>,
        events: &mut Events<G>,
    ) -> bool {
        if let Some(truth) = truth {
            self.world.handle_motion();
            if self.player.is_none() {
                let clocks = Clocks::new(
                    self.welcome.world,
                    now_us,
                    arrival,
                    self.position_in_world(truth).unwrap_or(truth.body.pos),
                    self.welcome_us,
                );
                self.player = Some(LocalPlayer::new(clocks, truth.clone()));
            }
        }
        let Some(player) = &mut self.player else { return false };
        let (resync, clocks) = (self.world.wants_resync(), player.clocks_mut());
        let new_tick =
            clocks.handle_arrival(now_us, arrival, resync, &mut self.inputs, &mut self.stats);
        let Some(new_tick) = new_tick else { return false };
        if resync {
            self.world.begin_resync(now_us, arrival.header.tick);
        }
        if new_tick.resumed {
            events.push(ClientEvent::Resumed);
        }
        if new_tick.handoff {
            events.push(ClientEvent::Handoff(arrival.zone));
        }
        true
    }

    fn reconcile(&mut self, now_us: u64, truth: Motion<G::Predicted>, applied: u32) {
        let pos = self.position_in_world(&truth);
        let InGame { maps, view, world, solids, player, stats, .. } = self;
        let player = player.as_mut().expect("the first motion creates the player");
        if let Some(pos) = pos {
            player.clocks_mut().set_server_position(pos);
        }
        let predictor = &mut predictor(maps.current(), view, solids, world.me());
        let carriers = Carriers { others: world.others(), solids };
        player.reconcile(now_us, predictor, truth, applied, &carriers, stats);
    }

    fn handle_reliable(&mut self, view: u8, body: &[u8], events: &mut Events<G>) {
        // Another view's states are of no use, and may be of another client version.
        if reliable::is_state(body) && self.view.mirror().is_none_or(|mirror| mirror.view() != view)
        {
            return;
        }
        match ReliableMessage::<G>::decode(body, self.view.version()) {
            Ok((sent, ReliableMessage::Event { id, source, event })) => {
                let source = source.map(|source| (source, sent));
                self.world.handle_event(Incoming { id, event, source }, &self.maps);
            }
            // A notice that was not acknowledged in time comes again in the next view.
            Ok((tick, ReliableMessage::Missed(counts))) if tick > self.last_notice => {
                self.last_notice = tick;
                for &(entity, count) in &counts {
                    self.report_missed(entity, count, events);
                }
            }
            Ok((_, message)) => self.view.apply_reliable(view, message),
            Err(_) => {
                self.stats.hash_mismatches += 1;
                // No baseline depends on an event, so the view can go on without one.
                match EventId::of_reliable(body) {
                    Some(id) => self.report_missed(Some(id.entity), 1, events),
                    None => self.view.abandon_mirror_of(view),
                }
            }
        }
        self.solids.follow(self.maps.current().game(), self.view.changes());
        self.world.apply_changes(&mut self.view, events);
    }

    fn report_missed(&mut self, entity: Option<EntityId>, count: u64, events: &mut Events<G>) {
        self.stats.events_missed = self.stats.events_missed.saturating_add(count);
        events.push(ClientEvent::EventsMissed { entity, count });
    }

    fn handle_sync_message(
        &mut self,
        view: u8,
        body: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        match (SyncMessage::<G>::decode(body)?, self.view.receiver_of(view)) {
            (SyncMessage::Opening, _) => self.view.open_sync(view, self.maps.announced(), body)?,
            (SyncMessage::TickLog, Some(receiver)) => receiver.handle_tick_log(body)?,
            (SyncMessage::Checkpoint, Some(receiver)) => receiver.handle_checkpoint(body)?,
            (SyncMessage::TickLog | SyncMessage::Checkpoint, None) => {}
            (SyncMessage::Event, _) => self.handle_reliable(view, body, events),
            (SyncMessage::Spectator(state), _) => self.world.handle_spectator(state, events),
        }
        Ok(())
    }
}
