//! The `bindings` command.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use zoneweave_bindings::{File, Language, MARK};
use zoneweave_schema::GameSchema;

use crate::output;
use crate::settings::{Bindings, Lang};

pub fn run(schema: &GameSchema, settings: &Bindings) -> Result<()> {
    check_lookups(schema)?;
    let language = match settings.lang {
        Lang::C => Language::C,
        Lang::Csharp => Language::CSharp,
        Lang::Gdscript => Language::GdScript,
        Lang::Typescript => Language::TypeScript,
    };
    let (dir, files) = (&settings.out, zoneweave_bindings::generate(schema, language));
    let changes = Changes::find(dir, &files)?;
    if settings.check {
        return changes.refuse_any();
    }
    changes.apply(dir)?;
    output::line(format!("The bindings of {} in {} are up to date.", schema.game, dir.display()))
}

fn check_lookups(schema: &GameSchema) -> Result<()> {
    for (index, lookup) in schema.lookups.iter().enumerate() {
        let name = lookup.name;
        let is_snake_case = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'));
        if !is_snake_case {
            bail!("the lookup {name:?} needs a name in snake case, such as `walls_in`");
        }
        if schema.lookups[..index].iter().any(|earlier| earlier.name == name) {
            bail!("the game has two lookups named {name:?}");
        }
    }
    Ok(())
}

/// What makes a directory's bindings up to date. The studio's own files there are never touched.
struct Changes<'a> {
    writes: Vec<(PathBuf, &'a str)>,
    /// Generated files of this language that the game no longer has.
    removals: Vec<PathBuf>,
}

impl<'a> Changes<'a> {
    fn find(dir: &Path, files: &'a [File]) -> Result<Self> {
        let mut changes = Changes { writes: Vec::new(), removals: Vec::new() };
        for file in files {
            let path = dir.join(&file.name);
            match read(&path)? {
                Some(text) if text.lines().eq(file.text.lines()) => {}
                Some(text) if !is_generated(&text) => {
                    bail!("{} was not generated: move it, or choose another --out", path.display())
                }
                _ => changes.writes.push((path, &file.text)),
            }
        }
        let entries = match fs::read_dir(dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(changes),
            entries => entries.with_context(|| format!("cannot read {}", dir.display()))?,
        };
        let wanted: Vec<_> = files.iter().map(|file| dir.join(&file.name)).collect();
        for entry in entries {
            let path = entry?.path();
            let is_of_language = wanted.iter().any(|wanted| wanted.extension() == path.extension());
            if is_of_language
                && path.is_file()
                && !wanted.contains(&path)
                && read(&path)?.is_some_and(|text| is_generated(&text))
            {
                changes.removals.push(path);
            }
        }
        Ok(changes)
    }

    fn refuse_any(&self) -> Result<()> {
        match self.writes.iter().map(|(path, _)| path).chain(&self.removals).next() {
            Some(path) => {
                bail!("{} is stale: run `bindings` again without --check", path.display())
            }
            None => Ok(()),
        }
    }

    fn apply(&self, dir: &Path) -> Result<()> {
        for (path, text) in &self.writes {
            let dir = path.parent().unwrap_or(dir);
            fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        for path in &self.removals {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }
}

/// A file's text without its byte order mark, or `None` if there is no such file.
fn read(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => {
            Ok(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn is_generated(text: &str) -> bool {
    text.lines().next().is_some_and(|line| line.contains(MARK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stale_generated_files_are_replaced_or_removed() {
        let dir = tempfile::tempdir().unwrap();
        let put = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        let files = [File { name: "a.cs".into(), text: format!("// {MARK}\nnew\n") }];
        let changes = || Changes::find(dir.path(), &files);

        put("a.cs", "// Mine.\n");
        assert!(changes().err().unwrap().to_string().contains("was not generated"));
        for name in ["a.cs", "old.cs", "other.ts"] {
            put(name, &format!("// {MARK}\nold\n"));
        }
        put("mine.cs", "// Mine.\n");
        assert!(changes().unwrap().refuse_any().unwrap_err().to_string().contains("a.cs is stale"));
        changes().unwrap().apply(dir.path()).unwrap();
        let exists = ["old.cs", "other.ts", "mine.cs"].map(|name| dir.path().join(name).exists());
        assert_eq!(exists, [false, true, true]);
        changes().unwrap().refuse_any().unwrap();

        put("a.cs", &format!("\u{feff}// {MARK}\r\nnew\r\n"));
        changes().unwrap().refuse_any().unwrap();
    }
}
