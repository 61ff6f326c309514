//! A game in which players only claim names, and the bots that do so.

use zoneweave::{
    Body, Bot, BotBrief, Entity, EntityId, Game, LoadError, Login, Name, ReplyTo, Sight, Spawn,
    State, Tick, Vec3, WorldInfo, Zone,
};

pub const BOTS: u32 = 5;
/// The bots of `seed-KIND` make this many names, which is enough for every partition to have one.
pub const SEEDED: u32 = 200;
/// The bots of `claim-KIND` make this many claims, one each on every tick. Every other name is taken, and no
/// name is claimed twice, so that each claim finds its entity resting or absent.
pub const CLAIMS: u32 = 1800;

/// An entity of the kind `timed` has a wake, which never comes due. A `plain` one has none.
pub struct Registry;

#[derive(State, Clone, Debug, PartialEq)]
pub struct Claim {
    asker: ReplyTo,
}

pub fn taken(kind: &str, number: u32) -> Name {
    Name::new(kind, format!("taken {number}"))
}

impl Game for Registry {
    const NAME: &'static str = "registry";
    const NAMED_KINDS: &'static [&'static str] = &["plain", "timed"];
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    /// A name's owner.
    type Hidden = Option<EntityId>;
    type Command = Name;
    /// Whether the name was free.
    type Reply = bool;
    type Mail = Claim;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Registry, LoadError> {
        Ok(Registry)
    }

    fn create(&self, _: &Login) -> Spawn<Registry> {
        Spawn::new(Vec3::ZERO, ())
    }

    fn create_named(&self, name: &Name) -> Option<Spawn<Registry>> {
        let spawn = Spawn::named(());
        Some(if name.kind() == "timed" { spawn.wake_at(Tick(1 << 40)) } else { spawn })
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, zone: &mut Zone<'_, Registry>, _: &mut Entity<Registry>, name: Name) -> bool {
        zone.post(name, Claim { asker: zone.reply_to() });
        zone.defer_reply()
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, from: EntityId, claim: Claim) {
        let is_free = me.hidden().is_none();
        if is_free {
            *me.hidden_mut() = Some(from);
        }
        zone.reply(claim.asker, is_free);
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Registry>>> {
        let (task, kind) = brief.pattern.split_once('-')?;
        Some(Box::new(Claimant {
            kind: kind.into(),
            is_seeding: task == "seed",
            sent: 0,
            answered: 0,
        }))
    }
}

struct Claimant {
    kind: String,
    is_seeding: bool,
    sent: u32,
    answered: u32,
}

impl Bot<Registry> for Claimant {
    fn input(&mut self, _: &Sight<'_, Registry>) {}

    fn command(&mut self, sight: &Sight<'_, Registry>) -> Option<Name> {
        let (round, bot) = (self.sent, (sight.me.id.player()?.0 % u64::from(BOTS)) as u32);
        if round >= if self.is_seeding { SEEDED } else { CLAIMS } / BOTS {
            return None;
        }
        self.sent += 1;
        Some(match round % 2 {
            _ if self.is_seeding => taken(&self.kind, round * BOTS + bot),
            0 => taken(&self.kind, round / 2 * BOTS + bot),
            _ => Name::new(&self.kind, format!("free {round} {bot}")),
        })
    }

    fn reply(&mut self, was_free: &bool) {
        assert_eq!(*was_free, self.is_seeding || self.answered % 2 == 1, "claim {}", self.answered);
        self.answered += 1;
    }
}
