//! The settings of the commands that serve a game's clients.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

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
