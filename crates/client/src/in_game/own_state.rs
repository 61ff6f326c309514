//! The player's own public and private state, which outlast a view. A part that has not come, or is
//! known to be out of date, is absent, so that the game is never shown a wrong value.

use zoneweave::{EntityId, Game, State};

use crate::ClientEvent;
use crate::events::Events;

/// One part, and whether it has changed since the game was last told.
struct Part<P> {
    state: Option<P>,
    changed: bool,
}

impl<P: State> Part<P> {
    fn set(&mut self, latest: Option<&P>) {
        let is_held = |latest: &P| self.state.as_ref().is_some_and(|state| state.state_eq(latest));
        self.changed |= latest.is_some_and(|latest| !is_held(latest));
        match (&mut self.state, latest) {
            (Some(state), Some(latest)) => state.copy_from(latest),
            (state, _) => *state = latest.cloned(),
        }
    }
}

pub struct OwnState<G: Game> {
    public: Part<G::Public>,
    private: Part<G::Private>,
    /// Whether prediction starts from a body and a predicted state that are up to date.
    has_motion: bool,
    joined: bool,
    too_large: bool,
}

impl<G: Game> OwnState<G> {
    pub fn new() -> Self {
        OwnState {
            public: Part { state: None, changed: false },
            private: Part { state: None, changed: false },
            has_motion: false,
            joined: false,
            too_large: false,
        }
    }

    /// The public and private state, if no part is absent.
    pub fn get(&self) -> Option<(&G::Public, &G::Private)> {
        self.public.state.as_ref().zip(self.private.state.as_ref()).filter(|_| self.has_motion)
    }

    pub fn set_public(&mut self, public: Option<&G::Public>) {
        self.public.set(public);
    }

    pub fn set_private(&mut self, private: Option<&G::Private>) {
        self.private.set(private);
    }

    pub fn set_has_motion(&mut self, has_motion: bool) {
        self.has_motion = has_motion;
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// The server cannot send a part. It repeats that every second, and the game is told only once.
    pub fn handle_too_large(&mut self, events: &mut Events<G>) {
        if !std::mem::replace(&mut self.too_large, true) {
            events.push(ClientEvent::TooLarge);
        }
    }

    /// Tells the game what has changed, once no part is absent.
    pub fn report(&mut self, me: EntityId, events: &mut Events<G>) {
        if self.get().is_none() {
            return;
        }
        self.too_large = false;
        if !std::mem::replace(&mut self.joined, true) {
            events.push(ClientEvent::Joined);
        }
        if std::mem::take(&mut self.public.changed) {
            events.push(ClientEvent::Updated(me));
        }
        if std::mem::take(&mut self.private.changed) {
            events.push(ClientEvent::PrivateUpdated);
        }
    }
}
