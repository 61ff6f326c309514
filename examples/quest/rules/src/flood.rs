//! A limit on the orders with which one hero can pester others: ten at once, and then one a second.

use crate::state::*;
use crate::{Entity, Zone};

const BURST: u64 = 10;
const INTERVAL_MS: u64 = 1000;

/// Each such order puts `quiet_at` an interval later, and it may be only so far ahead.
pub fn check(zone: &Zone, me: &mut Entity, order: &Order) -> Reply {
    if !can_pester(order) {
        return DONE;
    }
    let (now, interval) = (zone.tick(), zone.world().ticks(INTERVAL_MS));
    let quiet_at = me.hidden().quiet_at.max(now) + interval;
    if quiet_at.since(now) > BURST * interval {
        return Err(Refusal::TooSoon);
    }
    me.hidden_mut().quiet_at = quiet_at;
    DONE
}

/// A new name goes to every friend and group, and a match makes an instance.
fn can_pester(order: &Order) -> bool {
    matches!(
        order,
        Order::Chat(..)
            | Order::Offer(_)
            | Order::Invite(..)
            | Order::Befriend(_)
            | Order::Rename(_)
            | Order::JoinQueue
    )
}
