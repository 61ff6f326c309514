//! `cargo xtask test new` builds and plays each kind of game. These check what needs no build.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;
use toml::Table;
use zoneweave_schema::GameSchema;

use super::*;
use crate::settings::ClientKind;

#[path = "../../templates/game/rules/src/lib.rs"]
mod rules;

fn new(dir: &Path, client: ClientKind, git: Option<&str>) -> Result<()> {
    run(&New { dir: dir.into(), client, git: git.map(String::from) })
}

fn files_in(dir: &Path) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { [path].into() }).collect()
}

fn dependencies(dir: &Path) -> Table {
    let manifest: Table = fs::read_to_string(dir.join("Cargo.toml")).unwrap().parse().unwrap();
    manifest["workspace"]["dependencies"].as_table().unwrap().clone()
}

#[test]
fn each_kind_of_game_has_every_file_of_its_template_filled_in() {
    let templates = Path::new(env!("CARGO_MANIFEST_DIR")).join("templates");
    for client in ClientKind::value_variants() {
        let dir = tempfile::tempdir().unwrap();
        new(dir.path(), *client, None).unwrap();
        let own = templates.join(client.to_possible_value().unwrap().get_name());
        // A client's PLAY.md and gitignore become parts of the game's files.
        let own = files_in(&own)
            .into_iter()
            .filter(|p| !p.ends_with("PLAY.md") && !p.ends_with("gitignore"));
        let made = files_in(dir.path());
        assert_eq!(made.len(), files_in(&templates.join("game")).len() + own.count(), "{client:?}");
        for path in made {
            let text = fs::read_to_string(&path).unwrap();
            let marks = ["play", "name", "snake", "Type", "source", "dependencies"];
            assert!(
                !marks.iter().any(|mark| text.contains(&format!("{{{{{mark}}}}}"))),
                "{path:?}"
            );
        }
        for (name, dependency) in dependencies(dir.path()) {
            let path = dir.path().join(dependency["path"].as_str().unwrap()).join("Cargo.toml");
            let manifest: Table = fs::read_to_string(path).unwrap().parse().unwrap();
            let wanted = dependency.get("package").map_or(&*name, |name| name.as_str().unwrap());
            assert_eq!(manifest["package"]["name"].as_str(), Some(wanted));
        }
    }
}

#[test]
fn the_rules_have_the_lookup_that_the_clients_draw() {
    assert_eq!(GameSchema::of::<rules::MyGame>().lookups[0].name, "rocks");
}

#[test]
fn any_directory_gives_a_usable_name() {
    for (directory, name) in [
        ("My Game_2!", "my-game-2"),
        ("Rock", "game-rock"),
        ("3d", "game-3d"),
        ("世界", "game"),
        ("", "game"),
        ("zoneweave", "game-zoneweave"),
        ("\"{{play}}\n", "play"),
        ("a-name-that-is-cut-at-this-dash-here", "a-name-that-is-cut-at-this-dash"),
    ] {
        assert_eq!(game_name(directory), name);
    }
}

#[test]
fn git_is_a_url_or_the_path_of_a_clone() {
    let outer = tempfile::tempdir().unwrap();
    let clone = outer.path().join("a clone");
    fs::create_dir_all(clone.join(".git")).unwrap();
    for (name, git, end) in [
        ("a", "https://example.com/zoneweave.git", "https://example.com/zoneweave.git"),
        ("b", clone.to_str().unwrap(), "/a%20clone"),
    ] {
        let dir = outer.path().join(name);
        new(&dir, ClientKind::Rust, Some(git)).unwrap();
        assert!(dependencies(&dir)["zoneweave"]["git"].as_str().unwrap().ends_with(end));
    }
    for git in ["git@example.com:zoneweave", "example.com:zoneweave", "no/such/clone", "src", ""] {
        let dir = outer.path().join("c");
        assert!(new(&dir, ClientKind::Rust, Some(git)).is_err() && !dir.exists(), "{git}");
    }
}

#[test]
fn a_file_and_a_directory_that_is_not_empty_are_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let mine = dir.path().join("README.md");
    fs::write(&mine, "mine").unwrap();
    for (path, why) in [(dir.path(), "not empty"), (&mine, "not a directory")] {
        assert!(format!("{:#}", new(path, ClientKind::Rust, None).unwrap_err()).contains(why));
    }
    assert_eq!(fs::read_to_string(&mine).unwrap(), "mine");
    assert_eq!(files_in(dir.path()), [mine].into());
}
