//! Finds a world in its store, or creates it. The first process fixes the world's shape, and a
//! later one that asks for another shape is refused. One that asks for a size that the world has grown
//! out of is not, so that a growth needs no change of settings.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use zoneweave::internal::load_map;
use zoneweave::{Content, Game, Layout, Side, WorldInfo};
use zoneweave_cluster::{Partitions, WorldSpec};
use zoneweave_shell::LOAD_STACK_BYTES;
use zoneweave_store::{Request, Response, Store, StoreError};

use crate::settings::{Grid, Shape};

const ZONE_SIZE_M: u32 = 256;
const TICK_RATE_HZ: u32 = 30;
/// How long to retry an unavailable store. A process may start during a Redis failover, or while a
/// dead replica still delays writes.
const TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(250);

/// The stored world, if there is one.
pub async fn find(store: &dyn Store) -> Result<Option<WorldSpec>> {
    ask(store, Request::ReadWorld).await
}

/// The stored world, or else a new one. If this call made it, the game that it loaded comes with it.
pub async fn find_or_make<G: Game>(
    store: &dyn Store,
    shape: &Shape,
    default_zones: Grid,
    content: &Content,
) -> Result<(WorldSpec, Option<G>)> {
    let (spec, made) = match find(store).await? {
        Some(spec) => (spec, None),
        None => {
            let proposal = propose(G::NAME, shape, default_zones)?;
            // Try the game's `load` first. A stored shape is permanent, so one that the game cannot
            // load must not be stored.
            let game = load_aside::<G>(&proposal, content).await?;
            ensure!(
                !store.is_world_reported_missing().await?,
                "processes that are still running have lost their world from this Redis; restore \
                 it, or stop them all to begin a new one"
            );
            let winner = ask(store, Request::CreateWorld(proposal.encode())).await?;
            let winner = winner.context("the store did not keep the world")?;
            let made = (winner == proposal).then_some(game);
            (winner, made)
        }
    };
    agree(&spec, G::NAME, shape)?;
    Ok((spec, made))
}

pub fn load<G: Game>(spec: &WorldSpec, content: &Content) -> Result<G> {
    agree(spec, G::NAME, &Shape::default())?;
    let loaded = load_map(content, &spec.info, Side::Server);
    Ok(loaded.map_err(|why| anyhow!("{} cannot load its map: {why}", G::NAME))?.0)
}

/// As [`load`], on a thread of its own, so that the caller can give up on a slow one.
pub async fn load_aside<G: Game>(spec: &WorldSpec, content: &Content) -> Result<G> {
    let (spec, content, (done, loaded)) = (spec.clone(), content.clone(), oneshot::channel());
    let thread = std::thread::Builder::new().name("load".into()).stack_size(LOAD_STACK_BYTES);
    thread.spawn(move || drop(done.send(load(&spec, &content))))?;
    loaded.await?
}

pub fn describe(spec: &WorldSpec) -> String {
    let (zones, size_m) = measures(spec);
    let (game, rate_hz, seed) = (&spec.game, spec.info.tick_rate_hz(), spec.info.seed());
    format!("{game}, {zones} zones of {size_m} m, {rate_hz} Hz, seed {seed}")
}

async fn ask(store: &dyn Store, request: Request) -> Result<Option<WorldSpec>> {
    let deadline = Instant::now() + TIMEOUT;
    let answer = loop {
        match store.call(request.clone()).await {
            Err(StoreError::Unavailable(_)) if Instant::now() < deadline => sleep(PAUSE).await,
            answer => break answer?,
        }
    };
    let Response::World(bytes) = answer else {
        bail!("the store did not answer with a world");
    };
    bytes.map(|bytes| WorldSpec::decode(&bytes)).transpose().map_err(anyhow::Error::msg)
}

/// A new world of this shape.
pub fn propose(game: &str, shape: &Shape, default_zones: Grid) -> Result<WorldSpec> {
    let Grid(columns, rows) = shape.zones.unwrap_or(default_zones);
    let layout = Layout::new(columns, rows, shape.zone_size.unwrap_or(ZONE_SIZE_M))?;
    // A random seed has 32 bits, so that TOML, YAML and JSON tools do not round it.
    let seed = shape.seed.unwrap_or(getrandom::u32()?.into());
    let info = WorldInfo::new(seed, layout, shape.tick_rate.unwrap_or(TICK_RATE_HZ))?;
    let made_unix_ms = std::time::UNIX_EPOCH.elapsed()?.as_millis() as u64;
    let partitions = shape.partitions.map(Partitions::new).transpose();
    let partitions = partitions.map_err(anyhow::Error::msg)?.unwrap_or_default();
    Ok(WorldSpec { game: game.to_owned(), info, salt: getrandom::u64()?, made_unix_ms, partitions })
}

fn measures(spec: &WorldSpec) -> (Grid, u32) {
    let layout = spec.info.layout();
    (Grid(layout.columns(), layout.rows()), layout.zone_size_mm() as u32 / 1000)
}

fn agree(stored: &WorldSpec, game: &str, shape: &Shape) -> Result<()> {
    fn differ<T: PartialEq + std::fmt::Display>(
        flag: &str,
        stored: T,
        given: Option<T>,
    ) -> Option<String> {
        given.filter(|given| *given != stored).map(|given| format!("{flag} {stored}, not {given}"))
    }
    if stored.game != game {
        bail!("the store holds a world of the game {:?}, not {game:?}", stored.game);
    }
    let (zones, size_m) = measures(stored);
    let (first, Grid(columns, rows)) = (stored.info.first_layout(), zones);
    let is_outgrown = |given: &Grid| {
        (first.columns()..=columns).contains(&given.0) && (first.rows()..=rows).contains(&given.1)
    };
    let differences = [
        differ("--zones", zones, shape.zones.filter(|given| !is_outgrown(given))),
        differ("--zone-size", size_m, shape.zone_size),
        differ("--tick-rate", stored.info.tick_rate_hz(), shape.tick_rate),
        differ("--partitions", stored.partitions.count(), shape.partitions),
        differ("--seed", stored.info.seed(), shape.seed),
    ];
    let differences = Vec::from_iter(differences.into_iter().flatten()).join(", and ");
    if !differences.is_empty() {
        let is_larger = |Grid(c, r)| c >= columns && r >= rows && (c, r) != (columns, rows);
        let hint =
            if shape.zones.is_some_and(is_larger) { "; `admin grow` adds zones" } else { "" };
        bail!(
            "the stored world has {differences}; give its values or none, or use another store{hint}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use zoneweave_arena::Arena;
    use zoneweave_store::EmbeddedStore;

    use super::*;

    #[tokio::test]
    async fn the_first_process_fixes_the_shape_and_one_that_disagrees_is_told_how() {
        let dir = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(dir.path()).unwrap();
        let open = async |shape| {
            let found = find_or_make::<Arena>(&store, &shape, Grid(4, 4), &Content::new()).await;
            found.map(|(spec, game)| (spec, game.is_some()))
        };

        let (first, made) = open(Shape {
            zones: Some(Grid(2, 1)),
            partitions: Some(3),
            seed: Some(7),
            ..Shape::default()
        })
        .await
        .unwrap();
        assert!(made);
        assert_eq!(describe(&first), "arena, 2x1 zones of 256 m, 30 Hz, seed 7");
        assert_eq!(open(Shape::default()).await.unwrap(), (first.clone(), false));

        let other = Shape {
            zones: Some(Grid(4, 4)),
            zone_size: Some(256),
            tick_rate: Some(60),
            partitions: Some(16),
            seed: None,
        };
        let said = open(other).await.unwrap_err().to_string();
        let differences =
            "has --zones 2x1, not 4x4, and --tick-rate 30, not 60, and --partitions 3, not 16;";
        assert!(said.contains(differences), "{said}");
        assert_eq!(find(&store).await.unwrap(), Some(first));
    }

    #[test]
    fn settings_may_name_a_size_that_the_world_has_grown_out_of() {
        let first = propose("arena", &Shape::default(), Grid(2, 2)).unwrap();
        let grown = first.grown_to(4, 3).unwrap();
        let given =
            |zones| agree(&grown, "arena", &Shape { zones: Some(zones), ..Shape::default() });
        assert!([Grid(2, 2), Grid(3, 2), Grid(4, 3)].into_iter().all(|size| given(size).is_ok()));
        assert!(given(Grid(1, 2)).is_err());
        assert!(given(Grid(5, 3)).unwrap_err().to_string().contains("`admin grow` adds zones"));
    }

    #[test]
    fn a_world_of_another_game_is_refused() {
        let chess = propose("chess", &Shape::default(), Grid(1, 1)).unwrap();
        let said = load::<Arena>(&chess, &Content::new()).err().unwrap().to_string();
        assert!(said.contains("\"chess\", not \"arena\""), "{said}");
    }
}
