//! The files of a new game: those of `templates/game`, and those of one client.
//!
//! `cargo package` leaves out a directory with a `Cargo.toml`, and obeys a `.gitignore`. So in `templates`,
//! these are named `Cargo.toml.in` and `gitignore`.

use super::source::{Package, Source};
use crate::settings::ClientKind;

/// Each file's path in the game, and its text.
type Files = &'static [(&'static str, &'static str)];

macro_rules! text {
    ($dir:literal, $path:literal) => {
        include_str!(concat!("../../templates/", $dir, "/", $path))
    };
}

macro_rules! files {
    ($dir:literal: $($path:literal)*) => {
        &[$(($path, text!($dir, $path))),*]
    };
}

const GAME: Files = files!("game": "Cargo.toml.in" "README.md" "rules/Cargo.toml.in" "rules/src/lib.rs"
    "rules/tests/play.rs" "server/Cargo.toml.in" "server/src/main.rs");

const PACKAGES: [Package; 3] = [
    ("zoneweave", "crates/zoneweave"),
    ("zoneweave-server", "services/server"),
    ("zoneweave-testkit", "crates/testkit"),
];

/// What one kind of client adds to the game.
pub struct Template {
    files: Files,
    package: Package,
    /// The README's section on how to play.
    play: &'static str,
    ignored: &'static str,
}

impl Template {
    pub fn of(client: ClientKind) -> Template {
        match client {
            ClientKind::Rust => Template {
                files: files!("rust": "client/Cargo.toml.in" "client/src/main.rs"),
                package: ("zoneweave-client", "crates/client"),
                play: text!("rust", "PLAY.md"),
                ignored: "",
            },
            ClientKind::Web => Template {
                files: files!("web": "client/Cargo.toml.in" "client/src/lib.rs" "web/index.html" "web/main.js"),
                package: ("zoneweave-ffi", "crates/ffi"),
                play: text!("web", "PLAY.md"),
                ignored: text!("web", "gitignore"),
            },
            ClientKind::Godot => Template {
                files: files!("godot": "client/Cargo.toml.in" "client/src/lib.rs"
                    "godot/.godot/extension_list.cfg" "godot/game.gdextension" "godot/main.gd"
                    "godot/main.tscn" "godot/player.gd" "godot/player.tscn" "godot/project.godot"),
                package: ("zoneweave-godot", "engines/godot"),
                play: text!("godot", "PLAY.md"),
                ignored: text!("godot", "gitignore"),
            },
        }
    }

    /// Each file's path and text, for a game of this name.
    pub fn render(&self, name: &str, source: &Source) -> Vec<(&'static str, String)> {
        let packages = PACKAGES.into_iter().chain([self.package]);
        let dependencies = Vec::from_iter(packages.map(|package| source.dependency(package)));
        // The dependencies come last, as they hold the user's own text.
        let values = [
            ("{{play}}", self.play.trim_end().to_owned()),
            ("{{name}}", name.to_owned()),
            ("{{snake}}", name.replace('-', "_")),
            ("{{Type}}", zoneweave_bindings::gdscript_class(name)),
            ("{{dependencies}}", dependencies.join("\n")),
        ];
        let ignored = [text!("game", "gitignore"), self.ignored].concat();
        let files = GAME.iter().chain(self.files).copied().chain([(".gitignore", &*ignored)]);
        let fill = |text: &str| {
            values.iter().fold(text.to_owned(), |text, (mark, value)| text.replace(mark, value))
        };
        files.map(|(path, text)| (path.trim_end_matches(".in"), fill(text))).collect()
    }
}
