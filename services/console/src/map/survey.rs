//! Gathers what the live map shows. Nodes are asked only while a page asks, and pages share answers.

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

use crate::courier::Courier;
use crate::lists;

/// However many look, the nodes are asked no more often than this.
const FRESH: Duration = Duration::from_millis(400);
const NODE_TIMEOUT: Duration = Duration::from_secs(1);
/// For a whole answer, with the wait for those before it.
const TIMEOUT: Duration = Duration::from_secs(5);
/// In a world with more players, the map shows a sample. A search still finds anyone.
const MAX_SHOWN: u64 = 20_000;
const MAX_FOUND: u32 = 50;

pub struct Surveyor {
    courier: Courier,
    last: Mutex<Option<(Instant, Bytes)>>,
    /// Searches take turns.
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
    /// Row by row: the node's place in `nodes`, the players, and the tick's microseconds.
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

/// The number, as text since JavaScript would round it; the zone; x and y; the name; lingering.
#[derive(Serialize)]
struct Player(String, u32, i32, i32, String, bool);

impl From<PlayerPosition> for Player {
    fn from(
        PlayerPosition { player, zone, x_mm, y_mm, name, lingering }: PlayerPosition,
    ) -> Player {
        Player(player.to_string(), zone, x_mm, y_mm, name, lingering)
    }
}

impl Surveyor {
    pub fn new(courier: Courier) -> Surveyor {
        Surveyor { courier, last: Mutex::default(), searching: Mutex::default() }
    }

    /// The whole world, as JSON.
    pub async fn state(&self) -> Result<Bytes, Status> {
        patiently(async {
            let mut last = self.last.lock().await;
            match last.take().filter(|(made, _)| made.elapsed() < FRESH) {
                Some(fresh) => Ok(last.insert(fresh).1.clone()),
                None => {
                    let state = self.gather().await?;
                    Ok(last.insert((Instant::now(), state)).1.clone())
                }
            }
        })
        .await
    }

    /// The players in the world who have this number or this in their name, as JSON. Exact ones lead.
    pub async fn find(&self, text: &str) -> Result<Bytes, Status> {
        patiently(async {
            let _turn = self.searching.lock().await;
            let nodes = lists::nodes(&lists::cluster_view(&*self.courier.store).await?);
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
        let store = &*self.courier.store;
        let (world, cluster_view) =
            try_join(lists::world(store), lists::cluster_view(store)).await?;
        let (layout, nodes) = (world.info.layout(), lists::nodes(&cluster_view));
        let players: u64 = nodes.iter().map(|node| node.players).sum();
        // A power of two, so that a sample only gains or loses players as the world's count changes.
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
        let asks = nodes.iter().map(|node| self.courier.survey(&node.address, request.clone()));
        let answers = join_all(asks.map(|ask| timeout(NODE_TIMEOUT, ask))).await;
        answers.into_iter().map(|answer| answer.ok().flatten()).collect()
    }
}

async fn patiently(work: impl Future<Output = Result<Bytes, Status>>) -> Result<Bytes, Status> {
    timeout(TIMEOUT, work).await.map_err(|_| Status::unavailable("the store did not answer"))?
}

fn to_json(value: &impl Serialize) -> Result<Bytes, Status> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| Status::internal(error.to_string()))
}
