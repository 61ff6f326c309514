//! Proves that a world which was read with no cut did not change.
//!
//! That no node is listed only gives an early error. The proof is that, after the last read, every zone
//! still has the epoch and commit number that it had when its own reading began.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_store::{NodeList, Position, Request, Store};

use crate::ask::{AT_ONCE, ask, fences, ledger_ends, stopped_clock};
use crate::sort::Sorter;

pub const CHANGED: &str = "the world changed while it was read, because a node ran; run it again";

pub struct StoppedWorld {
    node_list: NodeList,
    ledger_ends: Vec<Position>,
    /// By zone. They are on disk, because there may be a resting instance for each player.
    fences: Mutex<Sorter>,
}

impl StoppedWorld {
    pub async fn before_reading(store: &dyn Store, dir: &Path) -> Result<StoppedWorld> {
        stopped_clock(store).await?;
        Ok(StoppedWorld {
            node_list: ask!(store, Request::NodeList => NodeList),
            ledger_ends: ledger_ends(store).await?,
            fences: Mutex::new(Sorter::new(dir)?),
        })
    }

    /// Notes what the first read of a zone found.
    pub fn note(&self, zone: ZoneId, fence: (Epoch, u64)) -> Result<()> {
        let mut fences = self.fences.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(fences.add(zone.0.to_be_bytes().into(), encode(fence))?)
    }

    pub async fn confirm(self, store: &dyn Store) -> Result<()> {
        let mut rows = self.fences.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        loop {
            let (mut zones, mut before) = (Vec::new(), Vec::new());
            for row in rows.by_ref().take(AT_ONCE) {
                let (zone, fence) = row?;
                zones.push(ZoneId(u32::from_be_bytes(zone[..].try_into()?)));
                before.push(fence);
            }
            if zones.is_empty() {
                break;
            }
            let now = fences(store, zones.into_iter()).await?;
            ensure!(now.into_iter().map(encode).eq(before), CHANGED);
        }
        let now = ask!(store, Request::NodeList => NodeList);
        ensure!(
            now.last_instance == self.node_list.last_instance
                && now.instances == self.node_list.instances
                && ledger_ends(store).await? == self.ledger_ends,
            CHANGED
        );
        Ok(())
    }
}

fn encode((epoch, number): (Epoch, u64)) -> Vec<u8> {
    [&epoch.0.to_be_bytes()[..], &number.to_be_bytes()].concat()
}
