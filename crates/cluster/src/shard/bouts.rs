//! Gives each seated player of a rollback or lockstep instance a feed, and a frame of it on every tick.

use zoneweave::engine::Audience;
use zoneweave::{Game, Mode, PlayerId};
use zoneweave_proto::{self as proto, Down, down};
use zoneweave_wire::Ack;
use zoneweave_wire::bout::Feed;

use super::tick::Shown;
use super::{Shard, ShardOutput};
use crate::Count;

/// Each new view costs the whole world, so a client gets one no more often than this.
const LEAST_VIEW_MS: u64 = 250;

impl<G: Game> Shard<G> {
    pub(super) fn handle_feed_ack(&mut self, player: PlayerId, ack: &Ack) {
        let (Some(source), Some(seat)) = (&self.source, self.seats.get_mut(&player)) else {
            return;
        };
        let Some(feed) = seat.feed.as_mut().filter(|feed| feed.view() == ack.view) else { return };
        let ripe = self.world.tick().since(feed.opened()) >= self.info.ticks(LEAST_VIEW_MS);
        if !feed.handle_ack(source, ack) || (ack.reset && ripe) {
            self.counts.bump(Count::ViewReset);
            seat.feed = None;
        }
    }

    pub(super) fn write_feeds(&mut self, events: &[Shown]) {
        let (Some(source), Some(lodge)) = (&self.source, &mut self.lodge) else { return };
        let (tick, mut overflowed) = (self.world.tick(), Vec::new());
        for (player, seat) in &mut self.seats {
            let (dark, had) = (seat.is_dark(self.now_us), seat.feed.is_some());
            let Some(state) = self.players.get(player).filter(|_| had || !dark) else { continue };
            if let Some(leg) = seat.seating.take() {
                self.counts.end(leg, self.now_us);
            }
            let (receipt, view) = (seat.receipt(state), seat.next_view);
            seat.next_view = view.wrapping_add((!had).into());
            let feed =
                seat.feed.get_or_insert_with(|| Box::new(Feed::open(view, source, &self.world)));
            for (id, audience, event) in events {
                // A lockstep client works out the instance's own events for itself.
                let known = had && lodge.recipe.mode == Mode::Lockstep && id.tick == tick;
                if !known && (*audience != Audience::Owner || id.entity == (*player).into()) {
                    feed.show(*id, event);
                }
            }
            let fed = feed.write(source, tick, receipt);
            let bytes =
                fed.datagrams.iter().chain(&fed.posted.bodies).map(|bytes| bytes.len() as u64);
            self.counts.add(Count::SnapshotByte, bytes.sum());
            self.counts.add(Count::Oversized, fed.oversized.into());
            overflowed.extend(fed.overflowed.then_some(*player));
            lodge.unserved.extend((!had && fed.posted.bodies.is_empty()).then_some(*player));
            let frame = proto::Frame {
                tick: tick.0,
                view: feed.view().into(),
                number: fed.number.into(),
                datagrams: fed.datagrams,
                parcels_acked: fed.posted.acked,
                first_parcel: fed.posted.first,
                parcels: fed.posted.bodies,
                standing: state.standing.clone(),
            };
            let (zone, epoch, kind) = (self.zone.0, self.epoch.0, Some(down::Kind::Frame(frame)));
            let down = Down { zone, epoch, player: player.0, session: seat.session, kind };
            self.outputs.push_back(ShardOutput::Down(seat.gateway, down));
        }
        overflowed.into_iter().for_each(|player| self.drop_as_too_slow(player));
    }
}
