//! Checks the exports of a world.

use serde_json::Value;

use crate::{Cluster, Redis};

impl<R: Redis> Cluster<R> {
    /// Imports a file of this world into the empty store that the flags name. Requires a clean audit
    /// there, with every player and every coin.
    #[track_caller]
    pub fn assert_restores(&self, file: &str, store: &str, players: u64) {
        self.dir.run(&format!("import {file} {store}")).succeeded();
        let audit: Value = self.dir.run(&format!("audit --json {store}")).succeeded().json();
        assert_eq!(audit["players"], players, "players in {file}");
        assert_eq!(audit["totals"]["coins"], self.coins(), "coins in {file}");
    }
}
