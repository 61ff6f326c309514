//! The `new` command, which writes a small game from the files in `templates`.

mod source;
mod template;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::source::Source;
use self::template::Template;
use crate::output;
use crate::settings::New;

const MAX_NAME_BYTES: usize = 32;
/// The types that the Godot client names. GDScript's bindings rename a type that has the game's own name.
const TYPE_NAMES: [&str; 5] = ["command", "keys", "outcome", "player", "rock"];

pub fn run(settings: &New) -> Result<()> {
    let (dir, source) = (&settings.dir, Source::find(settings.git.as_deref())?);
    let name =
        make_empty(dir).with_context(|| format!("cannot make a game in {}", dir.display()))?;
    for (path, text) in Template::of(settings.client).render(&name, &source) {
        let path = dir.join(path);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::write(&path, text)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    let readme = dir.join("README.md");
    output::line(format!("Made the game {name}. {} says how to play it.", readme.display()))
}

/// Makes the directory unless it is there and empty, and gives the name for a game in it.
fn make_empty(dir: &Path) -> Result<String> {
    match fs::create_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            anyhow::bail!("it is not a directory")
        }
        made => made?,
    }
    ensure!(fs::read_dir(dir)?.next().is_none(), "it is not empty");
    Ok(game_name(&dir.canonicalize()?.file_name().unwrap_or_default().to_string_lossy()))
}

/// A name that suits a package, a file and a class: lower-case words with `-` between them.
fn game_name(directory: &str) -> String {
    let words = directory.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-").to_lowercase();
    // The packages are NAME-server and so on, which must differ from Zoneweave's own.
    let is_taken = name.starts_with("zoneweave") || TYPE_NAMES.contains(&&*name);
    if is_taken || !name.starts_with(char::is_alphabetic) {
        name.insert_str(0, "game-");
    }
    name.truncate(MAX_NAME_BYTES);
    name.trim_end_matches('-').to_owned()
}
