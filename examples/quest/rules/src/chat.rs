//! Talk: to those in view, to one player anywhere, or to the world.

use crate::state::*;
use crate::{Entity, Zone, powers};

const LONGEST_LINE_BYTES: usize = 200;

pub fn say(zone: &mut Zone, me: &mut Entity, channel: Channel, text: String) -> Reply {
    if text.len() > LONGEST_LINE_BYTES {
        return Err(Refusal::TooLong);
    }
    // The listener may not have the speaker in view, so the name goes with the line.
    let line = Event::Said { name: me.public().name.clone(), channel, text };
    match channel {
        Channel::Nearby => zone.emit(line),
        Channel::Whisper(to) => zone.send(to.into(), Post::Show(line))?,
        Channel::World => {
            powers::spend(zone, me, Power::Shout)?;
            zone.broadcast(line);
        }
    }
    Ok(())
}
