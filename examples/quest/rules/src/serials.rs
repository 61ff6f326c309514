//! Letters can overtake each other while a hero is handed off. So where order matters, the hero
//! numbers them, and the receiver ignores one that is older than what it knows.

use zoneweave::PlayerId;

use crate::Entity;

pub fn next(me: &mut Entity) -> u64 {
    me.hidden_mut().serial += 1;
    me.hidden().serial
}

/// Notes a hero's news, and says whether it is their newest so far.
pub fn hear(me: &mut Entity, from: PlayerId, serial: u64) -> bool {
    let heard = me.hidden_mut().heard.entry(from).or_default();
    *heard = serial.max(*heard);
    *heard == serial
}

pub fn forget(me: &mut Entity, player: PlayerId) {
    me.hidden_mut().heard.remove(&player);
}
