//! The `replay` command.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};
use zoneweave::{Content, Game};
use zoneweave_cluster::recording::{MAX_RECORDING_BYTES, Replayed, replay};

use crate::output;
use crate::settings::Replay;

pub fn run<G: Game>(settings: &Replay, content: &Content) -> Result<()> {
    let read = || -> Result<Replayed> {
        let mut file = Vec::new();
        File::open(&settings.file)?.take(MAX_RECORDING_BYTES as u64 + 1).read_to_end(&mut file)?;
        Ok(replay::<G>(content, &file)?)
    };
    let Replayed { zone, ticks: (first, last), hashes } =
        read().with_context(|| format!("cannot replay {}", settings.file.display()))?;
    output::line(format_args!(
        "Zone {zone}, ticks {first} to {last}: all {hashes} hashes are as recorded."
    ))
}
