//! Builds the C# package and script as Unity would compile them, and runs them on .NET and on Mono.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::{Probe, Programs};
use crate::installers::{self, command, exists, output};
use crate::{Result, own_path, root, run};

const TESTS: &str = "tests/engines/csharp";
/// The first SDK with `--artifacts-path`.
const OLDEST_MAJOR: u32 = 8;
/// The analyzers run in the build, and every warning is an error. No server outlives it.
const BUILD: &str = "build Script --configuration Release --verbosity quiet --disable-build-servers \
    -warnaserror -property:EnableNETAnalyzers=true -property:AnalysisLevel=8-recommended";

pub fn test(probe: &Probe) -> Result {
    let sdk = find_or_install_sdk()?;
    for dir in ["engines/csharp", TESTS] {
        run(dotnet(&sdk)
            .args(["format", "whitespace", "--folder", "--verify-no-changes"])
            .current_dir(root().join(dir)))?;
    }
    programs(probe, &sdk)?
        .into_iter()
        .try_for_each(|(name, mut script)| probe.play(name, &mut script))
}

pub fn frames(probe: &Probe) -> Result<Programs> {
    let mut programs = programs(probe, &find_or_install_sdk()?)?;
    for (_, program) in &mut programs {
        program.arg("frames");
    }
    Ok(programs)
}

/// Builds the one program, and returns the commands that run it on each runtime.
fn programs(probe: &Probe, sdk: &Path) -> Result<Programs> {
    let dir = probe.scratch("csharp")?;
    let (bindings, bin) = (dir.join("bindings"), dir.join("bin/Script/release"));
    probe.bindings("csharp", &bindings)?;
    let mut build = dotnet(sdk);
    build.args(BUILD.split_whitespace()).arg("--artifacts-path").arg(&dir);
    run(build
        .env("PROBE_BINDINGS", bindings)
        .current_dir(root().join(TESTS))
        .stdout(io::stderr()))?;
    // Both runtimes look beside the assembly for the library, under the name that the package imports.
    fs::copy(&probe.library, bin.join(format!("{DLL_PREFIX}zoneweave_game{DLL_SUFFIX}")))
        .map_err(|why| format!("cannot copy {}: {why}", probe.library.display()))?;
    let mut programs = vec![("csharp, .NET", dotnet(sdk)), ("csharp, Mono", mono()?)];
    for (_, runtime) in &mut programs {
        runtime.arg(bin.join("Script.dll"));
    }
    Ok(programs)
}

fn dotnet(sdk: &Path) -> Command {
    let mut dotnet = Command::new(sdk);
    // The first spares it the ICU libraries, which a small system lacks.
    for name in ["SYSTEM_GLOBALIZATION_INVARIANT", "CLI_TELEMETRY_OPTOUT", "NOLOGO"] {
        dotnet.env(format!("DOTNET_{name}"), "1");
    }
    dotnet.env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false");
    dotnet
}

fn find_or_install_sdk() -> Result<PathBuf> {
    let need = format!("the tests need the .NET SDK {OLDEST_MAJOR} or newer");
    if let Some(chosen) = env::var_os("DOTNET").map(PathBuf::from) {
        // It runs in other directories. A bare name is left for PATH to resolve.
        let sdk = std::path::absolute(&chosen).ok().filter(|path| path.exists()).unwrap_or(chosen);
        return if has_sdk(&sdk) {
            Ok(sdk)
        } else {
            Err(format!("{need}, and DOTNET is {}", sdk.display()))
        };
    }
    let prefix = own_path()?.with_file_name("dotnet");
    let homes = [PathBuf::new(), prefix.join("lib/dotnet"), prefix.join("dotnet")];
    let places = homes.map(|home| home.join(format!("dotnet{EXE_SUFFIX}")));
    let find = || places.iter().find(|path| has_sdk(path)).cloned();
    let brew = exists("brew").then(|| vec![command("brew install dotnet")]);
    let methods = installers::conda("dotnet-sdk", &prefix).chain(brew);
    installers::find_or_install("The tests need the .NET SDK", find, methods)
        .ok_or(format!("{need}: install it, and put it on PATH or set DOTNET to its `dotnet`"))
}

fn has_sdk(dotnet: &Path) -> bool {
    let major = |line: &str| line.split('.').next()?.parse::<u32>().ok();
    output(dotnet, "--list-sdks")
        .is_some_and(|sdks| sdks.lines().filter_map(major).any(|major| major >= OLDEST_MAJOR))
}

fn mono() -> Result<Command> {
    // Debian has Mono's .NET Standard library only in `mono-devel`, which is also where `xbuild` comes from.
    installers::require("xbuild", "/version", "mono-devel", "mono")?;
    Ok(Command::new("mono"))
}
