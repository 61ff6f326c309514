//! Compares a frame's cost in each language with the Rust client's, with 1,000 entities in view.

use super::world::World;
use super::{Probe, prepare};
use crate::Result;

/// The test game puts its crowd in a world of this seed.
const CROWD_SEED: u64 = 1000;
/// The programs take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 5;
const FRAMES: usize = 240;
const MAX_RATIO: f64 = 1.3;

/// What one program has printed, over all rounds.
#[derive(Default)]
struct Measured {
    frames_ns: Vec<u64>,
    allocated_bytes: Option<u64>,
}

pub fn bench(args: &[&str]) -> Result {
    let (probe, languages) = prepare(args, Probe::build_release)?;
    let mut programs = vec![("rust", probe.program("probe-frames"))];
    for build in languages.iter().filter_map(|language| language.frames) {
        programs.extend(build(&probe)?);
    }
    let world = World::start(probe.program("probe-server"), CROWD_SEED)?;
    let mut all: Vec<_> = programs.iter().map(|_| Measured::default()).collect();
    for round in 1..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        for ((name, program), measured) in programs.iter_mut().zip(&mut all) {
            let output = world.run(program.env("PROBE_FRAMES", FRAMES.to_string()))?;
            measured.add(&output).map_err(|why| format!("{name}: {why}"))?;
        }
    }
    println!("{:<12} {:>10} {:>8} {:>16}", "client", "frame, µs", "ratio", "bytes allocated");
    let mut misses = Vec::new();
    for ((name, _), measured) in programs.iter().zip(&all) {
        let (mean_us, ratio) = (measured.mean_ns() / 1000.0, measured.mean_ns() / all[0].mean_ns());
        let allocated = measured.allocated_bytes.map_or(String::new(), |bytes| bytes.to_string());
        println!("{name:<12} {mean_us:>10.1} {ratio:>8.2} {allocated:>16}");
        if ratio > MAX_RATIO {
            misses.push(format!("{name} costs over {MAX_RATIO} times what Rust does"));
        }
        if measured.allocated_bytes.is_some_and(|bytes| bytes > 0) {
            misses.push(format!("{name} allocates in a steady frame"));
        }
    }
    if misses.is_empty() { Ok(()) } else { Err(misses.join(", and ")) }
}

impl Measured {
    fn add(&mut self, output: &str) -> Result {
        let before = self.frames_ns.len();
        for line in output.lines() {
            let number =
                |text: &str| text.parse::<u64>().map_err(|_| format!("it printed `{line}`"));
            match line.split_once(' ') {
                Some(("frame", time)) => self.frames_ns.push(number(time)?),
                Some(("allocated", bytes)) => {
                    *self.allocated_bytes.get_or_insert(0) += number(bytes)?
                }
                _ => {}
            }
        }
        self.frames_ns.sort_unstable();
        match self.frames_ns.len() - before {
            FRAMES => Ok(()),
            count => Err(format!("it timed {count} frames, and not {FRAMES}")),
        }
    }

    /// Frames with a snapshot cost more than those without, so a median would be either. The slowest
    /// twentieth is left out, as those are frames that the system interrupted.
    fn mean_ns(&self) -> f64 {
        let kept = &self.frames_ns[..self.frames_ns.len() * 19 / 20];
        kept.iter().sum::<u64>() as f64 / kept.len() as f64
    }
}
