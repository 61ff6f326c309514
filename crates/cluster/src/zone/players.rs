//! The players whose bodies are in a zone: running them, letting them linger, and putting them to
//! rest.

use bytes::Bytes;
use zoneweave::{EntityId, Game, PlayerId, Return, Tick};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{CommandCursor, Continuity, EntityRecord, IdempotencyRecord, down};
use zoneweave_replication::trim_carried;
use zoneweave_wire::DisconnectReason;

use super::ZoneMachine;
use super::beside::Beside;
use super::handoff::CATCH_UP_MS;
use super::inputs::InputState;
use crate::records::Key;
use crate::{Count, MS, SECOND, Tuning};

/// How long an arriving player stands still for their gateway to bring their inputs.
const AWAIT_SEAT_US: u64 = 400 * MS;
/// However short the linger time, a silent client has this long to be heard again.
const MIN_LINGER_US: u64 = 2 * SECOND;
/// The most ticks that a player makes up: those of the way here, and of the wait for a seat.
const MAX_MADE_UP_MS: u64 = 2 * CATCH_UP_MS;

pub struct Player<G: Game> {
    /// The highest session that has attached.
    pub session: u64,
    pub cursor: CommandCursor,
    pub idempotency_records: Vec<IdempotencyRecord>,
    /// The highest session when they were last kicked.
    pub kicked: u64,
    pub inputs: InputState<G>,
    pub rest_us: u64,
    pub admitted_us: u64,
    /// Until then, they wait for a seat so as to make up the ticks that they missed.
    await_seat_us: Option<u64>,
    /// Their inputs are being left for the zone that they stand in.
    suspended: bool,
    /// For the first view here: the tick that the last view ended with, and its unacknowledged events.
    pub carried: Option<(Tick, Vec<Bytes>)>,
    /// The tick at which they came here from another map, or 0.
    pub arrived: Tick,
    /// Goes with each of their frames.
    pub instance_status: Bytes,
}

impl<G: Game> Player<G> {
    /// `recent` says that they were last moved, at `stepped`, only a moment ago.
    pub fn new(
        (now_us, tuning, fingerprint): (u64, &Tuning, u64),
        entity_record: EntityRecord,
        stepped: Tick,
        recent: bool,
    ) -> Self {
        let continuity = entity_record.continuity.filter(|c| c.fingerprint == fingerprint);
        let seamless = continuity.as_ref().filter(|c| recent && !c.events_only);
        let mut player = Player {
            session: entity_record.session,
            cursor: entity_record.commands.unwrap_or_default(),
            idempotency_records: entity_record.idempotency_records,
            kicked: entity_record.kicked,
            inputs: InputState::new(stepped, seamless),
            rest_us: 0,
            admitted_us: now_us,
            await_seat_us: seamless.map(|_| now_us + AWAIT_SEAT_US),
            suspended: false,
            carried: continuity.map(|continuity| (stepped, continuity.events)),
            arrived: Tick(0),
            instance_status: entity_record.instance_status,
        };
        player.heard(now_us, tuning);
        player
    }

    pub fn heard(&mut self, now_us: u64, tuning: &Tuning) {
        self.rest_us =
            now_us.saturating_add(tuning.linger_ms.saturating_mul(MS).max(MIN_LINGER_US));
    }

    pub fn is_catching_up(&self) -> bool {
        self.await_seat_us.is_some()
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Gives every player their commands and one input, or one for each tick that they are behind.
    pub(super) fn run_players(&mut self) {
        self.settle_seats();
        self.run_commands();
        let now = self.world.tick();
        let earliest = now - self.info.ticks(MAX_MADE_UP_MS);
        let (mut inputs, mut missed, mut seats) = (0, 0, Beside::new(&mut self.seats));
        for (player, state) in &mut self.players {
            let (id, mut seat) = (EntityId::from(*player), seats.get(player));
            let waiting = state.await_seat_us.is_some_and(|until_us| self.now_us < until_us);
            if self.world.public_world().slot_of(id).is_none() {
                state.await_seat_us = None;
                continue;
            }
            if waiting && seat.is_none() {
                continue;
            }
            let behind = state.await_seat_us.take().is_some() || state.suspended;
            let behind = behind.then(|| self.world.entity(id)).flatten();
            let first = behind.map_or(now, |entity| earliest.max(entity.stepped() + 1));
            for tick in (first.0..=now.0).map(Tick) {
                state.suspended = self.world.is_suspended(id);
                if state.suspended {
                    break;
                }
                let queue = seat.as_mut().map(|seat| &mut seat.inputs);
                let choose = || state.inputs.choose(&self.game, tick, queue);
                let chosen = self.world.public_world().hook_monitor().watch(id, choose);
                if seat.is_some() && state.inputs.is_active() {
                    (inputs, missed) = (inputs + 1, missed + u64::from(chosen.seen.is_none()));
                }
                self.world.input(id, tick, &chosen.input, chosen.seen);
            }
        }
        self.counts.add(Count::Input, inputs);
        self.counts.add(Count::InputMissed, missed);
    }

    /// Tells the game of the players whose linger time is over, and returns them. Nobody rests in an
    /// instance, which sends them home instead.
    pub(super) fn dismiss_lingerers(&mut self) -> Vec<PlayerId> {
        let over = self.players.iter().filter(|(_, state)| state.rest_us <= self.now_us);
        let over = over.map(|(player, _)| *player);
        let over: Vec<_> =
            over.filter(|player| !self.world.is_suspended((*player).into())).collect();
        if self.lodge.is_some() {
            over.into_iter().for_each(|player| self.world.dismiss(player.into(), Return::Silent));
            return Vec::new();
        }
        over.iter().for_each(|player| self.world.left((*player).into()));
        over
    }

    /// Moves a player out of the world and into a cold record.
    pub(super) fn rest(&mut self, player: PlayerId) {
        self.unseat(player, Some(down::Kind::NotAttached(true)));
        if let Some(entity_record) = self.release(player.into(), false) {
            self.journal.put(Key::Resting(player), Kind::Resting(entity_record));
        }
    }

    pub(super) fn drop_as_too_slow(&mut self, player: PlayerId) {
        self.counts.bump(Count::ReliableBacklog);
        self.refuse(player, DisconnectReason::TooSlow);
    }

    /// Ends a player's view, and returns what the next zone needs in order to go on seamlessly.
    pub(super) fn continuity(&mut self, player: PlayerId) -> Option<Continuity> {
        let events_only = !self.is_online(player);
        if events_only && self.players.get(&player)?.carried.is_none() {
            return None;
        }
        self.close_view(player);
        let state = self.players.get_mut(&player)?;
        let mut events = state.carried.take()?.1;
        let dropped = trim_carried(&mut events, player.into(), self.world.tick());
        self.counts.add(Count::EventBacklog, dropped);
        state.carried = Some((self.world.tick(), events.clone()));
        Some(Continuity { events_only, ..state.inputs.continuity(self.build.0, events) })
    }
}
