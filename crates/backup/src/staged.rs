//! A file that gets its name only once it is whole and on the disk.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

const PREFIX: &str = "export-";
const SUFFIX: &str = ".partial";

/// Whether a file of this name is, or was, a [`StagedFile`].
pub fn is_staged(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(SUFFIX)
}

/// A temporary file beside its destination, which only its owner can read. Dropping it deletes it.
pub struct StagedFile {
    file: NamedTempFile,
    dir: PathBuf,
    path: PathBuf,
}

impl StagedFile {
    /// Starts a file that is to be at `path`, where there must be none.
    pub fn create(path: &Path) -> Result<StagedFile> {
        ensure!(!path.try_exists()?, "it exists already, and is not replaced");
        let dir = path.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(dir)?;
        Ok(StagedFile { file, dir: dir.to_owned(), path: path.to_owned() })
    }

    /// The directory that it is in.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where to write. It must be flushed.
    pub fn writer(&self) -> impl Write {
        BufWriter::new(self.file.as_file())
    }

    /// Moves the file to its destination, unless another file has appeared there meanwhile.
    pub fn keep(self) -> Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.path).map_err(|failure| failure.error)?;
        if cfg!(unix) {
            File::open(&self.dir)?.sync_all()?;
        }
        Ok(())
    }
}
