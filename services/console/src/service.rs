//! The calls of the admin API. Each has a deadline, and each that changes something is logged.

use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use tokio::sync::Semaphore;
use tonic::{Code, Request, Response, Status};
use zoneweave::internal::LayoutExt;
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_cluster::{AccountCall, AdminRouter, AdminTarget, records};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::*;
use zoneweave_shell::Metrics;

use crate::cluster_client::{COMMAND_RAN, ClusterClient, status};
use crate::dead_letters::{self, LetterId};
use crate::erasures::Erasures;
use crate::ledger::{Followers, Responses};
use crate::{entities, instances, json, lists, quarantine, repair};

/// Long enough to outlast the recovery from a node's crash. A caller may set a shorter deadline.
const DEADLINE: Duration = Duration::from_secs(15);
/// For the calls that read every zone's records, or wait for the game's `load`.
const SCAN_DEADLINE: Duration = Duration::from_secs(120);
/// Past this many calls at once, new ones are refused.
const MAX_CALLS: usize = 1024;

type Answer<T> = Result<Response<T>, Status>;

pub struct Service {
    cluster: Arc<ClusterClient>,
    erasures: Erasures,
    followers: Followers,
    has_avatars: bool,
    permits: Semaphore,
    metrics: Metrics,
}

impl Service {
    pub fn new(cluster: ClusterClient, followers: Followers, has_avatars: bool) -> Service {
        Service {
            cluster: Arc::new(cluster),
            erasures: Erasures::default(),
            followers,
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
        self.route(AdminRouter::new(zone, entity, kind)).await
    }

    async fn execute_for(&self, target: &AdminTarget, kind: Kind) -> Result<AdminResult, Status> {
        self.route(AdminRouter::for_target(target, kind)).await
    }

    async fn execute_for_player(&self, player: u64, kind: Kind) -> Result<AdminResult, Status> {
        self.execute_for(&AdminTarget::Id(PlayerId(player).into()), kind).await
    }

    async fn route(&self, mut router: AdminRouter) -> Result<AdminResult, Status> {
        let result = self.within(DEADLINE, self.cluster.execute(&mut router).map_err(status)).await;
        match (&result, router.unanswered()) {
            (Err(error), Some(unanswered)) if error.code() == Code::DeadlineExceeded => {
                Err(status(unanswered))
            }
            _ => result,
        }
    }

    async fn account(&self, mut call: AccountCall) -> Result<AdminResult, Status> {
        self.within(DEADLINE, self.cluster.execute(&mut call).map_err(status)).await
    }

    async fn command(
        &self,
        target: &AdminTarget,
        key: String,
        command_json: &str,
        hold: bool,
    ) -> Answer<SendCommandResponse> {
        let keyed =
            KeyedCommand { key: key.clone(), command: json::to_saved(command_json)?.into() };
        let player = target.id().player().map(|player| player.0);
        let entity = player.is_none().then(|| tracing::field::display(target));
        let kind = match (hold, player) {
            (false, _) => Kind::Command(keyed),
            (true, Some(_)) => Kind::Hold(Hold { command: Some(keyed), moves: 0 }),
            (true, None) => {
                return Err(Status::invalid_argument("a command is held only for a player"));
            }
        };
        let result = self.execute_for(target, kind).await;
        if let Err(error) = &result
            && error.metadata().contains_key(COMMAND_RAN)
        {
            tracing::info!(player, entity, ?key, "command confirmed with no reply");
        }
        let AdminResult { saved, repeated, held, .. } = result?;
        if held {
            tracing::info!(player, ?key, repeated, "command held");
            return Ok(SendCommandResponse { reply_json: String::new(), repeated, held }.into());
        }
        tracing::info!(player, entity, ?key, repeated, "command confirmed");
        Ok(SendCommandResponse { reply_json: json::from_saved(&saved)?, repeated, held }.into())
    }

    /// The zone that a caller names. An instance is not checked here: the admin router finds out
    /// whether it is open.
    async fn zone(&self, cell: Option<Cell>) -> Result<ZoneId, Status> {
        let cell = cell.ok_or_else(|| Status::invalid_argument("give a zone"))?;
        let world = self.within(DEADLINE, lists::world(&*self.cluster.store)).await?;
        let may_exist = |zone: &ZoneId| {
            world.info.layout().has(*zone)
                || world.partitions.has(*zone)
                || zone.instance().is_some()
        };
        records::zone_of(cell).filter(may_exist).ok_or_else(|| {
            let last = world.partitions.count() - 1;
            Status::not_found(match cell.partition {
                Some(number) => format!("there is no partition n{number}; the last is n{last}"),
                None => format!("there is no zone {},{}", cell.column, cell.row),
            })
        })
    }

    /// As [`zone`](Self::zone). A partition's ticks depend on real time, so they could not be replayed.
    async fn zone_to_record(&self, cell: Option<Cell>) -> Result<ZoneId, Status> {
        if let Some(number) = cell.and_then(|cell| cell.partition) {
            let why = format!("n{number} is a partition; only zones and instances can be recorded");
            return Err(Status::invalid_argument(why));
        }
        self.zone(cell).await
    }

    async fn dead_letter(&self, text: &str) -> Result<(LetterId, Letter), Status> {
        let id = LetterId::parse(text)?;
        Ok((id, self.within(DEADLINE, dead_letters::read(&*self.cluster.store, id)).await?))
    }
}

#[tonic::async_trait]
impl admin_server::Admin for Service {
    async fn list_nodes(&self, _: Request<ListNodesRequest>) -> Answer<ListNodesResponse> {
        let cluster_view = self.within(DEADLINE, lists::cluster_view(&*self.cluster.store)).await?;
        Ok(ListNodesResponse { nodes: lists::nodes(&cluster_view) }.into())
    }

    async fn list_zones(&self, _: Request<ListZonesRequest>) -> Answer<ListZonesResponse> {
        let store = &*self.cluster.store;
        let both = futures::future::try_join(lists::world(store), lists::cluster_view(store));
        let (world, cluster_view) = self.within(DEADLINE, both).await?;
        let expected = cluster_view.expected_zones(world.info.layout());
        let zones = lists::zones(expected.into_iter(), &cluster_view);
        let mut partitions = lists::zones(world.partitions.zones(), &cluster_view);
        if !cluster_view.runs_partitions() {
            partitions.clear();
        }
        Ok(ListZonesResponse { zones, partitions }.into())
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

    async fn list_players(&self, call: Request<ListPlayersRequest>) -> Answer<ListPlayersResponse> {
        let ListPlayersRequest { page, limit } = call.into_inner();
        let listed = self.account(AccountCall::list(page, limit)).await?;
        Ok(listed.players.unwrap_or_default().into())
    }

    async fn ban_player(&self, call: Request<BanPlayerRequest>) -> Answer<BanPlayerResponse> {
        let BanPlayerRequest { player, seconds } = call.into_inner();
        let done = self.account(AccountCall::ban(PlayerId(player), seconds)).await?;
        tracing::info!(player, seconds, "banned");
        Ok(BanPlayerResponse { until_unix_ms: done.banned_until_unix_ms }.into())
    }

    async fn unban_player(&self, call: Request<UnbanPlayerRequest>) -> Answer<UnbanPlayerResponse> {
        let UnbanPlayerRequest { player } = call.into_inner();
        self.account(AccountCall::unban(PlayerId(player))).await?;
        tracing::info!(player, "unbanned");
        Ok(UnbanPlayerResponse {}.into())
    }

    async fn delete_player(
        &self,
        call: Request<DeletePlayerRequest>,
    ) -> Answer<DeletePlayerResponse> {
        let DeletePlayerRequest { player, force } = call.into_inner();
        let cluster = self.cluster.clone();
        let work = async move {
            cluster
                .execute(&mut AccountCall::erase(PlayerId(player), force))
                .await
                .map_err(status)?;
            tracing::info!(player, force, "erased");
            Ok(())
        };
        self.within(SCAN_DEADLINE, self.erasures.join(PlayerId(player), force, work)).await?;
        Ok(DeletePlayerResponse {}.into())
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
        let SendCommandRequest { player, key, command_json, hold } = call.into_inner();
        self.command(&AdminTarget::Id(PlayerId(player).into()), key, &command_json, hold).await
    }

    async fn locate_entity(
        &self,
        call: Request<LocateEntityRequest>,
    ) -> Answer<LocateEntityResponse> {
        let target = entities::parse(&call.get_ref().entity)?;
        let AdminResult { name, location, .. } =
            self.execute_for(&target, Kind::Locate(true)).await?;
        let (entity, name) = (target.id().to_string(), name.map(entities::api_name));
        Ok(LocateEntityResponse { entity, name, location }.into())
    }

    async fn inspect_entity(
        &self,
        call: Request<InspectEntityRequest>,
    ) -> Answer<InspectEntityResponse> {
        let target = entities::parse(&call.get_ref().entity)?;
        let AdminResult { name, location, saved, next_timer_ms, .. } =
            self.execute_for(&target, Kind::Inspect(true)).await?;
        let (entity, name) = (target.id().to_string(), name.map(entities::api_name));
        let state_json = json::from_saved(&saved)?;
        Ok(InspectEntityResponse { entity, name, location, state_json, next_timer_ms }.into())
    }

    async fn send_entity_command(
        &self,
        call: Request<SendEntityCommandRequest>,
    ) -> Answer<SendCommandResponse> {
        let SendEntityCommandRequest { entity, key, command_json, hold } = call.into_inner();
        self.command(&entities::parse(&entity)?, key, &command_json, hold).await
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

    async fn grow_world(&self, call: Request<GrowWorldRequest>) -> Answer<GrowWorldResponse> {
        let GrowWorldRequest { columns, rows } = call.into_inner();
        let mut growth = zoneweave_cluster::GrowthCall::new(columns, rows);
        self.within(SCAN_DEADLINE, self.cluster.execute(&mut growth).map_err(status)).await?;
        tracing::info!(columns, rows, "world grown");
        Ok(GrowWorldResponse {}.into())
    }

    async fn list_quarantined(
        &self,
        _: Request<ListQuarantinedRequest>,
    ) -> Answer<ListQuarantinedResponse> {
        let entities = self.within(SCAN_DEADLINE, quarantine::list(&*self.cluster.store)).await?;
        Ok(ListQuarantinedResponse { entities }.into())
    }

    async fn release_entity(
        &self,
        call: Request<ReleaseEntityRequest>,
    ) -> Answer<ReleaseEntityResponse> {
        let target = entities::parse(&call.get_ref().entity)?;
        let id = target.id();
        if id.player().is_some() || id.is_named() {
            self.execute_for(&target, Kind::Release(true)).await?;
        } else {
            let zone =
                self.within(SCAN_DEADLINE, quarantine::zone_of(&*self.cluster.store, id)).await?;
            self.execute(zone, Some(id), Kind::Release(true)).await?;
        }
        tracing::info!(entity = %target, "released");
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
            AdminTarget::Id(dead_letters::sender_and_addressee(&letter).1)
        } else {
            entities::parse(&to)?
        };
        // This fails unless the recipient exists, and mail would reach it now.
        self.execute_for(&to, Kind::Locate(true)).await?;
        self.execute(id.zone, None, id.action(Some(to.id()))).await?;
        tracing::info!(letter = %id, %to, "dead letter delivered");
        Ok(DeliverDeadLetterResponse { to: to.id().to_string() }.into())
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

    type FollowLedgerStream = Responses;

    async fn follow_ledger(&self, call: Request<FollowLedgerRequest>) -> Answer<Responses> {
        self.followers.follow(call).map(Response::new)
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
        let zone = self.zone_to_record(call.into_inner().zone).await?;
        self.execute(zone, None, Kind::Record(true)).await?;
        tracing::info!(%zone, "recording");
        Ok(StartRecordingResponse {}.into())
    }

    async fn stop_recording(
        &self,
        call: Request<StopRecordingRequest>,
    ) -> Answer<StopRecordingResponse> {
        let zone = self.zone_to_record(call.into_inner().zone).await?;
        let recording = self.execute(zone, None, Kind::Record(false)).await?.saved;
        tracing::info!(%zone, bytes = recording.len(), "recording handed over");
        Ok(StopRecordingResponse { recording }.into())
    }
}
