//! When each resident next has a wake or a timer due.
//!
//! The wakes and timers themselves are saved in their entities. The queue is only an index of them, and
//! gives residents in order of tick and id, so a restored world wakes them as the original does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use zoneweave::internal::{EntityData, Timer};
use zoneweave::{Clock, EntityId, Game, Tick};

use crate::residents::{Key, make_room};

pub(crate) struct TimerQueue {
    /// May hold entries that were since cancelled.
    heap: BinaryHeap<Reverse<(Tick, EntityId)>>,
    /// Each resident's one entry that is not cancelled.
    live: Vec<Option<(Tick, EntityId)>>,
    /// The due entries of suspended residents, until the end of the tick.
    postponed: Vec<Reverse<(Tick, EntityId)>>,
    game_time_until: Tick,
}

impl TimerQueue {
    pub fn new() -> TimerQueue {
        TimerQueue {
            heap: BinaryHeap::new(),
            live: Vec::new(),
            postponed: Vec::new(),
            game_time_until: Tick(0),
        }
    }

    pub fn add(&mut self, key: Key) {
        make_room(&mut self.live, key);
    }

    pub fn remove(&mut self, key: Key) {
        self.live[key] = None;
    }

    /// Follows a change to a resident's wake or timers. Those of an offline player do not fire.
    #[inline]
    pub fn update<G: Game>(&mut self, key: Key, entity: &EntityData<G>, is_online: bool) {
        if let Some(last) = entity.fields.timers.iter().rfind(|t| t.clock == Clock::Game) {
            self.game_time_until = self.game_time_until.max(last.due);
        }
        let due = next_due(entity);
        if is_online && self.due(key) != due {
            self.set(key, entity.id, due);
        }
    }

    fn set(&mut self, key: Key, id: EntityId, due: Option<Tick>) {
        self.live[key] = due.map(|due| (due, id));
        self.heap.extend(self.live[key].map(Reverse));
    }

    /// The tick for which a resident is queued.
    #[inline]
    pub fn due(&self, key: Key) -> Option<Tick> {
        self.live[key].map(|(due, _)| due)
    }

    /// Nothing is due before this tick.
    pub fn next_due(&self) -> Option<Tick> {
        self.heap.peek().map(|Reverse((due, _))| *due)
    }

    /// The last tick at which a timer in game time falls due.
    pub fn game_time_until(&self) -> Tick {
        self.game_time_until
    }

    /// Takes the earliest entry that is due. Skip it unless [`due`](TimerQueue::due) agrees with it.
    pub fn pop_due(&mut self, tick: Tick) -> Option<(Tick, EntityId)> {
        if self.next_due()? > tick {
            return None;
        }
        self.heap.pop().map(|Reverse(entry)| entry)
    }

    /// Notes that what a resident has due by this tick is being run.
    #[inline]
    pub fn start_running(&mut self, key: Key, tick: Tick) {
        self.live[key].take_if(|(due, _)| *due <= tick);
    }

    /// Has an entry that was popped come up again in the next tick.
    pub fn postpone(&mut self, due: Tick, id: EntityId) {
        self.postponed.push(Reverse((due, id)));
    }

    /// Puts back the postponed entries, and drops the cancelled ones once they far outnumber the rest.
    pub fn finish_tick(&mut self, residents: usize) {
        self.heap.extend(self.postponed.drain(..));
        if self.heap.len() > 2 * residents + 64 {
            self.heap = self.live.iter().flatten().copied().map(Reverse).collect();
        }
    }
}

/// When an entity's wake or its first timer is due.
#[inline]
pub(crate) fn next_due<G: Game>(entity: &EntityData<G>) -> Option<Tick> {
    let Some(first) = entity.fields.timers.first() else { return entity.fields.wake.at };
    Some(entity.fields.wake.at.map_or(first.due, |wake| wake.min(first.due)))
}

/// Takes an entity's first timer, if it is due and the entity has not despawned.
pub(crate) fn take_due<G: Game>(entity: &mut EntityData<G>, tick: Tick) -> Option<Timer<G::Mail>> {
    if entity.marks.despawn || entity.fields.timers.first()?.due > tick {
        return None;
    }
    entity.marks.changed = true;
    Some(entity.fields.timers.remove(0))
}

/// Delays the timers in game time by ticks in which their entity did not run. Says whether it had any.
pub(crate) fn delay_game_time<M>(timers: &mut Vec<Timer<M>>, ticks: u64) -> bool {
    let mut delayed = false;
    for timer in timers.iter_mut() {
        if timer.clock == Clock::Game {
            timer.due = timer.due + ticks;
            delayed = true;
        }
    }
    sort(timers);
    delayed
}

/// Adds an avatar's timers to its player's, even past the limit, as they may carry something of value.
pub(crate) fn adopt<G: Game>(player: &mut EntityData<G>, avatar: &EntityData<G>) {
    let timers = player.timers_mut();
    timers.extend_from_slice(&avatar.fields.timers);
    sort(timers);
}

/// A stable insertion sort. The lists are short, and the standard sort is slow to compile for each game.
fn sort<M>(timers: &mut Vec<Timer<M>>) {
    for index in 1..timers.len() {
        if timers[index].due < timers[index - 1].due {
            let timer = timers.remove(index);
            timers.insert(timers[..index].partition_point(|other| other.due <= timer.due), timer);
        }
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Rng;

    use super::*;

    #[test]
    fn delayed_timers_are_in_the_order_of_a_stable_sort() {
        let mut rng = Rng::new(1);
        for count in 0..40 {
            let mut timer = |mail| {
                let clock = if rng.chance(1, 2) { Clock::Game } else { Clock::Wall };
                Timer { due: Tick(rng.below(12).into()), clock, mail }
            };
            let mut timers: Vec<Timer<u32>> = (0..count).map(&mut timer).collect();
            let mut expected = timers.clone();
            for timer in expected.iter_mut().filter(|timer| timer.clock == Clock::Game) {
                timer.due = timer.due + 3;
            }
            expected.sort_by_key(|timer| timer.due);
            delay_game_time(&mut timers, 3);
            assert_eq!(timers, expected);
        }
    }
}
