//! Plays one script against a real world from each language, as tests/engines/README.md describes.

mod c;
mod csharp;
mod frames;
pub mod godot;
mod hooks;
mod probe;
pub mod quest;
pub mod typescript;
mod world;

use std::process::Command;

pub use self::frames::bench;
use self::probe::Probe;
use crate::Result;

/// Each has a name, and prints the times of its frames.
type Programs = Vec<(&'static str, Command)>;

struct Language {
    name: &'static str,
    /// Builds the script, and gives it to [`Probe::play`].
    test: fn(&Probe) -> Result,
    /// Builds the programs for the frame benchmark.
    frames: Option<fn(&Probe) -> Result<Programs>>,
}

const LANGUAGES: &[Language] = &[
    Language { name: "c", test: c::test, frames: Some(c::frames) },
    Language { name: "csharp", test: csharp::test, frames: Some(csharp::frames) },
    Language { name: "godot", test: godot::test, frames: None },
    Language { name: "typescript", test: typescript::test, frames: None },
];

pub fn test(args: &[&str]) -> Result {
    if let ["--run", program, args @ ..] = args {
        return Probe::built("debug")?.play(program, Command::new(program).args(args));
    }
    let (probe, languages) = prepare(args, Probe::build_debug)?;
    hooks::check(&probe)?;
    languages.iter().try_for_each(|language| (language.test)(&probe))
}

/// Reads a task's arguments, and builds the test game unless they say not to.
fn prepare(args: &[&str], build: fn() -> Result<Probe>) -> Result<(Probe, Vec<&'static Language>)> {
    let (names, is_built) = match args {
        ["--no-build", names @ ..] => (names, true),
        names => (names, false),
    };
    let find = |name: &&str| {
        let known = LANGUAGES.iter().map(|language| language.name).collect::<Vec<_>>().join(", ");
        let found = LANGUAGES.iter().find(|language| language.name == *name);
        found.ok_or(format!("there is no language `{name}`: choose from {known}"))
    };
    let languages = match names {
        [] => LANGUAGES.iter().collect(),
        names => names.iter().map(find).collect::<Result<_>>()?,
    };
    Ok((if is_built { Probe::built("debug") } else { build() }?, languages))
}
