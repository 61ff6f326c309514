//! Opens what another release of a game saved.
//!
//! Nothing is ever dropped unasked: a save must fit this build's types whole, except for the fields that
//! they list as removed. A save of an older version goes through the game's `migrate` first, and a save
//! of a newer version is refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zoneweave::codec::{self, Schema};
use zoneweave::internal::{EntityAccess, Fields, Raw, old_save, read_whole};
use zoneweave::{Entity, EntityId, Game, LoadError, OldSave, Part, State};

/// Orders the builds of a game by what they can read: by version, and then by how much they save.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SaveRank {
    /// The game's [`SAVE_VERSION`](Game::SAVE_VERSION).
    pub version: u32,
    /// Grows with each field or variant that is added to a saved type, and with each integer or array
    /// that is widened. It is stored, so no release of Zoneweave may count less for the same types.
    pub size: u32,
}

const IF_REMOVED: &str = "if that was removed on purpose, raise SAVE_VERSION";

impl SaveRank {
    /// The rank of this build.
    pub fn of<G: Game>() -> SaveRank {
        let mut schema = Schema::default();
        <(((G::Predicted, G::Public), (G::Private, G::Hidden)), G::Mail)>::describe(&mut schema);
        SaveRank { version: G::SAVE_VERSION, size: schema.size() as u32 }
    }

    /// Says why a build of this rank must not open what one of another rank saved.
    pub fn check(self, saved: SaveRank) -> Result<(), String> {
        check_version(saved.version, self.version)?;
        if saved > self {
            return Err(format!("a build that saves more than this one wrote it; {IF_REMOVED}"));
        }
        Ok(())
    }
}

fn check_version(saved: u32, known: u32) -> Result<(), String> {
    if saved > known {
        return Err(format!("it has save version {saved}, and this build reads up to {known}"));
    }
    Ok(())
}

/// Reads a save into `T`. For a save of an older version, `migrate` first gives the new bytes.
fn open<G: Game, T: State>(
    version: u32,
    saved: &[u8],
    migrate: impl FnOnce() -> Result<Vec<u8>, LoadError>,
) -> Result<T, String> {
    check_version(version, G::SAVE_VERSION)?;
    if version == G::SAVE_VERSION {
        return read_whole(saved);
    }
    let migrate_and_read = || -> Result<T, LoadError> { Ok(read_whole(&migrate()?)?) };
    // A migration changes nothing but its own copy of the save, so a panic is as safe as an error.
    catch_unwind(AssertUnwindSafe(migrate_and_read))
        .unwrap_or_else(|_| Err("`migrate` panicked".into()))
        .map_err(|why| format!("it does not migrate from save version {version}: {why}"))
}

/// [`Game::migrate`], without the game's type.
type Migration<'a> = &'a dyn Fn(&mut OldSave<'_>) -> Result<(), LoadError>;

fn migrate_entity(
    version: u32,
    saved: &[u8],
    migration: Migration<'_>,
) -> Result<Vec<u8>, LoadError> {
    let mut raw: Fields<Raw, Raw, Raw, Raw, Raw> = codec::from_whole_save(saved)?;
    let mut parts = vec![
        (Part::Predicted, &mut raw.predicted),
        (Part::Public, &mut raw.public),
        (Part::Private, &mut raw.private),
        (Part::Hidden, &mut raw.hidden),
    ];
    parts.extend(raw.timers.iter_mut().map(|timer| (Part::Mail, &mut timer.mail)));
    migration(&mut old_save(version, parts))?;
    Ok(codec::to_save(&raw))
}

fn migrate_mail(
    version: u32,
    saved: &[u8],
    migration: Migration<'_>,
) -> Result<Vec<u8>, LoadError> {
    let mut raw: Raw = codec::from_whole_save(saved)?;
    migration(&mut old_save(version, vec![(Part::Mail, &mut raw)]))?;
    Ok(codec::to_save(&raw))
}

/// Reads an entity that some version of the game saved.
pub fn open_entity<G: Game>(
    game: &G,
    id: EntityId,
    version: u32,
    saved: &[u8],
) -> Result<Entity<G>, String> {
    let migrate = || migrate_entity(version, saved, &|save| game.migrate(save));
    Ok(Entity::from_fields(id, open::<G, _>(version, saved, migrate)?))
}

/// Reads mail that some version of the game saved.
pub fn open_mail<G: Game>(game: &G, version: u32, saved: &[u8]) -> Result<G::Mail, String> {
    open::<G, _>(version, saved, || migrate_mail(version, saved, &|save| game.migrate(save)))
}
