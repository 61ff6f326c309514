//! What guilds and parties have in common: members, ranks and invitations.

use std::cmp::Reverse;

use zoneweave::{Name, PlayerId};

use crate::named::{GUILD, PARTY};
use crate::state::*;
use crate::{Entity, Zone, bank, claims, named, names, player, requests, serials};

const MOST_IN_GUILD: usize = 500;
const MOST_IN_PARTY: usize = 5;
/// Past this, the oldest invitation lapses.
const MOST_INVITED: usize = 50;

// The hero's side.

pub fn found_guild(zone: &mut Zone, me: &mut Entity, title: &str) -> Reply {
    enter(zone, me, names::guild_name(title)?, Some(names::tidy(title)?))
}

pub fn form_party(zone: &mut Zone, me: &mut Entity) -> Reply {
    let name = Name::new(PARTY, format!("{}-{}", player(me), serials::next(me)));
    enter(zone, me, name, Some("Party".into()))
}

/// Joins a group, or with a title, founds it.
pub fn enter(zone: &mut Zone, me: &mut Entity, name: Name, founds: Option<String>) -> Reply {
    let group = match name.kind() {
        GUILD => Group::Guild,
        PARTY => Group::Party,
        _ => return Err(Refusal::BadName),
    };
    if mine(me, group).is_ok() {
        return Err(Refusal::AlreadyAMember);
    }
    let hero = me.public().name.clone();
    claims::ask(zone, me, name, hero, founds)
}

pub fn leave(zone: &mut Zone, me: &mut Entity, group: Group) -> Reply {
    let name = mine(me, group)?;
    claims::give_up(zone, me, name.kind());
    DONE
}

/// The group checks the hero's rank, since only it knows.
pub fn ask(zone: &mut Zone, me: &mut Entity, group: Group, request: Request) -> Reply {
    let name = mine(me, group)?;
    requests::send(zone, me, &name, request, Goods::default())
}

pub fn announce_name(zone: &mut Zone, me: &mut Entity) {
    let serial = serials::next(me);
    for name in [Group::Guild, Group::Party].map(|group| mine(me, group)).iter().flatten() {
        zone.post(name.id(), Post::Renamed { serial, name: me.public().name.clone() });
    }
}

pub fn mine(me: &Entity, group: Group) -> Result<Name, Refusal> {
    let name = match group {
        Group::Guild => &me.private().claims.guild,
        Group::Party => &me.private().claims.party,
    };
    name.clone().ok_or(Refusal::NotAMember)
}

// The group's side.

pub fn admit(me: &mut Entity, hero: PlayerId, claim: &Claim) -> Reply {
    let most = if named::kind(me) == Some(GUILD) { MOST_IN_GUILD } else { MOST_IN_PARTY };
    let Roster { members, invited } = me.public().roster().ok_or(Refusal::NotFound)?;
    let rank = match (&claim.founds, members.get(&hero)) {
        (Some(_), _) if members.is_empty() => Rank::Leader,
        (Some(_), _) => return Err(Refusal::Taken),
        (None, Some(member)) => member.rank,
        (None, None) if !invited.contains(&hero) => return Err(Refusal::Forbidden),
        (None, None) if members.len() >= most => return Err(Refusal::Full),
        (None, None) => Rank::Member,
    };
    if let Some(title) = &claim.founds {
        me.public_mut().name = title.clone();
    }
    let roster = roster_mut(me);
    roster.invited.retain(|guest| *guest != hero);
    roster.members.entry(hero).or_insert(Member { name: String::new(), rank, is_muted: false });
    rename_member(me, hero, claim.serial, claim.hero.clone());
    DONE
}

/// A leader who goes is followed by the highest in rank.
pub fn remove(zone: &mut Zone, me: &mut Entity, hero: PlayerId) {
    if member(me, hero, Rank::Member).is_err() {
        return;
    }
    serials::forget(me, hero);
    let members = &mut roster_mut(me).members;
    members.remove(&hero);
    match members.values_mut().min_by_key(|member| Reverse(member.rank)) {
        Some(highest) => highest.rank = Rank::Leader,
        None => bank::close(zone, me, hero),
    }
}

pub fn invite(zone: &mut Zone, me: &mut Entity, host: PlayerId, guest: PlayerId) -> Reply {
    let by = member(me, host, Rank::Officer)?.name.clone();
    if member(me, guest, Rank::Member).is_ok() {
        return Err(Refusal::AlreadyAMember);
    }
    let invited = &mut roster_mut(me).invited;
    invited.retain(|other| *other != guest);
    invited.push(guest);
    if invited.len() > MOST_INVITED {
        invited.remove(0);
    }
    let (group, title) = (me.name().expect("a group").clone(), me.public().name.clone());
    zone.post(guest, Post::Show(Event::Invited { group, title, by }));
    DONE
}

pub fn expel(zone: &mut Zone, me: &mut Entity, by: PlayerId, whom: PlayerId) -> Reply {
    member(me, by, Rank::Officer)?;
    if me.public().roster().is_some_and(|roster| roster.invited.contains(&whom)) {
        roster_mut(me).invited.retain(|guest| *guest != whom);
        return DONE;
    }
    check_outranks(me, by, whom)?;
    claims::revoke(zone, me, whom);
    DONE
}

pub fn set_muted(me: &mut Entity, by: PlayerId, whom: PlayerId, is_muted: bool) -> Reply {
    check_outranks(me, by, whom)?;
    roster_mut(me).members.entry(whom).and_modify(|member| member.is_muted = is_muted);
    DONE
}

fn check_outranks(me: &Entity, by: PlayerId, whom: PlayerId) -> Reply {
    let outranks = member(me, by, Rank::Member)?.rank > member(me, whom, Rank::Member)?.rank;
    if outranks { DONE } else { Err(Refusal::Forbidden) }
}

/// A leader who names another leader becomes an officer.
pub fn set_rank(me: &mut Entity, by: PlayerId, whom: PlayerId, rank: Rank) -> Reply {
    member(me, by, Rank::Leader)?;
    check_outranks(me, by, whom)?;
    let members = &mut roster_mut(me).members;
    members.entry(whom).and_modify(|member| member.rank = rank);
    if rank == Rank::Leader {
        members.entry(by).and_modify(|member| member.rank = Rank::Officer);
    }
    DONE
}

pub fn rename_member(me: &mut Entity, hero: PlayerId, serial: u64, name: String) {
    if member(me, hero, Rank::Member).is_ok() && serials::hear(me, hero, serial) {
        roster_mut(me).members.entry(hero).and_modify(|member| member.name = name);
    }
}

/// A member of at least some rank.
pub fn member(me: &Entity, hero: PlayerId, least: Rank) -> Result<&Member, Refusal> {
    let member = me.public().roster().and_then(|roster| roster.members.get(&hero));
    let member = member.ok_or(Refusal::NotAMember)?;
    if member.rank >= least { Ok(member) } else { Err(Refusal::Forbidden) }
}

fn roster_mut(me: &mut Entity) -> &mut Roster {
    match &mut me.public_mut().details {
        Details::Guild { roster, .. } | Details::Party { roster } => roster,
        _ => unreachable!("only a group has members"),
    }
}
