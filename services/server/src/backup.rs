//! The `export` and `import` commands.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use zoneweave::{Content, Game, PlayerId};
use zoneweave_backup::{Build, Checked, Existing, Folder, ImportedPlayer, OpenCut, StagedFile};
use zoneweave_cluster::records::entity_from_proto;
use zoneweave_engine::EntityExt;
use zoneweave_store::{Request, Response, Store};

use crate::settings::{Export, Import, Location};
use crate::stores::Use;
use crate::{output, signals, stores, world};

/// Longer than the default lease, so that a node which has just been killed is no longer listed.
const REPORTS_LAPSE: Duration = Duration::from_secs(3);
const POLL_PAUSE: Duration = Duration::from_millis(50);
/// How long an export that was stopped tries to end its cut, which otherwise lapses.
const END_CUT_TIMEOUT: Duration = Duration::from_secs(2);

/// A cut, and the connection that may write it.
type HeldCut = (Box<dyn Store>, OpenCut);

pub async fn export<G: Game>(settings: Export, content: &Content) -> Result<()> {
    let mut held = None;
    // On a signal the export is dropped, which deletes its temporary file.
    let work = write::<G>(&settings, content, &mut held);
    let Some(written) = signals::unless(signals::stop_wanted()?, work).await else {
        if let Some((store, cut)) = &held {
            _ = tokio::time::timeout(END_CUT_TIMEOUT, cut.end(&**store)).await;
        }
        bail!("the export was stopped, and left no file");
    };
    written.with_context(|| format!("cannot export to {}", settings.file.display()))
}

async fn write<G: Game>(
    settings: &Export,
    content: &Content,
    held: &mut Option<HeldCut>,
) -> Result<()> {
    let (store, spec) = stores::for_inspection(&settings.store).await?;
    world::load::<G>(&spec, content)?;
    let folder = Folder::new(&settings.file, &spec);
    let path = match settings.keep {
        Some(_) if !settings.file.is_dir() => bail!("with --keep, it must be a directory"),
        Some(_) => folder.path_at(SystemTime::now()),
        None => settings.file.clone(),
    };
    let file = StagedFile::create(&path)?;
    let what = if let Some(player) = settings.player.map(PlayerId) {
        let source = (Build::of::<G>(), &spec);
        zoneweave_backup::export_player(&*store, source, player, file.writer()).await?;
        format!("player {player}")
    } else {
        let (store, cut) = if is_running(&*store).await {
            let begun = begin_cut(&settings.store).await;
            let (store, cut) = held.insert(begun.context("the world is running")?);
            (&**store, Some(&*cut))
        } else {
            (&*store, None)
        };
        let tally = zoneweave_backup::export_as_of(store, cut, file.dir(), file.writer()).await?;
        format!("the world ({tally})")
    };
    file.keep()?;
    output::line(format_args!("Exported {what} to {}.", path.display()))?;
    let pruned = settings.keep.map_or(Ok(()), |keep| folder.prune(&path, keep));
    pruned.context("the new export is whole, but older ones are left")
}

async fn begin_cut(location: &Location) -> Result<HeldCut> {
    let opened = stores::open(location, Use::Write).await;
    let (store, _) = opened.context("its export needs a master that it may write to")?;
    let cut = OpenCut::begin(&*store, getrandom::u64()?).await?;
    Ok((store, cut))
}

/// Whether any node goes on reporting. A Redis restored from a snapshot, or one whose nodes were just
/// killed, still lists those nodes for the length of a lease.
async fn is_running(store: &dyn Store) -> bool {
    let watch = async {
        let mut first = None;
        loop {
            if let Ok(Response::NodeList(list)) = store.call(Request::NodeList).await {
                let first = first.get_or_insert_with(|| list.nodes.clone());
                if list.nodes.is_empty() || list.nodes.iter().any(|now| !first.contains(now)) {
                    return !list.nodes.is_empty();
                }
            }
            tokio::time::sleep(POLL_PAUSE).await;
        }
    };
    tokio::time::timeout(REPORTS_LAPSE, watch).await.unwrap_or(true)
}

pub async fn import<G: Game>(settings: Import, content: &Content) -> Result<()> {
    let read = async {
        if settings.file.is_dir() {
            let names = zoneweave_backup::exports_in(&settings.file)?;
            ensure!(!names.is_empty(), "it is a directory, with no exports in it");
            bail!("it is a directory; name one of its exports: {}", names.join(" "));
        }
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
    let (store, place) = stores::open(&settings.store, Use::Write).await?;
    zoneweave_backup::import_world(&*store, checked, BufReader::new(file)).await?;
    Ok(format!("Imported the world ({}) into {place}.", checked.tally))
}

async fn import_player<G: Game>(
    settings: &Import,
    content: &Content,
    checked: &Checked,
) -> Result<String> {
    let (store, spec) = stores::with_world(&settings.store, Use::Write).await?;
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
