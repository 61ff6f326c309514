//! Gives each seated player a view, and a frame of it on every tick.

use zoneweave::{EntityId, Game, PlayerId};
use zoneweave_proto::{self as proto, Down, down};
use zoneweave_replication::Frame;
use zoneweave_wire::Missed;

use super::beside::Beside;
use super::players::Player;
use super::{ZoneMachine, ZoneOutput};
use crate::{Count, MS};

/// A zone that has just started takes about this long to get its ghosts.
const SETTLE_US: u64 = 500 * MS;
/// A player who has just appeared over another zone gets no view for this long, as they are leaving.
const PASSING_US: u64 = 500 * MS;
/// Ghosts' events reach a zone a little late, so the last view may have missed some.
const EVENT_LAG_TICKS: u64 = 8;

impl<G: Game> Player<G> {
    /// What their next view is to make up for, if they have had one before.
    pub(super) fn missed(&self) -> Option<Missed> {
        let (ended, events) = self.carried.clone()?;
        Some(Missed { events, since: ended - EVENT_LAG_TICKS, arrived: self.arrived })
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Ends a player's view, of any mode, and has them carry the events that their client may lack.
    pub(super) fn close_view(&mut self, player: PlayerId) {
        let Some(state) = self.players.get_mut(&player) else { return };
        let view = self.seats.get_mut(&player).map(|seat| (seat.viewer.take(), seat.feed.take()));
        let now = self.world.tick();
        let events = match (view.unwrap_or_default(), &self.source) {
            ((Some(viewer), _), _) => Some(self.replicator.close(viewer, now)),
            ((_, Some(feed)), Some(source)) => Some(feed.close(source, now)),
            (_, Some(source)) => state.missed().map(|m| source.missed_by(player.into(), &m)),
            (_, None) => state.missed().map(|m| self.replicator.missed_by(player.into(), &m)),
        };
        state.carried = Some((now, events.unwrap_or_default()));
    }

    pub(super) fn open_views(&mut self) {
        let public_world = self.world.public_world();
        for (player, seat) in self.seats.iter_mut().filter(|(_, seat)| seat.viewer.is_none()) {
            let id = EntityId::from(*player);
            let (Some(state), Some(slot)) = (self.players.get(player), public_world.slot_of(id))
            else {
                continue;
            };
            let new = state.carried.is_none() && self.now_us - state.admitted_us < PASSING_US;
            if (new && self.world.is_out_of_bounds(id)) || seat.is_dark(self.now_us) {
                continue;
            }
            let viewer = self.replicator.open(public_world, slot, seat.next_view, self.zone);
            (seat.viewer, seat.next_view) = (Some(viewer), seat.next_view.wrapping_add(1));
        }
    }

    /// Gives new views the events from the change of zone. It comes after concealment is settled.
    pub(super) fn catch_up_views(&mut self) {
        for (player, state) in self.players.iter_mut().filter(|(_, state)| state.carried.is_some())
        {
            if let Some(viewer) = self.seats.get(player).and_then(|seat| seat.viewer)
                && let Some(missed) = state.missed()
            {
                state.carried = None;
                self.replicator.catch_up(viewer, self.world.public_world(), &missed);
            }
        }
    }

    pub(super) fn write_frames(&mut self, thin: bool) {
        let (public_world, settled) =
            (self.world.public_world(), self.now_us - self.started_us >= SETTLE_US);
        let (mut unread, mut bytes, mut deferred) = (Vec::new(), 0, 0);
        let mut players = Beside::new(&self.players);
        for (player, seat) in &mut self.seats {
            let (Some(viewer), Some(state)) = (seat.viewer, players.get(player)) else {
                continue;
            };
            // A frame would tell the gateway that the inputs up to this tick are used up.
            if state.is_suspended() {
                continue;
            }
            if let Some(span) = seat.seating.take() {
                self.counts.end(span, self.now_us);
            }
            let input_ack = seat.input_ack(state);
            let budget_bytes = seat.budget(self.now_us, &self.tuning);
            let frame = Frame { input_ack, budget_bytes, thin, settled };
            let view = self.replicator.view(viewer).into();
            let mut out = proto::Frame { tick: public_world.tick().0, view, ..Default::default() };
            let written = self.replicator.write(
                viewer,
                (&self.game, &self.world),
                frame,
                |number, datagram| {
                    if out.datagrams.is_empty() {
                        out.number = number.into();
                    }
                    // Datagrams share one allocation, which is made anew only when it is used up.
                    if self.datagrams.capacity() < datagram.len() {
                        self.datagrams.reserve(datagram.len().max(32 << 10));
                    }
                    self.datagrams.extend_from_slice(datagram);
                    out.datagrams.push(self.datagrams.split().freeze());
                },
            );
            (out.reliables_acked, out.first_reliable) =
                (written.reliable_batch.acked, written.reliable_batch.first);
            (out.reliables, out.instance_status) =
                (written.reliable_batch.bodies, state.instance_status.clone());
            out.arrived = state.arrived.0;
            bytes += out
                .datagrams
                .iter()
                .chain(&out.reliables)
                .map(|bytes| bytes.len() as u64)
                .sum::<u64>();
            deferred += u64::from(written.deferred);
            self.counts.add(Count::Oversized, written.oversized.into());
            self.counts.add(Count::ViewFull, written.crowded_out.into());
            self.counts.add(Count::EventBacklog, written.dropped_events);
            unread.extend(written.unread.then_some(*player));
            let (zone, epoch, kind) = (self.zone.0, self.epoch.0, Some(down::Kind::Frame(out)));
            let down = Down { zone, epoch, player: player.0, session: seat.session, kind };
            self.outputs.push_back(ZoneOutput::Down(seat.gateway, down));
        }
        self.counts.add(Count::SnapshotByte, bytes);
        self.counts.add(Count::Deferred, deferred);
        unread.into_iter().for_each(|player| self.drop_as_too_slow(player));
    }
}
