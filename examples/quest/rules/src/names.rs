//! Unique names. Each is an entity of its own, so a claim costs the same however many there are.

use unicode_normalization::UnicodeNormalization;
use unicode_security::{RestrictionLevel, RestrictionLevelDetection, skeleton};
use zoneweave::{Name, PlayerId};

use crate::named::{GUILD, NAME};
use crate::state::*;
use crate::{Entity, Zone, claims, friends, groups, leaderboard, player};

const LONGEST_CHARS: usize = 24;

/// The entity that says which hero has a name.
pub fn hero_name(text: &str) -> Result<Name, Refusal> {
    Ok(Name::new(NAME, fold(&tidy(text)?)))
}

/// The guild that has a title, or would have it.
pub fn guild_name(title: &str) -> Result<Name, Refusal> {
    Ok(Name::new(GUILD, fold(&tidy(title)?)))
}

/// A name as it is shown: in NFKC, with single spaces. It must be of one script, or of a usual mix
/// such as Latin with Japanese, and have only what Unicode's UTS #39 allows in identifiers. That
/// leaves out controls, invisible characters and emoji.
pub fn tidy(text: &str) -> Result<String, Refusal> {
    let text: String = text.nfkc().collect();
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    let (shown, letters) = (words.join(" "), words.concat());
    let is_fine = shown.chars().count() <= LONGEST_CHARS
        && letters.as_str().check_restriction_level(RestrictionLevel::HighlyRestrictive)
        && (1..=Name::MAX_KEY_BYTES).contains(&fold(&shown).len());
    if is_fine { Ok(shown) } else { Err(Refusal::BadName) }
}

/// Names are one if they differ only in case, spaces, ASCII punctuation, or what UTS #39 lists as
/// look-alikes. That list is by case ("I" is like "l", and "m" like "rn"), so it is applied to the
/// upper case and then to the lower.
///
/// The result is a stored key. If newer Unicode tables change it, that name can be claimed again.
fn fold(shown: &str) -> String {
    let upper: String = skeleton(&shown.to_uppercase()).collect();
    skeleton(&upper.to_lowercase()).filter(|c| *c != ' ' && !c.is_ascii_punctuation()).collect()
}

/// A login's name need not be unique. No claimed name has a '#', so neither can pass for the other.
pub fn mark_if_unclaimed(me: &mut Entity) {
    let mark = format!(" #{}", player(me));
    if me.private().claims.name.is_none() && !me.public().name.ends_with(&mark) {
        me.public_mut().name.push_str(&mark);
    }
}

pub fn rename(zone: &mut Zone, me: &mut Entity, text: &str) -> Reply {
    claims::ask(zone, me, hero_name(text)?, tidy(text)?, None)
}

pub fn adopt(zone: &mut Zone, me: &mut Entity, name: String) {
    me.public_mut().name = name;
    groups::announce_name(zone, me);
    friends::announce(zone, me);
    leaderboard::report(zone, me);
}

// The name's side.

pub fn admit(me: &Entity, hero: PlayerId) -> Reply {
    if owner(me).is_none_or(|owner| owner == hero) { DONE } else { Err(Refusal::Taken) }
}

pub fn owner(me: &Entity) -> Option<PlayerId> {
    me.hidden().holders.keys().next().copied()
}
