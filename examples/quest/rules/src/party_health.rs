//! Live health in a party, at any distance. It goes by far tells and events, and the party keeps none
//! of it, so the party writes nothing to the store.

use zoneweave::PlayerId;

use crate::state::*;
use crate::{Entity, Zone, groups, player};

const REPEAT_MS: u64 = 2000;

pub fn report(zone: &mut Zone, me: &Entity) {
    if let Some(party) = &me.private().claims.party {
        zone.tell_far(party.id(), Post::Health(me.public().health));
    }
}

/// A tell can be lost or late, and a new subscriber has heard none. So each hero repeats theirs.
pub fn repeat(zone: &mut Zone, me: &Entity) {
    let period = zone.world().ticks(REPEAT_MS);
    if zone.tick().0 % period == player(me).0 % period {
        report(zone, me);
    }
}

pub fn publish(zone: &mut Zone, me: &Entity, member: PlayerId, health: u8) {
    if groups::member(me, member, Rank::Member).is_ok() {
        zone.emit(Event::Health { member, health });
    }
}
