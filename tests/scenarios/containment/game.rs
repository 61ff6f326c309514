//! A game with no checks of its own, whose commands push on every limit.

use zoneweave::{
    AvatarRules, Body, Clock, Entity, EntityId, Game, Instance, LoadError, Login, Mode, Spawn,
    State, Tick, Totals, Vec3, WorldInfo, Zone,
};

/// Each player is born with these.
pub const COINS: u32 = 1000;

pub struct Reckless;

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Bag(pub Vec<Bag>);

impl Bag {
    /// One that nests this deep. An empty one nests 1 deep.
    pub fn of_depth(depth: u32) -> Bag {
        Bag::default().wrapped(depth - 1)
    }

    fn wrapped(self, times: u32) -> Bag {
        (0..times).fold(self, |bag, _| Bag(vec![bag]))
    }

    pub fn depth(&self) -> u32 {
        1 + self.0.first().map_or(0, Bag::depth)
    }
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Public {
    pub bag: Bag,
    pub units: Vec<()>,
    pub flags: Vec<bool>,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Private {
    pub coins: u32,
    pub bag: Bag,
    pub notes: Vec<u32>,
    pub bulk: String,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Hidden {
    pub bag: Bag,
    /// Done at each wake, and the ticks between wakes.
    pub habit: Option<(Act, u64)>,
    /// Done whenever a coin comes back.
    pub on_return: Option<Act>,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Predicted,
    Public,
    Private,
    Hidden,
}

/// The game's command and its mail.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    /// Sends a coin, and something for its receiver to do.
    Pay(EntityId, Box<Act>),
    Coin(Box<Act>),
    Note(u32),
    Send(EntityId, Box<Act>),
    /// Sends a note to each player from the first number up to the second.
    Spam(u64, u64),
    Tell(EntityId, Box<Act>),
    Call(u32),
    Emit(Bag),
    Broadcast,
    Show(Bag),
    /// Puts the bag of one part in so many more bags.
    Wrap(Part, u32),
    /// Does this with a bag of that depth.
    Deep(Use, u32),
    Units(u32),
    Flags(u32),
    Bulk(u32),
    /// Replies with so many bytes.
    Shout(u32),
    After(u64, Box<Act>),
    /// Makes an entity that has one of its coins, and does this every so many ticks.
    Hatch(u64, Box<Act>),
    /// Makes a transient entity that does this on its first tick.
    Conjure(Box<Act>),
    /// Spawns a copy of itself, which takes half of its coins.
    Split,
    /// The same by `try_spawn`.
    TrySplit,
    /// Replies with what `check_limits` says, and on an error empties its bags.
    Check,
    Despawn,
    OnReturn(Box<Act>),
    Repeat(u32, Box<Act>),
    All(Vec<Act>),
    Warp(i32),
    Enter(Mode),
    Leave,
    Hang,
    Panic,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Send,
    Tell,
    Emit,
    Timer,
    Spawn,
    Reply,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused(String),
    Spawned(EntityId),
    Bag(Bag),
}

fn outcome(result: Result<(), impl ToString>) -> Reply {
    result.map_or_else(|why| Reply::Refused(why.to_string()), |()| Reply::Done)
}

fn bag_of(me: &mut Entity<Reckless>, part: Part) -> &mut Bag {
    match part {
        Part::Predicted => me.predicted_mut(),
        Part::Public => &mut me.public_mut().bag,
        Part::Private => &mut me.private_mut().bag,
        Part::Hidden => &mut me.hidden_mut().bag,
    }
}

fn child(
    me: &Entity<Reckless>,
    coins: u32,
    habit: Option<(Act, u64)>,
    now: Tick,
) -> Spawn<Reckless> {
    let period = habit.as_ref().map_or(0, |(_, period)| *period);
    Spawn::new(me.body().pos, Public::default())
        .private(Private { coins, ..Private::default() })
        .hidden(Hidden { habit, ..Hidden::default() })
        .wake_at(now + period)
}

fn use_bag(zone: &mut Zone<'_, Reckless>, me: &mut Entity<Reckless>, how: Use, bag: Bag) -> Reply {
    match how {
        Use::Send => return outcome(zone.send(me.id(), Act::Show(bag))),
        Use::Tell => zone.tell(me.id(), Act::Show(bag)),
        Use::Emit => zone.emit(bag),
        Use::Timer => zone.set_timer(me, Clock::Game, 1500, Act::Show(bag)).unwrap(),
        Use::Spawn => {
            _ = zone.spawn(Spawn::new(me.body().pos, Public { bag, ..Public::default() }))
        }
        Use::Reply => return Reply::Bag(bag),
    }
    Reply::Done
}

fn perform(zone: &mut Zone<'_, Reckless>, me: &mut Entity<Reckless>, act: Act) -> Reply {
    let (coins, now) = (me.private().coins, zone.tick());
    match act {
        Act::Pay(..) if coins == 0 => return Reply::Refused("no coin".into()),
        Act::Pay(to, act) => {
            return outcome(zone.send(to, Act::Coin(act)).map(|()| me.private_mut().coins -= 1));
        }
        Act::Coin(act) => {
            me.private_mut().coins += 1;
            perform(zone, me, *act);
        }
        Act::Note(note) => me.private_mut().notes.push(note),
        Act::Send(to, act) => return outcome(zone.send(to, *act)),
        Act::Spam(first, end) => {
            let players = (first..end).map(zoneweave::PlayerId);
            players.for_each(|player| _ = zone.send(player.into(), Act::Note(0)));
        }
        Act::Despawn => me.despawn(),
        Act::Tell(to, act) => zone.tell(to, *act),
        Act::Call(note) => return outcome(zone.call(Act::Note(note))),
        Act::Emit(bag) => zone.emit(bag),
        Act::Broadcast => zone.broadcast(Bag::default()),
        Act::Show(bag) => me.public_mut().bag = bag,
        Act::Wrap(part, times) => {
            let bag = bag_of(me, part);
            *bag = std::mem::take(bag).wrapped(times);
        }
        Act::Deep(how, depth) => return use_bag(zone, me, how, Bag::of_depth(depth)),
        Act::Units(count) => me.public_mut().units = vec![(); count as usize],
        Act::Flags(count) => me.public_mut().flags = vec![true; count as usize],
        Act::Bulk(bytes) => me.private_mut().bulk = "x".repeat(bytes as usize),
        Act::Shout(bytes) => return Reply::Refused("x".repeat(bytes as usize)),
        Act::After(millis, act) => return outcome(zone.set_timer(me, Clock::Game, millis, *act)),
        Act::Hatch(period, habit) => {
            me.private_mut().coins -= coins.min(1);
            return Reply::Spawned(zone.spawn(child(
                me,
                coins.min(1),
                Some((*habit, period)),
                now,
            )));
        }
        Act::Conjure(act) => _ = zone.spawn(child(me, 0, Some((*act, 0)), now).transient()),
        Act::Split => {
            me.private_mut().coins -= coins / 2;
            zone.spawn(child(me, coins / 2, me.hidden().habit.clone(), now));
        }
        Act::TrySplit => {
            let spawned = zone.try_spawn(child(me, coins / 2, me.hidden().habit.clone(), now));
            return outcome(spawned.map(|_| me.private_mut().coins -= coins / 2));
        }
        Act::Check => {
            let checked = zone.check_limits(me);
            if checked.is_err() {
                for part in [Part::Predicted, Part::Public, Part::Private, Part::Hidden] {
                    *bag_of(me, part) = Bag::default();
                }
            }
            return outcome(checked);
        }
        Act::OnReturn(act) => me.hidden_mut().on_return = Some(*act),
        Act::Repeat(times, act) => {
            return (0..times).fold(Reply::Done, |_, _| perform(zone, me, (*act).clone()));
        }
        Act::All(acts) => {
            return acts.into_iter().fold(Reply::Done, |_, act| perform(zone, me, act));
        }
        Act::Warp(metres) => me.body_mut().teleport(Vec3::new(metres * 1000, 60_000, 0)),
        Act::Enter(mode) => {
            let mut recipe = Instance::new("room", 2);
            recipe.mode = mode;
            return outcome(me.enter_instance(recipe));
        }
        Act::Leave => me.leave_instance(),
        Act::Hang => zoneweave_sim::internals::hang(),
        Act::Panic => panic!("the game was told to panic"),
    }
    Reply::Done
}

impl Game for Reckless {
    const NAME: &'static str = "reckless";
    const AVATAR: Option<AvatarRules<Self>> = Some(AvatarRules {
        take_in: |_, _| Spawn::new(Vec3::ZERO, Public::default()),
        is_for_avatar: |_| true,
        bring_back: |_, _, _, _| {},
    });
    /// Whether `predict` is to put the predicted bag in 16 more.
    type Input = bool;
    type Predicted = Bag;
    type Public = Public;
    type Private = Private;
    type Hidden = Hidden;
    type Command = Act;
    type Reply = Reply;
    type Mail = Act;
    type Event = Bag;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Reckless)
    }

    /// The login's data is metres east.
    fn create(&self, login: &Login) -> Spawn<Self> {
        let pos = Vec3::new(login.data.parse::<i32>().expect("metres") * 1000, 60_000, 0);
        Spawn::new(pos, Public::default()).private(Private { coins: COINS, ..Private::default() })
    }

    fn held(&self, _: &bool) -> bool {
        false
    }

    fn predict(&self, _: Tick, _: &mut Body, bag: &mut Bag, wraps: &bool) {
        if *wraps {
            *bag = std::mem::take(bag).wrapped(16);
        }
    }

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        let Some((habit, period)) = me.hidden().habit.clone() else { return };
        if period > 0 {
            me.wake_at(zone.tick() + period);
        }
        perform(zone, me, habit);
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: Act) -> Reply {
        perform(zone, me, act)
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, act: Act) {
        perform(zone, me, act);
    }

    fn undeliverable(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        _: EntityId,
        act: Act,
    ) {
        if let Act::Coin(_) = act {
            let then = me.hidden().on_return.clone().unwrap_or(Act::All(Vec::new()));
            perform(zone, me, Act::Coin(then.into()));
        }
    }

    fn tally(&self, entity: &Entity<Self>, totals: &mut Totals) {
        totals.add("coins", entity.private().coins.into());
    }

    fn tally_mail(&self, act: &Act, totals: &mut Totals) {
        totals.add("coins", matches!(act, Act::Coin(_)).into());
    }
}
