//! Friends and their presence. Two heroes are friends when each lists the other.
//!
//! A hero tells everyone on their list of each change. That is a letter for each friend at a login
//! and a logout, and in return every list is right, even that of a hero who is offline.

use zoneweave::PlayerId;

use crate::state::*;
use crate::{Entity, Zone, player, serials};

const MOST_FRIENDS: usize = 50;
/// Further requests are not shown.
const MOST_REQUESTS: usize = 20;

pub fn befriend(zone: &mut Zone, me: &mut Entity, other: PlayerId) -> Reply {
    let friends = &me.private().friends;
    if other == player(me) || friends.contains_key(&other) {
        return Err(Refusal::Forbidden);
    }
    if friends.len() >= MOST_FRIENDS {
        return Err(Refusal::Full);
    }
    // Unlike `post`, `send` refuses a client that asks faster than the mail goes.
    zone.send(other.into(), news(me, true, true))?;
    let bag = me.private_mut();
    let name = bag.friend_requests.remove(&other).unwrap_or_default();
    bag.friends.insert(other, Friend { name, presence: Presence::Unknown });
    DONE
}

pub fn unfriend(zone: &mut Zone, me: &mut Entity, other: PlayerId) -> Reply {
    if me.private().friends.contains_key(&other) {
        zone.send(other.into(), news(me, false, false))?;
    }
    forget(me, other);
    DONE
}

pub fn forget(me: &mut Entity, other: PlayerId) {
    let bag = me.private_mut();
    bag.friends.remove(&other);
    bag.friend_requests.remove(&other);
    serials::forget(me, other);
}

pub fn set_online(zone: &mut Zone, me: &mut Entity, online: bool) {
    me.hidden_mut().online = online;
    announce(zone, me);
}

pub fn announce(zone: &mut Zone, me: &mut Entity) {
    let news = news(me, true, false);
    for friend in me.private().friends.keys() {
        zone.post(*friend, news.clone());
    }
}

pub fn hear(
    zone: &mut Zone,
    me: &mut Entity,
    from: PlayerId,
    serial: u64,
    sender: Friend,
    wants_answer: bool,
) {
    let is_listed = me.private().friends.contains_key(&from);
    // Even a "no" is sent, so that it overrules any older news that is still on its way.
    if wants_answer {
        zone.post(from, news(me, is_listed, false));
    }
    if is_listed {
        if serials::hear(me, from, serial) {
            me.private_mut().friends.insert(from, sender);
        }
    } else if sender.presence == Presence::Unknown {
        me.private_mut().friend_requests.remove(&from);
    } else if wants_answer && me.private().friend_requests.len() < MOST_REQUESTS {
        me.private_mut().friend_requests.insert(from, sender.name);
    }
}

fn news(me: &mut Entity, is_listed: bool, wants_answer: bool) -> Post {
    let presence = match (is_listed, me.hidden().online) {
        (false, _) => Presence::Unknown,
        (true, false) => Presence::Offline,
        (true, true) => Presence::Online,
    };
    // Only those on the hero's list keep their name, so an erasure knows whom to tell.
    let name = if is_listed { me.public().name.clone() } else { format!("#{}", player(me)) };
    let sender = Friend { name, presence };
    Post::Friend { serial: serials::next(me), sender, wants_answer }
}
