//! Gathers the data that the live map shows. Nodes are queried only when a page asks, and all pages
//! share one cached answer.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Bytes;
use futures::future::{join_all, try_join};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tonic::Status;
use zoneweave_proto::{NodeSummary, PlayerPosition, PlayerQuery, ZoneSummary};
use zoneweave_wire::node_tag;

use crate::cluster_client::ClusterClient;
use crate::lists;

/// How long an answer is reused, so that more viewers do not mean more queries to nodes.
const CACHE_LIFETIME: Duration = Duration::from_millis(400);
const NODE_TIMEOUT: Duration = Duration::from_secs(1);
/// The limit for a whole request, including its wait for earlier requests.
const TIMEOUT: Duration = Duration::from_secs(5);
/// In a world with more players, the map shows a sample. A search still finds anyone.
const MAX_SHOWN: u64 = 20_000;
const MAX_FOUND: u32 = 50;

pub struct MapSource {
    cluster: ClusterClient,
    last: Mutex<Option<(Instant, Bytes)>>,
    /// Lets one search run at a time.
    searching: Mutex<()>,
}

/// `page/model.js` has the same shapes.
#[derive(Serialize)]
struct State<'a> {
    game: &'a str,
    columns: u32,
    rows: u32,
    zone_mm: i32,
    tick_rate_hz: u32,
    one_in: u32,
    nodes: Vec<Node<'a>>,
    /// One entry for each zone, row by row: its node's index in `nodes`, its players, and its tick
    /// time in microseconds.
    zones: Vec<(Option<usize>, u32, u32)>,
    players: Vec<Player>,
}

#[derive(Serialize)]
struct Node<'a> {
    address: &'a str,
    tag: u16,
    draining: bool,
    answered: bool,
}

/// A player's number, zone, x, y, name, and whether they linger. The number is text because
/// JavaScript would round it.
#[derive(Serialize)]
struct Player(String, u32, i32, i32, String, bool);

impl From<PlayerPosition> for Player {
    fn from(
        PlayerPosition { player, zone, x_mm, y_mm, name, lingering }: PlayerPosition,
    ) -> Player {
        Player(player.to_string(), zone, x_mm, y_mm, name, lingering)
    }
}

impl MapSource {
    pub fn new(cluster: ClusterClient) -> MapSource {
        MapSource { cluster, last: Mutex::default(), searching: Mutex::default() }
    }

    /// The whole world, as JSON.
    pub async fn state(&self) -> Result<Bytes, Status> {
        with_timeout(async {
            let mut last = self.last.lock().await;
            match last.take().filter(|(made, _)| made.elapsed() < CACHE_LIFETIME) {
                Some(fresh) => Ok(last.insert(fresh).1.clone()),
                None => {
                    let state = self.gather().await?;
                    Ok(last.insert((Instant::now(), state)).1.clone())
                }
            }
        })
        .await
    }

    /// Finds the players in the world whose number is `text` or whose name contains it, as JSON. A
    /// match by number comes first, and then the shortest names.
    pub async fn find(&self, text: &str) -> Result<Bytes, Status> {
        with_timeout(async {
            let _turn = self.searching.lock().await;
            let nodes = lists::nodes(&lists::cluster_view(&*self.cluster.store).await?);
            let request = PlayerQuery { one_in: 1, find: text.into(), most: MAX_FOUND };
            let answers = self.ask(&nodes, request).await;
            let mut found: Vec<_> = answers.into_iter().flatten().flatten().collect();
            found.sort_by_key(|one| (Ok(one.player) != text.parse(), one.name.len(), one.player));
            found.truncate(MAX_FOUND as usize);
            to_json(&Vec::from_iter(found.into_iter().map(Player::from)))
        })
        .await
    }

    async fn gather(&self) -> Result<Bytes, Status> {
        let store = &*self.cluster.store;
        let (world, cluster_view) =
            try_join(lists::world(store), lists::cluster_view(store)).await?;
        let (layout, nodes) = (world.info.layout(), lists::nodes(&cluster_view));
        let players: u64 = nodes.iter().map(|node| node.players).sum();
        // Sample by a power of two. Each sample is then a subset of the next larger one, so the map
        // does not switch to other players when the population changes.
        let one_in = players.div_ceil(MAX_SHOWN).min(1 << 30).next_power_of_two() as u32;
        let request = PlayerQuery { one_in, find: String::new(), most: MAX_SHOWN as u32 };
        let answers = self.ask(&nodes, request).await;

        let places: BTreeMap<_, _> = nodes.iter().map(|node| &node.address).zip(0..).collect();
        let zone =
            |zone: ZoneSummary| (places.get(&zone.node).copied(), zone.players, zone.tick_us);
        let shown = nodes.iter().zip(&answers).map(|(node, answer)| Node {
            address: &node.address,
            tag: node_tag(&node.address),
            draining: node.draining,
            answered: answer.is_some(),
        });
        to_json(&State {
            game: &world.game,
            columns: layout.columns(),
            rows: layout.rows(),
            zone_mm: layout.zone_size_mm(),
            tick_rate_hz: world.info.tick_rate_hz(),
            one_in,
            nodes: shown.collect(),
            zones: lists::zones(layout.zones(), &cluster_view).into_iter().map(zone).collect(),
            players: answers.into_iter().flatten().flatten().map(Player::from).collect(),
        })
    }

    /// Each node's answer, or `None` for one that gave none.
    async fn ask(
        &self,
        nodes: &[NodeSummary],
        request: PlayerQuery,
    ) -> Vec<Option<Vec<PlayerPosition>>> {
        let asks =
            nodes.iter().map(|node| self.cluster.query_players(&node.address, request.clone()));
        let answers = join_all(asks.map(|ask| timeout(NODE_TIMEOUT, ask))).await;
        answers.into_iter().map(|answer| answer.ok().flatten()).collect()
    }
}

async fn with_timeout(work: impl Future<Output = Result<Bytes, Status>>) -> Result<Bytes, Status> {
    timeout(TIMEOUT, work).await.map_err(|_| Status::unavailable("the store did not answer"))?
}

fn to_json(value: &impl Serialize) -> Result<Bytes, Status> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| Status::internal(error.to_string()))
}
