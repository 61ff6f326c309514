//! Makes the input for each tick, predicts it, and sends it with the last few.

use bytes::Bytes;
use zoneweave::{EntityId, Game, Other, Own, Sight, State, Tick, codec};
use zoneweave_engine::SubTick;
use zoneweave_wire::{InputPacket, MAX_INPUT, WireInput};

use super::InGame;
use super::full_sync::predictor;
use crate::input_clock::Sent;
use crate::prediction::{Outcome, Predictor};

/// A client that was not polled makes up for this long, and skips the rest: it never fast-forwards.
const MAX_MADE_UP_MS: u64 = 270;

impl<G: Game> InGame<G> {
    /// Asks the game for the inputs that are due, and returns a packet if one is to be sent.
    pub fn make_packet(
        &mut self,
        now_us: u64,
        choose: &mut dyn FnMut(&Sight<'_, G>) -> G::Input,
    ) -> Option<Bytes> {
        let (now, sent_before) = (self.in_ticks(now_us), self.stats.inputs_sent);
        let (here, id) = (&self.maps.here, EntityId::from(self.welcome.player));
        let mut packet = InputPacket { ack: self.ack(now_us), ..InputPacket::default() };
        if let Some(live) = &mut self.live {
            let due = Tick(live.input_clock.at(now) as u64);
            let behind = due.since(live.next_input) > self.welcome.world.ticks(MAX_MADE_UP_MS);
            let first =
                if behind { due } else { live.next_input }.max(live.prediction.latest.tick + 1);
            live.doubled = live.doubled.wrapping_add(due.since(first) as u8);
            for tick in (first.0..=due.0).map(Tick) {
                live.prediction.idle_until(&mut predictor(here, &mut self.full_sync, id), tick);
                let Outcome { body, predicted, .. } = &live.prediction.latest;
                let others = || {
                    Box::new(self.interpolator.others()) as Box<dyn Iterator<Item = Other<'_, G>>>
                };
                let mut input = self.own.get().map_or_else(State::zero, |(public, private)| {
                    let me = Own::new(id, *body, predicted, public, private);
                    choose(&Sight::new(&*here.game, tick, me, &others))
                });
                let mut body = codec::to_wire(&input);
                if body.len() > MAX_INPUT {
                    self.stats.inputs_oversized += 1;
                    input = State::zero();
                    body = codec::to_wire(&input);
                }
                let lag =
                    (SubTick::of(tick).0 + 8).saturating_sub(live.render_clock.sub_tick().0) / 16;
                let wire = WireInput { body: body.into(), lag: lag.min(u16::MAX.into()) as u16 };
                let sent = Sent { at: now, doubled: live.doubled };
                let predictor = &mut predictor(here, &mut self.full_sync, id);
                live.prediction.push(predictor, (tick, input), (wire, sent), &mut self.stats);
                if let Predictor::World(receiver, _) = predictor {
                    self.interpolator.follow(receiver.world().public_world(), id);
                }
                live.next_input = tick + 1;
            }
            let (last, inputs) = live.prediction.to_send(live.received);
            (packet.last_tick, packet.inputs) = (last.0 as u16, inputs);
        }
        if self.stats.inputs_sent == sent_before && self.in_ticks(now_us - self.sent_us) < 2.0 {
            return None;
        }
        self.sent_us = now_us;
        packet.encode(&mut self.out);
        Some(Bytes::copy_from_slice(self.out.bytes()))
    }
}
