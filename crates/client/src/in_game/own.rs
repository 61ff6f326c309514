//! The parts of the player's own state that outlast a view. A part that has not come, or is known to be
//! out of date, is absent, so that the game is never shown a wrong value.

use zoneweave::{EntityId, Game, State};

use crate::ClientEvent;
use crate::events::Events;

/// One part, and whether it has changed since the game was last told.
pub struct Part<P> {
    state: Option<P>,
    changed: bool,
}

impl<P: State> Part<P> {
    pub fn set(&mut self, latest: Option<&P>) {
        self.changed |= latest.is_some() && self.state.as_ref() != latest;
        match (&mut self.state, latest) {
            (Some(state), Some(latest)) => state.copy_from(latest),
            (state, _) => *state = latest.cloned(),
        }
    }
}

pub struct OwnState<G: Game> {
    pub public: Part<G::Public>,
    pub private: Part<G::Private>,
    /// Whether prediction rests on a body and a predicted state that the server still has.
    pub has_motion: bool,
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

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// The server cannot send a part. It says so again every second, and the game is told once.
    pub fn handle_too_large(&mut self, events: &mut Events<G>) {
        if !std::mem::replace(&mut self.too_large, true) {
            events.push(ClientEvent::TooLarge);
        }
    }

    /// Tells the game what has changed, once no part is absent.
    pub fn tell(&mut self, me: EntityId, events: &mut Events<G>) {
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
