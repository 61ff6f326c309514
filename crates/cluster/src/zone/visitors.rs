//! An instance's players: who gets a slot, when a match starts, and who goes home.

use zoneweave::{Entity, EntityId, Game, Mode, Return, Visit, ZoneId, codec};
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::{DirectoryWrite, EntityRecord, Moved, down, mail};
use zoneweave_wire::{InstanceInfo, InstanceStatus};

use super::ZoneMachine;
use crate::{Count, records};

const MAX_SPECTATORS: usize = 256;
/// Every client has this long to hear of the start.
const COUNTDOWN_MS: u64 = 1000;

impl<G: Game> ZoneMachine<G> {
    fn visits(&self) -> impl Iterator<Item = (EntityId, Visit)> {
        self.world.instance_members().filter_map(|entity| Some((entity.id(), entity.visit()?)))
    }

    /// A player's place here, or why they get none. With no reason, they are to try the name again.
    fn place_for(&self, entity: &Entity<G>) -> Result<Visit, Option<Return>> {
        let lodge = self.lodge.as_ref().filter(|lodge| lodge.phase == Phase::Open).ok_or(None)?;
        let wish = entity.enter_request().filter(|_| self.world.entity(entity.id()).is_none());
        let (mode, start) = (lodge.recipe.mode, self.visits().find_map(|(_, visit)| visit.start));
        let holders = |slot| self.visits().filter(|(_, visit)| visit.slot == slot).count();
        if mode != Mode::State && (G::AVATAR.is_none() || lodge.has_secrets) {
            return Err(Some(Return::Unavailable));
        }
        let slot = match wish.ok_or(Return::Unavailable)?.spectator {
            true if mode == Mode::State => Err(Return::Unavailable)?,
            true if holders(None) >= MAX_SPECTATORS => Err(Return::Full)?,
            true => None,
            false => {
                let mut taken: Vec<_> = self.visits().filter_map(|(_, visit)| visit.slot).collect();
                taken.sort_unstable();
                let free =
                    (0..lodge.recipe.capacity).find(|slot| taken.binary_search(slot).is_err());
                let free = free.ok_or(Return::Full)?;
                Some(start.is_none().then_some(free).ok_or(Return::Started)?)
            }
        };
        Ok(Visit::new(slot, self.world.setting().info.seed(), mode, start))
    }

    /// Takes in a player whom a zone has sent, or sends them back.
    pub(super) fn receive_visitor(
        &mut self,
        (home, number): (ZoneId, u64),
        entity: Option<Entity<G>>,
        entity_record: EntityRecord,
    ) {
        let entity_record = EntityRecord { home: home.0, ..entity_record };
        let Some(mut entity) = entity else {
            return self.send_home(entity_record, Some(Return::Unavailable));
        };
        let (id, visit) = match self.place_for(&entity) {
            Ok(visit) => (entity.id(), visit),
            Err(why) => return self.send_home(entity_record, why),
        };
        self.counts.bump(Count::Handoff);
        let owed = DirectoryWrite {
            from: home.0,
            number,
            player: id.parts().2,
            moves: entity_record.moves,
        };
        self.post.owe(owed, &mut self.journal);
        let middle = self.world.setting().info.layout().bounds().center();
        if visit.mode == Mode::State {
            entity.go_inside(visit, middle);
        } else {
            self.world
                .public_world()
                .hook_monitor()
                .watch(id, || entity.make_avatar(&self.game, visit, middle));
        }
        self.admit(entity, entity_record, visit.slot.is_some());
        if let Some(state) = id.player().and_then(|player| self.players.get_mut(&player)) {
            state.arrived = self.world.tick();
        }
        self.world.mark_dirty(id);
        if let Some(lodge) = self.lodge.as_mut().filter(|_| visit.slot.is_some()) {
            lodge.visited = true;
            self.world.entered(id);
        }
    }

    /// Sends back a player who is not in the world here. It needs no game code, so it cannot fail.
    pub(super) fn send_home(&mut self, mut entity_record: EntityRecord, why: Option<Return>) {
        let (home, moves) = (ZoneId(entity_record.home), entity_record.moves.saturating_add(1));
        if let Some(player) = records::id_from_proto(entity_record.id).player() {
            self.unseat(player, Some(down::Kind::Moved(Moved { zone: home.0, moves })));
        }
        entity_record.turned_away = why.as_ref().map(codec::to_save).unwrap_or_default().into();
        entity_record.moves = moves;
        entity_record.continuity.iter_mut().for_each(|continuity| continuity.events_only = true);
        self.post.send(home, mail::Kind::Handoff(entity_record), &mut self.journal);
    }

    /// Inside a tick of an instance, before its players run.
    pub(super) fn tend_visitors(&mut self) {
        for player in self.lodge.iter_mut().flat_map(|lodge| std::mem::take(&mut lodge.unserved)) {
            self.world.dismiss(player.into(), Return::Unavailable);
        }
        let Some(lodge) = &mut self.lodge else { return };
        let is_whole = |player: &Entity<G>| self.world.entity_outside(player.id()).is_none();
        lodge.has_secrets |= self.source.is_some() && self.world.instance_members().any(is_whole);
        let Some(lodge) = &self.lodge else { return };
        let is_present = |(id, visit): &(EntityId, Visit)| {
            let state = id.player().and_then(|player| self.players.get(&player));
            let staying = self.world.entity(*id).is_some_and(|entity| !entity.is_leaving());
            visit.slot.is_some() && staying && state.is_some_and(|state| state.inputs.is_active())
        };
        if lodge.recipe.is_match
            && self.visits().all(|(_, visit)| visit.start.is_none())
            && self.visits().filter(is_present).count() == lodge.recipe.capacity as usize
        {
            self.world.schedule(self.world.tick() + self.info.ticks(COUNTDOWN_MS));
        }
        self.world.start_if_due();
        let (zone, tick, (map_hash, whole_fingerprint)) =
            (self.zone, self.world.tick(), lodge.build);
        let (kind, size_m, over) =
            (lodge.recipe.kind, lodge.recipe.size_m, lodge.phase != Phase::Open);
        for (id, visit) in self.visits().collect::<Vec<_>>() {
            let Some(player) = id.player() else { continue };
            let Some(state) = self.players.get_mut(&player) else { continue };
            let inside = InstanceInfo { zone, kind, size_m, map_hash, whole_fingerprint, visit };
            state.instance_status = InstanceStatus::Inside(inside).to_bytes();
            if visit.slot.is_none() {
                // Their client steers its clock by what becomes of its inputs.
                let queue = self.seats.get_mut(&player).map(|seat| &mut seat.inputs);
                let choose = || state.inputs.choose(&self.game, tick, queue);
                self.world.public_world().hook_monitor().watch(id, choose);
            }
            if over {
                self.world.dismiss(id, Return::Left);
            }
        }
    }

    /// The players who are to go back, each with the zone that they came from.
    pub(super) fn homeward(&self) -> impl Iterator<Item = (EntityId, ZoneId)> {
        let leaving =
            self.world.instance_members().filter(|entity| entity.is_leaving()).map(Entity::id);
        leaving.map(|id| (id, ZoneId(self.passports.get(&id).map_or(0, |passport| passport.home))))
    }
}
