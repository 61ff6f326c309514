//! One tick of a zone, from top to bottom.

use bytes::Bytes;
use zoneweave::{Game, State, Tick, codec};
use zoneweave_engine::{Audience, Delivery, Emitted};
use zoneweave_proto::instance_head::Phase;
use zoneweave_wire::EventId;

use super::letters::trim_tells;
use super::saving::Stop;
use super::{Call, ZoneMachine, ZoneOutput};
use crate::{Count, records};

/// A zone that is later than this skips ticks. One that is less late runs them back to back.
const MAX_LATE_MS: u64 = 270;
/// A snapshot carries 16 bits of its tick, so a view cannot follow a much longer skip.
const MAX_VIEW_SKIP_TICKS: u64 = 30_000;

/// An event with its wire form.
pub type Shown = (EventId, Audience, Bytes);

/// A tick's events, by where they come from.
struct TickEvents {
    /// From other zones, and from players' entities outside a shared world.
    foreign: Vec<Shown>,
    own: Vec<Shown>,
}

fn shown<E: State>(tick: Tick, events: &[Emitted<E>], outside: bool) -> Vec<Shown> {
    let named = EventId::of_all(tick, events, outside).into_iter().zip(events);
    named.map(|(id, e)| (id, e.audience, codec::to_wire(&e.event).into())).collect()
}

impl<G: Game> ZoneMachine<G> {
    /// When [`handle_time`](ZoneMachine::handle_time) next has work. It may be past.
    pub fn next_due_us(&self) -> u64 {
        match self.stop {
            Stop::Frozen { until_us } => until_us,
            Stop::Ended => u64::MAX,
            Stop::Running | Stop::Wanted => {
                self.info.due_us(self.doze_until.unwrap_or(self.last_tick() + 1))
            }
        }
    }

    /// Runs a tick if one is due, and says whether it did.
    pub fn handle_time(&mut self, now_us: u64) -> bool {
        self.now_us = self.now_us.max(now_us);
        if self.now_us < self.next_due_us() {
            return false;
        }
        self.post.now_us = self.now_us;
        self.thaw();
        self.dormant = self.is_dormant();
        self.rouse();
        let (due, mut tick) = (self.info.tick_at(self.now_us), self.last_tick() + 1);
        if self.restored.is_some() {
            // Entities make up for a short gap one by one, as they do after a handoff.
            tick = due;
        } else if due.since(tick) > self.info.ticks(MAX_LATE_MS) {
            self.counts.add(Count::TickSkipped, due.since(tick));
            if due.since(tick) > MAX_VIEW_SKIP_TICKS {
                let seated = Vec::from_iter(self.seats.keys().copied());
                seated.into_iter().for_each(|player| self.unseat(player, None));
            }
            tick = due;
        }
        let thin = due.since(tick) >= 2 && tick.0 % 3 != 0;
        self.counts.add(Count::TickThinned, thin.into());
        let events = self.step(tick);
        self.seal_turn();
        self.publish(events, thin);
        self.wind_down();
        self.flush();
        self.doze_if_quiet();
        true
    }

    fn last_tick(&self) -> Tick {
        self.restored.as_ref().map_or(self.world.tick(), |restored| restored.tick)
    }

    /// Everything that can run game code or change an entity.
    fn step(&mut self, tick: Tick) -> TickEvents {
        self.world.begin(tick, 0);
        self.share_outbox();
        self.limit_spawns_outside();
        self.limit_reach();
        if self.source.is_none() {
            self.world.conceal_spawns();
        }
        let mut foreign = self.apply_ghost_frames();
        foreign.extend(self.due_broadcasts());
        self.take_in_restored();
        self.world.deliver_queue();
        self.take_in_mail();
        self.forget_closed_instances();
        self.deliver_answers();
        let woken = self.conclude_searches();
        self.retry_waiting_letters();
        self.deliver_tells();
        self.tend_visitors();
        self.run_players();
        self.run_orders();
        self.tend_doors();
        let leaving = self.dismiss_lingerers();
        let outside = self.world.finish_outside();
        self.world.finish();

        let effects = self.world.effects();
        let own = shown(tick, &effects.events, false);
        let refused = std::mem::take(&mut effects.refused);
        let despawned = std::mem::take(&mut effects.despawned);
        let mut letters = std::mem::take(&mut effects.letters);
        let mut dead_letters = std::mem::take(&mut effects.dead_letters);
        self.counts.add_refusals(&refused);
        self.count_cut_searches();
        let received = foreign.len();
        if let Some(outside) = outside {
            // Nobody observes an entity outside.
            foreign.extend(shown(tick, &outside.events, true).into_iter().map(
                |(id, to, event)| {
                    (id, if to == Audience::World { to } else { Audience::Owner }, event)
                },
            ));
            outside.spawned.iter().for_each(|entity| self.send_spawn_out(entity));
            letters.extend(outside.letters);
            dead_letters.extend(outside.dead_letters);
        }
        self.broadcast(foreign[received..].iter().chain(&own));
        despawned.into_iter().for_each(|id| self.bury(id));
        self.keep_leftovers();
        woken.into_iter().chain(leaving).for_each(|player| self.rest(player));
        self.evict_suspects();
        for letter in dead_letters {
            self.keep_dead_letter(records::letter_to_proto::<G>(&letter));
        }
        for letter in letters {
            match letter.delivery {
                Delivery::Call => self.place_call(&letter),
                Delivery::Told => self.pass_tell(&letter),
                Delivery::Sent | Delivery::Returned => self.pass_letter(&letter),
            }
        }
        TickEvents { foreign, own }
    }

    /// Tells clients and neighbours what happened. Strays leave after their last snapshot.
    fn publish(&mut self, TickEvents { foreign, own }: TickEvents, thin: bool) {
        let (first_own, mut events) = (foreign.len(), foreign);
        events.extend(own);
        self.replicator.find_concealed(&self.game, self.world.public_world());
        self.replicator.track(self.world.public_world());
        match &mut self.source {
            Some(source) => {
                for (index, (id, audience, event)) in events.iter().enumerate() {
                    source.show(*id, *audience, event, index >= first_own);
                }
                self.write_feeds();
            }
            None => self.open_views(),
        }
        self.replicator.conceal(&self.game, &self.world);
        self.catch_up_views();
        let public_world = self.world.public_world();
        for (id, audience, event) in &mut events {
            let own = *audience == Audience::Observers && id.tick == public_world.tick();
            if own && self.replicator.is_concealed(public_world, id.entity) {
                *audience = Audience::RevealedTo;
            }
            self.replicator.show(public_world, *id, *audience, event.clone());
        }
        self.replicator.sweep(self.world.public_world());
        self.write_frames(thin);
        if self.hand_off_strays() {
            self.replicator.sweep(self.world.public_world());
        }
        self.feed_ghosts(&events);
        self.start_searches();
    }

    /// Sends whatever has become ready.
    pub(super) fn flush(&mut self) {
        if self.stop == Stop::Ended {
            return;
        }
        self.end_spans();
        self.commit_if_due();
        let places =
            self.post.flush(self.now_us, (self.zone, self.journal.confirmed()), &mut self.peers);
        for ((from, number), request) in places {
            self.ask(Call::Place(from, number), request);
        }
        let over = self.phase() != Phase::Open;
        let messages = self.peers.take_outgoing((self.zone, self.epoch), self.rank, over);
        for mut peer in messages {
            peer.full_families =
                self.world.full_families().filter_map(records::id_to_proto).collect();
            self.counts.add(Count::Tell, trim_tells(&mut peer.tells));
            self.outputs.push_back(ZoneOutput::Peer(peer));
        }
    }
}
