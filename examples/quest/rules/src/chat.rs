//! Talk: to those in view, to one player anywhere, to the world, or to a guild or a party.

use crate::state::*;
use crate::{Entity, Query, Zone, groups, powers};

const LONGEST_LINE_BYTES: usize = 200;

pub fn say(zone: &mut Zone, me: &mut Entity, channel: Channel, text: String) -> Reply {
    let line = line(&me.public().name, channel, text)?;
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

/// A query stores nothing, and the group puts all its members' lines in one order.
pub fn say_to_group(query: &mut Query, group: &Entity, text: String) -> Reply {
    let speaker = groups::member(group, query.player(), Rank::Member)?;
    query.emit(line(&speaker.name, Channel::Group, text)?);
    DONE
}

/// The listener may not have the speaker in view, so the name goes with the line.
fn line(name: &str, channel: Channel, text: String) -> Result<Event, Refusal> {
    if text.len() > LONGEST_LINE_BYTES {
        return Err(Refusal::TooLong);
    }
    Ok(Event::Said { name: name.into(), channel, text })
}
