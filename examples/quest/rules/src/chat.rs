//! Talk: to those in view, to one player anywhere, to the world, or to a guild or a party.

use zoneweave::PlayerId;

use crate::state::*;
use crate::{Entity, Query, Zone, groups, player, powers};

const LONGEST_LINE_BYTES: usize = 200;

pub fn say(zone: &mut Zone, me: &mut Entity, channel: Channel, text: String) -> Reply {
    let line = line(player(me), &me.public().name, channel, text)?;
    match channel {
        Channel::Nearby => zone.emit(line),
        Channel::Whisper(to) => zone.send(to.into(), Post::Show(line))?,
        Channel::World => {
            powers::spend(zone, me, Power::Shout)?;
            zone.broadcast(line);
        }
        Channel::Group => return Err(Refusal::Forbidden),
    }
    DONE
}

/// A query stores nothing, and the group puts all its members' lines in one order. Nor can a query
/// count a member's lines, so the remedy for a flood is that an officer mutes them.
pub fn say_to_group(query: &mut Query, group: &Entity, text: String) -> Reply {
    let speaker = query.player();
    let member = groups::member(group, speaker, Rank::Member)?;
    // Nobody outranks a leader, so nobody could unmute one.
    if member.is_muted && member.rank != Rank::Leader {
        return Err(Refusal::Forbidden);
    }
    query.emit(line(speaker, &member.name, Channel::Group, text)?);
    DONE
}

/// The listener may not have the speaker in view, so the name goes with the line. A name can change
/// hands, so a client answers or ignores a speaker by their number.
fn line(speaker: PlayerId, name: &str, channel: Channel, text: String) -> Result<Event, Refusal> {
    if text.len() > LONGEST_LINE_BYTES {
        return Err(Refusal::TooLong);
    }
    // After a line break, the text could pass for a line of someone else's.
    if text.contains(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')) {
        return Err(Refusal::BadText);
    }
    Ok(Event::Said { speaker, name: name.into(), channel, text })
}
