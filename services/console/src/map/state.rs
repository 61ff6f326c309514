//! The JSON that the page is sent. `page/model.js` has the same shapes.

use std::collections::BTreeMap;

use serde::Serialize;
use zoneweave::ZoneId;
use zoneweave_cluster::WorldSpec;
use zoneweave_proto::{PlayerPosition, PlayerPositions};
use zoneweave_wire::node_tag;

use super::recipes::Recipe;
use crate::overview::{self, Overview, Running};

#[derive(Serialize)]
pub struct State<'a> {
    game: &'a str,
    columns: u32,
    rows: u32,
    zone_mm: i32,
    tick_rate_hz: u32,
    halted: bool,
    one_in: u32,
    nodes: Vec<Node<'a>>,
    gateways: Vec<Gateway<'a>>,
    /// Each zone that logins wait for, and how many do.
    zone_lines: Vec<(u32, u64)>,
    /// Those that are not unloaded, each with its id.
    zones: Vec<(u32, Zone)>,
    instances: Vec<(u32, Zone, Option<&'a Recipe>)>,
    partitions: Vec<Zone>,
    players: Vec<Player>,
}

#[derive(Serialize)]
struct Node<'a> {
    address: &'a str,
    tag: u16,
    load: f64,
    draining: bool,
    unreachable: Option<&'a str>,
    /// Whether all its zones have said where their players are.
    answered: bool,
}

#[derive(Serialize)]
struct Gateway<'a> {
    name: &'a str,
    sessions: u32,
    queued: u32,
    longest_wait_s: u32,
    unreachable: Option<&'a str>,
}

/// A zone, instance or partition: its node's index in `nodes`, its players, and its tick time in
/// microseconds.
#[derive(Serialize)]
struct Zone(Option<usize>, u32, u32);

/// A player's number, zone, x, y, name, and whether they linger. The number is text because
/// JavaScript would round it.
#[derive(Serialize)]
pub struct Player(String, u32, i32, i32, String, bool);

/// Where one player is, even if their body is not in the world.
#[derive(Serialize)]
pub struct Whereabouts {
    pub presence: Presence,
    pub zone: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    InWorld,
    Offline,
    /// Their body is in quarantine, is lost, or has yet to be made.
    NoBody,
    /// Their zone has not said.
    Unanswered,
    /// The directory does not have them.
    Unknown,
}

/// What the nodes have said of their players, in the order of [`Overview::nodes`].
pub struct Survey {
    pub one_in: u32,
    pub answers: Vec<Option<PlayerPositions>>,
}

fn is_whole(answer: &Option<PlayerPositions>) -> bool {
    answer.as_ref().is_some_and(|answer| answer.unanswered_zones == 0)
}

impl Survey {
    pub fn is_complete(&self) -> bool {
        self.answers.iter().all(is_whole)
    }

    pub fn into_players(self) -> impl Iterator<Item = PlayerPosition> {
        self.answers.into_iter().flatten().flat_map(|answer| answer.players)
    }
}

impl<'a> State<'a> {
    pub fn new(
        world: &'a WorldSpec,
        overview: &'a Overview,
        recipes: &'a BTreeMap<ZoneId, Option<Recipe>>,
        halted: bool,
        survey: Survey,
    ) -> State<'a> {
        let layout = world.info.layout();
        let nodes = overview.nodes.iter().zip(&survey.answers).map(|(node, answer)| Node {
            address: &node.address,
            tag: node_tag(&node.address),
            load: node.load,
            draining: node.draining,
            unreachable: node.unreachable.as_deref(),
            answered: is_whole(answer),
        });
        let instances = overview.instances().map(|(zone, running)| {
            (zone.0, running.into(), recipes.get(&zone).and_then(Option::as_ref))
        });
        State {
            game: &world.game,
            columns: layout.columns(),
            rows: layout.rows(),
            zone_mm: layout.zone_size_mm(),
            tick_rate_hz: world.info.tick_rate_hz(),
            halted,
            one_in: survey.one_in,
            nodes: nodes.collect(),
            gateways: overview.gateways.iter().map(Gateway::from).collect(),
            zone_lines: overview.zone_lines().into_iter().map(|(zone, n)| (zone.0, n)).collect(),
            zones: overview.grid().map(|(zone, running)| (zone.0, running.into())).collect(),
            instances: instances.collect(),
            partitions: overview.partitions().map(|(_, running)| running.into()).collect(),
            players: survey.into_players().map(Player::from).collect(),
        }
    }
}

impl<'a> From<&'a overview::Gateway> for Gateway<'a> {
    fn from(overview::Gateway { name, logins, unreachable }: &'a overview::Gateway) -> Gateway<'a> {
        Gateway {
            name,
            sessions: logins.sessions,
            queued: logins.queued,
            longest_wait_s: logins.longest_wait_s,
            unreachable: unreachable.as_deref(),
        }
    }
}

impl From<Option<Running>> for Zone {
    fn from(running: Option<Running>) -> Zone {
        running.map_or(Zone(None, 0, 0), |zone| Zone(Some(zone.node), zone.players, zone.tick_us))
    }
}

impl From<PlayerPosition> for Player {
    fn from(
        PlayerPosition { player, zone, x_mm, y_mm, name, lingering }: PlayerPosition,
    ) -> Player {
        Player(player.to_string(), zone, x_mm, y_mm, name, lingering)
    }
}
