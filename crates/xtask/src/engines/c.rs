//! Builds the C script and the C benchmark, with every warning an error.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Probe, Programs};
use crate::{Result, installers, root, run};

const WARNINGS: &str = "-Wall -Wextra -Wshadow -Wconversion -Wcast-qual -pedantic -Werror";
const SANITIZERS: &str = "-g -fsanitize=address,undefined -fno-sanitize-recover=all";

pub fn test(probe: &Probe) -> Result {
    installers::require("c++", "--version", "g++", "gcc")?;
    let dir = generate(probe)?;
    // Compile the bindings as C++, and link them between a C program and the library.
    let object = dir.join("probe-cpp.o");
    run(compiler("c++ -x c++ -std=c++11 -c", &dir)
        .arg(dir.join("probe_bindings.c"))
        .arg("-o")
        .arg(&object))?;
    link(probe, "", &["frames.c"], &object, dir.join("frames-cpp"))?;
    let sources = ["script.c", "player.c", "sample.c", "bad_input.c"];
    probe.play(
        "c",
        &mut link(probe, SANITIZERS, &sources, &dir.join("probe_bindings.c"), dir.join("script"))?,
    )
}

pub fn frames(probe: &Probe) -> Result<Programs> {
    let dir = generate(probe)?;
    Ok(vec![(
        "c",
        link(probe, "-O2", &["frames.c"], &dir.join("probe_bindings.c"), dir.join("frames"))?,
    )])
}

fn generate(probe: &Probe) -> Result<PathBuf> {
    let dir = probe.scratch("c")?;
    probe.bindings("c", &dir)?;
    Ok(dir)
}

fn compiler(line: &str, include: &Path) -> Command {
    let mut compiler = installers::command(&format!("{line} {WARNINGS} -I"));
    compiler.arg(include);
    compiler
}

/// Builds a program, and returns the command that runs it.
fn link(
    probe: &Probe,
    flags: &str,
    sources: &[&str],
    bindings: &Path,
    program: PathBuf,
) -> Result<Command> {
    let line = format!("cc -std=c99 -D_POSIX_C_SOURCE=200809L {flags}");
    let mut cc = compiler(&line, &program.with_file_name(""));
    cc.args(sources).arg(bindings).arg(&probe.library).arg("-o").arg(&program);
    run(cc.current_dir(root().join("tests/engines/c")))?;
    Ok(Command::new(program))
}
