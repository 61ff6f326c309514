//! The game that every engine's tests play. tests/engines/README.md has the script.

#![expect(missing_docs, reason = "generators must cope with and without doc comments")]

pub mod awkward;
pub mod shapes;

use std::hint::black_box;

use zoneweave::{
    Angle, Body, Deck, Entity, EntityId, Game, LoadError, Login, Lookups, Name, PlayerId, Query,
    Rect, Site, Spawn, State, Tick, Vec3, WorldInfo, Zone,
};

use crate::awkward::Awkward;
use crate::shapes::Shapes;

/// How many walkers the benchmark's world has. It is also that world's seed.
pub const CROWD: u32 = 1000;
const CROWD_RADIUS_MM: i32 = 30_000;
const STEP_MM: i32 = 200;
const RAFT: &str = "a raft";
const PLACE_ON_RAFT: Vec3 = Vec3::new(1000, -2000, 300);

pub struct Probe {
    /// Where players start: 3 m west of the first border, or amid the crowd.
    start: Vec3,
    has_crowd: bool,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Input {
    /// Only the sign counts.
    pub east: i8,
    pub north: i8,
    pub jump: bool,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Predicted {
    /// How many ticks had `jump` set.
    pub jumps: u32,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Public {
    pub name: String,
    /// How often a player has spoken, or a board has been posted to.
    pub said: u32,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Private {
    pub last_said: Option<String>,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Command {
    /// As a query, it gives the board's count.
    Read,
    Say(String),
    Post {
        board: String,
        text: String,
    },
    Echo(Box<Shapes>),
    /// Puts a raft under the player, who then boards it.
    Embark,
    /// Sinks the player's raft.
    Disembark,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Count(u32),
    Echo { is_sample: bool, shapes: Box<Shapes> },
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Event {
    Said { text: String },
    Posted { by: EntityId, text: String },
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Sum {
    pub left: i32,
    pub right: i32,
}

impl Probe {
    fn crowd_area(&self) -> Rect {
        Rect { min: self.start, max: self.start }.grown(CROWD_RADIUS_MM)
    }
}

/// A raft heads north.
fn raft_deck() -> Deck {
    Deck::new(3000, Angle(1 << 14))
}

// Each `black_box` puts a marker in the programs that contain its hook, for the harness to find.
impl Game for Probe {
    const NAME: &'static str = "probe";
    const NAMED_KINDS: &'static [&'static str] = &["board"];

    type Input = Input;
    type Predicted = Predicted;
    type Public = Public;
    type Private = Private;
    type Hidden = ();
    type Command = Command;
    type Reply = Reply;
    type Mail = String;
    type Event = Event;

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        black_box("<probe hook load>");
        // With this setting a script sees that its content has reached `load`.
        let content = world.content()?;
        if let Some(path) = content.setting("refuse_with") {
            return Err(content.read_to_string(path)?.into());
        }
        let (side, has_crowd) = (world.layout().zone_size_mm(), world.seed() == u64::from(CROWD));
        let x = if has_crowd { side / 2 } else { side - 3000 };
        Ok(Probe { start: Vec3::new(x, side / 2, 0), has_crowd })
    }

    fn lookups(lookups: &mut Lookups<Self>) {
        lookups.add("start", |game, ()| game.start);
        lookups.add("add", |_, Sum { left, right }| i64::from(left) + i64::from(right));
        lookups.add("sample", |_, ()| Shapes::sample());
        lookups.add("is_sample", |_, shapes: Shapes| shapes == Shapes::sample());
        lookups.add("describe", |_, shapes: Shapes| format!("{shapes:?}"));
        lookups.add("awkward", |_, ()| Awkward::sample());
        lookups.add("is_awkward", |_, awkward: Awkward| awkward == Awkward::sample());
        lookups.add("boom", |_, ()| -> u8 { panic!("the probe went boom") });
        // A keyword in several languages, and a method that every client already has.
        lookups.add("delete", |_, value: Option<Option<u8>>| value);
        lookups.add("poll", |_, (): ()| ());
    }

    fn populate(&self, site: &mut Site<'_, Self>) {
        black_box("<probe hook populate>");
        if !(self.has_crowd && site.rect().contains(self.start)) {
            return;
        }
        for index in 0..CROWD {
            let pos = site.rng().inside(self.crowd_area());
            let walker = Spawn::new(pos, Public { name: format!("walker {index}"), said: index });
            site.spawn(walker.wake_at(site.tick() + 1).transient());
        }
    }

    fn create(&self, login: &Login) -> Spawn<Self> {
        black_box("<probe hook create>");
        Spawn::new(self.start, Public { name: login.name.clone(), said: 0 })
    }

    fn create_named(&self, name: &Name) -> Option<Spawn<Self>> {
        black_box("<probe hook create_named>");
        Some(Spawn::named(Public { name: name.key().into(), said: 0 }))
    }

    fn held(&self, last: &Input) -> Input {
        Input { jump: false, ..*last }
    }

    fn carry(&self, late: &Input, next: &mut Input) {
        next.jump |= late.jump;
    }

    fn predict(&self, _: Tick, body: &mut Body, predicted: &mut Predicted, input: &Input) {
        black_box("<probe hook predict>");
        body.vel = Vec3::new(input.east.signum().into(), input.north.signum().into(), 0) * STEP_MM;
        body.pos += body.vel;
        predicted.jumps += u32::from(input.jump);
    }

    fn carrier(&self, public: &Public) -> Option<Deck> {
        (public.name == RAFT).then(raft_deck)
    }

    /// A player boards their raft, and a walker of the crowd turns.
    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        black_box("<probe hook wake>");
        if me.id().player().is_some() {
            if let Some(raft) = zone.near(me.body().pos, 3000).find(|near| near.deck().is_some()) {
                zone.board(me, raft.id, PLACE_ON_RAFT).expect("the place is on the deck");
            }
            return;
        }
        let goal = zone.rng().inside(self.crowd_area());
        me.body_mut().vel = (goal - me.body().pos).flat().with_length(STEP_MM / 4);
        me.wake_at(zone.tick() + u64::from(60 + zone.rng().below(120)));
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, command: Command) -> Reply {
        black_box("<probe hook command>");
        match command {
            Command::Read => Reply::Count(me.public().said),
            Command::Say(text) => {
                me.public_mut().said += 1;
                me.private_mut().last_said = Some(text.clone());
                zone.emit(Event::Said { text });
                Reply::Count(me.public().said)
            }
            Command::Post { board, text } => {
                zone.post(Name::new("board", board), text);
                Reply::Done
            }
            Command::Echo(shapes) => Reply::Echo { is_sample: *shapes == Shapes::sample(), shapes },
            Command::Embark => {
                let pos = me.body().pos - raft_deck().to_world(PLACE_ON_RAFT);
                zone.spawn(Spawn::new(pos, Public { name: RAFT.into(), said: 0 }));
                me.wake_at(zone.tick() + 2);
                Reply::Done
            }
            Command::Disembark => {
                if let Some(ride) = me.ride() {
                    zone.post(ride.carrier, String::new());
                }
                Reply::Done
            }
        }
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, by: EntityId, text: String) {
        black_box("<probe hook mail>");
        if me.public().name == RAFT {
            return me.despawn();
        }
        me.public_mut().said += 1;
        zone.emit(Event::Posted { by, text });
    }

    fn query(&self, _: &mut Query<'_, Self>, me: &Entity<Self>, command: Command) -> Option<Reply> {
        black_box("<probe hook query>");
        (command == Command::Read).then(|| Reply::Count(me.public().said))
    }

    fn may_subscribe(&self, _: &Entity<Self>, _: PlayerId) -> bool {
        black_box("<probe hook may_subscribe>");
        true
    }
}
