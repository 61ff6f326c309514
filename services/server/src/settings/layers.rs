//! Gives each setting its value: from its flag, else the environment, else the settings file.
//!
//! Values from the environment and the file are appended to the command line as flags, so that one
//! parser checks them all. Each is first parsed alone, so that an error can say where it came from.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, Command, CommandFactory, Parser};

use super::{Settings, file};

/// The (command, setting) pairs that only a flag can set. They change what the command does, so a
/// value in the environment or the file that was meant for another command must not apply.
const FLAG_ONLY: [(&str, &str); 7] = [
    ("export", "player"),
    ("export", "keep"),
    ("import", "replace"),
    ("bindings", "out"),
    ("bindings", "check"),
    ("schema", "check"),
    ("new", "client"),
];

/// Why there are no settings to run with.
#[derive(Debug)]
pub enum Refusal {
    /// Help or the version is to be printed.
    Help(clap::Error),
    /// What is wrong, in one line.
    Wrong(String),
}

impl From<clap::Error> for Refusal {
    fn from(error: clap::Error) -> Refusal {
        match error.kind() {
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => Refusal::Help(error),
            _ => Refusal::Wrong(one_line(&error)),
        }
    }
}

pub fn read(
    mut args: Vec<OsString>,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<Settings, Refusal> {
    // Deployment tools often pass a variable that has no value as an empty one.
    let environment = |name: &str| environment(name).filter(|value| !value.is_empty());
    let mut lenient =
        Settings::command().mut_subcommands(|command| command.mut_args(|arg| arg.required(false)));
    lenient.build();
    let matches = lenient.clone().try_get_matches_from(&args)?;
    let (name, given) = matches.subcommand().expect("clap requires a command");
    let command = lenient.find_subcommand(name).expect("clap matched this command");

    let flags = || command.get_arguments().filter(|a| !a.is_positional() && a.get_id() != "help");
    let on_line =
        |arg: &&Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut settled: BTreeSet<_> = flags().filter(on_line).map(Arg::get_id).collect();

    let mut candidates = Vec::new();
    for arg in flags() {
        let variable = format!("ZONEWEAVE_{}", arg.get_id().as_str().to_uppercase());
        candidates.extend(environment(&variable).map(|value| (arg, value, variable)));
    }
    let path = given.get_one::<PathBuf>("config").cloned();
    if let Some(path) = path.or_else(|| environment("ZONEWEAVE_CONFIG").map(PathBuf::from)) {
        for values in file::read(&path, &lenient, name).map_err(Refusal::Wrong)? {
            for arg in flags() {
                let value = arg.get_long().and_then(|long| values.get(long));
                candidates
                    .extend(value.map(|value| (arg, value.into(), path.display().to_string())));
            }
        }
    }

    // Set aside everything from `--` on. A flag appended after it would be read as an operand.
    let operands = args.split_off(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
    for (arg, value, origin) in candidates {
        let conflicts = command.get_arg_conflicts_with(arg);
        if FLAG_ONLY.contains(&(name, arg.get_id().as_str()))
            || conflicts.iter().any(|conflict| settled.contains(conflict.get_id()))
            || !settled.insert(arg.get_id())
        {
            continue;
        }
        let flag = as_flag(command, arg, &value);
        args.extend(
            flag.map_err(|error| Refusal::Wrong(format!("{origin}: {}", one_line(&error))))?,
        );
    }
    Ok(Settings::try_parse_from(args.into_iter().chain(operands))?)
}

/// Converts `value` to a command-line flag, and checks it. Returns `None` for a switch that is off.
fn as_flag(command: &Command, arg: &Arg, value: &OsStr) -> Result<Option<OsString>, clap::Error> {
    let mut flag = OsString::from(format!("--{}", arg.get_long().unwrap_or_default()));
    if !arg.get_action().takes_values() {
        return Ok(BoolishValueParser::new().parse_ref(command, Some(arg), value)?.then_some(flag));
    }
    flag.push("=");
    flag.push(value);
    command
        .clone()
        .subcommand_required(false)
        .try_get_matches_from([OsStr::new(command.get_name()), &flag])?;
    Ok(Some(flag))
}

/// What clap says is wrong, with its tips but without its usage.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let said = paragraphs.take_while(|p| !p.starts_with("Usage:") && !p.starts_with("For more"));
    let lines =
        said.map(|paragraph| paragraph.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    lines.collect::<Vec<_>>().join("; ")
}
