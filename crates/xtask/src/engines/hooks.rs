//! Checks that the client of a game with no `AVATAR` contains none of the server's hooks. Each hook of the
//! test game holds a marker string.

use std::fs;
use std::path::Path;

use super::Probe;
use crate::Result;

const SHARED_HOOKS: [&str; 2] = ["load", "predict"];
const SERVER_HOOKS: [&str; 8] =
    ["populate", "create", "create_named", "wake", "command", "mail", "query", "may_subscribe"];

pub fn check(probe: &Probe) -> Result {
    // The server is the control: it shows that every marker can be found.
    let all = [&SHARED_HOOKS[..], &SERVER_HOOKS].concat();
    expect_only(probe.program("probe-server").get_program().as_ref(), &all)?;
    expect_only(&probe.library, &SHARED_HOOKS)?;
    println!("the library has none of the server's {} hooks", SERVER_HOOKS.len());
    Ok(())
}

fn expect_only(file: &Path, wanted: &[&str]) -> Result {
    let bytes = fs::read(file).map_err(|why| format!("cannot read {}: {why}", file.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    let hooks = SHARED_HOOKS.into_iter().chain(SERVER_HOOKS);
    let found = Vec::from_iter(hooks.filter(|hook| text.contains(&format!("<probe hook {hook}>"))));
    if found != wanted {
        return Err(format!("{} has the hooks {found:?}, and not {wanted:?}", file.display()));
    }
    Ok(())
}
