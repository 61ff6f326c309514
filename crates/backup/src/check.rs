//! Checks that a file is complete and that this build can run it, before any store is touched.

use std::io::Read;

use anyhow::{Context, Error, Result, ensure};
use bytes::Bytes;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{RECORD_FORMAT, WorldSpec};
use zoneweave_engine::SaveRank;
use zoneweave_proto::record::Kind;

use crate::Tally;
use crate::decode::decode;
use crate::format::{Header, Item, Player};

/// What a build of a game can read.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    /// The name of its game.
    pub game: &'static str,
    /// The newest saves that it can read.
    pub rank: SaveRank,
    /// Its last content patch.
    pub content_version: u32,
}

impl Build {
    /// The build of a game.
    pub fn of<G: Game>() -> Build {
        Build { game: G::NAME, rank: SaveRank::of::<G>(), content_version: G::CONTENT_VERSION }
    }

    /// Fails if the record is a zone's head, and shows that a newer build saved the zone.
    pub(crate) fn check_record(self, zone: ZoneId, key: &str, value: &Bytes) -> Result<()> {
        if key == Key::Head.text()
            && let Ok(Kind::Head(head)) = records::decode(value)
        {
            let rank = SaveRank { version: head.save_version, size: head.save_size };
            check_format(head.format)
                .and_then(|()| self.rank.check(rank).map_err(Error::msg))
                .with_context(|| format!("zone {zone} needs a newer build"))?;
        }
        Ok(())
    }
}

fn check_format(format: u32) -> Result<()> {
    ensure!(
        format <= RECORD_FORMAT,
        "it has record format {format}, and this build reads {RECORD_FORMAT}"
    );
    Ok(())
}

/// A file that has been read to its end.
#[derive(Debug)]
pub struct Checked {
    /// The world that it came from.
    pub spec: WorldSpec,
    /// How much of that world it holds.
    pub tally: Tally,
    pub(crate) header: Header,
    pub(crate) checksum: u64,
    pub(crate) player: Option<Player>,
}

impl Checked {
    /// Whether it holds one player, and not a world.
    pub fn is_player(&self) -> bool {
        self.player.is_some()
    }
}

/// Reads a whole file, and says why if this build must not import it. No input makes it panic.
pub fn check(input: impl Read, build: Build) -> Result<Checked> {
    let mut file = decode(input)?;
    let (found, wanted) = (&file.spec.game, build.game);
    ensure!(found == wanted, "the file is of the game {found:?}, not {wanted:?}");
    let (mut tally, mut zone, mut player) = (Tally::default(), ZoneId(0), None);
    while let Some(item) = file.next_item()? {
        tally.count(&item);
        match item {
            Item::Zone(next) => zone = ZoneId(next.id),
            Item::Record(record) => build.check_record(zone, &record.key, &record.value)?,
            Item::Player(only) => {
                check_format(only.record_format).context("the player needs a newer build")?;
                player = Some(*only);
            }
            _ => {}
        }
    }
    Ok(Checked { checksum: file.checksum(), spec: file.spec, tally, header: file.header, player })
}
