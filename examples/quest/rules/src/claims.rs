//! A hero's place in a named entity: a unique name, or a seat in a guild, a party or the queue.
//!
//! The named entity decides who has a place, and the hero keeps a copy: at most one of each kind.
//! Each claim has a [serial](crate::serials). The hero keeps the newest of each kind and releases
//! the rest, and a release ends only the claim that it names. So the two sides come to agree, in
//! whatever order the letters arrive.

use zoneweave::{Name, PlayerId};

use crate::named::{GUILD, NAME, PARTY, QUEUE};
use crate::state::*;
use crate::{Entity, Zone, erasure, groups, matchmaker, named, names, serials};

// The hero's side.

/// The reply waits for the named entity's decision.
pub fn ask(
    zone: &mut Zone,
    me: &mut Entity,
    on: Name,
    hero: String,
    founds: Option<String>,
) -> Reply {
    let (reply_to, serial) = (zone.reply_to(), serials::next(me));
    zone.send_named(&on, Post::Claim(Claim { reply_to, on: on.clone(), serial, hero, founds }))?;
    zone.defer_reply()
}

/// The hero replies, so a client that has the reply can rely on the hero's copy too.
pub fn granted(zone: &mut Zone, me: &mut Entity, claim: Claim) {
    let kind = claim.on.kind();
    if claim.serial > decided(me, kind) && !erasure::has_begun(me) {
        replace(zone, me, kind, claim.serial, Some(claim.on.clone()));
        match kind {
            NAME => names::adopt(zone, me, claim.hero),
            GUILD | PARTY if claim.hero != me.public().name => groups::announce_name(zone, me),
            QUEUE if !me.hidden().online => give_up(zone, me, QUEUE),
            _ => {}
        }
    } else {
        send_release(zone, claim.on.clone(), claim.serial);
    }
    zone.reply(claim.reply_to, DONE);
}

/// Says whether the hero still wanted the place. This may come before the claim's grant does.
pub fn revoked(zone: &mut Zone, me: &mut Entity, kind: &str, serial: u64) -> bool {
    let decided = decided(me, kind);
    if serial > decided {
        replace(zone, me, kind, serial, None);
        return true;
    }
    serial == decided && place(me, kind).take().is_some()
}

pub fn give_up(zone: &mut Zone, me: &mut Entity, kind: &str) {
    if let Some(name) = place(me, kind).take() {
        send_release(zone, name, decided(me, kind));
    }
}

/// It goes to the name and not the id, so it comes back only if it is worth sending again.
pub fn send_release(zone: &mut Zone, name: Name, serial: u64) {
    zone.post(name.clone(), Post::Release { name, serial });
}

fn replace(zone: &mut Zone, me: &mut Entity, kind: &str, serial: u64, new: Option<Name>) {
    give_up(zone, me, kind);
    *place(me, kind) = new;
    me.hidden_mut().decided.insert(kind.into(), serial);
}

fn decided(me: &Entity, kind: &str) -> u64 {
    me.hidden().decided.get(kind).copied().unwrap_or(0)
}

fn place<'a>(me: &'a mut Entity, kind: &str) -> &'a mut Option<Name> {
    let claims = &mut me.private_mut().claims;
    match kind {
        NAME => &mut claims.name,
        GUILD => &mut claims.guild,
        PARTY => &mut claims.party,
        QUEUE => &mut claims.queue,
        _ => unreachable!("no hero claims a {kind}"),
    }
}

// The named entity's side.

pub fn decide(zone: &mut Zone, me: &mut Entity, hero: PlayerId, claim: Claim) {
    let verdict = match claim.on.kind() {
        NAME => names::admit(me, hero),
        GUILD | PARTY => groups::admit(me, hero, &claim),
        _ => DONE,
    };
    if verdict.is_err() {
        return zone.reply(claim.reply_to, verdict);
    }
    let serial = me.hidden_mut().holders.entry(hero).or_default();
    *serial = claim.serial.max(*serial);
    zone.post(hero, Post::Granted(claim));
    if named::kind(me) == Some(QUEUE) {
        matchmaker::match_if_full(zone, me);
    }
}

pub fn release(zone: &mut Zone, me: &mut Entity, hero: PlayerId, serial: u64) {
    if me.hidden().holders.get(&hero) == Some(&serial) {
        me.hidden_mut().holders.remove(&hero);
        groups::remove(zone, me, hero);
    }
}

pub fn revoke(zone: &mut Zone, me: &mut Entity, hero: PlayerId) {
    if let (Some(name), Some(&serial)) = (me.name().cloned(), me.hidden().holders.get(&hero)) {
        release(zone, me, hero, serial);
        zone.post(hero, Post::Revoked { name, serial });
    }
}
