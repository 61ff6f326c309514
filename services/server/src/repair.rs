//! The `repair` command: lets a world go on after its store has lost part of its writes.

use std::fmt;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use zoneweave::{Content, Game};
use zoneweave_backup::{Build, RepairReport, StagedFile};

use crate::settings::Repair;
use crate::{output, signals, stores, world};

/// The most lines of one kind, and names in one list, that are printed as text.
const MAX_SHOWN: usize = 20;

#[derive(Serialize)]
struct Outcome {
    repaired: bool,
    #[serde(flatten)]
    report: RepairReport,
    dropped: usize,
    file: Option<String>,
}

pub async fn run<G: Game>(settings: Repair, content: &Content) -> Result<()> {
    // On a signal, `select!` drops the repair, which deletes its temporary file.
    let outcome = tokio::select! {
        outcome = repair::<G>(&settings, content) => outcome?,
        () = signals::stop_wanted()? => {
            bail!("the repair was stopped, and the world may be halted; run `repair` again")
        }
    };
    output::report(&outcome, settings.json)
}

async fn repair<G: Game>(settings: &Repair, content: &Content) -> Result<Outcome> {
    let (store, spec) = stores::with_world(&settings.store, stores::Use::Write).await?;
    world::load::<G>(&spec, content)?;
    let name = format!("repair-{}.json", std::time::UNIX_EPOCH.elapsed()?.as_millis());
    let path = settings.report_dir.join(name);
    let unwritable = || format!("cannot write {}; give another --report-dir", path.display());
    // Create the report's file first, so that a repair which cannot write its report fails before
    // it halts the world.
    let file = StagedFile::create(&path).with_context(unwritable)?;
    let keep = |report: &RepairReport| {
        report.write(file.writer()).and_then(|()| file.keep()).with_context(unwritable)?;
        tracing::info!("what this repair changes and drops is in {}", path.display());
        Ok(())
    };
    let target = (Build::of::<G>(), &spec);
    let report = zoneweave_backup::repair(&*store, target, getrandom::u64()?, keep).await?;
    let repaired = report.halt.is_some();
    let file = repaired.then(|| path.display().to_string());
    Ok(Outcome { repaired, dropped: report.dropped.len(), report, file })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RepairReport { halt, findings, players_without_body, empty_zones, .. } = &self.report;
        if let Some(why) = halt {
            writeln!(f, "The world was halted: {why}.\n")?;
        }
        for alike in findings.chunk_by(|one, other| one.kind == other.kind) {
            alike
                .iter()
                .take(MAX_SHOWN)
                .try_for_each(|finding| writeln!(f, "- {}", finding.text))?;
            if alike.len() > MAX_SHOWN {
                writeln!(f, "- and {} more like that", alike.len() - MAX_SHOWN)?;
            }
        }
        if !findings.is_empty() {
            writeln!(f)?;
        }
        if !empty_zones.is_empty() {
            writeln!(f, "Empty zones, which the game will populate: {}.", list(empty_zones))?;
        }
        if !players_without_body.is_empty() {
            writeln!(f, "Players who have no body: {}.", list(players_without_body))?;
            writeln!(
                f,
                "Each can log in as a new player, or be imported, after `admin repair N`."
            )?;
        }
        let Some(file) = &self.file else {
            return write!(f, "The world is not halted and needs no repair. Nothing was changed.");
        };
        writeln!(f, "The whole report is in {file}, with the dropped records ({}).", self.dropped)?;
        write!(f, "The world is repaired, and goes on. Check the game's totals with `audit`.")
    }
}

fn list(names: &[impl ToString]) -> String {
    let shown = Vec::from_iter(names.iter().take(MAX_SHOWN).map(ToString::to_string)).join(" ");
    match names.len().saturating_sub(MAX_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
