//! The `match` bot, which keeps duelling the player whose number is paired with its own, and the
//! `spar` bot, which accepts challenges. Between duels both roam, and shoot nobody.

use zoneweave::{Bot, EntityId, Mode, Rng, Sight, Tick};

use super::{Errand, Fighter, Route};
use crate::{Arena, Command, Duel, Event, Input};

/// The rest between duels.
const PAUSE_MS: u64 = 2000;
/// How long a `spar` bot leaves a challenge to people.
const PEOPLE_FIRST_MS: u64 = 12_000;
/// How many open challenges it keeps in mind.
const MAX_CHALLENGES: usize = 16;
/// How long it waits for a rival.
const PATIENCE_MS: u64 = 15_000;

struct Challenge {
    room: u64,
    mode: Mode,
    /// When to accept it. An event comes with no tick, so this is set on the next one.
    due: Option<Tick>,
}

pub struct Duellist {
    rng: Rng,
    /// The mode that it asks for, unless it only takes up challenges.
    mode: Option<Mode>,
    /// The oldest is first.
    challenges: Vec<Challenge>,
    route: Route,
    fighter: Option<Fighter>,
    /// What it was last doing, and when it is next to give a command.
    doing: Option<Duel>,
    due: Option<Tick>,
}

impl Duellist {
    pub fn new(rng: Rng, mode: Option<Mode>) -> Duellist {
        Duellist {
            rng,
            mode,
            challenges: Vec::new(),
            route: Route::default(),
            fighter: None,
            doing: None,
            due: None,
        }
    }

    fn accept(&mut self, sight: &Sight<'_, Arena>) -> Option<Command> {
        for challenge in &mut self.challenges {
            challenge.due.get_or_insert(sight.tick + sight.game.world.ticks(PEOPLE_FIRST_MS));
        }
        self.challenges.first()?.due.filter(|due| *due <= sight.tick)?;
        let Challenge { room, mode, .. } = self.challenges.remove(0);
        Some(Command::Accept { room, mode })
    }
}

impl Bot<Arena> for Duellist {
    fn input(&mut self, sight: &Sight<'_, Arena>) -> Input {
        let duel = sight.me.private.duel;
        if std::mem::replace(&mut self.doing, duel) != duel {
            self.fighter =
                (duel == Some(Duel::Fighting)).then(|| Fighter::new(Rng::new(self.rng.bits())));
            (self.route, self.due) = (Route::default(), None);
        }
        match (&mut self.fighter, duel) {
            (Some(fighter), _) => fighter.input(sight),
            (None, Some(_)) => Input::default(),
            (None, None) => self
                .route
                .follow(sight, || Errand::Roam.goal(sight.game, &mut self.rng, sight.me.body.pos)),
        }
    }

    fn command(&mut self, sight: &Sight<'_, Arena>) -> Option<Command> {
        let own = self.mode.zip(sight.me.id.player()).map(|(mode, player)| (player.0 / 2, mode));
        let (wait_ms, command) = match self.doing {
            None => {
                let Some((room, mode)) = own else { return self.accept(sight) };
                (PAUSE_MS, Command::Duel { room, mode, challenge: false })
            }
            Some(Duel::Waiting) => (PATIENCE_MS, Command::Leave),
            Some(_) => return None,
        };
        self.due.get_or_insert(sight.tick + sight.game.world.ticks(wait_ms));
        self.due.take_if(|due| *due <= sight.tick)?;
        Some(command)
    }

    fn event(&mut self, _: EntityId, event: &Event) {
        match *event {
            Event::Challenge { room, mode, .. } if self.challenges.len() < MAX_CHALLENGES => {
                self.challenges.push(Challenge { room, mode, due: None });
            }
            Event::ChallengeOver { room } => self.challenges.retain(|open| open.room != room),
            _ => {}
        }
    }
}
