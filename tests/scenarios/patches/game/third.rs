//! The third release, which saves more.

#[path = "rules.rs"]
mod rules;

use zoneweave::{Entity, EntityId, Instance, Name, ReplyTo, State, Vec3, Zone};

use super::To;

pub struct Third;
type Release = Third;

const CLIENT_VERSIONS: [u32; 2] = [2, 3];
const NAMED_KINDS: &[&str] = &["guild", "vault"];
/// The last is this release's own.
const MAPS: &[u64] = &[1, 3];

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Steer {
    pub dx: i8,
    #[state(since = 2)]
    pub sprint: bool,
    pub dy: i8,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Gait {
    #[state(since = 3)]
    pub sprints: u32,
    pub steps: u32,
}

#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Player,
    #[state(since = 3, stand_in = Kind::Chest)]
    Dragon,
    #[state(since = 3)]
    Wisp,
    Chest,
    Guild,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub kind: Kind,
    #[state(since = 3)]
    pub hat: u8,
    #[state(since = 3)]
    pub cloaked: bool,
    pub level: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Purse {
    pub coins: i64,
    #[state(since = 3)]
    pub gems: i64,
    /// How many entries it has made in the ledger.
    pub entries: u32,
}

/// What any entity can do to itself, or ask of a named one.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Order {
    Raise(u32),
    Pay(To, i64),
    Mint(i64),
    Become(Kind),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Do(Order),
    #[state(since = 2)]
    Dance,
    #[state(backend)]
    Tune,
    #[state(since = 3)]
    Wear(u8),
    #[state(since = 3)]
    Cloak(bool),
    /// Makes a gem, and sends it.
    #[state(since = 3)]
    GiveGem(To),
    #[state(since = 3)]
    TellGem(EntityId),
    /// The named entity carries it out, and replies.
    At(Name, Order),
    Teleport(Vec3),
    Emit(Sound),
    Broadcast(Sound),
    Spawn(Kind),
    /// Replies with the sum of the levels in sight.
    Survey,
    Enter(Instance),
    Leave,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    #[state(since = 2)]
    Danced,
    Refused,
    Level(u32),
    Made(EntityId),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Coins(i64),
    Ask(ReplyTo, Order),
    Gem,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Sound {
    #[state(since = 2, stand_in = Sound::Shout(0))]
    Music,
    #[state(since = 2)]
    Whisper,
    Shout(u32),
}

impl rules::Additions for Third {
    fn new_command(zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: Act) -> Reply {
        match act {
            Act::Wear(hat) => me.public_mut().hat = hat,
            Act::Cloak(cloaked) => me.public_mut().cloaked = cloaked,
            Act::GiveGem(to) => {
                rules::record(zone, me, 0, 1);
                zone.post(to, Post::Gem);
            }
            Act::TellGem(to) => zone.tell(to, Post::Gem),
            _ => {
                zone.emit(Sound::Music);
                return Reply::Danced;
            }
        }
        Reply::Done
    }

    fn new_mail(me: &mut Entity<Self>) {
        me.private_mut().gems += 1;
    }

    fn gems(purse: &Purse) -> i64 {
        purse.gems
    }

    fn pace(gait: &mut Gait, steer: &Steer) -> i32 {
        gait.sprints += u32::from(steer.sprint);
        1 + i32::from(steer.sprint)
    }

    fn is_cloaked(look: &Look) -> bool {
        look.cloaked
    }

    fn new_act(to: To, choice: u32) -> Option<Act> {
        Some(match choice % 6 {
            0 => Act::Wear(choice as u8),
            1 => Act::Cloak(choice % 4 == 1),
            2 => Act::Do(Order::Pay(To::Name(Name::new("vault", "royal")), 1)),
            _ => Act::GiveGem(to),
        })
    }
}
