//! Checks the zone's structure against the list of modules in the header of its `mod.rs`.

use std::fs;
use std::path::Path;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/zone");

/// The modules in the header's list, lowest first.
fn order() -> Vec<&'static str> {
    let items = include_str!("../mod.rs").lines().filter_map(|line| line.strip_prefix("//! - "));
    let names = items.flat_map(|item| item.split(':').next().unwrap().split(", "));
    names.map(|name| name.trim_matches('`')).collect()
}

/// What is wrong with a source file. `path` is relative to the zone's folder.
fn violations(path: &str, source: &str) -> Vec<String> {
    if ["mod.rs", "tick.rs", "loading.rs", "lending.rs", "reports.rs"].contains(&path) {
        return Vec::new();
    }
    let (order, mut found) = (order(), Vec::new());
    let module: Vec<_> = path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let Some(level) = order.iter().position(|name| *name == module[0]) else {
        return vec![format!("{path} is not in the list of modules")];
    };
    let code = source.lines().take_while(|line| *line != "mod tests {");
    let code: String =
        code.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n");
    if code.contains("ZoneMachine") {
        found.push(format!("{path} uses ZoneMachine"));
    }
    for to_zone in ["crate::zone::".to_owned(), "super::".repeat(module.len())] {
        for rest in code.split(&to_zone).skip(1) {
            // A group or a glob gives an empty name, which is refused: it could hide any module.
            let used = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            if !order[..=level].contains(&used) {
                found.push(format!("{path} uses `{used}`, which is not below it"));
            }
        }
    }
    found
}

fn check_folder(folder: &Path, found: &mut Vec<String>, files: &mut usize) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().unwrap() == "tests" {
            continue;
        }
        if path.is_dir() {
            check_folder(&path, found, files);
        } else {
            let relative = path.strip_prefix(ROOT).unwrap().to_str().unwrap().replace('\\', "/");
            found.extend(violations(&relative, &fs::read_to_string(&path).unwrap()));
            *files += 1;
        }
    }
}

#[test]
fn each_part_uses_only_lower_parts_and_never_the_whole_machine() {
    let (mut found, mut files) = (Vec::new(), 0);
    check_folder(Path::new(ROOT), &mut found, &mut files);
    assert!(files > order().len());
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_check_finds_a_cycle_an_impl_of_the_machine_and_an_unlisted_module() {
    let count = |path, source| violations(path, source).len();
    assert_eq!(count("mail/router.rs", "use crate::zone::peers::Peers; use super::Mail;"), 0);
    assert_eq!(count("mail/router.rs", "use crate::zone::residents::Residents;"), 1);
    assert_eq!(count("mail/router.rs", "fn f(_: super::super::admin::Admin) {}"), 1);
    assert_eq!(count("mail/mod.rs", "use super::{admin, peers};"), 1);
    assert_eq!(count("mail/mod.rs", "impl<G: Game> crate::ZoneMachine<G> {}"), 1);
    assert_eq!(count("extras.rs", ""), 1);
}
