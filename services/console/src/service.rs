//! The calls of the admin API. Each has a deadline, and each that changes something is logged.

use std::time::Duration;

use futures::TryFutureExt;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};
use zoneweave::internal::{EntityIdExt, Epoch, LayoutExt};
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_cluster::{AdminRouter, records};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::*;
use zoneweave_shell::Metrics;

use crate::cluster_client::{ClusterClient, status};
use crate::dead_letters::{self, LetterId};
use crate::{instances, json, lists, repair};

/// Long enough to outlast the recovery from a node's crash. A caller may set a shorter deadline.
const DEADLINE: Duration = Duration::from_secs(15);
/// For the calls that read every zone's records.
const SCAN_DEADLINE: Duration = Duration::from_secs(120);
/// Past this many calls at once, new ones are refused.
const MAX_CALLS: usize = 1024;

type Answer<T> = Result<Response<T>, Status>;

pub struct Service {
    cluster: ClusterClient,
    has_avatars: bool,
    permits: Semaphore,
    metrics: Metrics,
}

impl Service {
    pub fn new(cluster: ClusterClient, has_avatars: bool) -> Service {
        Service {
            cluster,
            has_avatars,
            permits: Semaphore::new(MAX_CALLS),
            metrics: Metrics::global(),
        }
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let Ok(_permit) = self.permits.try_acquire() else {
            self.metrics.dropped("admin_calls", 1);
            return Err(Status::unavailable(format!("{MAX_CALLS} calls are under way")));
        };
        tokio::time::timeout(deadline, work).await.map_err(|_| {
            Status::deadline_exceeded(format!(
                "a node or the store did not answer in {deadline:?}; the call may still take effect"
            ))
        })?
    }

    async fn execute(
        &self,
        zone: ZoneId,
        entity: Option<EntityId>,
        kind: Kind,
    ) -> Result<AdminResult, Status> {
        let router = AdminRouter::new(zone, entity, kind);
        self.within(DEADLINE, self.cluster.execute(router).map_err(status)).await
    }

    /// The zone that a caller names. An instance is not checked here: the admin router finds out
    /// whether it is open.
    async fn zone(&self, cell: Option<Cell>) -> Result<ZoneId, Status> {
        let cell = cell.ok_or_else(|| Status::invalid_argument("give a zone"))?;
        let layout = self.within(DEADLINE, lists::layout(&*self.cluster.store)).await?;
        let zone =
            records::zone_of(cell).filter(|zone| layout.has(*zone) || zone.instance().is_some());
        zone.ok_or_else(|| {
            Status::not_found(format!("there is no zone {},{}", cell.column, cell.row))
        })
    }

    async fn execute_for_player(&self, player: u64, kind: Kind) -> Result<AdminResult, Status> {
        self.execute(ZoneId(0), Some(PlayerId(player).into()), kind).await
    }

    /// Fails unless the entity exists, and mail would reach it now.
    async fn require_entity(&self, id: EntityId) -> Result<(), Status> {
        let (home, ..) = id.parts();
        let layout = self.within(DEADLINE, lists::layout(&*self.cluster.store)).await?;
        if !layout.has(home) && home.instance().is_none() {
            return Err(Status::not_found(format!("{id} is not in the world")));
        }
        self.execute(home, Some(id), Kind::Locate(true)).await.map(drop)
    }

    async fn dead_letter(&self, text: &str) -> Result<(LetterId, Letter), Status> {
        let id = LetterId::parse(text)?;
        Ok((id, self.within(DEADLINE, dead_letters::read(&*self.cluster.store, id)).await?))
    }
}

/// Reads an id as it is displayed, or a player's bare number.
fn entity_id(text: &str) -> Option<EntityId> {
    let text = text.trim().to_ascii_lowercase();
    let Some(parts) = text.strip_prefix('e') else {
        return Some(PlayerId(text.strip_prefix('p').unwrap_or(&text).parse().ok()?).into());
    };
    let [zone, epoch, counter] = parts.split('.').collect::<Vec<_>>()[..] else { return None };
    let epoch = epoch.parse().ok().filter(|epoch| *epoch > 0)?;
    Some(EntityId::from_parts(ZoneId(zone.parse().ok()?), Epoch(epoch), counter.parse().ok()?))
}

fn named_entity(text: &str) -> Result<EntityId, Status> {
    entity_id(text).ok_or_else(|| Status::invalid_argument("an entity is named like p7 or e0.1.42"))
}

#[tonic::async_trait]
impl admin_server::Admin for Service {
    async fn list_nodes(&self, _: Request<ListNodesRequest>) -> Answer<ListNodesResponse> {
        let cluster_view = self.within(DEADLINE, lists::cluster_view(&*self.cluster.store)).await?;
        Ok(ListNodesResponse { nodes: lists::nodes(&cluster_view) }.into())
    }

    async fn list_zones(&self, _: Request<ListZonesRequest>) -> Answer<ListZonesResponse> {
        let store = &*self.cluster.store;
        let both = futures::future::try_join(lists::layout(store), lists::cluster_view(store));
        let (layout, cluster_view) = self.within(DEADLINE, both).await?;
        Ok(ListZonesResponse { zones: lists::zones(layout.zones(), &cluster_view) }.into())
    }

    async fn locate_player(
        &self,
        call: Request<LocatePlayerRequest>,
    ) -> Answer<LocatePlayerResponse> {
        let done = self.execute_for_player(call.get_ref().player, Kind::Locate(true)).await?;
        Ok(LocatePlayerResponse { location: done.location }.into())
    }

    async fn inspect_player(
        &self,
        call: Request<InspectPlayerRequest>,
    ) -> Answer<InspectPlayerResponse> {
        let done = self.execute_for_player(call.get_ref().player, Kind::Inspect(true)).await?;
        let state_json = json::from_saved(&done.saved)?;
        Ok(InspectPlayerResponse { location: done.location, state_json }.into())
    }

    async fn kick_player(&self, call: Request<KickPlayerRequest>) -> Answer<KickPlayerResponse> {
        let KickPlayerRequest { player } = call.into_inner();
        self.execute_for_player(player, Kind::Kick(true)).await?;
        tracing::info!(player, "kicked");
        Ok(KickPlayerResponse {}.into())
    }

    async fn teleport_player(
        &self,
        call: Request<TeleportPlayerRequest>,
    ) -> Answer<TeleportPlayerResponse> {
        let TeleportPlayerRequest { player, position } = call.into_inner();
        let position = position.ok_or_else(|| Status::invalid_argument("give a position"))?;
        self.execute_for_player(player, Kind::Teleport(position)).await?;
        tracing::info!(player, ?position, "teleported");
        Ok(TeleportPlayerResponse {}.into())
    }

    async fn send_command(&self, call: Request<SendCommandRequest>) -> Answer<SendCommandResponse> {
        let SendCommandRequest { player, key, command_json } = call.into_inner();
        let keyed =
            KeyedCommand { key: key.clone(), command: json::to_saved(&command_json)?.into() };
        let AdminResult { saved, repeated, .. } =
            self.execute_for_player(player, Kind::Command(keyed)).await?;
        tracing::info!(player, ?key, repeated, "command confirmed");
        Ok(SendCommandResponse { reply_json: json::from_saved(&saved)?, repeated }.into())
    }

    async fn drain_node(&self, call: Request<DrainNodeRequest>) -> Answer<DrainNodeResponse> {
        let DrainNodeRequest { node } = call.into_inner();
        self.execute(ZoneId(0), None, Kind::Drain(node.clone())).await?;
        tracing::info!(node, "drain begun");
        Ok(DrainNodeResponse {}.into())
    }

    async fn move_zone(&self, call: Request<MoveZoneRequest>) -> Answer<MoveZoneResponse> {
        let MoveZoneRequest { zone, node } = call.into_inner();
        let zone = self.zone(zone).await?;
        self.execute(zone, None, Kind::MoveTo(node.clone())).await?;
        tracing::info!(%zone, node, "zone moved");
        Ok(MoveZoneResponse {}.into())
    }

    async fn list_quarantined(
        &self,
        _: Request<ListQuarantinedRequest>,
    ) -> Answer<ListQuarantinedResponse> {
        let entities = self.within(SCAN_DEADLINE, lists::quarantined(&*self.cluster.store)).await?;
        Ok(ListQuarantinedResponse { entities }.into())
    }

    async fn release_entity(
        &self,
        call: Request<ReleaseEntityRequest>,
    ) -> Answer<ReleaseEntityResponse> {
        let id = named_entity(&call.get_ref().entity)?;
        let zone = match id.player() {
            Some(_) => ZoneId(0),
            None => {
                self.within(SCAN_DEADLINE, lists::quarantine_zone(&*self.cluster.store, id)).await?
            }
        };
        self.execute(zone, Some(id), Kind::Release(true)).await?;
        tracing::info!(entity = %id, "released");
        Ok(ReleaseEntityResponse {}.into())
    }

    async fn list_dead_letters(
        &self,
        call: Request<ListDeadLettersRequest>,
    ) -> Answer<ListDeadLettersResponse> {
        let ListDeadLettersRequest { page } = call.into_inner();
        let first = (!page.is_empty()).then(|| LetterId::parse(&page)).transpose()?;
        Ok(self
            .within(SCAN_DEADLINE, dead_letters::list(&*self.cluster.store, first))
            .await?
            .into())
    }

    async fn deliver_dead_letter(
        &self,
        call: Request<DeliverDeadLetterRequest>,
    ) -> Answer<DeliverDeadLetterResponse> {
        let DeliverDeadLetterRequest { id, to } = call.into_inner();
        let (id, letter) = self.dead_letter(&id).await?;
        let to = if to.is_empty() {
            dead_letters::sender_and_addressee(&letter).1
        } else {
            named_entity(&to)?
        };
        self.require_entity(to).await?;
        self.execute(id.zone, None, id.action(Some(to))).await?;
        tracing::info!(letter = %id, %to, "dead letter delivered");
        Ok(DeliverDeadLetterResponse { to: to.to_string() }.into())
    }

    async fn drop_dead_letter(
        &self,
        call: Request<DropDeadLetterRequest>,
    ) -> Answer<DropDeadLetterResponse> {
        let (id, letter) = self.dead_letter(&call.get_ref().id).await?;
        self.execute(id.zone, None, id.action(None)).await?;
        let (from, to) = dead_letters::sender_and_addressee(&letter);
        tracing::info!(letter = %id, %from, %to, "dead letter dropped");
        Ok(DropDeadLetterResponse {}.into())
    }

    async fn repair_player(
        &self,
        call: Request<RepairPlayerRequest>,
    ) -> Answer<RepairPlayerResponse> {
        let RepairPlayerRequest { player } = call.into_inner();
        self.within(SCAN_DEADLINE, repair::run(&self.cluster, PlayerId(player), DEADLINE)).await?;
        tracing::info!(player, "repaired");
        Ok(RepairPlayerResponse {}.into())
    }

    async fn list_instances(
        &self,
        _: Request<ListInstancesRequest>,
    ) -> Answer<ListInstancesResponse> {
        let instances = self.within(DEADLINE, instances::list(&*self.cluster.store)).await?;
        Ok(ListInstancesResponse { instances }.into())
    }

    async fn open_instance(
        &self,
        call: Request<OpenInstanceRequest>,
    ) -> Answer<OpenInstanceResponse> {
        let recipe = call.into_inner().recipe.unwrap_or_default();
        let open = instances::open(&*self.cluster.store, recipe, self.has_avatars);
        let zone = self.within(DEADLINE, open).await?;
        tracing::info!(%zone, "instance opened");
        Ok(OpenInstanceResponse { zone: Some(records::cell(zone)) }.into())
    }

    async fn enter_instance(
        &self,
        call: Request<EnterInstanceRequest>,
    ) -> Answer<EnterInstanceResponse> {
        let EnterInstanceRequest { player, name: instance, spectator } = call.into_inner();
        let zone = self.within(DEADLINE, instances::find(&*self.cluster.store, &instance)).await?;
        self.execute_for_player(player, Kind::Enter(EnterInstance { instance, spectator })).await?;
        tracing::info!(player, %zone, spectator, "sent to an instance");
        Ok(EnterInstanceResponse {}.into())
    }

    async fn start_recording(
        &self,
        call: Request<StartRecordingRequest>,
    ) -> Answer<StartRecordingResponse> {
        let zone = self.zone(call.into_inner().zone).await?;
        self.execute(zone, None, Kind::Record(true)).await?;
        tracing::info!(%zone, "recording");
        Ok(StartRecordingResponse {}.into())
    }

    async fn stop_recording(
        &self,
        call: Request<StopRecordingRequest>,
    ) -> Answer<StopRecordingResponse> {
        let zone = self.zone(call.into_inner().zone).await?;
        let recording = self.execute(zone, None, Kind::Record(false)).await?.saved;
        tracing::info!(%zone, bytes = recording.len(), "recording handed over");
        Ok(StopRecordingResponse { recording }.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_as_it_is_displayed() {
        for id in [PlayerId(u64::MAX).into(), EntityId::from_parts(ZoneId(4097), Epoch(2), 3)] {
            assert_eq!(entity_id(&id.to_string()), Some(id));
        }
        assert_eq!(["", "p", "e1.2", "e1.0.3", "e1.2.3.4"].map(entity_id), [None; 5]);
    }
}
