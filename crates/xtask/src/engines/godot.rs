//! Builds the test game's GDExtension, lints the GDScript, and plays the script in headless Godot.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use super::Probe;
use crate::installers::{self, InstallMethod};
use crate::web::copy;
use crate::{Result, cargo, root, run, target_dir};

const WORKSPACE: &str = "engines/godot";
const PROJECT: &str = "tests/engines/godot/project";
/// The directories of GDScript that is written by hand.
const SCRIPTS: [&str; 3] = ["crates/bindings/godot", PROJECT, "examples/quest/godot"];
const TEMPLATE: &str = "services/server/templates/godot/godot";
/// Typed dictionaries came with this minor version of Godot 4.
const LEAST_MINOR: u32 = 4;

pub(super) fn test(probe: &Probe) -> Result {
    let godot = find()?;
    let project = probe.scratch("godot")?;
    let library = build_library()?;
    reset(&project).map_err(|why| format!("cannot fill {}: {why}", project.display()))?;
    // Play in a copy, as Godot writes into the directory that it opens.
    copy(&root().join(PROJECT), &project)?;
    copy(&library, &project.join(library.file_name().unwrap_or_default()))?;
    let add_on = project.join("addons/zoneweave");
    probe.bindings("gdscript", &add_on)?;
    // These need a build, so they are no part of `cargo xtask lint`.
    run(&mut extension_cargo("clippy --workspace --locked -- -D warnings")?)?;
    run(gdtoolkit("gdlint")?.arg(&add_on))?;

    let headless = |args: &str| {
        let mut command = Command::new(&godot);
        command.args(["--headless", "--path"]).arg(&project).args(args.split(' '));
        command
    };
    run(headless("--import").stdout(Stdio::null()))?;
    run(headless("--script check.gd").stdout(io::stderr()))?;
    probe.play("godot", &mut headless("--script play.gd"))?;
    super::quest::test(&godot)
}

/// Finds Godot in the variable `GODOT` or on `PATH`, or else installs it.
pub fn find() -> Result<PathBuf> {
    let need = format!("Godot 4.{LEAST_MINOR} or later");
    if let Some(given) = env::var_os("GODOT").map(PathBuf::from) {
        let why = format!("GODOT is {}, which is not {need}", given.display());
        return is_recent(&given).then_some(given).ok_or(why);
    }
    let dir = target_dir()?.join("tools/godot");
    let places = ["godot".into(), "godot4".into(), dir.join("godot")];
    let mut unpack = Command::new("sh");
    unpack.arg(root().join("tests/engines/godot/unpack-debian.sh")).arg(&dir);
    let brew = vec![installers::command("brew install --cask godot")];
    let methods = [("apt-get", vec![unpack]), ("brew", brew)].into_iter();
    installers::find_or_install(
        &format!("The tests need {need}"),
        || places.iter().find(|place| is_recent(place)).cloned(),
        methods.filter(|(tool, _)| installers::exists(tool)).map(|(_, method)| method),
    )
    .ok_or(format!("get {need} from https://godotengine.org/download, and set GODOT to its path"))
}

fn is_recent(godot: &Path) -> bool {
    let version = installers::output(godot, "--version").unwrap_or_default();
    let minor = version.strip_prefix("4.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.is_some_and(|minor: u32| minor >= LEAST_MINOR)
}

/// Runs cargo in the extension's workspace. Its profile differs, so it has a target directory of its own.
fn extension_cargo(args: &str) -> Result<Command> {
    let mut command = cargo(args);
    command.current_dir(root().join(WORKSPACE)).env("CARGO_TARGET_DIR", library_target()?);
    Ok(command)
}

pub(super) fn library_target() -> Result<PathBuf> {
    Ok(target_dir()?.join("godot"))
}

fn build_library() -> Result<PathBuf> {
    run(&mut extension_cargo("build --locked --package probe-godot")?)?;
    Ok(library_target()?.join(format!("debug/{DLL_PREFIX}probe_godot{DLL_SUFFIX}")))
}

/// Leaves nothing in a project but its list of extensions.
fn reset(project: &Path) -> io::Result<()> {
    fs::remove_dir_all(project)?;
    // A headless import crashes as it quits if it is the first to find an extension:
    // https://github.com/godotengine/godot/issues/111048
    fs::create_dir_all(project.join(".godot"))?;
    fs::write(project.join(".godot/extension_list.cfg"), "res://probe.gdextension\n")
}

/// Checks all that needs neither Godot nor a build.
pub fn lint() -> Result {
    run(&mut extension_cargo("fmt --package zoneweave-godot --package probe-godot --check")?)?;
    let template = target_dir()?.join("godot-template");
    let scripts = fill_template(&template).and_then(|()| {
        let mut scripts = vec![template];
        for dir in SCRIPTS {
            scripts.extend(without_add_ons(&root().join(dir))?);
        }
        Ok(scripts)
    });
    let scripts = scripts.map_err(|why| format!("cannot gather the GDScript: {why}"))?;
    run(gdtoolkit("gdformat")?.arg("--check").args(&scripts))?;
    run(gdtoolkit("gdlint")?.args(&scripts))
}

/// A project's scripts and directories, but for `addons`, which is generated.
fn without_add_ons(project: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(project)?;
    paths.retain(|path| is_script(path) || path.is_dir() && !path.ends_with("addons"));
    Ok(paths)
}

/// Writes the scripts of `new`'s template, which parse only once they have a game's name.
fn fill_template(out: &Path) -> io::Result<()> {
    fs::create_dir_all(out)?;
    for path in entries(&root().join(TEMPLATE))?.iter().filter(|path| is_script(path)) {
        let text = fs::read_to_string(path)?.replace("{{Type}}", "MyGame");
        fs::write(out.join(path.file_name().unwrap_or_default()), text)?;
    }
    Ok(())
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gd")
}

fn entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

/// A program of PyPI's gdtoolkit, to be run from the repository's root.
fn gdtoolkit(program: &str) -> Result<Command> {
    let venv = target_dir()?.join("tools/gdtoolkit");
    let bin = venv.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let install = |mut steps: InstallMethod| {
        let (mut make, mut pip) =
            (installers::command("python3 -m venv"), Command::new(bin.join("pip")));
        make.arg(&venv);
        pip.args(["install", "--quiet", "gdtoolkit==4.5.*"]);
        steps.extend([make, pip]);
        steps
    };
    // Debian's Python comes without `venv`.
    let methods =
        [Some(Vec::new()), installers::apt("python3-venv")].into_iter().flatten().map(install);
    let places = [program.into(), bin.join(program)];
    let found = installers::find_or_install(
        "The lint of GDScript needs gdtoolkit",
        || places.iter().find(|place| installers::output(place, "--version").is_some()),
        methods,
    );
    let mut command =
        Command::new(found.ok_or("run `pipx install gdtoolkit`, and put its programs on PATH")?);
    command.current_dir(root()).stdout(io::stderr());
    Ok(command)
}
