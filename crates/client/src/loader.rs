//! Runs the game's `load` for a client: on a thread where there are threads, so that polls go on meanwhile.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use zoneweave::internal::{Loaded, load_map};
use zoneweave::{Content, Game, Side, WorldInfo};
use zoneweave_wire::DisconnectReason;

/// As much as a program's main thread has on Linux, where a game's `load` is likely to have been tried.
const STACK_BYTES: usize = 8 << 20;

/// How a client runs `load`.
#[derive(Clone, Copy, Debug)]
pub enum LoadMode {
    /// On a thread of its own.
    Thread,
    /// Inside the poll. The map is then held back for this long, by which the test kit stands in for a thread.
    InPoll(std::time::Duration),
}

pub struct Loader {
    content: Content,
    mode: LoadMode,
    error: Option<String>,
    /// Held by the thread that is loading, so that abandoned loads do not build several maps at once.
    turn: Arc<Mutex<()>>,
}

/// One `load`. If it is dropped before its turn, it never runs. Otherwise its thread runs to the end unheeded.
pub enum Load<G> {
    Running { thread: JoinHandle<Loaded<G>>, _wanted: Arc<()> },
    Done { due_us: u64, loaded: Loaded<G> },
}

impl<G> Load<G> {
    pub fn is_done(&self, now_us: u64) -> bool {
        match self {
            Load::Running { thread, .. } => thread.is_finished(),
            Load::Done { due_us, .. } => *due_us <= now_us,
        }
    }
}

impl Loader {
    pub fn new() -> Loader {
        let mode = LoadMode::InPoll(std::time::Duration::ZERO);
        Loader { content: Content::new(), mode, error: None, turn: Arc::default() }
    }

    pub fn set_content(&mut self, content: Content) {
        self.content = content;
    }

    pub fn set_mode(&mut self, mode: LoadMode) {
        self.mode = mode;
    }

    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub fn start<G: Game>(&self, now_us: u64, world: WorldInfo) -> Load<G> {
        let content = self.content.clone();
        let load = move || load_map::<G>(&content, &world, Side::Client);
        match self.mode {
            LoadMode::InPoll(delay) => {
                Load::Done { due_us: now_us + delay.as_micros() as u64, loaded: load() }
            }
            LoadMode::Thread => {
                let builder = thread::Builder::new().name("load".into()).stack_size(STACK_BYTES);
                let (wanted, turn, run) = (Arc::new(()), self.turn.clone(), load.clone());
                let still_wanted = Arc::downgrade(&wanted);
                let in_turn = move || {
                    let _turn = turn.lock();
                    still_wanted.upgrade().map_or(Err("it was abandoned".into()), |_| run())
                };
                match builder.spawn(in_turn) {
                    Ok(thread) => Load::Running { thread, _wanted: wanted },
                    Err(_) => Load::Done { due_us: now_us, loaded: load() },
                }
            }
        }
    }

    /// The map and its hash, from a load that [is done](Load::is_done).
    pub fn finish<G>(&mut self, load: Load<G>) -> Result<(G, u64), DisconnectReason> {
        let loaded = match load {
            Load::Running { thread, .. } => {
                thread.join().unwrap_or_else(|_| Err("`load` panicked".into()))
            }
            Load::Done { loaded, .. } => loaded,
        };
        loaded.map_err(|why| {
            self.error = Some(why);
            DisconnectReason::MapMismatch
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use zoneweave::{Body, Layout, LoadError, Login, Spawn, Tick, Vec3};

    use super::*;

    static RELEASE: Barrier = Barrier::new(2);

    /// Its `load` waits for the test, and then fails with what it was given.
    struct Slow;

    impl Game for Slow {
        const NAME: &'static str = "slow";
        type Input = ();
        type Predicted = ();
        type Public = ();
        type Private = ();
        type Hidden = ();
        type Command = ();
        type Reply = ();
        type Mail = ();
        type Event = ();

        fn load(world: &WorldInfo) -> Result<Slow, LoadError> {
            RELEASE.wait();
            Err(format!("{:?} {}", world.side()?, world.content()?.read_to_string("map")?).into())
        }

        fn create(&self, _: &Login) -> Spawn<Slow> {
            Spawn::new(Vec3::ZERO, ())
        }

        fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}
    }

    #[test]
    fn a_load_on_a_thread_holds_up_no_poll_and_has_the_content() {
        let mut loader = Loader::new();
        loader.set_mode(LoadMode::Thread);
        loader.set_content(Content::new().with_file("map", "hills"));
        let world = WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap();
        let load = loader.start::<Slow>(0, world);
        assert!(!load.is_done(u64::MAX));
        RELEASE.wait();
        while !load.is_done(0) {
            thread::yield_now();
        }
        assert!(loader.finish(load).is_err());
        assert_eq!(loader.error(), Some("Client hills"));
    }
}
