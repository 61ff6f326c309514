//! The files and settings that a game's `load` reads, and the side that it runs on.
//!
//! [`WorldInfo`] is `Copy`, and hooks see it too. So it does not hold these: they are lent to the thread
//! that runs `load`, for as long as that lasts.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use crate::{Game, LoadError, WorldInfo};

/// Where [`Game::load`] is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// In a node, or in a command such as `audit` or `replay`.
    Server,
    /// In a player's client, or a bot.
    Client,
}

/// A game's files and settings, which [`WorldInfo::content`] gives to [`Game::load`]. Clones are cheap.
///
/// A path is relative, with `/` between its parts, as in `maps/north.bin`. One that could lead out of the
/// content is refused: it has `..`, `\` or `:`, starts with `/`, or goes through a link to somewhere else.
#[derive(Clone, Default)]
pub struct Content(Arc<Parts>);

#[derive(Clone, Default)]
struct Parts {
    dir: Option<PathBuf>,
    files: BTreeMap<String, Arc<[u8]>>,
    settings: BTreeMap<String, String>,
}

thread_local! {
    static LENT: RefCell<Option<(Content, Side)>> = const { RefCell::new(None) };
}

/// Puts back what was lent before, even after a panic.
struct Loan(Option<(Content, Side)>);

impl Drop for Loan {
    fn drop(&mut self) {
        LENT.set(self.0.take());
    }
}

impl Content {
    /// No files and no settings.
    pub fn new() -> Content {
        Content::default()
    }

    /// With the files of a directory, which are read when they are asked for.
    #[must_use]
    pub fn with_dir(mut self, dir: impl Into<PathBuf>) -> Content {
        Arc::make_mut(&mut self.0).dir = Some(dir.into());
        self
    }

    /// With a file in memory, which hides any of the same path in the directory.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Content {
        Arc::make_mut(&mut self.0).files.insert(path.into(), bytes.into().into());
        self
    }

    /// With a setting.
    #[must_use]
    pub fn with_setting(mut self, key: impl Into<String>, value: impl Into<String>) -> Content {
        Arc::make_mut(&mut self.0).settings.insert(key.into(), value.into());
        self
    }

    /// The directory, for a library that opens files by itself. A browser has none.
    pub fn dir(&self) -> Option<&Path> {
        self.0.dir.as_deref()
    }

    /// A setting's value, if it was given.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.0.settings.get(key).map(String::as_str)
    }

    /// A whole file. The error names the path, and is of the kind `NotFound` if there is no such file.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let read = check(path).and_then(|()| match self.0.files.get(path) {
            Some(bytes) => Ok(bytes.to_vec()),
            None => fs::read(self.locate(path)?),
        });
        read.map_err(|why| naming(path, &why))
    }

    /// A whole file, which must be UTF-8.
    pub fn read_to_string(&self, path: &str) -> io::Result<String> {
        String::from_utf8(self.read(path)?)
            .map_err(|why| naming(path, &io::Error::new(ErrorKind::InvalidData, why)))
    }

    /// The names of the files and folders in a folder, sorted so that every machine has the same order.
    /// The top folder is `""`. Names that start with `.` are left out, since macOS and Kubernetes add their own.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let inside = self.0.files.keys().filter_map(|path| path.strip_prefix(&prefix));
        let mut names: BTreeSet<_> =
            inside.filter_map(|rest| rest.split('/').next()).map(String::from).collect();
        match self.list_dir(folder) {
            Ok(more) => names.extend(more),
            Err(why) if why.kind() == ErrorKind::NotFound && !names.is_empty() => {}
            Err(why) => return Err(naming(folder, &why)),
        }
        Ok(names.into_iter().filter(|name| !name.starts_with('.')).collect())
    }

    /// Runs a game's `load` with this content, as Zoneweave does. It is for your own tests and tools.
    pub fn load<G: Game>(&self, world: &WorldInfo, side: Side) -> Result<G, LoadError> {
        let _loan = Loan(LENT.replace(Some((self.clone(), side))));
        G::load(world)
    }

    fn list_dir(&self, folder: &str) -> io::Result<Vec<String>> {
        if !folder.is_empty() {
            check(folder)?;
        }
        let entries = fs::read_dir(self.locate(folder)?)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    /// Where a checked path leads on disk, with every link followed.
    fn locate(&self, path: &str) -> io::Result<PathBuf> {
        let Some(dir) = self.dir() else {
            let why = "there is no such file, and no content directory was given";
            return Err(io::Error::new(ErrorKind::NotFound, why));
        };
        let in_dir =
            |why: io::Error| io::Error::new(why.kind(), format!("{}: {why}", dir.display()));
        let root = dir.canonicalize().map_err(in_dir)?;
        let found = dir.join(path).canonicalize().map_err(in_dir)?;
        if !found.starts_with(root) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a link leads out of the content"));
        }
        Ok(found)
    }
}

/// It leaves out the settings' values, which may be secret.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content")
            .field("dir", &self.0.dir)
            .field("files", &self.0.files.keys())
            .field("settings", &self.0.settings.keys())
            .finish()
    }
}

/// The same paths pass on every system, so that content which loads on one loads on all.
fn check(path: &str) -> io::Result<()> {
    if path.contains(['\\', ':']) || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let why = "a path in the content is relative, as in maps/north.bin, with no `.` or `..`";
        return Err(io::Error::new(ErrorKind::InvalidInput, why));
    }
    Ok(())
}

fn naming(path: &str, why: &io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("cannot read the content {path:?}: {why}"))
}

impl WorldInfo {
    /// The game's files and settings. It fails anywhere but in [`Game::load`], on the thread that Zoneweave
    /// called it on. Other threads can be given a clone.
    pub fn content(&self) -> Result<Content, LoadError> {
        Ok(lent()?.0)
    }

    /// Whether `load` is running on the server or on a client. It fails where [`content`](Self::content) does.
    pub fn side(&self) -> Result<Side, LoadError> {
        Ok(lent()?.1)
    }
}

fn lent() -> Result<(Content, Side), LoadError> {
    let why = "the content and the side are known only in a `load` that Zoneweave or `Content::load` \
               has called, on that thread";
    LENT.with_borrow(Clone::clone).ok_or_else(|| why.into())
}

/// A loaded game and its map's hash, or the text of the error or the panic that stopped it.
pub type Loaded<G> = Result<(G, u64), String>;

/// Runs `load` and `map_hash`, and catches their panics.
pub fn load_map<G: Game>(content: &Content, world: &WorldInfo, side: Side) -> Loaded<G> {
    let load = || {
        let game = content.load::<G>(world, side).map_err(|why| why.to_string())?;
        let map_hash = game.map_hash();
        Ok((game, map_hash))
    };
    catch_unwind(AssertUnwindSafe(load)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("with no message");
        Err(format!("`load` panicked: {text}"))
    })
}
