//! The game's rules, which the server and every client are built from.

use zoneweave::{
    Body, Bot, BotBrief, Entity, Game, LoadError, Login, Lookups, Rect, Rng, Sight, Spawn, State,
    Tick, Vec3, WorldInfo, Zone,
};

const ROCKS: usize = 80;
/// Rocks lie this far from the start at most. Distances are in millimetres.
const FIELD_MM: i32 = 50_000;
/// No rock's middle is this near to the start.
const CLEARING_MM: i32 = 10_000;
const PLAYER_RADIUS_MM: i32 = 400;

/// The map. It never changes, and the server and every client load the same one.
pub struct MyGame {
    bounds: Rect,
    start: Vec3,
    step_mm: i32,
    pub rocks: Vec<Rock>,
}

/// A round rock, which nobody can walk through.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Rock {
    pub at: Vec3,
    pub radius_mm: i32,
}

/// One tick of a player's intent. Each field is -1, 0 or 1.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub east: i8,
    pub north: i8,
}

/// What everyone in view sees of a player.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Player {
    pub name: String,
}

/// What only the player sees.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Purse {
    pub coins: u32,
}

/// What a client can ask for.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Command {
    Dig,
}

/// The reply to a command.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Found {
    pub coins: u32,
}

/// What everyone in view is told happened.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Event {
    Dug,
}

impl Game for MyGame {
    const NAME: &'static str = "{{name}}";
    type Input = Keys;
    type Predicted = ();
    type Public = Player;
    type Private = Purse;
    type Hidden = ();
    type Command = Command;
    type Reply = Found;
    type Mail = ();
    type Event = Event;

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        let (bounds, mut rng) = (world.layout().bounds(), Rng::new(world.seed()));
        // The rocks go by the world's first size, so that they stay put when it grows.
        let start = world.first_layout().bounds().center();
        let field = Rect { min: start, max: start }.grown(FIELD_MM);
        let rock = || Rock { at: rng.inside(field), radius_mm: rng.between(600, 2000) };
        let rocks = std::iter::repeat_with(rock).filter(|rock| !rock.at.within(CLEARING_MM, start));
        // Players walk 5 m a second.
        Ok(MyGame {
            bounds,
            start,
            step_mm: world.per_tick(5000),
            rocks: rocks.take(ROCKS).collect(),
        })
    }

    // A client whose map differs from the server's is refused.
    fn map_hash(&self) -> u64 {
        let parts = self.rocks.iter().flat_map(|rock| [rock.at.x, rock.at.y, rock.radius_mm]);
        Rng::of(&parts.map(|mm| mm as u64).collect::<Vec<_>>()).bits()
    }

    // What a client in another language can ask of the map.
    fn lookups(lookups: &mut Lookups<Self>) {
        lookups.add("rocks", |game, ()| game.rocks.clone());
    }

    // Runs at a player's first login.
    fn create(&self, login: &Login) -> Spawn<Self> {
        let start = self.start;
        let pos = Rng::new(login.player.0).inside(Rect { min: start, max: start }.grown(2000));
        Spawn::new(pos, Player { name: login.name.clone() })
    }

    fn valid(&self, keys: &Keys) -> bool {
        (-1..=1).contains(&keys.east) && (-1..=1).contains(&keys.north)
    }

    // The client runs this too, so that its player moves without waiting for the server.
    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), keys: &Keys) {
        let step = Vec3::new(keys.east.into(), keys.north.into(), 0).with_length(self.step_mm);
        let to = self.bounds.clamp(body.pos + step);
        let blocks = |rock: &Rock| rock.at.within(rock.radius_mm + PLAYER_RADIUS_MM, to);
        body.vel = if self.rocks.iter().any(blocks) { Vec3::ZERO } else { to - body.pos };
        body.pos += body.vel;
    }

    // Only the server runs this. The client gets the reply once the coins are stored.
    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, command: Command) -> Found {
        match command {
            Command::Dig => {
                let coins = 1 + zone.rng().below(3);
                me.private_mut().coins = me.private().coins.saturating_add(coins);
                zone.emit(Event::Dug);
                Found { coins }
            }
        }
    }

    // `dev --bots N` and the `bots` command ask for the pattern `roam`.
    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Self>>> {
        let rambler = Rambler { rng: Rng::new(brief.seed), keys: Keys::default() };
        (brief.pattern == "roam").then(|| Box::new(rambler) as _)
    }
}

/// A bot that wanders, and now and then digs.
struct Rambler {
    rng: Rng,
    keys: Keys,
}

impl Bot<MyGame> for Rambler {
    fn input(&mut self, _: &Sight<'_, MyGame>) -> Keys {
        if self.rng.chance(1, 20) {
            let mut any = || self.rng.below(3) as i8 - 1;
            self.keys = Keys { east: any(), north: any() };
        }
        self.keys.clone()
    }

    fn command(&mut self, _: &Sight<'_, MyGame>) -> Option<Command> {
        self.rng.chance(1, 150).then_some(Command::Dig)
    }
}
