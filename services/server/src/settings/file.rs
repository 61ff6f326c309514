//! Reads a settings file. One file serves every command: a key at the top is for each command
//! that has that setting, and a table named after a command overrides the top for that command.
//!
//! Every key is checked, whichever command runs, so that a typo shows at the first start.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Command;
use toml::{Table, Value};

/// Settings as text, by the name of their flag.
pub type Values = BTreeMap<String, String>;

/// Returns the settings in the table of the `running` command, and then those at the top of the
/// file.
pub fn read(path: &Path, root: &Command, running: &str) -> Result<[Values; 2], String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    parse(&text, root, running).map_err(|why| format!("{}: {why}", path.display()))
}

fn parse(text: &str, root: &Command, running: &str) -> Result<[Values; 2], String> {
    // Leave out the parser's full message: it quotes the line, which may hold a password.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        format!("line {line} is not valid TOML: {}", error.message())
    })?;
    let (mut own, mut top) = (Values::new(), Values::new());
    for (key, value) in &table {
        let Value::Table(section) = value else {
            insert(&mut top, root.get_subcommands(), key, value)?;
            continue;
        };
        let command = root.find_subcommand(key.to_lowercase());
        let command = command.ok_or_else(|| format!("unknown table [{key}]: no such command"))?;
        let values = if command.get_name() == running { &mut own } else { &mut Values::new() };
        for (name, value) in section {
            insert(values, [command], name, value).map_err(|why| format!("{why} in [{key}]"))?;
        }
    }
    Ok([own, top])
}

fn insert<'a>(
    values: &mut Values,
    commands: impl IntoIterator<Item = &'a Command>,
    key: &str,
    value: &Value,
) -> Result<(), String> {
    let name = key.to_lowercase().replace('_', "-");
    let mut flags = commands.into_iter().flat_map(Command::get_arguments);
    if ["config", "help"].contains(&&*name) || !flags.any(|flag| flag.get_long() == Some(&name)) {
        return Err(format!("unknown key {key:?}"));
    }
    let text = as_text(value).ok_or_else(|| format!("key {key:?} must be a plain value"))?;
    match values.insert(name, text) {
        Some(_) => Err(format!("key {key:?} is given twice")),
        None => Ok(()),
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(truth) => Some(truth.to_string()),
        Value::Array(list) => Some(list.iter().map(as_text).collect::<Option<Vec<_>>>()?.join(",")),
        Value::Datetime(_) | Value::Table(_) => None,
    }
}
