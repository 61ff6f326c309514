//! Standard output, which carries a command's result and nothing else.

use std::fmt::Display;
use std::io::{ErrorKind, Write, stdout};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints a result for people, or as one JSON object.
pub fn report(result: &(impl Display + Serialize), json: bool) -> Result<()> {
    if json { line(serde_json::to_string(result)?) } else { line(result) }
}

pub fn line(text: impl Display) -> Result<()> {
    match writeln!(stdout(), "{text}") {
        // The reader has closed the pipe, as `head` does. That is no error.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
