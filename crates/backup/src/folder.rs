//! A directory of regular exports, of which only the newest are kept.
//!
//! A file is named `TIME-WORLD.zwb`. With the world in the name, the exports of a new world that was
//! made by accident never push out those of the one that was lost.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use time::UtcDateTime;
use xxhash_rust::xxh3::xxh3_64;
use zoneweave_cluster::WorldSpec;

use crate::staged::is_staged;

const EXTENSION: &str = ".zwb";
const TIME_BYTES: usize = "20300101T000000Z".len();
/// A partial file that has not changed for so long was left by an export that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// The exports of one world in one directory.
pub struct Folder {
    dir: PathBuf,
    /// What follows the time in each name.
    ending: String,
}

impl Folder {
    /// The exports in `dir` of the world that `spec` describes.
    pub fn new(dir: &Path, spec: &WorldSpec) -> Folder {
        // The salt would tell worlds apart too, but it is a secret.
        let world = format!("{} {} {}", spec.game, spec.info.seed(), spec.made_unix_ms);
        let ending = format!("-{:08x}{EXTENSION}", xxh3_64(world.as_bytes()) as u32);
        Folder { dir: dir.to_owned(), ending }
    }

    /// The path for an export that begins at this time.
    pub fn path_at(&self, time: SystemTime) -> PathBuf {
        let time = UtcDateTime::from(time);
        let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.as_hms());
        let date = format!("{year:04}{:02}{day:02}", u8::from(month));
        self.dir.join(format!("{date}T{hour:02}{minute:02}{second:02}Z{}", self.ending))
    }

    /// Deletes all but `keep` exports, and abandoned partial files. `latest` always stays, even if the
    /// clock has gone back.
    pub fn prune(&self, latest: &Path, keep: NonZeroUsize) -> Result<()> {
        let mut others_to_keep = keep.get() - 1;
        for name in names(&self.dir)?.iter().rev() {
            let path = self.dir.join(name);
            let is_old = self.holds(name) && path != latest;
            if is_old && others_to_keep > 0 {
                others_to_keep -= 1;
            } else if is_old || (is_staged(name) && is_abandoned(&path)) {
                fs::remove_file(&path).with_context(|| format!("cannot delete {name}"))?;
            }
        }
        Ok(())
    }

    fn holds(&self, name: &str) -> bool {
        name.strip_suffix(&self.ending).is_some_and(|time| {
            time.len() == TIME_BYTES && time.chars().all(|c| c.is_ascii_digit() || "TZ".contains(c))
        })
    }
}

/// The names of the exports of any world in a directory, in order.
pub fn exports_in(dir: &Path) -> Result<Vec<String>> {
    Ok(names(dir)?.into_iter().filter(|name| name.ends_with(EXTENSION)).collect())
}

fn names(dir: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(dir)? {
        names.extend(entry?.file_name().into_string().ok());
    }
    names.sort();
    Ok(names)
}

fn is_abandoned(path: &Path) -> bool {
    let changed = fs::metadata(path).and_then(|metadata| metadata.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}
