//! The kinds of named entity: how each is made, who may watch it, and when it ends.

use zoneweave::{Name, PlayerId, Spawn, State};

use crate::state::*;
use crate::{Entity, Quest, Zone, auctions, leaderboard, returns};

pub const NAME: &str = "name";
pub const GUILD: &str = "guild";
pub const PARTY: &str = "party";
pub const QUEUE: &str = "queue";
pub const MARKET: &str = "market";
pub const BOARD: &str = "board";

pub fn create(name: &Name) -> Option<Spawn<Quest>> {
    let details = match name.kind() {
        NAME | QUEUE => Details::None,
        GUILD => Details::Guild { roster: State::zero(), bank: State::zero() },
        PARTY => Details::Party { roster: State::zero() },
        MARKET if auctions::markets().any(|market| market == *name) => Details::None,
        BOARD if *name == leaderboard::leaderboard() => {
            Details::Leaderboard { best_first: Vec::new() }
        }
        _ => return None,
    };
    Some(Spawn::named(Look { details, ..Look::new(Kind::Named, "") }))
}

pub fn kind(me: &Entity) -> Option<&str> {
    me.name().map(Name::kind)
}

pub fn may_subscribe(me: &Entity, player: PlayerId) -> bool {
    match kind(me) {
        Some(GUILD | PARTY) => me.hidden().holders.contains_key(&player),
        Some(BOARD) => true,
        _ => false,
    }
}

/// Any letter to a name makes its entity. So one that nobody holds must end, or players could fill
/// the store by asking for things that they are refused.
pub fn despawn_if_unheld(zone: &mut Zone, me: &mut Entity) {
    if is_unheld(me) {
        // What comes back after this is a dead letter, which an operator can deliver.
        returns::resend(zone, me);
        me.despawn();
    }
}

pub fn is_unheld(me: &Entity) -> bool {
    matches!(kind(me), Some(NAME | GUILD | PARTY | QUEUE)) && me.hidden().holders.is_empty()
}
