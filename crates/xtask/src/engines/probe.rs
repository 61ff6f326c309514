//! The test game's programs, and what a language does with them.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::world::World;
use crate::{Result, cargo, run, target_dir};

const TRANSCRIPT: &str = include_str!("../../../../tests/engines/transcript.txt");
const SEED: u64 = 7;

pub struct Probe {
    /// The shared library with the C ABI.
    pub library: PathBuf,
}

impl Probe {
    pub fn build_debug() -> Result<Probe> {
        // With a test among the targets, this selects the same features as `test` does, so nothing is
        // compiled twice.
        run(&mut cargo("build --workspace --locked --lib --bin probe-server --test header"))?;
        Probe::built("debug")
    }

    pub fn build_release() -> Result<Probe> {
        run(&mut cargo("build --release --locked --package probe --package probe-library"))?;
        Probe::built("release")
    }

    pub fn built(profile: &str) -> Result<Probe> {
        let name = format!("{DLL_PREFIX}probe_client{DLL_SUFFIX}");
        Ok(Probe { library: target_dir()?.join(profile).join(name) })
    }

    /// One of the game's programs.
    pub fn program(&self, name: &str) -> Command {
        Command::new(self.library.with_file_name(format!("{name}{EXE_SUFFIX}")))
    }

    /// Generates the game's bindings.
    pub fn bindings(&self, language: &str, out: &Path) -> Result {
        let mut server = self.program("probe-server");
        run(server
            .args(["bindings", "--lang", language, "--out"])
            .arg(out)
            .stdout(std::io::stderr()))
    }

    /// A directory for what a language builds. It is kept from run to run.
    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let dir = self.library.with_file_name("engines").join(name);
        fs::create_dir_all(&dir).map_err(|why| format!("cannot make {}: {why}", dir.display()))?;
        Ok(dir)
    }

    /// Runs a script against a new world, and checks its transcript.
    pub fn play(&self, label: &str, script: &mut Command) -> Result {
        // Every script makes the game panic, and a backtrace would read as a failure.
        script.env("RUST_BACKTRACE", "0");
        let output = World::start(self.program("probe-server"), SEED)?.run(script);
        output.and_then(|output| check(&output)).map_err(|why| format!("{label}: {why}"))?;
        println!("{label}: all {} steps passed", TRANSCRIPT.lines().count());
        Ok(())
    }
}

fn check(output: &str) -> Result {
    let (mut printed, mut wanted) =
        (output.lines().filter(|line| line.starts_with("> ")), TRANSCRIPT.lines());
    for step in 1.. {
        match (printed.next(), wanted.next()) {
            (None, None) => break,
            (printed, wanted) if printed == wanted => {}
            (printed, wanted) => {
                let [printed, wanted] = [printed, wanted].map(|line| line.unwrap_or("nothing"));
                return Err(format!("step {step} printed `{printed}`, and not `{wanted}`"));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{TRANSCRIPT, check};

    #[test]
    fn only_the_whole_transcript_passes() {
        assert_eq!(check(&format!("a banner\n{TRANSCRIPT}")), Ok(()));
        assert!(check(&TRANSCRIPT.replace("mismatches 0", "mismatches 1")).is_err());
        assert!(check(&TRANSCRIPT.replace("> left left", "")).is_err());
        assert!(check(&format!("{TRANSCRIPT}> more")).is_err());
    }
}
