//! A game with large states, whose maps come from its settings. Each map accepts the one before it.

use std::marker::PhantomData;

use zoneweave::{
    AvatarRules, Body, Entity, EntityId, Game, Instance, LoadError, Login, Spawn, State, Tick,
    Vec3, WorldInfo, Zone,
};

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
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    /// Adds so many tools to both lists.
    Add(u32),
    HoldSaw,
    Spawn,
    Enter(Instance),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum ServicedAct {
    #[state(backend)]
    Stock(u32),
    Add(u32),
    HoldSaw,
    Spawn,
    Enter(Instance),
}

impl From<ServicedAct> for Act {
    fn from(act: ServicedAct) -> Act {
        match act {
            ServicedAct::Stock(count) | ServicedAct::Add(count) => Act::Add(count),
            ServicedAct::HoldSaw => Act::HoldSaw,
            ServicedAct::Spawn => Act::Spawn,
            ServicedAct::Enter(recipe) => Act::Enter(recipe),
        }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Made(EntityId),
    #[state(since = 2)]
    NothingToAdd,
}

impl<A: State + Into<Act>, const VERSION: u32> Game for Shed<A, VERSION> {
    const NAME: &'static str = "shed";
    const OLDEST_CLIENT_VERSION: u32 = 1;
    const CLIENT_VERSION: u32 = VERSION;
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
    type Event = ();

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        let key = if world.instance_kind().is_some() { "hall" } else { "world" };
        let map = world.content()?.setting(key).map_or(Ok(1), str::parse)?;
        Ok(Shed { map, commands: PhantomData })
    }

    fn map_hash(&self) -> u64 {
        self.map
    }

    fn accepts_map(&self, other_hash: u64) -> bool {
        other_hash + 1 == self.map
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(32_000, 32_000, 0), Vec::new())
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
            Act::Spawn => return Reply::Made(zone.spawn(Spawn::new(me.body().pos, Vec::new()))),
            Act::Enter(recipe) => me.enter_instance(recipe).unwrap(),
        }
        Reply::Done
    }
}
