//! The project's tasks, run as `cargo xtask`. It has no dependencies, so that it starts quickly.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

mod bench;
mod browser;
mod digest;
mod engines;
mod fuzz;
mod installers;
mod new_games;
mod patches;
mod redis_server;
mod web;

type Result<T = ()> = std::result::Result<T, String>;

const USAGE: &str = "\
Usage: cargo xtask TASK

  dev [ARGS]      Run a 2x2 world with 20 bots and the arena's page, saved in .zoneweave. ARGS go to
                  `zoneweave dev`.
  quest [ARGS]    Play Quest in its Godot client, in a world saved in examples/quest/.zoneweave. ARGS go
                  to Godot.
  test            Run the tests, first installing the programs that they need.
  test browser    Play in Chromium, Firefox and WebKitGTK, first installing any that is missing. It
                  needs Node.js.
  test engines [LANGUAGE]...
                  Play one script against a real world from c, csharp, godot and typescript, first
                  installing what is missing.
  test new [rust|web|godot]...
                  Make games with `new`, from the last commit, and play each by its README. With no
                  names it also checks the Bevy example. It needs Node.js.
  test patches    Build three releases of Quest, and roll a world through them while old and new bots play.
  test soak       Run the fault simulator over 10,000 seeds, 1,000 each with instances, houses and
                  a hostile player, 2,000 on a store that forgets, and 5,000 of Quest's bank and
                  auction house.
  test failures   Run the long suite that kills and pauses a release build, on a quiet Linux
                  machine. Further words pick tests by name.
  test network    Run each process in a network namespace of its own, and cut the paths between
                  them. It needs root on Linux, and installs iproute2 and nftables if they are
                  missing. Further words pick tests by name.
  test deploy     Check the chart, the Compose file and the alerts, with no cluster. It needs
                  micromamba, and Debian or promtool.
  test kubernetes Build the image, and test the chart on a Kubernetes of its own. It needs root,
                  Debian, cgroup v1 and micromamba. Further words pick tests by name.
  test fuzz [SECONDS]
                  Run each fuzz target for 300 s, first installing cargo-fuzz if it is missing.
  bench replication [--json] [--alone | --peer NAME]
                  Compare the CPU time and bits of replication with three other servers'. It needs
                  Linux and Node.js, and builds the others first unless it is run --alone.
  bench capacity [--json]
                  Measure a real cluster against a bare UDP server, on a quiet Linux machine.
  bench names [--json] [--many N] [--only plain|timed]
                  Measure a claim of a name, and a node's memory, among a million names and among a
                  thousand.
  bench world [--json] [--only sizes|monsters]
                  Measure the largest world beside a small one, and a million monsters that sleep.
  bench engines [LANGUAGE]...
                  Compare a frame with 1,000 entities in view, through C and C#, with the Rust client's.
  digest FILE     Run the test kit's tests, and write a hash of each simulated cluster's run to FILE.
                  A change that keeps behaviour leaves every hash as it was.
  lint            Check formatting, and run clippy, ESLint, tsc and gdlint. It needs Node.js and Python.";

/// The second game, which is a workspace of its own.
const QUEST: &str = "examples/quest";

/// The example of a backend, which a test of Quest's server runs.
const BACKEND: &str = "examples/backend";

/// Every task that needs a release build selects the same packages. Another selection would change
/// their features, and compile them again.
const BUILD_RELEASE: &str =
    "build --release --locked --package zoneweave-arena-server --package zoneweave-bench";

const DEV_DEFAULTS: [(&str, &str); 3] =
    [("--zones", "2x2"), ("--bots", "20"), ("--data", ".zoneweave")];

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["dev", ref rest @ ..] => dev(rest),
        ["quest", ref args @ ..] => engines::quest::play(args),
        ["test"] => test(),
        ["test", "browser"] => browser::test(),
        ["test", "engines", ref args @ ..] => engines::test(args),
        ["test", "new", ref clients @ ..] => new_games::test(clients),
        ["test", "patches"] => patches::test(),
        ["test", "soak"] => soak(),
        ["test", "failures", ref filters @ ..] => failures(filters),
        ["test", "network", ref filters @ ..] => network(filters),
        ["test", "deploy"] => deploy(),
        ["test", "kubernetes", ref filters @ ..] => kubernetes(filters),
        ["test", "fuzz"] => fuzz::run_all("300"),
        ["test", "fuzz", seconds] => fuzz::run_all(seconds),
        ["bench", "replication", ref flags @ ..] => bench::replication(flags),
        ["bench", name @ ("capacity" | "names" | "world"), ref flags @ ..] => {
            bench::on_processes(name, flags)
        }
        ["bench", "engines", ref args @ ..] => engines::bench(args),
        ["digest", file] => digest::write(Path::new(file)),
        ["lint"] => lint(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("there is no task `{}`\n\n{USAGE}", args.join(" "))),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(why) => {
            eprintln!("error: {why}");
            ExitCode::FAILURE
        }
    }
}

fn dev(args: &[&str]) -> Result {
    run(&mut cargo("build --package zoneweave-arena-server --bin zoneweave"))?;
    let mut server = Command::new(server_binary("debug")?);
    let in_env = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    server.arg("dev").args(with_dev_defaults(args, in_env));
    if !is_given("--client", args, in_env) {
        match web::build_page() {
            Ok(page) => _ = server.arg("--client").arg(page),
            Err(why) => eprintln!("warning: going on without the browser client, because {why}"),
        }
    }
    exec(server)
}

/// Adds each default that neither a flag nor the flag's environment variable overrides.
fn with_dev_defaults<'a>(args: &[&'a str], in_env: impl Fn(&str) -> bool) -> Vec<&'a str> {
    let args = args.strip_prefix(&["--"]).unwrap_or(args);
    let defaults = DEV_DEFAULTS.into_iter().filter(|(flag, _)| !is_given(flag, args, &in_env));
    defaults.flat_map(|(flag, value)| [flag, value]).chain(args.iter().copied()).collect()
}

fn is_given(flag: &str, args: &[&str], in_env: impl Fn(&str) -> bool) -> bool {
    args.iter().any(|arg| arg.split('=').next() == Some(flag))
        || in_env(&format!("ZONEWEAVE_{}", flag.trim_start_matches('-').to_uppercase()))
}

/// Replaces this process with the command, so that signals reach it directly.
#[cfg(unix)]
fn exec(mut command: Command) -> Result {
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    Err(format!("cannot run `{}`: {error}", show(&command)))
}

#[cfg(not(unix))]
fn exec(mut command: Command) -> Result {
    run(&mut command)
}

fn test() -> Result {
    let redis = redis_server::find_or_install()?;
    // The tests check our keys and TLS against these independent implementations.
    installers::require("openssl", "version", "openssl", "openssl")?;
    installers::require("node", "--version", "nodejs", "node")?;
    installers::require("npm", "--version", "npm", "node")?;
    install_backend()?;
    installers::require("python3", "--version", "python3", "python")?;
    installers::require("git", "--version", "git", "git")?;
    // This selects the same features as testing the workspace does, so nothing is compiled twice.
    run(&mut cargo("build --workspace --locked --bins --tests --test server"))?;
    let programs = [("REDIS_SERVER", redis), ("ZONEWEAVE_BIN", server_binary("debug")?)];
    // The server suite mostly waits, so it runs beside the others. Its output follows theirs.
    let mut server = cargo("test --workspace --locked --test server");
    server.envs(programs.clone());
    let server = std::thread::spawn(move || server.output());
    let others = run(cargo("test --workspace --locked --no-fail-fast").envs(programs));
    let server = server.join().expect("`output` does not panic");
    let server = server.map_err(|error| format!("cannot run the server suite: {error}"))?;
    eprint!("{}", String::from_utf8_lossy(&server.stderr));
    print!("{}", String::from_utf8_lossy(&server.stdout));
    others.and(server.status.success().then_some(()).ok_or("the server suite failed".into()))
}

fn soak() -> Result {
    let tests = "test --profile soak --locked --package zoneweave-scenarios";
    run(cargo(tests).arg("every_storm").env("ZONEWEAVE_SEEDS", "10000"))?;
    run(cargo(tests).arg("storms_in_instances").env("ZONEWEAVE_SEEDS", "1000"))?;
    run(cargo(tests).arg("while_houses").env("ZONEWEAVE_SEEDS", "1000"))?;
    run(cargo(tests).arg("beside_a_hostile_player").env("ZONEWEAVE_SEEDS", "1000"))?;
    run(cargo(tests).arg("a_store_that_forgets").env("ZONEWEAVE_SEEDS", "2000"))?;
    let quest = "test --profile soak --locked --package quest --test play economy::no_fault";
    run(cargo(quest).env("ZONEWEAVE_SEEDS", "5000").current_dir(root().join(QUEST)))
}

/// The suite asserts on timings, so it uses a release build and runs one test at a time.
fn failures(filters: &[&str]) -> Result {
    let redis = redis_server::find_or_install()?;
    run(&mut cargo(BUILD_RELEASE))?;
    let mut tests = cargo("test --locked --workspace --features failures --test failures");
    tests.args(["--", "--test-threads=1", "--nocapture"]).args(filters);
    run(tests.env("REDIS_SERVER", redis).env("ZONEWEAVE_BIN", server_binary("release")?))
}

fn network(filters: &[&str]) -> Result {
    let is_root = installers::output("id", "-u").is_some_and(|id| id.trim() == "0");
    if !(cfg!(target_os = "linux") && is_root) {
        return Err("the network suite needs root on Linux, to make network namespaces".into());
    }
    let redis = redis_server::find_or_install()?;
    installers::require("ip", "-V", "iproute2", "iproute2")?;
    installers::require("nft", "--version", "nftables", "nftables")?;
    run(&mut cargo("build --workspace --locked --bins --tests"))?;
    let mut tests = cargo("test --locked --workspace --features network --test network");
    tests.args(["--", "--test-threads=1", "--nocapture"]).args(filters);
    run(tests.env("REDIS_SERVER", redis).env("ZONEWEAVE_BIN", server_binary("debug")?))
}

fn deploy() -> Result {
    run(deployment_tests()?.arg("offline::"))
}

fn kubernetes(filters: &[&str]) -> Result {
    let redis = redis_server::find_or_install()?;
    run(Command::new(root().join("tests/kubernetes/images.sh")).env("REDIS_SERVER", redis))?;
    run(deployment_tests()?.args(["--test-threads=1", "--nocapture"]).args(filters))
}

/// Installs and builds what the tests of `deploy/` need. Further arguments go to the tests.
fn deployment_tests() -> Result<Command> {
    let redis = redis_server::find_or_install()?;
    run(&mut Command::new(root().join("tests/kubernetes/file-tools.sh")))?;
    run(&mut cargo("build --workspace --locked --bins --tests"))?;
    let mut tests = cargo("test --locked --workspace --features kubernetes --test kubernetes --");
    tests.env("REDIS_SERVER", redis).env("ZONEWEAVE_BIN", server_binary("debug")?);
    Ok(tests)
}

fn lint() -> Result {
    let clippy = "clippy --workspace --all-targets --all-features --locked";
    for (dir, more) in [("", "--test server"), (fuzz::WORKSPACE, ""), (web::WORKSPACE, "")] {
        let workspace = root().join(dir);
        run(cargo("fmt --all --check").current_dir(&workspace))?;
        run(cargo(&format!("{clippy} {more} -- -D warnings")).current_dir(&workspace))?;
    }
    // Quest's sources were linted above, through tests/quest. This checks its manifests and lock file.
    run(cargo("tree --locked --depth 0").current_dir(root().join(QUEST)))?;
    new_games::check_format()?;
    patches::lint()?;
    browser::lint()?;
    install_backend()?;
    run(&mut npm(BACKEND, "run lint"))?;
    engines::godot::lint()?;
    engines::typescript::lint()?;
    bench::lint_peers()
}

/// CI runs the tests and the lints at once, so one must not reinstall what the other is using.
fn install_backend() -> Result {
    let path = root().join(BACKEND).join("package.json");
    let lock = std::fs::File::open(&path).and_then(|file| file.lock().map(|()| file));
    let _lock = lock.map_err(|error| format!("cannot lock {}: {error}", path.display()))?;
    run(&mut npm(BACKEND, "install --no-save --no-audit --no-fund"))
}

fn server_binary(profile: &str) -> Result<PathBuf> {
    Ok(target_dir()?.join(profile).join(format!("zoneweave{}", env::consts::EXE_SUFFIX)))
}

/// Finds the target directory from this program's own path, which is `TARGET/PROFILE/xtask`.
fn target_dir() -> Result<PathBuf> {
    Ok(own_path()?.ancestors().nth(2).ok_or("cannot find the target directory")?.to_owned())
}

fn own_path() -> Result<PathBuf> {
    env::current_exe().map_err(|error| format!("cannot find the target directory: {error}"))
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn cargo(args: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(args.split_whitespace());
    cargo.current_dir(root());
    // `cargo run` sets variables that describe the xtask package, and some build scripts watch
    // them. Remove them, or those crates would be rebuilt at each switch between `cargo xtask` and
    // plain `cargo`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// An npm command whose output goes to standard error, which keeps standard output for a task's
/// results.
fn npm(dir: &str, args: &str) -> Command {
    let mut npm = Command::new("npm");
    npm.args(args.split_whitespace()).stdout(std::io::stderr()).current_dir(root().join(dir));
    npm
}

fn run(command: &mut Command) -> Result {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{}` failed ({status})", show(command))),
        Err(error) => Err(format!("cannot run `{}`: {error}", show(command))),
    }
}

fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::with_dev_defaults;

    #[test]
    fn the_users_settings_replace_the_dev_defaults() {
        let line = |args: &[&str], set: &str| with_dev_defaults(args, |name| name == set).join(" ");
        assert_eq!(line(&[], ""), "--zones 2x2 --bots 20 --data .zoneweave");
        assert_eq!(line(&["--bots=0", "--data", "d"], ""), "--zones 2x2 --bots=0 --data d");
        assert_eq!(line(&["--", "--bots", "1"], "ZONEWEAVE_ZONES"), "--data .zoneweave --bots 1");
    }
}
