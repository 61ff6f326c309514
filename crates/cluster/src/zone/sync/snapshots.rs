//! Snapshot sync: each client is sent deltas of the entities in its AOI. A view is a viewer of the
//! [`Replicator`].

use bytes::{Bytes, BytesMut};
use zoneweave::{EntityId, Game};
use zoneweave_replication::{Frame, Replicator};
use zoneweave_wire::DisconnectReason;

use super::{SyncDeps, add_reliables, drop_as_too_slow};
use crate::zone::merge_join::MergeJoin;
use crate::zone::sessions::ViewId;
use crate::{Count, MS};

/// A zone that has just started takes about this long to get its ghosts.
const SETTLE_US: u64 = 500 * MS;
/// A player who has just appeared over another zone gets no view for this long, since they are leaving.
const PASSING_US: u64 = 500 * MS;
const DATAGRAM_BLOCK_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Snapshots {
    /// Datagrams are cut from one allocation, which is made anew only when it is used up.
    datagrams: BytesMut,
}

/// Opens a view for each session that has none, and whose player is visible here.
pub fn open_views<G: Game>(replicator: &mut Replicator<G>, deps: &mut SyncDeps<'_, G>) {
    let (world, now_us) = (deps.world.engine(), deps.cx.now_us());
    for (&id, session) in deps.sessions.iter_mut() {
        if session.view().is_none()
            && !session.is_silent(now_us)
            && let Some(player) = deps.table.player(id)
            && let Some(slot) = world.public_world().slot_of(id.into())
        {
            let is_new = !player.carries_events() && now_us - player.admitted_us() < PASSING_US;
            if !(is_new && world.is_out_of_bounds(EntityId::from(id))) {
                let (number, version) = (session.next_view_number(), session.link().version());
                let viewer =
                    replicator.open(world.public_world(), slot, number, deps.cx.zone, version);
                session.set_view(ViewId(viewer));
            }
        }
    }
}

/// Gives new views the events that their players carry. Concealment must be settled first.
pub fn catch_up_views<G: Game>(replicator: &mut Replicator<G>, deps: &mut SyncDeps<'_, G>) {
    for (&id, player) in deps.table.players_mut() {
        if player.carries_events()
            && let Some(session) = deps.sessions.get(id)
            && let Some(view) = session.view()
            && let Some(missed) = player.missed()
        {
            player.take_carried_events();
            replicator.catch_up(view.0, deps.world.engine().public_world(), &missed);
        }
    }
}

impl Snapshots {
    pub fn write_frames<G: Game>(
        &mut self,
        replicator: &mut Replicator<G>,
        thin: bool,
        deps: &mut SyncDeps<'_, G>,
    ) {
        let SyncDeps { cx, world, sessions, inputs, table } = deps;
        let (game, world) = (world.game(), world.engine());
        let settled = cx.now_us() - cx.started_us >= SETTLE_US;
        let (mut too_slow, mut too_old, mut bytes, mut deferred) = (Vec::new(), Vec::new(), 0, 0);
        let mut players = MergeJoin::new(table.players());
        for (id, session) in sessions.iter_mut() {
            let (Some(ViewId(viewer)), Some(player)) = (session.view(), players.get(id)) else {
                continue;
            };
            // A frame would tell the gateway that the inputs up to this tick are used up.
            if player.is_suspended() {
                continue;
            }
            session.end_attach_span(cx);
            let input_ack = inputs.take_ack(session, player.inputs());
            let terms = Frame { input_ack, budget_bytes: session.budget_bytes(cx), thin, settled };
            let mut frame = player.empty_frame(world.tick(), replicator.view(viewer));
            let written = replicator.write(viewer, game, world, terms, |number, datagram| {
                if frame.datagrams.is_empty() {
                    frame.number = number.into();
                }
                frame.datagrams.push(self.copy(datagram));
            });
            if written.lacks_own_form {
                too_old.push(*id);
                continue;
            }
            add_reliables(&mut frame, written.reliable_batch);
            bytes += session.send_frame(frame, cx);
            deferred += u64::from(written.deferred);
            cx.counts.add(Count::Oversized, written.oversized.into());
            cx.counts.add(Count::ViewFull, written.crowded_out.into());
            cx.counts.add(Count::EventBacklog, written.dropped_events);
            if written.unread {
                too_slow.push(*id);
            }
        }
        cx.counts.add(Count::SnapshotByte, bytes);
        cx.counts.add(Count::Deferred, deferred);
        drop_as_too_slow(too_slow, sessions, cx);
        for player in too_old {
            sessions.refuse(player, DisconnectReason::UpdateRequired, cx);
        }
    }

    #[inline]
    fn copy(&mut self, datagram: &[u8]) -> Bytes {
        if self.datagrams.capacity() < datagram.len() {
            self.datagrams.reserve(datagram.len().max(DATAGRAM_BLOCK_BYTES));
        }
        self.datagrams.extend_from_slice(datagram);
        self.datagrams.split().freeze()
    }
}
