//! Runs the other servers on the same walkers. tests/bench/peers/README.md has what they are sent.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::walkers::{Walker, Walkers};
use super::{Cost, MEASURED_TICKS, WARM_UP_TICKS};

pub struct Peer {
    pub system: &'static str,
    program: &'static str,
    /// Of warm-up, and measured. The slow ones would take an hour for the full run.
    ticks: [usize; 2],
}

pub const PEERS: [Peer; 3] = [
    Peer {
        system: "colyseus",
        program: "colyseus/peer.mjs",
        ticks: [WARM_UP_TICKS, MEASURED_TICKS],
    },
    Peer { system: "bevy_replicon", program: "target/release/replicon", ticks: [10, 30] },
    Peer { system: "naia", program: "target/release/naia", ticks: [10, 30] },
];

impl Peer {
    pub(super) fn measure(&self, dir: &Path, mut walkers: Walkers) -> Result<Cost> {
        let program = dir.join(self.program);
        let script = program.extension().is_some();
        let mut command = Command::new(if script { Path::new("node") } else { &program });
        command.args(script.then_some(&program)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let mut trace = BufWriter::new(child.stdin.take().context("no pipe")?);
        for count in [walkers.all.len(), self.ticks[0], self.ticks[1]] {
            trace.write_all(&(count as u32).to_le_bytes())?;
        }
        for _ in 0..self.ticks.iter().sum() {
            walkers.step();
            for Walker { pos, vel, look } in &walkers.all {
                trace.write_all([pos.x, pos.y].map(i32::to_le_bytes).as_flattened())?;
                trace.write_all([vel.x, vel.y].map(|v| (v as i16).to_le_bytes()).as_flattened())?;
                trace.write_all(&[look.facing, look.hp, look.action, 0])?;
            }
        }
        drop(trace.into_inner()?);
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "{} failed ({})", self.system, output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
