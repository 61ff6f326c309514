//! Routes each message of a node: to a local zone, to another node, or to a gateway.
//!
//! Routing never blocks. A message with no route, or for a full mailbox, is dropped and counted.
//! One for a zone that is loaded on demand is not counted, as it is no fault that such a zone is absent.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use kameo::actor::ActorRef;
use kameo::error::SendError;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{Clock, ClusterView, EVERY_ZONE, GatewayId, OpenInstances};
use zoneweave_proto::{
    AdminRequest, Claim, Down, DownBatch, Outcome, Peer, PeerBatch, PlayerPosition, PlayerQuery, Up,
};
use zoneweave_shell::{Metrics, Queue};

use crate::zone::{Traffic, ZoneActor};

pub(crate) struct Router<G: Game> {
    routes: RwLock<Routes<G>>,
    metrics: Metrics,
}

struct Routes<G: Game> {
    cluster_view: ClusterView,
    zones: FxHashMap<ZoneId, ActorRef<ZoneActor<G>>>,
    peer_streams: BTreeMap<String, Queue<PeerBatch>>,
    gateways: BTreeMap<GatewayId, Queue<DownBatch>>,
    last_gateway: GatewayId,
}

impl<G: Game> Routes<G> {
    /// The local zones and instances. A partition has no players, and takes no broadcasts.
    fn zones_with_ground(&self) -> impl Iterator<Item = &ZoneId> {
        self.zones.keys().filter(|zone| zone.partition().is_none())
    }
}

impl<G: Game> Router<G> {
    pub fn new(metrics: Metrics) -> Self {
        let (cluster_view, zones, peer_streams, gateways) = Default::default();
        let routes = Routes { cluster_view, zones, peer_streams, gateways, last_gateway: 0 };
        Router { routes: RwLock::new(routes), metrics }
    }

    pub fn clock(&self) -> Clock {
        self.read().cluster_view.clock()
    }

    pub fn open_instances(&self) -> OpenInstances {
        self.read().cluster_view.open_instances().clone()
    }

    pub fn is_on_demand(&self, zone: ZoneId) -> bool {
        self.read().cluster_view.is_on_demand(zone)
    }

    /// How many bytes wait to be sent to gateways and other nodes.
    pub fn backlog_bytes(&self) -> usize {
        let routes = self.read();
        routes
            .peer_streams
            .values()
            .map(Queue::bytes)
            .chain(routes.gateways.values().map(Queue::bytes))
            .sum()
    }

    /// Replaces the cluster view, and the queues to other nodes.
    pub fn publish(
        &self,
        cluster_view: ClusterView,
        peer_streams: BTreeMap<String, Queue<PeerBatch>>,
    ) {
        let mut routes = self.write();
        (routes.cluster_view, routes.peer_streams) = (cluster_view, peer_streams);
    }

    pub fn add_zone(&self, zone: ZoneId, actor: ActorRef<ZoneActor<G>>) {
        self.write().zones.insert(zone, actor);
    }

    pub fn remove_zone(&self, zone: ZoneId) {
        self.write().zones.remove(&zone);
    }

    pub fn add_gateway(&self, queue: Queue<DownBatch>) -> GatewayId {
        let mut routes = self.write();
        routes.last_gateway += 1;
        let gateway = routes.last_gateway;
        routes.gateways.insert(gateway, queue);
        gateway
    }

    /// Ends a gateway's stream, after what is queued for it.
    pub fn remove_gateway(&self, gateway: GatewayId) {
        if let Some(queue) = self.write().gateways.remove(&gateway) {
            queue.close();
        }
    }

    /// Sends a claim to every gateway and every other node.
    pub fn announce(&self, claim: &Claim) {
        let routes = self.read();
        routes.gateways.values().for_each(|queue| queue.push([claim.clone()]));
        routes.peer_streams.values().for_each(|queue| queue.push([claim.clone()]));
    }

    /// Gives each zone its part of a gateway's batch, as one message.
    pub fn deliver_ups(&self, gateway: GatewayId, ups: Vec<Up>) {
        let routes = self.read();
        for (zone, ups) in group(ups, |up| up.zone) {
            self.deliver(&routes, ZoneId(zone), Traffic::Ups(gateway, ups));
        }
    }

    /// Gives each zone its part of another node's batch. Nothing is forwarded to a third node, so
    /// stale routes cannot form a loop.
    pub fn deliver_peers(&self, peers: Vec<Peer>) {
        let routes = self.read();
        for (zone, peers) in group(peers, |peer| peer.to) {
            self.deliver_to_zones(&routes, ZoneId(zone), peers);
        }
    }

    /// Gives an admin request to the zone that it names.
    pub fn deliver_admin_request(&self, request: AdminRequest, caller: oneshot::Sender<Outcome>) {
        self.deliver(&self.read(), ZoneId(request.zone), Traffic::AdminRequest(request, caller));
    }

    /// Sends a player query to every local zone, and returns a receiver for each zone's answer.
    pub fn query_players(
        &self,
        request: PlayerQuery,
    ) -> Vec<oneshot::Receiver<Vec<PlayerPosition>>> {
        let (routes, request) = (self.read(), Arc::new(request));
        let ask = |zone: &ZoneId| {
            let (caller, answer) = oneshot::channel();
            self.deliver(&routes, *zone, Traffic::PlayerQuery(request.clone(), caller));
            answer
        };
        routes.zones_with_ground().map(ask).collect()
    }

    /// Sends a local zone's messages to other zones, wherever they are.
    pub fn send_peers(&self, peers: Vec<Peer>) {
        let routes = self.read();
        for (zone, peers) in group(peers, |peer| ZoneId(peer.to)) {
            if zone == EVERY_ZONE {
                routes.peer_streams.values().for_each(|stream| stream.push(peers.clone()));
            }
            let stream = routes
                .cluster_view
                .owner(zone)
                .and_then(|address| routes.peer_streams.get(&**address));
            match stream {
                Some(stream) if !routes.zones.contains_key(&zone) => stream.push(peers),
                _ => self.deliver_to_zones(&routes, zone, peers),
            }
        }
    }

    /// Sends a local zone's messages to one gateway.
    pub fn send_downs(&self, gateway: GatewayId, downs: Vec<Down>) {
        match self.read().gateways.get(&gateway) {
            Some(queue) => queue.push(downs),
            None => self.metrics.dropped("gateway_gone", downs.len() as u64),
        }
    }

    fn deliver_to_zones(&self, routes: &Routes<G>, zone: ZoneId, peers: Vec<Peer>) {
        if zone == EVERY_ZONE {
            routes
                .zones_with_ground()
                .for_each(|zone| self.deliver(routes, *zone, Traffic::Peers(peers.clone())));
        } else {
            self.deliver(routes, zone, Traffic::Peers(peers));
        }
    }

    fn deliver(&self, routes: &Routes<G>, zone: ZoneId, traffic: Traffic) {
        let messages = traffic.messages();
        if let Some(actor) = routes.zones.get(&zone) {
            match actor.tell(traffic).try_send() {
                Ok(()) => return,
                Err(SendError::MailboxFull(_)) => {
                    return self.metrics.dropped("zone_mailbox", messages);
                }
                Err(_) => {}
            }
        }
        if !routes.cluster_view.is_on_demand(zone) {
            self.metrics.dropped("no_route", messages);
        }
    }

    fn read(&self) -> RwLockReadGuard<'_, Routes<G>> {
        self.routes.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Routes<G>> {
        self.routes.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Groups items by key, keeping their order within each group.
fn group<T, K: Ord>(items: Vec<T>, key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}
