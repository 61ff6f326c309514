//! Builds wasm and the arena's page, first getting a compiler for wasm if the machine has a way to.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::installers::{self, output};
use crate::{Result, cargo, root, run, server_binary, target_dir};

/// The arena's client for browsers, which is a workspace of its own.
pub const WORKSPACE: &str = "examples/arena/web";
const TARGET: &str = "wasm32-unknown-unknown";
/// conda-forge's wasm standard library works only with conda-forge's own compiler, so both are
/// installed.
const CONDA_PACKAGES: &str = "rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0";

/// Builds the page, and gives the directory to serve. The arena's server must have been built.
pub fn build_page() -> Result<PathBuf> {
    let wasm = build_release("zoneweave-arena-web", "arena")?;
    let (source, page) = (root().join(WORKSPACE).join("page"), target_dir()?.join("web/arena"));
    // The page's bindings are in git, so that it can be linted without a build.
    let mut bindings = Command::new(server_binary("debug")?);
    bindings.args(["bindings", "--lang", "typescript", "--out"]).arg(&source);
    run(bindings.stdout(io::stderr()))?;
    copy(&source, &page)?;
    copy(&wasm, &page.join("arena.wasm"))?;
    Ok(page)
}

/// Builds a package's library as a JavaScript module with wasm-bindgen, and returns the module's directory.
pub fn build(package: &str, library: &str) -> Result<PathBuf> {
    let (wasm, dir) = (build_release(package, library)?, target_dir()?.join("web").join(library));
    run(native("run --quiet --locked --package bind")?.arg(wasm).arg(&dir))?;
    Ok(dir)
}

/// Builds a library of the root workspace as quickly as it can be, and returns its wasm file.
pub fn build_unoptimised(package: &str, library: &str) -> Result<PathBuf> {
    run(for_wasm(&format!("--package {package}"))?.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0"))?;
    wasm_file("debug", library)
}

fn build_release(package: &str, library: &str) -> Result<PathBuf> {
    run(for_wasm(&format!("--release --package {package}"))?.current_dir(root().join(WORKSPACE)))?;
    wasm_file("release", library)
}

fn for_wasm(args: &str) -> Result<Command> {
    let mut build = cargo(&format!("build --locked --target {TARGET} --lib {args}"));
    build.env("CARGO_TARGET_DIR", target_dir()?.join("web"));
    build.envs(compiler()?.map(|rustc| ("RUSTC", rustc)));
    Ok(build)
}

fn wasm_file(profile: &str, library: &str) -> Result<PathBuf> {
    Ok(target_dir()?.join(format!("web/{TARGET}/{profile}/{library}.wasm")))
}

/// Copies a file, or all that a directory holds.
pub fn copy(from: &Path, to: &Path) -> Result {
    let failed = |why| format!("cannot copy {} to {}: {why}", from.display(), to.display());
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).map_err(failed);
    }
    fs::create_dir_all(to).map_err(failed)?;
    fs::read_dir(from).map_err(failed)?.try_for_each(|entry| {
        let name = entry.map_err(failed)?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

/// A cargo command that builds natively in the page's workspace.
pub fn native(args: &str) -> Result<Command> {
    let mut cargo = cargo(args);
    cargo.env("CARGO_TARGET_DIR", target_dir()?).current_dir(root().join(WORKSPACE));
    Ok(cargo)
}

/// A rustc that can build for wasm, or `None` if the usual one can.
pub fn compiler() -> Result<Option<PathBuf>> {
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
