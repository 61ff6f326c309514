//! Storms in a world that unloads, and the proof that they notice a timer that goes astray.
//!
//! `ZONEWEAVE_SEEDS=N` runs seeds 1 to N. `ZONEWEAVE_SEED=N` replays one.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::{Clock, EntityId, Rng, Tick, ZoneId};
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::{ClientId, Failure, Workload, simulate};

use super::wilds::*;
use crate::puppet::secs;

const SIDE: u32 = 12;
/// By so long after the last fault has ended, the cluster has recovered and zones load ahead again.
const RECOVERY_MS: u64 = 5000;

/// Players teleport about, and send letters and timers to monsters that they have left behind.
#[derive(Default)]
struct Errands {
    clients: Vec<ClientId>,
    monsters: Vec<EntityId>,
    numbers: u32,
    /// The timers that are due from this tick on must be on time.
    calm: Option<Tick>,
    /// The length of each timer in game time, in ms, by its number.
    game_timers: BTreeMap<u32, u64>,
    /// Changes each of the store's requests.
    sabotage: Option<fn(Request) -> Request>,
}

fn inland(rng: &mut Rng) -> ZoneId {
    ZoneId::at(1 + rng.below(SIDE - 2), 1 + rng.below(SIDE - 2))
}

impl Workload<Wilds> for Errands {
    fn start(&mut self, land: &mut Land, rng: &mut Rng) {
        if let Some(sabotage) = self.sabotage {
            land.hook_store(move |store, now_us, request| store.apply(now_us, sabotage(request)));
        }
        self.clients =
            Vec::from_iter((1..=2).map(|n| land.join(n, &login_at(middle(inland(rng))))));
        for _ in 0..3 {
            let zone = inland(rng);
            land.command(self.clients[0], &Act::Warp(middle(zone)));
            assert!(land.run_until(secs(2), |land| !monsters(land, zone).is_empty()));
            self.monsters.extend(monsters(land, zone));
        }
        // The storm begins as those zones unload.
        land.run(secs(4) + Duration::from_millis(rng.below(6000).into()));
    }

    fn act(&mut self, land: &mut Land, rng: &mut Rng) {
        if !rng.chance(1, 12) {
            return;
        }
        self.numbers += 1;
        let number = self.numbers;
        let mail = match rng.below(8) {
            0 => None,
            1 | 2 => Some(Act::Note(number, None)),
            3 => Some(Act::Timer(Clock::Game, rng.below(15_000).into(), number)),
            4 => Some(Act::Timer(Clock::Wall, rng.below(15_000).into(), number)),
            _ => Some(Act::Timer(Clock::Wall, rng.between(14_000, 19_000) as u64, number)),
        };
        if let Some(Act::Timer(Clock::Game, millis, _)) = mail {
            self.game_timers.insert(number, millis);
        }
        let act = match mail {
            Some(mail) => Act::Send(*rng.pick(&self.monsters).unwrap(), number, mail.into()),
            None => Act::Warp(middle(inland(rng))),
        };
        _ = land.client_mut(*rng.pick(&self.clients).unwrap()).command(&act);
    }

    fn check(&mut self, _: &mut Land) -> Result<(), String> {
        Ok(())
    }

    fn settled(&mut self, land: &mut Land) -> Result<(), String> {
        let tick_of = |zone| Some(land.machine(zone)?.1.world().tick());
        let now = land.loaded_zones().into_iter().filter_map(tick_of).max();
        let now = now.ok_or("no zone is loaded")?;
        let calm = *self.calm.get_or_insert(now + land.world().ticks(RECOVERY_MS));
        let (mut sent, mut notes) = (Vec::new(), Vec::new());
        for (_, memory) in memories(land) {
            sent.extend(memory.sent);
            notes.extend(memory.notes.into_iter().filter(|note| note.number > 0));
        }
        for number in sent {
            let times = notes.iter().filter(|note| note.number == number).count();
            if times != 1 {
                return Err(format!("number {number} came {times} times"));
            }
        }
        for note @ Note { number, tick, due, monsters } in notes {
            // Game time stops while a zone is down, so a fault at any point of such a timer delays it.
            let length = self.game_timers.get(&number).map_or(0, |ms| land.world().ticks(*ms));
            let is_in_calm = due.is_some_and(|due| due >= calm + length);
            if due > Some(tick) || (is_in_calm && due != Some(tick)) {
                return Err(format!("a timer was not on time: {note:?}"));
            }
            if is_in_calm && monsters != AROUND as u32 {
                return Err(format!("a timer did not see around it: {note:?}"));
            }
        }
        Ok(())
    }
}

fn storm(seed: u64, mut errands: Errands) -> Result<(), Failure> {
    simulate(plan(SIDE).seed(seed).nodes(1 + seed as usize % 3).linger(secs(2)), &mut errands)
}

/// The first problem that any of a few seeds finds.
fn problem_with(sabotage: fn(Request) -> Request) -> String {
    let run = |seed| storm(seed, Errands { sabotage: Some(sabotage), ..Errands::default() }).err();
    (1..=5).find_map(run).expect("a seed that fails").problem
}

#[test]
fn timers_and_letters_for_unloaded_zones_come_once_and_on_time() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().expect("a number"));
    let seeds = match number("ZONEWEAVE_SEED") {
        Some(seed) => seed..=seed,
        None => 1..=number("ZONEWEAVE_SEEDS").unwrap_or(2),
    };
    let failures = Vec::from_iter(seeds.filter_map(|seed| storm(seed, Errands::default()).err()));
    let all = Vec::from_iter(failures.iter().map(Failure::to_string));
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn a_zone_that_is_loaded_late_is_noticed() {
    let problem = problem_with(|request| match request {
        Request::IndexZone { zone, epoch, due_us: Some(due_us @ 1..) } => {
            Request::IndexZone { zone, epoch, due_us: Some(due_us + 4_000_000) }
        }
        other => other,
    });
    assert!(problem.contains("not on time"), "{problem}");
}

/// It sends a monster this mail and checks nothing, which leaves the simulator's own checks.
struct Unchecked(Errands, Act);

impl Workload<Wilds> for Unchecked {
    fn start(&mut self, land: &mut Land, rng: &mut Rng) {
        self.0.start(land, rng);
        land.command(self.0.clients[0], &Act::Send(self.0.monsters[0], 1, self.1.clone().into()));
        land.run(secs(4));
    }

    fn check(&mut self, _: &mut Land) -> Result<(), String> {
        Ok(())
    }
}

/// The first problem that the simulator's own checks find in any of a few seeds.
fn unchecked_problem_with(mail: Act, sabotage: fn(Request) -> Request) -> String {
    let run = |seed| {
        let errands = Errands { sabotage: Some(sabotage), ..Errands::default() };
        simulate(plan(SIDE).seed(seed), &mut Unchecked(errands, mail.clone())).err()
    };
    (1..=5).find_map(run).expect("a seed that fails").problem
}

#[test]
fn the_simulator_notices_a_timer_that_the_index_has_lost() {
    let timer = Act::Timer(Clock::Wall, 12_000, 1);
    let problem = unchecked_problem_with(timer, |request| match request {
        Request::IndexZone { zone, epoch, due_us: Some(1..) } => {
            Request::IndexZone { zone, epoch, due_us: None }
        }
        other => other,
    });
    assert!(problem.contains("an overdue wake or timer"), "{problem}");
}

#[test]
fn the_simulator_notices_mail_that_is_left_in_an_unloaded_zone() {
    // The letter waits for its monster's ground, and its record is then never deleted.
    let problem = unchecked_problem_with(Act::Note(1, None), |mut request| {
        if let Request::Commit(commit) = &mut request {
            commit.writes.retain(|(_, key, record)| record.is_some() || key != "waiting");
        }
        request
    });
    assert!(problem.contains("has undelivered mail"), "{problem}");
}
