//! Public states as one client version has them. Each is downgraded and hashed once, for as long as it
//! stays in use.

use std::any::Any;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zoneweave::State;
use zoneweave::codec::{self, BitWriter, ClientVersion};
use zoneweave_engine::Version;
use zoneweave_wire::forms;

/// A downgraded state and its hash, or `None` for a state that has no form.
type Downgraded = Option<(Arc<dyn Any + Send + Sync>, u64)>;

/// A version of an entity, as a client is to have it.
pub struct Shown<'a, P> {
    source: Version<'a, P>,
    downgraded: Option<Arc<P>>,
}

impl<P> Shown<'_, P> {
    #[inline]
    pub fn get(&self) -> Version<'_, P> {
        let Version { number, since, body, state, state_hash } = self.source;
        let state = self.downgraded.as_deref().unwrap_or(state);
        Version { number, since, body, state, state_hash }
    }
}

pub struct Downgrades {
    /// Whether the version has all of the type, so that there is nothing to do.
    is_whole: bool,
    /// By the hash of the whole state: those used in this tick, and those used only in the last.
    recent: FxHashMap<u64, Downgraded>,
    older: FxHashMap<u64, Downgraded>,
    /// It is at the version.
    scratch: BitWriter,
}

impl Downgrades {
    pub fn new(version: ClientVersion, is_whole: bool) -> Downgrades {
        let (recent, older) = Default::default();
        Downgrades { is_whole, recent, older, scratch: BitWriter::at(version) }
    }

    pub fn version(&self) -> ClientVersion {
        self.scratch.version()
    }

    pub fn begin_tick(&mut self) {
        std::mem::swap(&mut self.recent, &mut self.older);
        self.recent.clear();
    }

    /// Gives `None` if the state has no form in this client version.
    #[inline]
    pub fn show<'a, P: State>(&mut self, source: &Version<'a, P>) -> Option<Shown<'a, P>> {
        let Version { number, since, body, state, mut state_hash } = *source;
        let mut downgraded = None;
        if !self.is_whole {
            let (copy, hash) = self.downgrade(state, state_hash)?;
            (downgraded, state_hash) = (Some(copy), hash);
        }
        Some(Shown { source: Version { number, since, body, state, state_hash }, downgraded })
    }

    #[inline(never)]
    fn downgrade<P: State>(&mut self, state: &P, state_hash: u64) -> Option<(Arc<P>, u64)> {
        let Downgrades { recent, older, scratch, .. } = self;
        let mut make = || -> Downgraded {
            let state = forms::downgrade(state.clone(), scratch.version())?;
            let hash = codec::hash(&state, scratch);
            Some((Arc::new(state), hash))
        };
        let find = || older.remove(&state_hash).unwrap_or_else(&mut make);
        let (state, hash) = recent.entry(state_hash).or_insert_with(find).clone()?;
        Some((state.downcast().expect("a zone has one type of public state"), hash))
    }
}
