//! Gets a missing program with whatever package manager the machine has.

use std::path::Path;
use std::process::Command;

use crate::{Result, run, show};

/// One way to install something, as its commands.
pub type InstallMethod = Vec<Command>;

/// Returns what `find` finds. If it finds nothing, tries each install method in turn until it does.
pub fn find_or_install<T>(
    need: &str,
    find: impl Fn() -> Option<T>,
    methods: impl IntoIterator<Item = InstallMethod>,
) -> Option<T> {
    let attempt = |mut steps: InstallMethod| {
        let outcome = steps.iter_mut().try_for_each(|step| {
            eprintln!("{need}. Running `{}`", show(step));
            run(step)
        });
        outcome.unwrap_or_else(|why| eprintln!("warning: {why}"));
        find()
    };
    find().or_else(|| methods.into_iter().find_map(attempt))
}

/// Installs a program that the tests need, unless running it with `version_args` succeeds.
pub fn require(program: &str, version_args: &str, debian: &str, homebrew: &str) -> Result {
    let need = format!("The tests need {program}");
    let brew = exists("brew").then(|| vec![command(&format!("brew install {homebrew}"))]);
    find_or_install(
        &need,
        || output(program, version_args).map(drop),
        apt(debian).into_iter().chain(brew),
    )
    .ok_or(format!("the tests need {program}: install it, and put it on PATH"))
}

pub fn apt(package: &str) -> Option<InstallMethod> {
    let root = output("id", "-u").is_some_and(|id| id.trim() == "0");
    let sudo = if root { "" } else { "sudo" };
    let apt = |args| command(&format!("{sudo} env DEBIAN_FRONTEND=noninteractive apt-get {args}"));
    let install = format!("install --yes --no-install-recommends {package}");
    (exists("apt-get") && (root || exists("sudo"))).then(|| vec![apt("update"), apt(&install)])
}

/// The methods that install conda-forge packages into `prefix`, one for each tool that exists.
pub fn conda(packages: &str, prefix: &Path) -> impl Iterator<Item = InstallMethod> {
    ["micromamba", "conda"].into_iter().filter(|tool| exists(tool)).map(move |tool| {
        let mut create = command(&format!(
            "{tool} create --yes --override-channels --channel conda-forge {packages} --prefix"
        ));
        create.arg(prefix);
        vec![create]
    })
}

pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

pub fn exists(program: &str) -> bool {
    output(program, "--version").is_some()
}

/// What a program prints, if it succeeds.
pub fn output(program: impl AsRef<Path>, args: &str) -> Option<String> {
    let output = Command::new(program.as_ref()).args(args.split_whitespace()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
