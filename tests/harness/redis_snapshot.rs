//! Puts a real Redis back in time.

use std::fs;
use std::path::PathBuf;

use crate::RedisServer;

/// An RDB file of a server, as it was at one moment.
pub struct RedisSnapshot(pub Vec<u8>);

impl RedisServer {
    /// Saves all that it holds.
    pub fn snapshot(&self) -> RedisSnapshot {
        self.query::<()>(&["SAVE"]);
        RedisSnapshot(fs::read(self.data_dir().join("dump.rdb")).unwrap())
    }

    /// Kills it, and starts it again with a snapshot in place of its append-only file.
    pub fn restart_from(&mut self, snapshot: &RedisSnapshot) {
        let files = self.data_dir().join("appendonlydir");
        self.kill();
        fs::remove_dir_all(&files).unwrap();
        fs::create_dir(&files).unwrap();
        fs::write(files.join("appendonly.aof.1.base.rdb"), &snapshot.0).unwrap();
        let manifest = "file appendonly.aof.1.base.rdb seq 1 type b\n";
        fs::write(files.join("appendonly.aof.manifest"), manifest).unwrap();
        self.restart();
    }

    /// Has it load a snapshot with every connection left open. It needs `enable-debug-command`.
    pub fn reload_from(&self, snapshot: &RedisSnapshot) {
        fs::write(self.data_dir().join("dump.rdb"), &snapshot.0).unwrap();
        self.query::<()>(&["DEBUG", "RELOAD", "NOSAVE"]);
    }

    fn data_dir(&self) -> PathBuf {
        let (_, dir): (String, String) = self.query(&["CONFIG", "GET", "dir"]);
        dir.into()
    }
}
