//! Gathers the data that the live map shows. Nodes are queried only when a page asks, and all pages
//! share one cached answer.

use std::time::Duration;

use axum::body::Bytes;
use futures::future::{join_all, try_join, try_join3};
use serde::Serialize;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;
use zoneweave::PlayerId;
use zoneweave_cluster::{AdminRouter, AdminTarget, records};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{self as proto, PlayerQuery};
use zoneweave_store::{Request, Response};

use super::recipes::Recipes;
use super::state::{Player, Presence, State, Survey, Whereabouts};
use crate::cluster_client::ClusterClient;
use crate::lists;
use crate::overview::Overview;

/// How long an answer is reused, so that more viewers do not mean more queries to nodes.
const CACHE_LIFETIME: Duration = Duration::from_millis(400);
const NODE_TIMEOUT: Duration = Duration::from_secs(1);
/// Longer than a handoff usually takes, during which neither zone has the player.
const HANDOFF: Duration = Duration::from_millis(200);
/// The limit for a whole request, including its wait for earlier requests.
const TIMEOUT: Duration = Duration::from_secs(5);
/// In a world with more players, the map shows a sample. A search still finds anyone.
const MAX_SHOWN: u64 = 20_000;
const MAX_FOUND: u32 = 50;
const MAX_SEARCHES_AT_ONCE: usize = 4;

pub struct MapSource {
    cluster: ClusterClient,
    cache: Mutex<Cache>,
    searches: Semaphore,
}

#[derive(Default)]
struct Cache {
    state: Option<(Instant, Bytes)>,
    recipes: Recipes,
}

impl MapSource {
    pub fn new(cluster: ClusterClient) -> MapSource {
        let searches = Semaphore::new(MAX_SEARCHES_AT_ONCE);
        MapSource { cluster, cache: Mutex::default(), searches }
    }

    /// The whole world, as JSON.
    pub async fn state(&self) -> Result<Bytes, Status> {
        with_timeout(async {
            let mut cache = self.cache.lock().await;
            match cache.state.take().filter(|(made, _)| made.elapsed() < CACHE_LIFETIME) {
                Some(fresh) => Ok(cache.state.insert(fresh).1.clone()),
                None => {
                    let state = self.gather(&mut cache.recipes).await?;
                    Ok(cache.state.insert((Instant::now(), state)).1.clone())
                }
            }
        })
        .await
    }

    /// Finds the players in the world whose number is `text` or whose name contains it, as JSON. A
    /// match by number comes first, and then the shortest names. It fails rather than find nobody
    /// while some zone has not answered.
    pub async fn find(&self, text: &str) -> Result<Bytes, Status> {
        with_timeout(async {
            let _turn = self.searches.acquire().await;
            let store = &*self.cluster.store;
            let (world, view) = try_join(lists::world(store), lists::cluster_view(store)).await?;
            let overview = Overview::new(&world, &view, false);
            let query = PlayerQuery { one_in: 1, find: text.into(), most: MAX_FOUND };
            let mut found = Vec::from_iter(self.survey(&overview, &query).await.into_players());
            if found.is_empty() {
                sleep(HANDOFF).await;
                let again = self.survey(&overview, &query).await;
                let mut with_ground = overview.grid().chain(overview.instances());
                let is_complete = again.is_complete() && with_ground.all(|(_, on)| on.is_some());
                found.extend(again.into_players());
                if found.is_empty() && !is_complete {
                    return Err(Status::unavailable("some zones are not answering"));
                }
            }
            found.sort_by_key(|one| (Ok(one.player) != text.parse(), one.name.len(), one.player));
            found.dedup_by_key(|one| one.player);
            found.truncate(MAX_FOUND as usize);
            to_json(&Vec::from_iter(found.into_iter().map(Player::from)))
        })
        .await
    }

    /// Where a player is whom no zone has shown, as JSON.
    pub async fn locate(&self, player: PlayerId) -> Result<Bytes, Status> {
        with_timeout(async {
            let _turn = self.searches.acquire().await;
            let place = match lists::ask(&*self.cluster.store, Request::Locate(player)).await? {
                Response::Located(Some(place)) => place,
                Response::Located(None) => {
                    return to_json(&Whereabouts { presence: Presence::Unknown, zone: None });
                }
                _ => return Err(lists::unexpected_response()),
            };
            let mut router =
                AdminRouter::for_target(&AdminTarget::Id(player.into()), Kind::Locate(true));
            let result = timeout(NODE_TIMEOUT, self.cluster.execute(&mut router)).await;
            let (presence, location) = match result {
                Ok(Ok(done)) => {
                    let location = done.location.unwrap_or_default();
                    let rests = location.presence() == proto::Presence::Resting;
                    (if rests { Presence::Offline } else { Presence::InWorld }, location.zone)
                }
                Ok(Err(_)) => (Presence::NoBody, None),
                Err(_) => (Presence::Unanswered, None),
            };
            let zone = location.and_then(records::zone_of).unwrap_or(place.zone);
            to_json(&Whereabouts { presence, zone: Some(zone.0) })
        })
        .await
    }

    async fn gather(&self, recipes: &mut Recipes) -> Result<Bytes, Status> {
        let store = &*self.cluster.store;
        let history = lists::ask(store, Request::ReadHistory);
        let (world, view, history) =
            try_join3(lists::world(store), lists::cluster_view(store), history).await?;
        let halted = matches!(history, Response::History(history) if history.halt.is_some());
        let overview = Overview::new(&world, &view, false);
        let recipes = recipes.refresh(store, &overview).await?;
        // Sample by a power of two. Each sample is then a subset of the next larger one, so the map
        // does not switch to other players when the population changes.
        let one_in = overview.players().div_ceil(MAX_SHOWN).min(1 << 30).next_power_of_two() as u32;
        let query = PlayerQuery { one_in, find: String::new(), most: MAX_SHOWN as u32 };
        let survey = self.survey(&overview, &query).await;
        to_json(&State::new(&world, &overview, recipes, halted, survey))
    }

    async fn survey(&self, overview: &Overview, query: &PlayerQuery) -> Survey {
        let nodes = overview.nodes.iter();
        let asks = nodes.map(|node| self.cluster.query_players(&node.address, query.clone()));
        let answers = join_all(asks.map(|ask| timeout(NODE_TIMEOUT, ask))).await;
        let answers = answers.into_iter().map(|answer| answer.ok().flatten()).collect();
        Survey { one_in: query.one_in, answers }
    }
}

async fn with_timeout(work: impl Future<Output = Result<Bytes, Status>>) -> Result<Bytes, Status> {
    timeout(TIMEOUT, work).await.map_err(|_| Status::unavailable("the store did not answer"))?
}

fn to_json(value: &impl Serialize) -> Result<Bytes, Status> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| Status::internal(error.to_string()))
}
