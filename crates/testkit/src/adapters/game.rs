//! One build of a game, and what stands in for the outside services that it calls.

use std::any::Any;
use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Call, Game, WorldInfo, ZoneId, codec};
use zoneweave_client::{Client, LoadMode};
use zoneweave_cluster::{
    Ending, MapVerdict, Start, Tuning, WorldSpec, ZoneMachine, ZoneMaps, load_grown_map,
};
use zoneweave_connection::Transport;
use zoneweave_engine::SaveRank;
use zoneweave_sim::game::{AnyClient, AnyGame, AnyZone, CallAttempt};

use super::{ClientAdapter, OWN_TYPES, ZoneAdapter};
use crate::Plan;

/// How long the game's own `serve` is taken to last.
const SERVE_TIME: Duration = Duration::from_millis(50);

/// Says how long an attempt at a call takes, and gives its answer unless it fails.
type Service<Mail> = Box<dyn FnMut(Call, Mail) -> (Duration, Option<Mail>)>;

pub struct GameAdapter<G: Game> {
    game: Arc<G>,
    /// The map at each size that the world has grown to.
    grown: RefCell<Vec<(WorldInfo, Arc<G>)>>,
    plan: Plan,
    /// A test's stand-in for [`Game::serve`].
    service: Option<Service<G::Mail>>,
}

impl<G: Game> GameAdapter<G> {
    pub fn new(game: Arc<G>, plan: Plan) -> Self {
        GameAdapter { game, grown: RefCell::default(), plan, service: None }
    }

    /// The map of the world at a size.
    pub fn game_at(&self, world: &WorldInfo) -> Arc<G> {
        if world.grown_zones() == 0 {
            return self.game.clone();
        }
        let mut grown = self.grown.borrow_mut();
        if let Some((_, game)) = grown.iter().find(|(known, _)| known == world) {
            return game.clone();
        }
        let game = self.plan.load::<G>(world);
        grown.push((*world, game.clone()));
        game
    }

    /// The loaded game, if this is that build.
    pub fn game_of(build: &dyn AnyGame) -> Option<Arc<G>> {
        Some((build as &dyn Any).downcast_ref::<Self>()?.game.clone())
    }

    pub fn of_mut(game: &mut dyn AnyGame) -> &mut Self {
        (game as &mut dyn Any).downcast_mut().expect(OWN_TYPES)
    }

    pub fn set_service(&mut self, service: Service<G::Mail>) {
        self.service = Some(service);
    }

    fn serve(&mut self, call: Call, request: G::Mail) -> (Duration, Option<G::Mail>) {
        if let Some(service) = &mut self.service {
            return service(call, request);
        }
        match pin!(self.game.serve(call, request)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => (SERVE_TIME, answer.ok()),
            Poll::Pending => {
                panic!("`serve` waits for something, so the test needs `Cluster::serve_with`")
            }
        }
    }
}

impl<G: Game> AnyGame for GameAdapter<G> {
    fn save_rank(&self) -> SaveRank {
        SaveRank::of::<G>()
    }

    fn named_kinds(&self) -> &'static [&'static str] {
        G::NAMED_KINDS
    }

    fn content_version(&self) -> u32 {
        G::CONTENT_VERSION
    }

    fn active_zones(&self, spec: &WorldSpec, zones: &[ZoneId]) -> Vec<ZoneId> {
        zoneweave_cluster::active_zones(&self.game_at(&spec.info), spec, zones)
    }

    fn load_zone(
        &self,
        spec: &WorldSpec,
        tuning: Tuning,
        start: Start,
        now_us: u64,
    ) -> Result<Box<dyn AnyZone>, Ending> {
        let maps = ZoneMaps::load(self.game_at(&spec.info), &self.plan.content, spec, &start);
        let mut machine = ZoneMachine::load(maps, spec, tuning, start, now_us)?;
        machine.set_stopwatch(zoneweave_sim::internals::spent_ns);
        Ok(Box::new(ZoneAdapter(machine, self.plan.content.clone())))
    }

    fn load_grown_map(&self, old: &WorldInfo, new: &WorldInfo) -> MapVerdict {
        load_grown_map(&*self.game_at(old), old.layout().bounds(), &self.plan.content, new).1
    }

    fn new_client(&self, transport: Box<dyn Transport>, token: String) -> Box<dyn AnyClient> {
        let Plan { content, client_content, client_load_time, .. } = &self.plan;
        let client = Client::<G>::over(transport, token)
            .with_content(client_content.as_ref().unwrap_or(content).clone())
            .with_load_mode(LoadMode::InPoll(*client_load_time));
        Box::new(ClientAdapter::new(client))
    }

    fn serve_next_call(&mut self, zone: &mut dyn AnyZone) -> Option<CallAttempt> {
        let (id, call, request) = ZoneAdapter::<G>::machine_mut(zone).poll_call()?;
        let (duration, answer) = self.serve(call, request);
        Some(CallAttempt { id, duration, answer: answer.as_ref().map(codec::to_save) })
    }
}
