//! Whether a world's cost follows its players, and not its size or what sleeps in it. It runs real processes.

mod monsters;
mod sizes;
mod wilds;

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use self::monsters::Monsters;
use self::sizes::{Cost, Size};
pub use self::wilds::Wilds;
use crate::targets::Targets;

#[derive(Serialize)]
pub struct Report {
    sizes: Vec<Size>,
    monsters: Option<Monsters>,
    targets: Targets,
}

pub fn run(only: &str) -> Result<Report> {
    let wanted = |name: &str| name.contains(only).then(|| eprintln!("{name}"));
    let (mut sizes, mut targets) = (Vec::new(), Targets::default());
    if wanted("sizes").is_some() {
        let (small, large) = (sizes::measure(8)?, sizes::measure(256)?);
        let mut at_most = |measure, measured, most| targets.at_most(measure, Some(measured), most);
        at_most("Seconds until 256×256 is playable", large.playable_s, 5.0);
        at_most("Percent of a core for its nodes and Redis, empty", large.empty.cpu_percent, 10.0);
        at_most("MiB for its nodes, empty", large.empty.nodes_mib, 400.0);
        let cpu = |of: fn(&Size) -> Cost| of(&large).cpu_percent / of(&small).cpu_percent;
        let mib = |of: fn(&Size) -> Cost| of(&large).nodes_mib / of(&small).nodes_mib;
        at_most("CPU at 256×256 over 8×8, players together", cpu(|size| size.together), 1.5);
        at_most("CPU at 256×256 over 8×8, players scattered", cpu(|size| size.scattered), 1.5);
        at_most("Memory at 256×256 over 8×8, players together", mib(|size| size.together), 1.5);
        at_most("Memory at 256×256 over 8×8, players scattered", mib(|size| size.scattered), 1.5);
        sizes.extend([small, large]);
    }
    let monsters = wanted("monsters").map(|()| monsters::measure()).transpose()?;
    let figure = |of: fn(&Monsters) -> u64| monsters.as_ref().map(|one| of(one) as f64);
    let written = figure(|one| one.other_keys_written.len() as u64);
    targets.at_most("Keys written with no players, but for reports and the clock", written, 0.0);
    targets.at_most("A runner's longest stall, in ms", figure(|one| one.running_stall_ms), 250.0);
    targets.at_most(
        "A teleport's longest stall, in ms",
        figure(|one| one.teleport_stall_ms),
        250.0,
    );
    Ok(Report { sizes, monsters, targets })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Size { side, playable_s, empty, together, scattered, drain_s } in &self.sizes {
            writeln!(f, "{side}×{side}: playable in {playable_s:.1} s, drained in {drain_s:.1} s")?;
            writeln!(f, "  Players  Zones loaded  Nodes and Redis  Gateway  Nodes' MiB")?;
            for (players, cost) in
                [("none", empty), ("together", together), ("scattered", scattered)]
            {
                let Cost { cpu_percent, gateway_cpu_percent, nodes_mib, zones_loaded } = cost;
                write!(f, "{players:>9} {zones_loaded:>13} {cpu_percent:>15.1}%")?;
                writeln!(f, " {gateway_cpu_percent:>7.1}% {nodes_mib:>11.0}")?;
            }
        }
        if let Some(Monsters { stored, other_keys_written, bytes_to_redis_per_s, .. }) =
            &self.monsters
        {
            writeln!(
                f,
                "{stored} monsters and no players: {bytes_to_redis_per_s:.0} B/s to Redis"
            )?;
            other_keys_written.iter().try_for_each(|key| writeln!(f, "  {key} was written"))?;
        }
        write!(f, "\n{}", self.targets)
    }
}
