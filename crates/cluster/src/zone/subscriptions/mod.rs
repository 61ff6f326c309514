//! In a partition: clients' subscriptions and queries.

use std::marker::PhantomData;

use zoneweave::{EntityId, Game};
use zoneweave_proto::Up;

use super::context::Context;
use super::events::EncodedEvent;
use super::named::NamedEntities;
use super::output::GatewayId;
use super::persistence::{CommitNumber, Journal};
use super::world::GameWorld;

/// The lower parts that a subscription or a query involves.
pub struct SubscriptionDeps<'a, G: Game> {
    pub cx: &'a mut Context,
    pub world: &'a mut GameWorld<G>,
    pub journal: &'a mut Journal,
    pub named: &'a mut NamedEntities,
}

pub struct Subscriptions<G>(PhantomData<G>);

impl<G: Game> Subscriptions<G> {
    pub fn new() -> Self {
        Subscriptions(PhantomData)
    }

    /// Takes whatever a gateway has sent to this partition.
    pub fn handle_up(&mut self, _gateway: GatewayId, _up: Up, _cx: &mut Context) {}

    /// Inside a tick, after its mail and admin requests and before its timers.
    pub fn run(&mut self, _deps: &mut SubscriptionDeps<'_, G>) {}

    /// After a tick. Entities that have despawned or were quarantined in it have left the world.
    pub fn publish(
        &mut self,
        _events: &[EncodedEvent],
        _changed: &[EntityId],
        _deps: &mut SubscriptionDeps<'_, G>,
    ) {
    }

    /// Sends what the confirmed commits allow. It also runs between ticks.
    pub fn flush(&mut self, _confirmed: CommitNumber, _cx: &mut Context) {}

    pub fn len(&self) -> usize {
        0
    }

    pub fn is_idle(&self) -> bool {
        true
    }

    pub fn check_invariants(&self) {}
}
