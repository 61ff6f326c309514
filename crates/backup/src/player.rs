//! Takes one player out of a world, and puts one into a world.
//!
//! An import is one fenced commit to the zone that the directory already names, and that commit
//! also removes the body that it replaces. So a player never has two bodies.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use zoneweave::{Layout, PlayerId, Vec3, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{RECORD_FORMAT, WorldSpec};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{AccountState, EntityRecord};
use zoneweave_store::{Commit, Place, Request, Store};

use crate::ask::{ask, call, commit, fences, stopped_clock, stored_among};
use crate::format::{Encoder, Header, Item, Player, unix_ms};
use crate::search::{BodyLocation, search};
use crate::{Build, Checked};

/// How often to search before giving up. In a running world, a body can move between two reads.
const SEARCHES: u32 = 5;
const PAUSE: Duration = Duration::from_millis(100);
const LEASE_MS: u32 = 2000;

/// Writes a player as last committed. The world may be running.
pub async fn export_player(
    store: &dyn Store,
    (build, spec): (Build, &WorldSpec),
    player: PlayerId,
    out: impl Write,
) -> Result<()> {
    let mut found = search(store, build, player).await?;
    for _ in 1..SEARCHES {
        if let BodyLocation::Missing = found {
            tokio::time::sleep(PAUSE).await;
            found = search(store, build, player).await?;
        }
    }
    let (resting, EntityRecord { id, state, avatar, save_version, idempotency_records, .. }) =
        match found {
            BodyLocation::In(.., body) if body.vacant => {
                bail!(
                    "player {player} has been repaired or erased, or has only gifts, and has no body \
                     until they log in"
                )
            }
            BodyLocation::In(_, key, body) => {
                (key != Key::Entity(player.into()) && !body.left_hook_pending, body)
            }
            BodyLocation::InTransit(_, body) => (body.resting && !body.left_hook_pending, body),
            BodyLocation::NeverCreated(_) => bail!("this world has no player {player}"),
            BodyLocation::Missing => bail!(missing(player)),
        };
    let body = EntityRecord {
        id,
        state,
        avatar,
        save_version,
        idempotency_records,
        ..EntityRecord::default()
    };
    // Leave out the salt. The file may be given to its player, who could predict random numbers
    // with it.
    let world = WorldSpec { salt: 0, ..spec.clone() }.encode();
    let clock_us = ask!(store, Request::NodeList => NodeList).clock_us;
    let mut file = Encoder::start(
        out,
        Header { world, clock_us, taken_unix_ms: unix_ms(), ..Header::default() },
    )?;
    file.put(Item::Player(Box::new(Player { record_format: RECORD_FORMAT, resting, body })))?;
    file.finish()
}

/// What to do if the world already has the file's player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Change nothing.
    Refuse,
    /// Overwrite their state.
    Replace,
}

/// What an import did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImportedPlayer {
    /// The player.
    pub player: PlayerId,
    /// The zone that has them.
    pub zone: ZoneId,
    /// Whether the world had them before.
    pub replaced: bool,
}

/// Puts the player that was `checked` into a stopped world. `open` reads a body as the game
/// would, and gives its position.
pub async fn import_player(
    store: &dyn Store,
    (build, spec): (Build, &WorldSpec),
    (checked, existing): (&Checked, Existing),
    open: impl FnOnce(&EntityRecord) -> Result<Vec3, String>,
) -> Result<ImportedPlayer> {
    let Player { resting, body, .. } = checked.player.clone().context("the file holds a world")?;
    let player = records::id_from_proto(body.id).player().context("the file holds no player")?;
    let position = open(&body).map_err(Error::msg).context("this build cannot read the player")?;
    let layout = spec.info.layout();
    ensure!(layout.bounds().contains(position), "player {player} stands outside this world");
    let clock_us = stopped_clock(store).await?;

    let find_destination =
        async || destination(search(store, build, player).await?, player, existing);
    let zone = match find_destination().await? {
        (Some(zone), _) => zone,
        (None, _) => {
            let zone = first_zone(store, layout, position).await?;
            // If the import stops here, the entry is harmless: it looks like a first login that
            // never made a body.
            call(store, Request::Place(player, Place { zone, moves: 0 })).await?;
            zone
        }
    };
    let lease = Request::Acquire { zone, node: "import".into(), lease_ms: LEASE_MS };
    let epoch = ask!(store, lease => Acquired)
        .with_context(|| format!("a node still holds zone {zone}; stop it, and try again"))?;

    // Only what is read under the lease can be trusted.
    let write = async {
        let (still, old) = find_destination().await?;
        ensure!(still == Some(zone), "player {player} moved during the import; stop the world");
        let number = ask!(store, Request::Load(zone) => Loaded).number;
        // The zone must load, to be populated or to run the hooks of a player who was online.
        want(store, zone).await?;
        ensure!(number > 0, "zone {zone} has never been saved; run the world once first");
        let replaced = old.as_ref().is_some_and(|(_, body)| !body.vacant);
        let writes = replace(player, old, body, resting, clock_us);
        let writes = writes.map(|(key, kind)| (key.tier(), key.text(), kind.map(records::encode)));
        let number = number.saturating_add(1);
        commit(store, Commit::new(zone, epoch, number, writes.collect())).await?;
        Ok(ImportedPlayer { player, zone, replaced })
    };
    let outcome = write.await;
    // A failure does not matter, as the lease then lapses.
    let _ = store.call(Request::Release(zone, epoch)).await;
    outcome
}

type Stored = (Key, EntityRecord);

/// The zone that the body must go to, if the directory has chosen, and the body that is there.
fn destination(
    found: BodyLocation,
    player: PlayerId,
    existing: Existing,
) -> Result<(Option<ZoneId>, Option<Stored>)> {
    match found {
        BodyLocation::NeverCreated(zone) => Ok((zone, None)),
        BodyLocation::Missing => bail!(missing(player)),
        BodyLocation::In(zone, key, body) if body.vacant => Ok((Some(zone), Some((key, body)))),
        _ if existing == Existing::Refuse => {
            bail!("this world has player {player} already; give --replace to overwrite them")
        }
        BodyLocation::In(zone, ..) if zone.instance().is_some() => bail!(
            "player {player} is in an instance; run the world until they are back, and stop it"
        ),
        BodyLocation::In(zone, key, body) => Ok((Some(zone), Some((key, body)))),
        BodyLocation::InTransit(..) => bail!(
            "player {player} is between two zones; run the world until they arrive, and stop it"
        ),
    }
}

/// The zone under a position if it has been saved, or else any saved zone. An import must not make
/// a zone's first commit, or the game would never populate the zone.
async fn first_zone(store: &dyn Store, layout: Layout, position: Vec3) -> Result<ZoneId> {
    let (under, stored) = (layout.zone_at(position), stored_among(store, layout.zones()).await?);
    let zones = stored.iter().copied().zip(fences(store, stored.iter().copied()).await?);
    let saved = zones.filter(|(_, (_, number))| *number > 0).map(|(zone, _)| zone);
    if let Some(zone) = saved.min_by_key(|zone| *zone != under) {
        return Ok(zone);
    }
    // A world that loads its zones on demand might otherwise never save one.
    want(store, under).await?;
    bail!("no zone of this world has been saved; run the world once first")
}

async fn want(store: &dyn Store, zone: ZoneId) -> Result<()> {
    call(store, Request::WantZones(vec![(zone, 0)])).await.map(drop)
}

/// The records to put and to delete. A player who was online at the export is put into the world,
/// not stored as offline, so that the game's `left` hook still runs for them.
fn replace(
    player: PlayerId,
    old: Option<Stored>,
    mut body: EntityRecord,
    resting: bool,
    clock_us: u64,
) -> impl Iterator<Item = (Key, Option<Kind>)> {
    let EntityRecord { id, state, avatar, save_version, .. } = body.clone();
    let (old_key, kept) = old.unzip();
    let is_new = kept.as_ref().is_none_or(|kept| kept.vacant);
    let born = is_new.then_some((Key::Born(player), Some(Kind::Born(player.0))));
    // The records' times are by another world's clock, so restart them.
    for record in &mut body.idempotency_records {
        record.made_us = clock_us;
    }
    let kept = match kept {
        Some(kept) if !kept.vacant => kept,
        none => EntityRecord {
            idempotency_records: body.idempotency_records,
            vacant: false,
            ..none.unwrap_or_default()
        },
    };
    let body = EntityRecord {
        id,
        state,
        avatar,
        save_version,
        continuity: None,
        left_hook_pending: false,
        account: kept.account.map(|account| AccountState { erased: false, ..account }),
        ..kept
    };
    let (key, record) = if resting {
        (Key::Resting(player), Kind::Resting(body))
    } else {
        (Key::Entity(player.into()), Kind::Entity(body))
    };
    let deleted = old_key.filter(|old| *old != key).map(|old| (old, None));
    [(key, Some(record))].into_iter().chain(deleted).chain(born)
}

fn missing(player: PlayerId) -> String {
    format!(
        "the body of player {player} is not where the directory leads; run `audit`, and `admin repair` if it is lost"
    )
}
