//! The `export` and `import` commands.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use zoneweave::{Content, Game, PlayerId};
use zoneweave_backup::{Build, Checked, Existing, ImportedPlayer, StagedFile};
use zoneweave_cluster::records::entity_from_proto;
use zoneweave_engine::EntityExt;
use zoneweave_store::{Request, Response, Store};

use crate::settings::{Export, Import};
use crate::stores::Use;
use crate::{output, signals, stores, world};

pub async fn export<G: Game>(settings: Export, content: &Content) -> Result<()> {
    // On a signal, `select!` drops the export, which deletes its temporary file.
    let written = tokio::select! {
        written = write::<G>(&settings, content) => written,
        () = signals::stop_wanted()? => bail!("the export was stopped, and left no file"),
    };
    let file = settings.file.display();
    let what = written.with_context(|| format!("cannot export to {file}"))?;
    output::line(format_args!("Exported {what} to {file}."))
}

async fn write<G: Game>(settings: &Export, content: &Content) -> Result<String> {
    let file = StagedFile::create(&settings.file)?;
    let (store, spec) = stores::for_inspection::<G>(&settings.store).await?;
    world::load::<G>(&spec, content)?;
    let what = if let Some(player) = settings.player.map(PlayerId) {
        let source = (Build::of::<G>(), &spec);
        zoneweave_backup::export_player(&*store, source, player, file.writer()).await?;
        format!("player {player}")
    } else {
        wait_for_reports_to_expire(&*store).await;
        format!("the world ({})", zoneweave_backup::export_world(&*store, file.writer()).await?)
    };
    file.keep()?;
    Ok(what)
}

/// Waits for stale node reports to expire. A Redis restored from a snapshot, or one whose nodes
/// were just killed, still lists those nodes for the length of a lease.
async fn wait_for_reports_to_expire(store: &dyn Store) {
    let listed =
        |answer| matches!(answer, Ok(Response::NodeList(node_list)) if !node_list.nodes.is_empty());
    let lapse = async {
        while listed(store.call(Request::NodeList).await) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    // Ignore a timeout: the export itself fails with a clear error if a node is still listed.
    let _ = tokio::time::timeout(Duration::from_secs(3), lapse).await;
}

pub async fn import<G: Game>(settings: Import, content: &Content) -> Result<()> {
    let read = async {
        let file = File::open(&settings.file)?;
        let checked = zoneweave_backup::check(BufReader::new(&file), Build::of::<G>())?;
        if checked.is_player() {
            import_player::<G>(&settings, content, &checked).await
        } else {
            import_world::<G>(&settings, content, &checked, file).await
        }
    };
    output::line(read.await.with_context(|| format!("cannot import {}", settings.file.display()))?)
}

async fn import_world<G: Game>(
    settings: &Import,
    content: &Content,
    checked: &Checked,
    mut file: File,
) -> Result<String> {
    ensure!(!settings.replace, "it holds a world, and --replace is only for one player");
    world::load::<G>(&checked.spec, content)?;
    file.rewind().context("it is read twice, so it cannot be a pipe")?;
    let (store, place) = stores::open::<G>(&settings.store, Use::Write).await?;
    zoneweave_backup::import_world(&*store, checked, BufReader::new(file)).await?;
    Ok(format!("Imported the world ({}) into {place}.", checked.tally))
}

async fn import_player<G: Game>(
    settings: &Import,
    content: &Content,
    checked: &Checked,
) -> Result<String> {
    let (store, spec) = stores::with_world::<G>(&settings.store, Use::Write).await?;
    let (game, target) = (world::load::<G>(&spec, content)?, (Build::of::<G>(), &spec));
    let existing = if settings.replace { Existing::Replace } else { Existing::Refuse };
    let arrival = zoneweave_backup::import_player(&*store, target, (checked, existing), |body| {
        let mut entity = entity_from_proto(&game, body)?;
        entity.prepare_to_return();
        Ok(entity.body().pos)
    });
    let ImportedPlayer { player, zone, replaced } = arrival.await?;
    let verb = if replaced { "Replaced" } else { "Added" };
    Ok(format!("{verb} player {player}, in zone {zone}."))
}
