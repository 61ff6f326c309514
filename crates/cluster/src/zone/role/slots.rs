//! An instance's players: who gets a slot, when a match starts, and who is sent home.
//!
//! Each member's slot is in their entity's `Visit`, so the world is the only record of which are taken.

use zoneweave::internal::{EntityIdExt, InstanceExt, VisitExt};
use zoneweave::{Instance, Mode, PlayerId, Return, Visit, ZoneId, codec};
use zoneweave_proto::{DirectoryWrite, EntityRecord, mail};
use zoneweave_wire::{InstanceInfo, InstanceStatus};

use super::recipe::InstanceRecipe;
use crate::zone::context::Context;
use crate::zone::mail::Arrival;
use crate::zone::residents::{ResidentDeps, ResidentTable, Residents};
use crate::zone::world::{AnyEntity, AnyWorld, Member};
use crate::{Count, records};

const MAX_SPECTATORS: usize = 256;
/// Every client has this long to hear of a match's start.
const COUNTDOWN_MS: u64 = 1000;

pub struct Slots {
    loaded: InstanceRecipe,
    /// A player has had a slot.
    visited: bool,
    /// The instance is of full sync, and was stored with a player in it as themselves, not as an avatar.
    /// Their hidden state is in the shared world, so no client is sent that world.
    has_secrets: bool,
    /// The players to whom the world cannot be sent.
    unserved: Vec<PlayerId>,
    /// Some member's client has yet to be given its instance status, or that has changed.
    has_news: bool,
}

impl Slots {
    pub fn new(loaded: InstanceRecipe) -> Slots {
        Slots { loaded, visited: false, has_secrets: false, unserved: Vec::new(), has_news: true }
    }

    pub fn restore(&mut self, visited: bool) {
        self.visited = visited;
    }

    pub fn recipe(&self) -> &Instance {
        &self.loaded.recipe
    }

    pub fn visited(&self) -> bool {
        self.visited
    }

    pub fn has_secrets(&self) -> bool {
        self.has_secrets
    }

    pub fn any_taken(world: &dyn AnyWorld) -> bool {
        world.members().iter().any(has_slot)
    }

    pub fn note_unserved(&mut self, players: Vec<PlayerId>) {
        self.unserved.extend(players);
    }

    /// Takes in a player whom a zone has sent, or sends them back. An instance that is not `open` gives
    /// no reason, so the player tries its name again.
    pub fn receive(
        &mut self,
        arrival: Arrival,
        open: bool,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) {
        let Arrival { from: home, number, entity, record } = arrival;
        let record = EntityRecord { home: home.0, ..record };
        let Some(mut entity) = entity else {
            return send_home(record, Some(Return::Unavailable), deps);
        };
        if !open {
            return send_home(record, None, deps);
        }
        if residents.is_blamed(entity.id()) {
            return send_home(record, Some(Return::Unavailable), deps);
        }
        let (id, visit) = match self.assign(&*entity, deps.world, deps.cx) {
            Ok(visit) => (entity.id(), visit),
            Err(why) => return send_home(record, Some(why), deps),
        };
        deps.cx.counts.bump(Count::Handoff);
        let write =
            DirectoryWrite { from: home.0, number, player: id.parts().2, moves: record.moves };
        deps.mail.write_directory(write, deps.journal);
        let middle = deps.world.setting().info.layout().bounds().center();
        if visit.mode == Mode::State {
            entity.prepare_to_enter(visit, middle);
        } else {
            deps.world.make_avatar(&mut *entity, visit, middle);
        }
        residents.admit(entity, record, visit.slot.is_some(), deps);
        if let Some(player) =
            id.player().and_then(|player| residents.table_mut().player_mut(player))
        {
            player.note_map_change(deps.world.tick());
        }
        deps.world.mark_dirty(id);
        self.has_news = true;
        if visit.slot.is_some() {
            self.visited = true;
            deps.world.entered(id);
        }
    }

    /// Gives a player the lowest free slot, or a spectator's place, or the reason why they get neither.
    fn assign(
        &self,
        entity: &dyn AnyEntity,
        world: &dyn AnyWorld,
        cx: &Context,
    ) -> Result<Visit, Return> {
        let mode = self.recipe().mode;
        let can_be_shared = mode == Mode::State || (cx.build.has_avatars && !self.has_secrets);
        let request =
            entity.enter_request().filter(|_| can_be_shared && !world.contains(entity.id()));
        let visits: Vec<_> = world.members().iter().filter_map(|member| member.visit).collect();
        let start = visits.iter().find_map(|visit| visit.start);
        let mut taken: Vec<_> = visits.iter().filter_map(|visit| visit.slot).collect();
        let slot = match request.ok_or(Return::Unavailable)?.spectator {
            true if mode == Mode::State => return Err(Return::Unavailable),
            true if visits.len() - taken.len() >= MAX_SPECTATORS => return Err(Return::Full),
            true => None,
            false => {
                taken.sort_unstable();
                let free =
                    (0..self.recipe().capacity).find(|slot| taken.binary_search(slot).is_err());
                let free = free.ok_or(Return::Full)?;
                if start.is_some() {
                    return Err(Return::Started);
                }
                Some(free)
            }
        };
        Ok(Visit::new(slot, world.setting().info.seed(), mode, start))
    }

    /// Starts a match once it is full, and keeps each client's status up to date. With a `dismissal`,
    /// every member is sent home, unless they are switching to another instance. Returns the spectators.
    pub fn update(
        &mut self,
        dismissal: Option<Return>,
        table: &mut ResidentTable,
        world: &mut dyn AnyWorld,
        cx: &Context,
    ) -> Vec<PlayerId> {
        for player in std::mem::take(&mut self.unserved) {
            world.dismiss(player.into(), Return::Unavailable);
        }
        self.has_secrets |= self.recipe().mode != Mode::State && world.has_member_without_avatar();
        if self.recipe().is_match && self.is_ready_to_start(&world.members(), table) {
            world.schedule(world.tick() + cx.info.ticks(COUNTDOWN_MS));
            self.has_news = true;
        }
        world.start_if_due();
        let (mut spectators, has_news) = (Vec::new(), std::mem::take(&mut self.has_news));
        for Member { id, visit, .. } in world.members() {
            let (Some(player_id), Some(visit)) = (id.player(), visit) else { continue };
            let Some(player) = table.player_mut(player_id) else { continue };
            if has_news {
                player.set_instance_status(self.status(visit, cx));
            }
            if visit.slot.is_none() {
                spectators.push(player_id);
            }
            if let Some(why) = dismissal
                && world.entity(id).is_some_and(|member| member.enter_request().is_none())
            {
                world.dismiss(id, why);
            }
        }
        spectators
    }

    fn status(&self, visit: Visit, cx: &Context) -> InstanceStatus {
        InstanceStatus::Inside(InstanceInfo {
            zone: cx.zone,
            kind: self.recipe().kind,
            size_m: self.recipe().size_m,
            map_hash: self.loaded.map_hash.unwrap_or(0),
            whole_fingerprint: self.loaded.whole_fingerprint,
            visit,
            data: self.recipe().saved_data().to_vec(),
        })
    }

    /// Whether no start is set, and every slot has a player whose client has the map and is sending
    /// inputs. Those that it sent from the last map come with the player, so inputs alone show nothing.
    fn is_ready_to_start(&self, members: &[Member], table: &ResidentTable) -> bool {
        let is_playing = |member: &&Member| {
            let player = member.id.player().and_then(|player| table.player(player));
            has_slot(member)
                && !member.is_leaving
                && player.is_some_and(|player| player.has_map() && player.inputs().is_active())
        };
        members.iter().filter_map(|member| member.visit).all(|visit| visit.start.is_none())
            && members.iter().filter(is_playing).count() == self.recipe().capacity as usize
    }
}

fn has_slot(member: &Member) -> bool {
    member.visit.is_some_and(|visit| visit.slot.is_some())
}

/// Sends back a player who is not in the world here. It runs no game code, so it cannot fail.
pub fn send_home(mut record: EntityRecord, why: Option<Return>, deps: &mut ResidentDeps<'_>) {
    let home = ZoneId(record.home);
    record.moves = record.moves.saturating_add(1);
    if let Some(player) = records::id_from_proto(record.id).player() {
        deps.sessions.redirect(player, home, record.moves, deps.cx);
    }
    if let Some(why) = why {
        record.entry_refusal = codec::to_save(&why).into();
    }
    if let Some(continuity) = &mut record.continuity {
        continuity.events_only = true;
    }
    deps.mail.send(home, mail::Kind::Handoff(record), deps.cx, deps.journal);
}
