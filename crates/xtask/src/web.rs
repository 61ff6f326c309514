//! Builds the arena's page, first getting a compiler for wasm if the machine has a way to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::installers::{self, output};
use crate::{Result, cargo, root, run, target_dir};

/// The arena's client for browsers, which is a workspace of its own.
pub const WORKSPACE: &str = "examples/arena/web";
const TARGET: &str = "wasm32-unknown-unknown";
/// conda-forge's wasm standard library works only with conda-forge's own compiler, so both are
/// installed.
const CONDA_PACKAGES: &str = "rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0";

/// Builds the page, and gives the directory to serve.
pub fn build_page() -> Result<PathBuf> {
    let page = build("zoneweave-arena-web", "arena")?;
    let copy = || -> std::io::Result<()> {
        for entry in fs::read_dir(root().join(WORKSPACE).join("page"))? {
            let entry = entry?;
            fs::copy(entry.path(), page.join(entry.file_name()))?;
        }
        Ok(())
    };
    copy().map_err(|error| format!("cannot copy the page to {}: {error}", page.display()))?;
    Ok(page)
}

/// Builds a package's library as a JavaScript module, and returns the module's directory.
pub fn build(package: &str, library: &str) -> Result<PathBuf> {
    let (compiler, web) = (compiler()?, target_dir()?.join("web"));
    let mut build =
        cargo(&format!("build --release --locked --target {TARGET} --lib -p {package}"));
    build.env("CARGO_TARGET_DIR", &web).envs(compiler.map(|rustc| ("RUSTC", rustc)));
    run(build.current_dir(root().join(WORKSPACE)))?;
    let (wasm, dir) = (web.join(format!("{TARGET}/release/{library}.wasm")), web.join(library));
    run(native("run --quiet --locked --package bind")?.arg(wasm).arg(&dir))?;
    Ok(dir)
}

/// A cargo command that builds natively in the page's workspace.
pub fn native(args: &str) -> Result<Command> {
    let mut cargo = cargo(args);
    cargo.env("CARGO_TARGET_DIR", target_dir()?).current_dir(root().join(WORKSPACE));
    Ok(cargo)
}

/// A rustc that can build for wasm, or `None` if the usual one can.
fn compiler() -> Result<Option<PathBuf>> {
    let prefix = target_dir()?.join("wasm-rust");
    let choices = [None, Some(prefix.join("bin/rustc"))];
    let find = || choices.iter().find(|rustc| has_target(rustc.as_deref())).cloned();
    let rustup = installers::exists("rustup").then(|| format!("rustup target add {TARGET}"));
    let rustup = rustup.map(|line| vec![installers::command(&line)]);
    let methods = rustup.into_iter().chain(installers::conda(CONDA_PACKAGES, &prefix));
    installers::find_or_install("The browser client needs Rust's wasm target", find, methods)
        .ok_or(format!("Rust has no wasm target here: get it with `rustup target add {TARGET}`"))
}

fn has_target(rustc: Option<&Path>) -> bool {
    let args = format!("--print target-libdir --target {TARGET}");
    output(rustc.unwrap_or("rustc".as_ref()), &args)
        .is_some_and(|dir| Path::new(dir.trim()).is_dir())
}
