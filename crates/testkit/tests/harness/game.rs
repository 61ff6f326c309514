//! A game that does whatever its commands and mail say, and keeps a diary of each entity's hooks.

use std::sync::atomic::{AtomicU64, Ordering};

use zoneweave::{
    Body, Clock, Entity, EntityId, Game, LoadError, Login, Name, PlayerId, Query, ReplyTo, Site,
    Spawn, State, Tick, Vec3, WorldInfo, Zone,
};

pub struct Diary;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Nothing,
    All(Vec<Act>),
    Send(EntityId, Box<Act>),
    Tell(EntityId, Box<Act>),
    Call(Box<Act>),
    Timer(u64, Box<Act>),
    WakeIn(u64),
    Emit(u8),
    Notify(u8),
    Broadcast(u8),
    Spawn,
    Despawn,
    /// Replies with the x of each entity within this radius.
    Near(i32),
    /// Replies with how many letters it could send.
    FloodMail,
    /// Replies with the time of day at tick 0, in seconds.
    TimeOfDay,
    /// Makes the hidden state too deep, so that the hook is undone.
    NestTooDeep,
    ReplyTooMuch,
    ReadOutsideState,
    Post(Name, Box<Act>),
    TellFar(EntityId, Box<Act>),
    TellNamed(Name, Box<Act>),
    /// Has a named entity do this and give the reply.
    Ask(Name, Box<Act>),
    Answer(ReplyTo, Box<Act>),
    /// Defers the reply, and gives it after so many milliseconds.
    AnswerIn(u64),
    /// Replies with the length of the diary. It is also a query, which emits that length.
    Count,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Entry {
    Joined,
    Connected,
    Disconnected,
    Left,
    Acted(i8),
    Woke,
    Backend,
    Mail(EntityId),
    Returned(EntityId),
}

pub fn at(x: i32) -> Vec3 {
    Vec3::new(x, 1000, 0)
}

pub fn player(number: u64) -> EntityId {
    PlayerId(number).into()
}

pub fn send(to: EntityId, act: Act) -> Act {
    Act::Send(to, act.into())
}

pub fn tell(to: EntityId, act: Act) -> Act {
    Act::Tell(to, act.into())
}

pub fn club(key: &str) -> Name {
    Name::new("club", key)
}

pub fn post(to: &Name, act: Act) -> Act {
    Act::Post(to.clone(), act.into())
}

pub fn ask(to: &Name, act: Act) -> Act {
    Act::Ask(to.clone(), act.into())
}

impl Game for Diary {
    const NAME: &'static str = "diary";
    const REACH_MM: i32 = 50_000;
    const NAMED_KINDS: &'static [&'static str] = &["club"];
    type Input = i8;
    type Predicted = ();
    type Public = String;
    type Private = Vec<Entry>;
    type Hidden = Act;
    type Command = Act;
    type Reply = Vec<u64>;
    type Mail = Act;
    type Event = u8;

    fn load(_: &WorldInfo) -> Result<Diary, LoadError> {
        Ok(Diary)
    }

    fn populate(&self, site: &mut Site<'_, Diary>) {
        let name = format!("rock {}", site.rng().bits());
        site.spawn(Spawn::new(site.rect().center(), name));
    }

    fn create(&self, login: &Login) -> Spawn<Diary> {
        Spawn::new(at(login.data.parse().unwrap_or(1000)), login.name.clone())
    }

    fn create_named(&self, name: &Name) -> Option<Spawn<Diary>> {
        let spawn = Spawn::named(name.to_string());
        match name.key() {
            "refused" => None,
            "transient" => Some(spawn.transient()),
            _ => Some(spawn),
        }
    }

    fn query(
        &self,
        query: &mut Query<'_, Diary>,
        me: &Entity<Diary>,
        act: Act,
    ) -> Option<Vec<u64>> {
        (act == Act::Count && self.may_subscribe(me, query.player())).then(|| {
            query.emit(me.private().len() as u8);
            vec![me.private().len() as u64]
        })
    }

    /// Those who have written to it may.
    fn may_subscribe(&self, me: &Entity<Diary>, player: PlayerId) -> bool {
        me.private().contains(&Entry::Mail(player.into()))
    }

    fn valid(&self, step: &i8) -> bool {
        *step >= 0
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), step: &i8) {
        body.vel.x = (*step).into();
        body.pos += body.vel;
    }

    fn act(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>, step: &i8) {
        if *step != 0 {
            me.private_mut().push(Entry::Acted(*step));
        }
    }

    fn wake(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>) {
        me.private_mut().push(Entry::Woke);
    }

    fn joined(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>) {
        me.private_mut().push(Entry::Joined);
    }

    fn connected(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>) {
        me.private_mut().push(Entry::Connected);
    }

    fn disconnected(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>) {
        me.private_mut().push(Entry::Disconnected);
    }

    fn left(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>) {
        me.private_mut().push(Entry::Left);
    }

    fn mail(&self, zone: &mut Zone<'_, Diary>, me: &mut Entity<Diary>, from: EntityId, act: Act) {
        me.private_mut().push(Entry::Mail(from));
        self.command(zone, me, act);
    }

    fn undeliverable(&self, _: &mut Zone<'_, Diary>, me: &mut Entity<Diary>, to: EntityId, _: Act) {
        me.private_mut().push(Entry::Returned(to));
    }

    fn backend_command(
        &self,
        zone: &mut Zone<'_, Diary>,
        me: &mut Entity<Diary>,
        act: Act,
    ) -> Vec<u64> {
        me.private_mut().push(Entry::Backend);
        self.command(zone, me, act)
    }

    fn command(&self, zone: &mut Zone<'_, Diary>, me: &mut Entity<Diary>, act: Act) -> Vec<u64> {
        static OUTSIDE: AtomicU64 = AtomicU64::new(0);
        let pos = me.body().pos;
        match act {
            Act::Nothing => {}
            Act::All(acts) => {
                return acts.into_iter().flat_map(|a| self.command(zone, me, a)).collect();
            }
            Act::Send(to, act) => zone.send(to, *act).unwrap(),
            Act::Tell(to, act) => zone.tell(to, *act),
            Act::Call(act) => zone.call(*act).unwrap(),
            Act::Timer(millis, act) => zone.set_timer(me, Clock::Game, millis, *act).unwrap(),
            Act::WakeIn(ticks) => me.wake_at(zone.tick() + ticks),
            Act::Emit(event) => zone.emit(event),
            Act::Notify(event) => zone.notify(event),
            Act::Broadcast(event) => zone.broadcast(event),
            Act::Spawn => _ = zone.spawn(Spawn::new(pos, "child".into())),
            Act::Despawn => me.despawn(),
            Act::Near(radius_mm) => {
                return zone.near(pos, radius_mm).map(|other| other.pos.x as u64).collect();
            }
            Act::FloodMail => {
                let rock = zone.near(pos, 1).next().expect("an entity in the same place").id;
                return vec![
                    (0..).take_while(|_| zone.send(rock, Act::Nothing).is_ok()).count() as u64
                ];
            }
            Act::TimeOfDay => {
                let age_ms = zone.tick().0 * 1000 / u64::from(zone.world().tick_rate_hz());
                return vec![(zone.unix_time_ms() - age_ms + 500) / 1000];
            }
            Act::NestTooDeep => {
                *me.hidden_mut() = (0..300).fold(Act::Nothing, |inner, _| Act::Call(inner.into()));
            }
            Act::ReplyTooMuch => return vec![u64::MAX; 100_000],
            Act::ReadOutsideState => return vec![OUTSIDE.fetch_add(1, Ordering::Relaxed)],
            Act::Post(name, act) => zone.post(name, *act),
            Act::TellFar(to, act) => zone.tell_far(to, *act),
            Act::TellNamed(name, act) => zone.tell_far(name, *act),
            Act::Ask(name, act) => {
                zone.send_named(&name, Act::Answer(zone.reply_to(), act)).unwrap();
                return zone.defer_reply();
            }
            Act::Answer(asker, act) => {
                let reply = self.command(zone, me, *act);
                zone.reply(asker, reply);
            }
            Act::AnswerIn(millis) => {
                let answer = Act::Answer(zone.reply_to(), Act::Count.into());
                zone.set_timer(me, Clock::Game, millis, answer).unwrap();
                return zone.defer_reply();
            }
            Act::Count => return vec![me.private().len() as u64],
        }
        Vec::new()
    }
}
