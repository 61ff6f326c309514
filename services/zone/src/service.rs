//! A node's gRPC: the calls that it serves, and its outgoing stream to another node.
//!
//! | Call | From | Carries |
//! |---|---|---|
//! | `Play` | a gateway | Its sessions' traffic, both ways, and the zones that they want |
//! | `Link` | another node | Messages between zones, claims and offers |
//! | `Obey` | the console | One admin request |
//! | `Survey` | the console | A query of players' positions, for the live map |

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{BoxStream, FuturesUnordered};
use kameo::actor::{ActorRef, Recipient};
use tokio::sync::{mpsc, oneshot, watch};
use tonic::transport::Channel;
use tonic::{Request, Response, Status, Streaming};
use zoneweave::{Game, ZoneId};
use zoneweave_proto::node_client::NodeClient;
use zoneweave_proto::{
    AdminRequest, DownBatch, Outcome, PeerBatch, PlayerPositions, PlayerQuery, ProbeAnswer,
    UpBatch, node_server,
};
use zoneweave_shell::{Batches, Member, Queue, StreamKind};

use crate::Shared;
use crate::node::{ClaimsAndOffers, ExecuteAdmin, NodeActor, ProbeAnswered};

/// A zone that takes longer than this to answer a player query is left out of the result.
const PLAYER_QUERY_TIMEOUT: Duration = Duration::from_millis(400);

pub(crate) struct Service<G: Game> {
    shared: Arc<Shared<G>>,
    node: ActorRef<NodeActor<G>>,
    /// The id by which probes name this node.
    id: u64,
    /// Its sender is dropped when the node has ended.
    closing: watch::Receiver<()>,
}

impl<G: Game> Service<G> {
    pub fn new(
        shared: Arc<Shared<G>>,
        node: ActorRef<NodeActor<G>>,
        id: u64,
        closing: watch::Receiver<()>,
    ) -> Self {
        Service { shared, node, id, closing }
    }

    /// The batches of a streaming request, until the stream breaks or the node ends.
    fn batches<B: Send + 'static>(&self, request: Request<Streaming<B>>) -> BoxStream<'static, B> {
        let mut closing = self.closing.clone();
        let unbroken = futures::stream::unfold(request.into_inner(), async |mut stream| {
            let batch = stream.message().await;
            let batch = batch.inspect_err(|status| tracing::debug!(%status, "stream broke"));
            Some((batch.ok()??, stream))
        });
        unbroken.take_until(async move { closing.changed().await }).boxed()
    }
}

#[tonic::async_trait]
impl<G: Game> node_server::Node for Service<G> {
    type PlayStream = BoxStream<'static, Result<DownBatch, Status>>;
    type LinkStream = BoxStream<'static, Result<ProbeAnswer, Status>>;

    async fn play(
        &self,
        request: Request<Streaming<UpBatch>>,
    ) -> Result<Response<Self::PlayStream>, Status> {
        self.shared.member.admit(&request)?;
        let (shared, mut batches) = (self.shared.clone(), self.batches(request));
        let queue = Queue::new(shared.metrics.clone());
        let downs = queue.batches();
        let (gateway, id) = (shared.router.add_gateway(queue.clone()), self.id);
        tokio::spawn(async move {
            while let Some(batch) = batches.next().await {
                shared.member.observe_stamp(batch.stamp);
                if batch.probes.contains(&id) {
                    queue.push([ProbeAnswer { node: id }]);
                }
                batch.wants.into_iter().for_each(|zone| shared.wants.add(ZoneId(zone)));
                shared.router.deliver_ups(gateway, batch.ups);
            }
            shared.router.remove_gateway(gateway);
        });
        let member = self.shared.member.clone();
        let downs = downs.map(move |batch| Ok(DownBatch { stamp: member.stamp(), ..batch }));
        Ok(Response::new(downs.boxed()))
    }

    async fn link(
        &self,
        request: Request<Streaming<PeerBatch>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        self.shared.member.admit(&request)?;
        let (shared, mut batches) = (self.shared.clone(), self.batches(request));
        let (node, id, (answer, mut answers)) = (self.node.clone(), self.id, mpsc::channel(1));
        tokio::spawn(async move {
            while let Some(batch) = batches.next().await {
                let PeerBatch { peers, claims, offers, stamp, probes } = batch;
                shared.member.observe_stamp(stamp);
                if probes.contains(&id) {
                    // If the channel is full, the answer that is already queued covers this probe
                    // too.
                    let _ = answer.try_send(Ok(ProbeAnswer { node: id }));
                }
                let has_claims_or_offers = !claims.is_empty() || !offers.is_empty();
                if has_claims_or_offers
                    && node.tell(ClaimsAndOffers { claims, offers }).await.is_err()
                {
                    break;
                }
                shared.router.deliver_peers(peers);
            }
        });
        let answers = futures::stream::poll_fn(move |context| answers.poll_recv(context));
        Ok(Response::new(answers.boxed()))
    }

    async fn obey(&self, request: Request<AdminRequest>) -> Result<Response<Outcome>, Status> {
        self.shared.member.admit(&request)?;
        let (caller, outcome) = oneshot::channel();
        let told = self.node.tell(ExecuteAdmin(request.into_inner(), caller)).await;
        told.map_err(|_| Status::unavailable("the node has ended"))?;
        outcome.await.map(Response::new).map_err(|_| Status::unavailable("the zone is not here"))
    }

    async fn survey(
        &self,
        request: Request<PlayerQuery>,
    ) -> Result<Response<PlayerPositions>, Status> {
        self.shared.member.admit(&request)?;
        let answers =
            FuturesUnordered::from_iter(self.shared.router.query_players(request.into_inner()));
        let asked = answers.len();
        let answers =
            answers.take_until(tokio::time::sleep(PLAYER_QUERY_TIMEOUT)).collect::<Vec<_>>();
        let answers = Vec::from_iter(answers.await.into_iter().flatten());
        let unanswered_zones = (asked - answers.len()) as u32;
        Ok(Response::new(PlayerPositions { players: answers.concat(), unanswered_zones }))
    }
}

/// The calling end of the gRPC call `Link`: sends this node's batches to another node, and receives
/// that node's answers to probes.
#[derive(Clone)]
pub struct PeerStream {
    pub member: Arc<Member>,
    pub node: Recipient<ProbeAnswered>,
}

impl StreamKind for PeerStream {
    type Batch = PeerBatch;

    async fn run(
        &self,
        mut client: NodeClient<Channel>,
        batches: Batches<PeerBatch>,
    ) -> Result<(), Status> {
        let member = self.member.clone();
        let batches = batches.map(move |batch| PeerBatch { stamp: member.stamp(), ..batch });
        let mut answers = client.link(self.member.call_node(batches)?).await?.into_inner();
        while let Some(answer) = answers.message().await? {
            // Ignore a failure. It means that the node actor has ended, and the stream must stay
            // open to be flushed.
            let _ = self.node.tell(ProbeAnswered(answer.node)).await;
        }
        Ok(())
    }
}
