//! The settings of the commands that serve a game's clients.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Shape;

#[derive(Debug, Args)]
pub struct Schema {
    /// Print what this build breaks of the release that printed FILE, and fail if it breaks anything
    #[arg(long, value_name = "FILE")]
    pub check: Option<PathBuf>,
    /// With --seed, the map of this world is recorded too.
    #[command(flatten)]
    pub shape: Shape,
}

#[derive(Debug, Args)]
pub struct Bindings {
    /// The language to generate
    #[arg(long, value_name = "LANGUAGE", ignore_case = true)]
    pub lang: Lang,
    /// Where to write the files
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Write nothing, and fail if the files there are stale
    #[arg(long)]
    pub check: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Lang {
    C,
    Csharp,
    Gdscript,
    Typescript,
}

#[derive(Debug, Args)]
pub struct New {
    /// The directory to make, which may also be there and empty
    pub dir: PathBuf,
    /// Which client the game has
    #[arg(long, value_name = "KIND", default_value = "rust", ignore_case = true)]
    pub client: ClientKind,
    /// The git URL of Zoneweave, for the game's dependencies [default: the path of the checkout that
    /// this program was built from]
    #[arg(long, value_name = "URL")]
    pub git: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ClientKind {
    Rust,
    Web,
    Godot,
}
