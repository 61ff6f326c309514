//! A gateway's stream to one node: the calling end of the gRPC call `Play`.

use std::sync::Arc;

use futures::StreamExt;
use kameo::actor::ActorRef;
use kameo::error::SendError;
use tonic::Status;
use tonic::transport::Channel;
use zoneweave_proto::node_client::NodeClient;
use zoneweave_proto::{DownBatch, UpBatch};
use zoneweave_shell::{Batches, Member, Metrics, StreamKind};

use crate::actor::GatewayActor;

/// Sends a node its sessions' messages, and puts the node's batches in the actor's mailbox.
#[derive(Clone)]
pub struct NodeStream {
    pub gateway: ActorRef<GatewayActor>,
    pub member: Arc<Member>,
    pub metrics: Metrics,
}

/// A batch from a node, with the member whose stream delivered it. The actor ignores batches of an
/// earlier era's member.
pub struct NodeBatch(pub Arc<Member>, pub DownBatch);

impl StreamKind for NodeStream {
    type Batch = UpBatch;

    async fn run(
        &self,
        mut client: NodeClient<Channel>,
        batches: Batches<UpBatch>,
    ) -> Result<(), Status> {
        let member = self.member.clone();
        let batches = batches.map(move |batch| UpBatch { stamp: member.stamp(), ..batch });
        let mut downs = client.play(self.member.call_node(batches)?).await?.into_inner();
        while let Some(batch) = downs.message().await? {
            self.member.observe_stamp(batch.stamp);
            let told = self.gateway.tell(NodeBatch(self.member.clone(), batch)).try_send();
            if let Err(SendError::MailboxFull(NodeBatch(_, batch))) = told {
                let lost = batch.downs.len() + batch.claims.len();
                self.metrics.dropped("gateway_mailbox", lost as u64);
            }
        }
        Ok(())
    }
}
