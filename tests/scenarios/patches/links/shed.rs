//! A game with large states, whose maps come from its settings. Each map accepts the one before it.
//! It has two bugs, which panic: in a ruler's stand-in, and for one map.

use std::marker::PhantomData;

use zoneweave::{
    AvatarRules, Body, Entity, EntityId, Game, Instance, LoadError, Login, Name, Query, Spawn,
    State, Tick, Vec3, WorldInfo, Zone,
};

/// The map about which `accepts_map` panics.
pub const BAD_MAP: u64 = 13;

pub struct Shed<A, const VERSION: u32> {
    map: u64,
    commands: PhantomData<A>,
}

/// It speaks only version 1.
pub type Elder = Shed<Act, 1>;
pub type Current = Shed<Act, 2>;
/// It adds a command for the backend, and nothing else.
pub type Serviced = Shed<ServicedAct, 2>;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Tool {
    Nail {
        #[state(since = 2)]
        rust: u32,
        length: u32,
    },
    #[state(since = 2)]
    Saw(u32),
    /// Its stand-in panics for 0.
    #[state(since = 2, stand_in = Tool::Nail { rust: 0, length: 100 / *_0 })]
    Ruler(u32),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    /// Adds so many tools to both lists.
    Add(u32),
    HoldSaw,
    Spawn,
    Enter(Instance),
    /// Spawns, emits, broadcasts and replies with this ruler.
    Show(u32),
    HoldRuler(u32),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum ServicedAct {
    #[state(backend)]
    Stock(u32),
    Add(u32),
    HoldSaw,
    Spawn,
    Enter(Instance),
    Show(u32),
    HoldRuler(u32),
}

impl From<ServicedAct> for Act {
    fn from(act: ServicedAct) -> Act {
        match act {
            ServicedAct::Stock(count) | ServicedAct::Add(count) => Act::Add(count),
            ServicedAct::HoldSaw => Act::HoldSaw,
            ServicedAct::Spawn => Act::Spawn,
            ServicedAct::Enter(recipe) => Act::Enter(recipe),
            ServicedAct::Show(marks) => Act::Show(marks),
            ServicedAct::HoldRuler(marks) => Act::HoldRuler(marks),
        }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Made(EntityId),
    Shown(Tool),
    #[state(since = 2)]
    NothingToAdd,
}

impl<A: State + Into<Act>, const VERSION: u32> Game for Shed<A, VERSION> {
    const NAME: &'static str = "shed";
    const OLDEST_CLIENT_VERSION: u32 = 1;
    const CLIENT_VERSION: u32 = VERSION;
    const NAMED_KINDS: &'static [&'static str] = &["rack"];
    const AVATAR: Option<AvatarRules<Self>> = Some(AvatarRules {
        take_in: |_, _| Spawn::new(Vec3::ZERO, Vec::new()),
        is_for_avatar: |_| true,
        bring_back: |_, _, _, _| {},
    });
    type Input = ();
    type Predicted = ();
    type Public = Vec<Tool>;
    /// The tools, and the one in hand.
    type Private = (Vec<Tool>, Tool);
    type Hidden = ();
    type Command = A;
    type Reply = Reply;
    type Mail = ();
    type Event = Tool;

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        let key = if world.instance_kind().is_some() { "hall" } else { "world" };
        let map = world.content()?.setting(key).map_or(Ok(1), str::parse)?;
        Ok(Shed { map, commands: PhantomData })
    }

    fn map_hash(&self) -> u64 {
        self.map
    }

    fn accepts_map(&self, other_hash: u64) -> bool {
        assert_ne!(other_hash, BAD_MAP);
        other_hash + 1 == self.map
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(32_000, 32_000, 0), Vec::new())
    }

    fn create_named(&self, _: &Name) -> Option<Spawn<Self>> {
        Some(Spawn::named(Vec::new()))
    }

    fn query(&self, _: &mut Query<'_, Self>, _: &Entity<Self>, act: A) -> Option<Reply> {
        Some(match act.into() {
            Act::Show(marks) => Reply::Shown(Tool::Ruler(marks)),
            _ => Reply::NothingToAdd,
        })
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: A) -> Reply {
        match act.into() {
            Act::Add(0) => return Reply::NothingToAdd,
            Act::Add(count) => {
                let first = me.public().len() as u32;
                let tool =
                    |n| if n % 2 == 0 { Tool::Nail { rust: n, length: n } } else { Tool::Saw(n) };
                me.public_mut().extend((first..first + count).map(tool));
                me.private_mut().0.extend((first..first + count).map(tool));
            }
            Act::HoldSaw => me.private_mut().1 = Tool::Saw(0),
            Act::HoldRuler(marks) => me.private_mut().1 = Tool::Ruler(marks),
            Act::Show(marks) => {
                zone.spawn(Spawn::new(me.body().pos, vec![Tool::Ruler(marks)]));
                zone.emit(Tool::Ruler(marks));
                zone.broadcast(Tool::Ruler(marks));
                return Reply::Shown(Tool::Ruler(marks));
            }
            Act::Spawn => return Reply::Made(zone.spawn(Spawn::new(me.body().pos, Vec::new()))),
            Act::Enter(recipe) => me.enter_instance(recipe).unwrap(),
        }
        Reply::Done
    }
}
