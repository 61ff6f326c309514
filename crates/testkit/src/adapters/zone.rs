//! One zone's machine.

use std::any::Any;

use zoneweave::{Content, EntityId, Game, Side, codec};
use zoneweave_cluster::{
    AdminRequestId, CallId, Clock, Counts, GatewayId, OpenInstances, ZoneMachine, ZoneOutput,
    ZoneStoreCall,
};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::{AdminRequest, Outcome, Peer, Up};
use zoneweave_sim::game::AnyZone;
use zoneweave_store::Answer;

use super::OWN_TYPES;

pub struct ZoneAdapter<G: Game>(pub(super) ZoneMachine<G>, pub(super) Content);

impl<G: Game> ZoneAdapter<G> {
    /// `None` if the zone runs another build.
    pub fn machine(zone: &dyn AnyZone) -> Option<&ZoneMachine<G>> {
        Some(&(zone as &dyn Any).downcast_ref::<Self>()?.0)
    }

    pub fn machine_mut(zone: &mut dyn AnyZone) -> &mut ZoneMachine<G> {
        &mut (zone as &mut dyn Any).downcast_mut::<Self>().expect(OWN_TYPES).0
    }
}

impl<G: Game> AnyZone for ZoneAdapter<G> {
    fn handle_timer(
        &mut self,
        now_us: u64,
        tick_us: u64,
        instances: &OpenInstances,
        clock: Clock,
    ) -> u64 {
        self.0.handle_open_instances(instances);
        self.0.handle_clock(clock);
        if self.0.handle_time(now_us) {
            self.0.handle_tick_end(now_us + tick_us);
        }
        self.0.next_due_us()
    }

    fn handle_up(&mut self, now_us: u64, gateway: GatewayId, up: Up) {
        self.0.handle_up(now_us, gateway, up);
    }

    fn handle_peer(&mut self, now_us: u64, peer: Peer) {
        self.0.handle_peer(now_us, peer);
    }

    fn handle_store(&mut self, now_us: u64, call: ZoneStoreCall, answer: Answer) {
        self.0.handle_store(now_us, call, answer);
    }

    fn handle_admin_request(&mut self, now_us: u64, id: AdminRequestId, request: AdminRequest) {
        self.0.handle_admin_request(now_us, id, request);
    }

    fn handle_service_answer(&mut self, now_us: u64, id: CallId, answer: Option<Vec<u8>>) {
        self.0.handle_answer(now_us, id, answer.and_then(|saved| codec::from_save(&saved).ok()));
    }

    fn stop(&mut self, now_us: u64) {
        self.0.stop(now_us);
    }

    fn poll_output(&mut self) -> Option<ZoneOutput> {
        self.0.poll_output()
    }

    fn take_counts(&mut self) -> Counts {
        self.0.take_counts()
    }

    fn renew_sync_test(&mut self) {
        if let Ok(game) = self.1.load::<G>(&self.0.world().setting().info, Side::Server) {
            self.0.set_sync_test(game.into());
        }
    }

    fn active_call(&self) -> Option<ActiveCall> {
        self.0.world().public_world().hook_monitor().read()
    }

    fn culprit(&self) -> Option<ActiveCall> {
        self.0.culprit()
    }

    fn fatal_admin_requests(&self) -> Vec<(AdminRequestId, Outcome)> {
        self.0.fatal_admin_requests().collect()
    }

    fn players(&self) -> usize {
        self.0.players()
    }

    fn entity_ids(&self) -> Vec<EntityId> {
        self.0.world().entities().map(|entity| entity.id()).collect()
    }

    fn collection_sizes(&self) -> Vec<(&'static str, usize)> {
        self.0.collection_sizes()
    }

    fn check_invariants(&self) {
        // A real node would blame a later hang or panic on that hook's entity.
        assert!(self.active_call().is_none(), "a hook is marked as running between two events");
        self.0.check_invariants();
    }
}
