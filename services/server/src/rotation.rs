//! Loads keys again when their files change.
//!
//! Contents are compared, not times or inodes, so any way of replacing a file works: in place, by
//! renaming, or by swapping a link to its directory, as Kubernetes does with a Secret. Files that
//! cannot be used are reported once and leave the old keys in force.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

const CHECK_EVERY: Duration = Duration::from_millis(500);

type Contents<const N: usize> = [Option<Vec<u8>>; N];

/// Some files that are loaded together.
pub struct Watch<const N: usize> {
    paths: [PathBuf; N],
    in_force: Contents<N>,
    last_seen: Contents<N>,
    /// Whether `last_seen` has been reported as unusable.
    reported: bool,
}

impl<const N: usize> Watch<N> {
    /// Call this before the first load, so that a change during that load is not missed.
    pub fn new(paths: [PathBuf; N]) -> Self {
        let seen = contents(&paths);
        Watch { paths, in_force: seen.clone(), last_seen: seen, reported: false }
    }

    /// Calls `reload` after each change, until the process ends.
    pub fn start(mut self, mut reload: impl FnMut(&[PathBuf; N]) -> Result<()> + Send + 'static) {
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(CHECK_EVERY);
                self.check(&mut reload);
            }
        });
    }

    fn check(&mut self, reload: impl FnOnce(&[PathBuf; N]) -> Result<()>) {
        let seen = contents(&self.paths);
        if seen != self.last_seen {
            // Reload only once two checks in a row see the same contents. A half-written list of
            // keys could parse as a valid, shorter list.
            (self.last_seen, self.reported) = (seen, false);
        } else if seen != self.in_force {
            // A failed reload is retried at each check, because a new certificate may become valid
            // a moment later.
            match reload(&self.paths) {
                Ok(()) => {
                    self.in_force = seen;
                    let names = self.paths.each_ref().map(|path| path.display().to_string());
                    tracing::info!("reloaded {}", names.join(", "));
                }
                Err(_) if self.reported => {}
                Err(error) => {
                    self.reported = true;
                    tracing::warn!("keeping the old keys: {error:#}");
                }
            }
        }
    }
}

fn contents<const N: usize>(paths: &[PathBuf; N]) -> Contents<N> {
    paths.each_ref().map(|path| std::fs::read(path).ok())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_change_is_loaded_once_it_has_settled_and_until_that_works() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("key");
        let mut watch = Watch::new([path.clone()]);
        let mut loads = |text: &str, usable: bool| {
            let mut loaded = false;
            fs::write(&path, text).unwrap();
            watch.check(|_| {
                loaded = true;
                anyhow::ensure!(usable);
                Ok(())
            });
            loaded
        };
        let checks =
            [("ha", true), ("half", true), ("half", false), ("half", true), ("half", true)];
        assert_eq!(
            checks.map(|(text, usable)| loads(text, usable)),
            [false, false, true, true, false]
        );
    }
}
