//! The map that a node gives to its zones, and the loading of a larger one on a thread of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use zoneweave::{Content, Game};
use zoneweave_cluster::{MapOrder, MapVerdict, WorldSpec, load_grown_map};

/// The stack of a thread that runs `load`: as much as the main thread has on Linux.
pub const LOAD_STACK_BYTES: usize = 8 << 20;

/// A node's map of the open world. It outlives the node's eras.
pub struct WorldMap<G> {
    content: Content,
    maps: Mutex<Maps<G>>,
}

struct Maps<G> {
    in_use: (Arc<G>, WorldSpec),
    spare: Option<(Arc<G>, WorldSpec)>,
    verdict: Option<MapVerdict>,
    /// Counts the loads, so that one which an earlier era began is ignored.
    loads: u64,
}

impl<G: Game> WorldMap<G> {
    /// `game` was loaded for `spec`, from `content`.
    pub fn new(game: Arc<G>, spec: WorldSpec, content: Content) -> Arc<WorldMap<G>> {
        let maps = Maps { in_use: (game, spec), spare: None, verdict: None, loads: 0 };
        Arc::new(WorldMap { content, maps: Mutex::new(maps) })
    }

    /// The map for a zone that starts now, and the world that it was loaded for.
    pub fn in_use(&self) -> (Arc<G>, WorldSpec) {
        self.maps().in_use.clone()
    }

    /// Carries out an order of the node's machine. It does not block.
    pub fn obey(self: &Arc<Self>, order: MapOrder) {
        let mut maps = self.maps();
        let spare = maps.spare.take();
        (maps.verdict, maps.loads) = (None, maps.loads + 1);
        match order {
            MapOrder::Use => maps.in_use = spare.expect("a map is used only once it has loaded"),
            MapOrder::Discard => {}
            MapOrder::Load(spec) => {
                let (this, number) = (self.clone(), maps.loads);
                let thread = std::thread::Builder::new().name("load".into());
                let spawned =
                    thread.stack_size(LOAD_STACK_BYTES).spawn(move || this.load(*spec, number));
                if let Err(error) = spawned {
                    maps.verdict =
                        Some(MapVerdict::Failed(format!("no thread for `load`: {error}")));
                }
            }
        }
    }

    /// The verdict of the last [`MapOrder::Load`], once, when it has finished.
    pub fn take_verdict(&self) -> Option<MapVerdict> {
        self.maps().verdict.take()
    }

    fn load(&self, grown: WorldSpec, number: u64) {
        let (game, spec) = self.in_use();
        let ground = spec.info.layout().bounds();
        let (loaded, verdict) = load_grown_map(&*game, ground, &self.content, &grown.info);
        if let MapVerdict::Failed(why) = &verdict {
            tracing::error!("{why}; if the world has that size already, this node drains");
        }
        let mut maps = self.maps();
        if maps.loads == number {
            (maps.spare, maps.verdict) =
                (loaded.map(|game| (Arc::new(game), grown)), Some(verdict));
        }
    }

    fn maps(&self) -> MutexGuard<'_, Maps<G>> {
        self.maps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
