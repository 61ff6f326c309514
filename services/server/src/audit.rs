//! The `audit` command: reads a whole store, and checks that nothing in it is duplicated or lost.
//!
//! Zones are not all read at the same instant, so a busy world can appear to break a rule that it
//! keeps. A violation is therefore reported only if several readings in a row all show one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use zoneweave::{Content, Game};
use zoneweave_backup::read_for_audit;
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::audit::{Report, add_pending_content, audit};
use zoneweave_store::{Request, Response, Store};

use crate::settings::Inspect;
use crate::{output, stores, world};

const READINGS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(300);
const MAX_LINES: usize = 100;

#[derive(Debug, Serialize)]
struct Findings {
    halted: Option<String>,
    players: u64,
    named: u64,
    duplicates: u64,
    orphans: u64,
    lost_mail: u64,
    wrong_due: u64,
    unreadable: u64,
    quarantined: u64,
    dead_letters: u64,
    totals: BTreeMap<String, i64>,
    violations: Vec<String>,
}

pub async fn run<G: Game>(settings: Inspect, content: &Content) -> Result<()> {
    let (store, spec) = stores::for_inspection(&settings.store).await?;
    let mut auditor = Auditor::<G>::new(&*store, spec, content)?;
    let mut report = auditor.read().await?;
    for _ in 1..READINGS {
        if report.is_clean() {
            break;
        }
        tokio::time::sleep(PAUSE).await;
        report = auditor.read().await?;
    }
    let findings = Findings {
        halted: halt(&*store).await?,
        players: report.players,
        named: report.named,
        duplicates: report.duplicates,
        orphans: report.orphans,
        lost_mail: report.lost_mail,
        wrong_due: report.wrong_due,
        unreadable: report.unreadable,
        quarantined: report.quarantined,
        dead_letters: report.dead_letters,
        totals: report.totals.iter().map(|(name, total)| (name.to_owned(), total)).collect(),
        violations: report.violations,
    };
    output::report(&findings, settings.json)?;
    if findings.halted.is_some() {
        bail!("the world is halted; restore it, or run `repair`");
    }
    if !findings.violations.is_empty() {
        bail!("{READINGS} readings all found violations, which are real if the world was quiet");
    }
    Ok(())
}

/// Why the world is halted, if it is.
pub async fn halt(store: &dyn Store) -> Result<Option<String>> {
    let Response::History(history) = store.call(Request::ReadHistory).await? else {
        bail!("the store did not answer with its history");
    };
    Ok(history.halt)
}

/// Reads a world with its map at the world's present size.
struct Auditor<'a, G> {
    store: &'a dyn Store,
    content: &'a Content,
    spec: WorldSpec,
    game: Arc<G>,
}

impl<'a, G: Game> Auditor<'a, G> {
    fn new(store: &'a dyn Store, spec: WorldSpec, content: &'a Content) -> Result<Self> {
        let game = Arc::new(world::load::<G>(&spec, content)?);
        Ok(Auditor { store, content, spec, game })
    }

    /// Starts again if the world has grown meanwhile. The totals would otherwise count those of the new
    /// zones that have been loaded, and not the others.
    async fn read(&mut self) -> Result<Report> {
        loop {
            let (dump, faults) = read_for_audit(self.store, &self.spec).await?;
            if let Some(stored) = world::find(self.store).await?.filter(|now| *now != self.spec) {
                *self = Auditor::new(self.store, stored, self.content)?;
                continue;
            }
            let mut report = audit(&*self.game, &dump, &mut |_| {});
            let pending = add_pending_content(&self.game, &self.spec, &dump, &mut report.totals);
            report.violations.extend(pending.err());
            report.violations.extend(faults);
            report.violations.truncate(MAX_LINES);
            return Ok(report);
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, count) in [
            ("players", self.players),
            ("named entities", self.named),
            ("duplicates", self.duplicates),
            ("orphans", self.orphans),
            ("lost mail", self.lost_mail),
            ("wrong due", self.wrong_due),
            ("unreadable", self.unreadable),
            ("quarantined", self.quarantined),
            ("dead letters", self.dead_letters),
        ] {
            writeln!(f, "{name:<16}{count}")?;
        }
        for (name, total) in &self.totals {
            writeln!(f, "total {name:<9} {total}")?;
        }
        match &self.halted {
            Some(why) => write!(f, "\nThe world is halted: {why}.")?,
            None if self.violations.is_empty() => write!(f, "\nThe world is sound.")?,
            None => {}
        }
        self.violations.iter().try_for_each(|line| write!(f, "\nViolation: {line}"))
    }
}

#[cfg(test)]
mod tests {
    use zoneweave_arena::Arena;
    use zoneweave_store::EmbeddedStore;

    use super::*;
    use crate::settings::{Grid, Shape};

    #[tokio::test]
    async fn an_audit_that_began_before_a_growth_counts_all_the_new_ground() {
        let dir = tempfile::tempdir().unwrap();
        let (store, content) = (EmbeddedStore::open(dir.path()).unwrap(), Content::new());
        let (small, _) =
            world::find_or_make::<Arena>(&store, &Shape::default(), Grid(2, 1), &content)
                .await
                .unwrap();
        let large = small.grown_to(3, 2).unwrap();
        let mut early = Auditor::<Arena>::new(&store, small.clone(), &content).unwrap();
        let before = early.read().await.unwrap();

        store.call(Request::GrowWorld { old: small.encode(), new: large.encode() }).await.unwrap();
        let after = Auditor::<Arena>::new(&store, large, &content).unwrap().read().await.unwrap();
        assert_ne!(after.totals, before.totals);
        assert_eq!(early.read().await.unwrap(), after);
    }
}
