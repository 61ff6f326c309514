//! Gives each seated player of a rollback or lockstep instance a feed, and a frame of it on every tick.

use zoneweave::{Game, PlayerId};
use zoneweave_engine::{MAX_ENTITY_BYTES, World};
use zoneweave_proto::{self as proto, Down, down};
use zoneweave_replication::SyncSender;
use zoneweave_wire::{Ack, MAX_RELIABLE_BYTES, Missed};

use super::{ZoneMachine, ZoneOutput};
use crate::Count;

/// Each new view costs the whole world, so a client gets one no more often than this.
const MIN_VIEW_MS: u64 = 250;

/// The player whose avatar is why a world is too large to send, if sending them home would help. The
/// others then wait for that, rather than be sent home themselves.
fn oversized_avatar<G: Game>(world: &World<G>) -> Option<PlayerId> {
    let sizes = world
        .instance_members()
        .filter_map(|avatar| Some((avatar.save().len(), avatar.id().player()?)));
    let (bytes, player) = sizes.max()?;
    (MAX_RELIABLE_BYTES / 4..MAX_ENTITY_BYTES / 2).contains(&bytes).then_some(player)
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn handle_feed_ack(&mut self, player: PlayerId, ack: &Ack) {
        let (Some(source), Some(seat)) = (&self.source, self.seats.get_mut(&player)) else {
            return;
        };
        let Some(feed) = &mut seat.feed else { return };
        let ripe = self.world.tick().since(feed.opened()) >= self.info.ticks(MIN_VIEW_MS);
        let given_up = match ack.view.wrapping_sub(feed.view()).cast_signed() {
            0 => !feed.handle_ack(source, ack) || (ack.reset && ripe),
            // The client has gone on to a deposed owner's view, and this one's world will not come again.
            1.. if feed.is_acknowledged() && ripe => {
                seat.next_view = ack.view.wrapping_add(1);
                true
            }
            _ => false,
        };
        if given_up {
            self.counts.bump(Count::ViewReset);
            self.close_view(player);
        }
    }

    pub(super) fn write_feeds(&mut self) {
        let (Some(source), Some(lodge)) = (&self.source, &mut self.lodge) else { return };
        let (tick, mut unread, mut unserved) = (self.world.tick(), Vec::new(), Vec::new());
        let mut is_too_large = false;
        for (player, seat) in &mut self.seats {
            let Some(state) = self.players.get_mut(player) else { continue };
            if seat.feed.is_none() && !seat.is_dark(self.now_us) {
                let missed = state.missed().unwrap_or(Missed { since: tick, ..Missed::default() });
                let view = (seat.next_view, (*player).into());
                if !lodge.has_secrets {
                    seat.feed =
                        SyncSender::open(view, (source, &self.world), &missed).map(Box::new);
                    self.counts.add(Count::Oversized, seat.feed.is_none().into());
                    is_too_large |= seat.feed.is_none();
                }
                match seat.feed {
                    Some(_) => (seat.next_view, state.carried) = (view.0.wrapping_add(1), None),
                    None => unserved.push(*player),
                }
            }
            let (input_ack, budget_bytes) =
                (seat.input_ack(state), seat.budget(self.now_us, &self.tuning));
            let Some(feed) = &mut seat.feed else { continue };
            if let Some(span) = seat.seating.take() {
                self.counts.end(span, self.now_us);
            }
            let fed = feed.write(source, &self.world, (input_ack, budget_bytes));
            let bytes = fed
                .datagrams
                .iter()
                .chain(&fed.reliable_batch.bodies)
                .map(|bytes| bytes.len() as u64);
            self.counts.add(Count::SnapshotByte, bytes.sum());
            self.counts.add(Count::Oversized, fed.oversized.into());
            is_too_large |= fed.oversized > 0;
            self.counts.add(Count::EventBacklog, fed.dropped_events);
            unread.extend(fed.unread.then_some(*player));
            let frame = proto::Frame {
                tick: tick.0,
                view: feed.view().into(),
                number: fed.number.into(),
                datagrams: fed.datagrams,
                reliables_acked: fed.reliable_batch.acked,
                first_reliable: fed.reliable_batch.first,
                reliables: fed.reliable_batch.bodies,
                instance_status: state.instance_status.clone(),
                arrived: state.arrived.0,
            };
            let (zone, epoch, kind) = (self.zone.0, self.epoch.0, Some(down::Kind::Frame(frame)));
            let down = Down { zone, epoch, player: player.0, session: seat.session, kind };
            self.outputs.push_back(ZoneOutput::Down(seat.gateway, down));
        }
        let culprit = is_too_large.then(|| oversized_avatar(&self.world)).flatten();
        lodge.unserved.extend(culprit.map_or(unserved, |player| vec![player]));
        unread.into_iter().for_each(|player| self.drop_as_too_slow(player));
    }
}
