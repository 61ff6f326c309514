//! The server's cost of AOI, encoding and acks, for Zoneweave and for three others.

mod ours;
mod peers;
mod spot;
mod view_checker;
mod walkers;

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::peers::{PEERS, Peer};
use self::spot::Spot;
use self::walkers::{Gait, TICK_RATE_HZ, Walkers};
use crate::targets::Targets;

const OURS: &str = "zoneweave";
const WARM_UP_TICKS: usize = 60;
const MEASURED_TICKS: usize = 300;
/// A tick's ack arrives just before the tick that is this many later.
const ACK_DELAY_TICKS: usize = 3;
/// The other servers run only with this many players.
const COMPARED: usize = 1000;
const CROWD_SIDE_M: i32 = 56;
const AREA_EACH_M2: f64 = 200.0;

const WORKLOADS: [(&str, usize); 5] =
    [("plain", 1000), ("plain", 4000), ("plain", 10_000), ("steer", 1000), ("crowd", 1000)];

#[derive(Serialize, Deserialize)]
struct Cost {
    cpu_ms_per_tick: f64,
    bits_per_entity: f64,
    visible_mean: f64,
}

#[derive(Serialize)]
struct Row {
    system: &'static str,
    workload: &'static str,
    players: usize,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
pub struct Report {
    rows: Vec<Row>,
    spots: Vec<Spot>,
    targets: Targets,
}

fn walkers(workload: &str, players: usize) -> Walkers {
    let spread_mm = ((players as f64 * AREA_EACH_M2).sqrt() * 1000.0) as i32;
    let side_mm = if workload == "crowd" { CROWD_SIDE_M * 1000 } else { spread_mm };
    let gait = if workload == "steer" { Gait::Steer } else { Gait::Plain };
    let mut walkers = Walkers::new(gait, players, side_mm);
    // They all start out moving, which would count against a server whose warm-up is short.
    (0..120).for_each(|_| walkers.step());
    walkers
}

pub fn run((peers, dir): (&[Peer], &Path), only: &str) -> Result<Report> {
    let mut rows = Vec::new();
    for (workload, players) in WORKLOADS {
        if !format!("{workload} {players}").contains(only) {
            continue;
        }
        eprintln!("{workload}, {players} players");
        let cost = ours::measure(walkers(workload, players))?;
        rows.push(Row { system: OURS, workload, players, cost });
        for peer in peers.iter().filter(|_| players == COMPARED) {
            eprintln!("  {}", peer.system);
            let cost = peer.measure(dir, walkers(workload, players))?;
            rows.push(Row { system: peer.system, workload, players, cost });
        }
    }
    let mut spots = Vec::new();
    for (gait, side_m) in
        [Gait::Plain, Gait::Steer].map(|gait| [(gait, CROWD_SIDE_M), (gait, 20)]).concat()
    {
        let name = format!("spot {gait:?} {side_m}").to_lowercase();
        if name.contains(only) {
            eprintln!("{name} m");
            spots.push(spot::measure(gait, side_m)?);
        }
    }
    Ok(Report { targets: targets(&rows, &spots), rows, spots })
}

fn targets(rows: &[Row], spots: &[Spot]) -> Targets {
    let (cpu, bits) = (|cost: &Cost| cost.cpu_ms_per_tick, |cost: &Cost| cost.bits_per_entity);
    let least = |ours: bool, (workload, players), of: fn(&Cost) -> f64| {
        let wanted = (ours, workload, players);
        let rows =
            rows.iter().filter(|row| (row.system == OURS, row.workload, row.players) == wanted);
        rows.map(|row| of(&row.cost)).reduce(f64::min)
    };
    let lead =
        |name, of| Some(least(false, (name, COMPARED), of)? / least(true, (name, COMPARED), of)?);
    let each = |players| Some(least(true, ("plain", players), cpu)? / players as f64);
    let worst = |of: fn(&Spot) -> f64, pick: fn(f64, f64) -> f64| spots.iter().map(of).reduce(pick);
    let mut targets = Targets::default();
    targets.at_least("plain: the fastest peer's CPU over ours", lead("plain", cpu), 15.0);
    targets.at_least("crowd: the fastest peer's CPU over ours", lead("crowd", cpu), 10.0);
    let growth = each(10_000).zip(each(1000)).map(|(large, small)| large / small);
    targets.at_most("plain: CPU per player at 10,000 over that at 1,000", growth, 1.5);
    targets.at_most("plain: bits per entity", least(true, ("plain", COMPARED), bits), 12.0);
    let share = lead("steer", bits).map(f64::recip);
    targets.at_most("steer: our bits over the leanest peer's", share, 0.6);
    let share = worst(|spot| spot.tick_ms * f64::from(TICK_RATE_HZ) / 1e3, f64::max);
    targets.at_most("worst spot: the tick's share of its period", share, 0.5);
    let nearest_hz = worst(|spot| spot.nearest_hz, f64::min);
    targets.at_least("worst spot: ticks a second that the nearest 50 are exact", nearest_hz, 10.0);
    let stalest_s = worst(|spot| spot.stalest_s, f64::max);
    targets.at_most("worst spot: seconds that anything is out of date", stalest_s, 3.0);
    targets
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Workload  Players  System         ms a tick  Bits an entity  In view")?;
        for Row { system, workload, players, cost } in &self.rows {
            let Cost { cpu_ms_per_tick: ms, bits_per_entity: bits, visible_mean: visible } = cost;
            writeln!(
                f,
                "{workload:<8} {players:>8}  {system:<13} {ms:>10.2} {bits:>15.1} {visible:>8.1}"
            )?;
        }
        writeln!(f, "\n3,000 in a spot  ms a tick  Bytes a tick  Nearest 50, Hz  Stalest, s")?;
        for Spot { gait, side_m, tick_ms, bytes_per_tick, nearest_hz, stalest_s } in &self.spots {
            let name = format!("{gait:?}, {side_m} m").to_lowercase();
            write!(f, "{name:<15} {tick_ms:>10.2} {bytes_per_tick:>13.0}")?;
            writeln!(f, "{nearest_hz:>16.1} {stalest_s:>11.2}")?;
        }
        write!(f, "\n{}", self.targets)
    }
}
