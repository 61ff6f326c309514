//! Lists an instance as open again, if the world's slot has gone back to when it rested and its own
//! slot has not. Its records may hold players and mail, which only an open instance can give back.

use anyhow::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::ZoneId;
use zoneweave_cluster::audit::has_rested;
use zoneweave_cluster::{WorldSpec, records};
use zoneweave_proto::record::Kind;
use zoneweave_store::{RECIPE, Request, Snapshot, Store};

use super::{Finding, FindingKind};
use crate::ask::{AT_ONCE, ask, call};
use crate::read::{Listed, list};

/// For an instance that is listed as resting: the run that was going on when it last committed.
pub fn unfinished_run(live: &Snapshot) -> Option<ZoneId> {
    live.records.iter().find_map(|(_, bytes)| match records::decode(bytes) {
        Ok(Kind::Head(head)) if !has_rested(&head) => Some(ZoneId(head.instance?.run)),
        _ => None,
    })
}

pub fn describe(home: ZoneId) -> String {
    format!("instance {home} is listed as resting, and its records are those of a run")
}

pub async fn reopen(store: &dyn Store, spec: &WorldSpec) -> Result<Vec<Finding>> {
    let listed = list(store, spec).await?;
    let is_taken = |run| listed.iter().any(|other| other.zone == run || other.home == run);
    let reopen = async |&Listed { home, .. }: &Listed| -> Result<Option<Finding>> {
        let live = ask!(store, Request::Load(home) => Loaded);
        let recipe = live.records.iter().find(|(key, _)| key == RECIPE);
        let (Some(run), Some((_, recipe))) = (unfinished_run(&live), recipe.cloned()) else {
            return Ok(None);
        };
        // Its neighbours know it by the id of that run.
        let request = if run == home || (run.instance().is_some() && run > home && !is_taken(run)) {
            let name = records::read_recipe(&recipe).map_err(Error::msg)?.name;
            Request::RestoreHome { home, run: Some(run), name, recipe }
        } else {
            Request::WakeInstance(home)
        };
        call(store, request).await?;
        let text = format!("{}; it is open again", describe(home));
        Ok(Some(Finding { kind: FindingKind::Instances, text, violation: true }))
    };
    let resting = stream::iter(listed.iter().filter(|listed| listed.rests));
    let findings: Vec<_> = resting.map(reopen).buffered(AT_ONCE).try_collect().await?;
    Ok(findings.into_iter().flatten().collect())
}
