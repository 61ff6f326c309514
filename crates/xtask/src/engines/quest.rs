//! Builds Quest's Godot client, and plays it: by hand, or through its test.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use super::godot;
use super::world::{Process, World};
use crate::{QUEST, Result, cargo, root, run, target_dir};

const PROJECT: &str = "examples/quest/godot";

/// Opens the client on a `dev` world, which ends with it. `args` go to Godot.
pub fn play(args: &[&str]) -> Result {
    let godot = godot::find()?;
    run(&mut cargo("build --locked --package zoneweave-quest-server --bin quest-server"))?;
    prepare(&godot)?;
    let mut dev = server()?;
    dev.args(["dev", "--bots", "8"]).current_dir(root().join(QUEST));
    let _world = Process::start(&mut dev)?;
    run(in_project(&godot).args(args))
}

pub(super) fn test(godot: &Path) -> Result {
    // This selects the same features as testing the workspace does, so nothing is compiled twice.
    run(&mut cargo("build --workspace --locked --bin quest-server --test crash"))?;
    prepare(godot)?;
    let log = target_dir()?.join("quest-client.log");
    let mut script = in_project(godot);
    script.args(["--headless", "--script", "test/play_through.gd", "--log-file"]).arg(&log);
    let output = World::start(server()?, 0)?.run(&mut script)?;
    // Godot goes on after an error in a script, and exits with 0.
    let log = fs::read_to_string(&log).map_err(|why| format!("{}: {why}", log.display()))?;
    if log.contains("ERROR:") {
        return Err(format!("Quest's client logged errors:\n{log}"));
    }
    println!("quest: all {} steps passed", output.matches("passed: ").count());
    Ok(())
}

/// Gives the project its library and its bindings, and has Godot find its classes.
fn prepare(godot: &Path) -> Result {
    let (project, target) = (root().join(PROJECT), godot::library_target()?);
    let mut build = cargo("build --locked --package quest-godot");
    // With the profile of engines/godot, the `godot` crate is compiled once for both.
    build.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    run(build.current_dir(root().join(QUEST)))?;
    install(&target, &project).map_err(|why| format!("cannot fill {PROJECT}: {why}"))?;
    let add_on = project.join("addons/zoneweave");
    run(server()?.args(["bindings", "--lang", "gdscript", "--out"]).arg(add_on))?;
    run(in_project(godot).args(["--headless", "--import"]).stdout(Stdio::null()))
}

fn install(target: &Path, project: &Path) -> io::Result<()> {
    let (library, bin) = (format!("{DLL_PREFIX}quest_godot{DLL_SUFFIX}"), project.join("bin"));
    fs::create_dir_all(&bin)?;
    // Rename it into place, as writing over a library would crash a client that has it loaded.
    fs::copy(target.join("debug").join(&library), bin.join("new"))?;
    fs::rename(bin.join("new"), bin.join(library))?;
    // A headless import crashes as it quits if it is the first to find an extension.
    fs::create_dir_all(project.join(".godot"))?;
    fs::write(project.join(".godot/extension_list.cfg"), "res://game.gdextension\n")
}

fn in_project(godot: &Path) -> Command {
    let mut command = Command::new(godot);
    command.arg("--path").arg(root().join(PROJECT));
    command
}

fn server() -> Result<Command> {
    let program = target_dir()?.join(format!("debug/quest-server{EXE_SUFFIX}"));
    Ok(Command::new(program))
}
