//! The life of a shard that is an instance.
//!
//! It is *open* until its last player leaves or it is lost. Then it is *over*: it frees its name, and
//! sends home whoever is in it or comes. With nothing left in it, it is *closing*: it takes no more
//! mail, and says farewell to each zone that it has dealt with. When all have acknowledged that, the
//! store deletes it.

use std::panic::catch_unwind;
use std::sync::Arc;

use zoneweave::{Entity, Game, Instance, Layout, Mode, PlayerId, Rng, ZoneId};
use zoneweave_engine::Setting;
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::{InstanceHead, mail};
use zoneweave_store::{Answer, RECIPE, Request};
use zoneweave_wire::full_sync;

use super::saving::Stop;
use super::{Call, Ending, ZoneMachine};
use crate::{Count, MS, Start, WorldSpec, records};

/// Enough for a player to make up a second of ticks, and to look back from the first of those.
const MATCH_HISTORY_MS: u64 = 1500;
const RETRY_US: u64 = 200 * MS;

/// What an instance has that a zone of the grid does not.
pub struct Lodge {
    pub recipe: Instance,
    pub phase: Phase,
    pub visited: bool,
    /// Of its map, and of all the game's types.
    pub build: (u64, u64),
    /// Its map did not load, or the game has panicked in it.
    troubled: bool,
    /// When to ask the store to delete it, or `None` while that is being asked.
    close_us: Option<u64>,
    /// The same for freeing its name, until that is done.
    free_us: Option<u64>,
    /// It is of rollback or lockstep, and was stored with a player in it whole, not as an avatar. No
    /// client is sent any of it.
    pub has_secrets: bool,
    /// Players to whom it cannot be sent.
    pub unserved: Vec<PlayerId>,
}

impl Lodge {
    /// Reads an instance's recipe, fits the setting to it, and replaces the world's map with its own.
    pub fn load<G: Game>(
        (start, spec): (&Start, &WorldSpec),
        setting: &mut Setting,
        game: &mut Arc<G>,
    ) -> Result<Lodge, Ending> {
        let found = start.snapshot.records.iter().find(|(key, _)| key == RECIPE);
        let unreadable = |why| {
            Ending::Unreadable(format!("instance {} cannot read its recipe: {why}", start.zone))
        };
        let recipe = records::read_recipe(&found.ok_or(Ending::Closed)?.1).map_err(unreadable)?;
        let number = start.zone.0.into();
        let seed = recipe
            .seed
            .unwrap_or_else(|| Rng::of(&[spec.info.seed(), spec.made_unix_ms, number]).bits());
        let info = spec.info.of_instance(recipe.kind, seed, recipe.size_m);
        setting.info = info.map_err(|why| unreadable(why.to_string()))?;
        if recipe.mode != Mode::State {
            // Its clients learn this, so it must tell them nothing of the world's.
            setting.salt = Rng::of(&[seed, number]).bits();
            setting.history_ticks = spec.info.ticks(MATCH_HISTORY_MS);
        }
        if recipe.mode == Mode::Rollback {
            // Its clients draw the present.
            setting.rewind = 0;
        }
        let info = setting.info;
        let loaded =
            catch_unwind(|| G::load(&info).ok().map(|game| (game.map_hash(), game))).ok().flatten();
        let troubled = start.troubled || loaded.is_none();
        let map_hash = loaded.map_or(0, |(map_hash, own)| {
            *game = Arc::new(own);
            map_hash
        });
        let (phase, build) = (Phase::Open, (map_hash, full_sync::fingerprint::<G>()));
        Ok(Lodge {
            recipe,
            phase,
            visited: false,
            build,
            troubled,
            close_us: Some(0),
            free_us: Some(0),
            has_secrets: false,
            unserved: Vec::new(),
        })
    }

    /// Goes on from the last commit, and says whether the instance has thereby been lost.
    pub fn restore(&mut self, head: InstanceHead) -> bool {
        let lost = head.phase() == Phase::Open && (self.troubled || (head.visited && !head.whole));
        (self.phase, self.visited) = (if lost { Phase::Over } else { head.phase() }, head.visited);
        lost
    }

    /// If so, the deletion may overtake a commit, which is then refused.
    pub fn is_being_deleted(&self) -> bool {
        self.close_us.is_none()
    }

    pub fn head(&self, whole: bool) -> InstanceHead {
        InstanceHead { phase: self.phase.into(), visited: self.visited, whole }
    }
}

/// The zone of the grid through which an instance deals with others, and which knows the way to its
/// entities once it has closed. Two instances never deal with each other, as each could be waiting for
/// the other to acknowledge its farewell.
pub fn relay_of(instance: ZoneId, grid: Layout) -> ZoneId {
    let mut rng = Rng::new(instance.0.into());
    ZoneId::at(rng.below(grid.columns()), rng.below(grid.rows()))
}

impl<G: Game> ZoneMachine<G> {
    /// Where an instance stands. A zone of the grid is always open.
    pub(super) fn phase(&self) -> Phase {
        self.lodge.as_ref().map_or(Phase::Open, |lodge| lodge.phase)
    }

    pub(super) fn relay_zone(&self) -> ZoneId {
        relay_of(self.zone, self.info.layout())
    }

    /// Comes after each tick of an instance.
    pub(super) fn wind_down(&mut self) {
        let is_playing =
            |entity: &Entity<G>| entity.visit().is_some_and(|visit| visit.slot.is_some());
        if self.doors.open_instances.is_gone(self.zone) {
            // Its own request did that, or else another node that had taken it over.
            let own = self.lodge.as_ref().is_some_and(Lodge::is_being_deleted);
            self.counts.add(Count::InstanceClosed, own.into());
            return self.end(Ending::Closed);
        }
        self.free_name();
        if self.phase() == Phase::Over {
            self.pass_calls_on();
        }
        let Some(lodge) = &mut self.lodge else { return };
        let waited = self.now_us - self.started_us > lodge.recipe.timeout_ms * MS;
        match lodge.phase {
            Phase::Open
                if (lodge.visited || waited) && !self.world.instance_members().any(is_playing) =>
            {
                lodge.phase = Phase::Over;
                self.journal.hurry();
            }
            Phase::Over if self.players.is_empty() && self.world.entities().next().is_some() => {
                self.clear_out()
            }
            Phase::Over
                if self.players.is_empty()
                    && self.world.queue().is_empty()
                    && self.letters.len() + self.calls.len() == 0 =>
            {
                lodge.phase = Phase::Closing;
                self.journal.hurry();
                for (zone, received) in self.post.close_inboxes() {
                    self.post.send(zone, mail::Kind::CloseNotice(received), &mut self.journal);
                }
            }
            Phase::Closing
                if self.post.len() == 0
                    && self.recorder.is_none()
                    && lodge.close_us.is_some_and(|due_us| due_us <= self.now_us) =>
            {
                lodge.close_us = None;
                let name = lodge.recipe.name.clone();
                self.ask(Call::Close, Request::CloseInstance(self.zone, self.epoch, name));
            }
            _ => {}
        }
    }

    /// Closing can take long, if a zone is down or an outside call is slow, and the name is not to wait.
    fn free_name(&mut self) {
        let Some(lodge) = self.lodge.as_mut().filter(|lodge| lodge.phase != Phase::Open) else {
            return;
        };
        if lodge.free_us.take_if(|due_us| *due_us <= self.now_us).is_some() {
            let name = lodge.recipe.name.clone();
            self.ask(Call::FreeName, Request::FreeName(self.zone, self.epoch, name));
        }
    }

    pub(super) fn name_freed(&mut self, answer: Answer) {
        if let Some(lodge) = &mut self.lodge {
            lodge.free_us = answer.is_err().then_some(self.now_us + RETRY_US);
        }
    }

    pub(super) fn closed(&mut self, answer: Answer) {
        if answer.is_ok() {
            self.counts.add(Count::InstanceClosed, (self.stop != Stop::Ended).into());
            self.end(Ending::Closed);
        } else if let Some(lodge) = &mut self.lodge {
            lodge.close_us = Some(self.now_us + RETRY_US);
        }
    }
}
