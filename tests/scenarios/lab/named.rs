//! The named lab: a lab with named entities. It is a game of its own, so that other tests run no partitions.
//!
//! An [`Act`] is its command, its query and its mail, and any entity can do any of them.

use std::mem::take;

use zoneweave::{
    AvatarRules, Body, Clock, Entity, EntityId, Game, Instance, LoadError, Login, Name, PlayerId,
    Query, ReplyTo, SendError, Spawn, State, Tick, Totals, Vec3, WorldInfo, Zone,
};
use zoneweave_sim::internals::{hang, spend};

use super::{Input, Life, STEP_MM, at, ms};

/// What each player is born with.
pub const COINS_EACH: i64 = 100;
/// An entity with this value makes `may_subscribe` panic.
pub const BREAKS_MAY_SUBSCRIBE: u32 = u32::MAX;
/// The guild with this key is made with a wake that is due, in which it despawns.
pub const SHORT_LIVED: &str = "short-lived";

/// Its kinds: a `guild` is durable, a `party` is transient, `create_named` refuses a `void`, and panics
/// for a `trap`.
pub struct NamedLab;

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Public {
    pub value: u32,
    pub list: Vec<u32>,
    /// Who may subscribe, and emit by a query.
    pub members: Vec<PlayerId>,
    /// Whether everyone counts as a member.
    pub is_open: bool,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Private {
    pub coins: i64,
    pub log: Vec<u32>,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Hidden {
    /// The tick of each entry of the log.
    pub log_ticks: Vec<Tick>,
    pub presence: Vec<Presence>,
    /// What the entity does in `connected`, and in `disconnected`.
    pub on_presence: (Vec<Act>, Vec<Act>),
    /// The addressee of each letter that has come back.
    pub bounced: Vec<EntityId>,
    /// What the entity does at each wake, and the ticks between wakes. With 0 ticks it wakes once.
    pub routine: Option<(Vec<Act>, u64)>,
    pub held: Vec<ReplyTo>,
    pub owner: Option<PlayerId>,
    pub bulk: String,
}

/// A hook that has run for a player.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Joined,
    Connected,
    Disconnected,
    Left,
}

/// Mail to a name makes its entity, and mail to an id does not.
#[derive(State, Clone, Debug, PartialEq)]
pub enum To {
    Id(EntityId),
    Name(Name),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    /// Changes nothing, and gives [`Reply::Value`]. It is also a query, which anyone may ask.
    Read,
    Set(u32),
    /// Adds to the value, and gives the sum.
    Add(u32),
    Log(u32),
    Push(u32),
    /// Makes the public list 0, 1, 2 and so on, this long.
    Fill(u32),
    /// Sets the item at an index of the public list.
    Edit(u32, u32),
    /// Makes the hidden bulk this many bytes.
    Bulk(u32),
    Admit(PlayerId),
    Expel(PlayerId),
    Open(bool),
    /// Makes this player the owner, unless there is one. Gives [`Reply::Owner`].
    Claim(PlayerId),
    /// It is also a query, which only members may ask.
    Emit(u32),
    Notify(u32),
    Broadcast(u32),
    Call(Box<Act>),

    Send(To, Box<Act>),
    Post(To, Box<Act>),
    TellFar(To, Box<Act>),
    /// Posts a [`Padding`](Act::Padding) of this many bytes.
    PostPadding(To, u32),
    Padding(String),
    /// Posts this to each of so many players, from the one given.
    PostToPlayers(PlayerId, u64, Box<Act>),
    /// Posts so many more of itself to this entity, without end.
    Loop(To, u32),
    /// Posts coins, if it has them.
    Pay(To, i64),
    /// The mail that carries coins. As a command, it makes them.
    Coins(i64),

    /// Has another entity do this and give the reply. That entity may ask a third.
    Ask(To, Box<Act>),
    /// Does this after so many milliseconds, and only then gives the reply.
    Delay(u64, Box<Act>),
    /// Gives no reply until a [`Release`](Act::Release).
    Hold,
    /// Answers all that were held with this value. It keeps them, so a second release answers them again.
    Release(u32),
    /// The mail that `Ask` and `Delay` send.
    Answer(ReplyTo, Box<Act>),

    /// Does this after so many milliseconds.
    After(u64, Box<Act>),
    /// Does this in a wake at a tick.
    At(Tick, Box<Act>),
    /// Does this in a wake every so many ticks.
    Every(u64, Box<Act>),
    /// Cancels the wake and the timers.
    Cancel,
    OnPresence(Vec<Act>, Vec<Act>),

    /// Makes an entity, which does these on its first tick.
    Spawn(Vec3, Life, Vec<Act>),
    Despawn,
    Teleport(Vec3),
    Enter(Instance),
    Switch(Instance),
    EndInstance,
    Leave,
    /// Goes to the player's own entity, where any other command goes to their avatar.
    Outside(Box<Act>),
    /// It is also a query.
    Panic,
    /// It is also a query.
    Hang,
    /// Counts as so many milliseconds of work. It is also a query.
    Work(u64),
    /// Gives the reply of the last. It is also a query.
    All(Vec<Act>),
    /// It is also a query.
    Repeat(u32, Box<Act>),
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused,
    NotSent(SendError),
    Value(u32),
    Owner(PlayerId),
    Spawned(EntityId),
}

/// Gives `None` if the reply, which goes to `asker`, is to wait.
fn perform(
    zone: &mut Zone<'_, NamedLab>,
    me: &mut Entity<NamedLab>,
    asker: ReplyTo,
    act: Act,
) -> Option<Reply> {
    match act {
        Act::Read => return Some(Reply::Value(me.public().value)),
        Act::Set(value) => me.public_mut().value = value,
        Act::Add(more) => {
            me.public_mut().value += more;
            return Some(Reply::Value(me.public().value));
        }
        Act::Log(entry) => {
            me.private_mut().log.push(entry);
            me.hidden_mut().log_ticks.push(zone.tick());
        }
        Act::Push(item) => me.public_mut().list.push(item),
        Act::Fill(len) => me.public_mut().list = (0..len).collect(),
        Act::Edit(index, item) => me.public_mut().list[index as usize] = item,
        Act::Bulk(len) => me.hidden_mut().bulk = "x".repeat(len as usize),
        Act::Admit(player) => me.public_mut().members.push(player),
        Act::Expel(player) => me.public_mut().members.retain(|other| *other != player),
        Act::Open(is_open) => me.public_mut().is_open = is_open,
        Act::Claim(player) => {
            return Some(Reply::Owner(*me.hidden_mut().owner.get_or_insert(player)));
        }
        Act::Emit(event) => zone.emit(event),
        Act::Notify(event) => zone.notify(event),
        Act::Broadcast(event) => zone.broadcast(event),
        Act::Call(act) => zone.call(*act).unwrap(),

        Act::Send(to, act) => return Some(send(zone, to, *act).unwrap_or(Reply::Done)),
        Act::Post(to, act) => post(zone, to, *act),
        Act::TellFar(To::Id(id), act) => zone.tell_far(id, *act),
        Act::TellFar(To::Name(name), act) => zone.tell_far(name, *act),
        Act::PostPadding(to, len) => post(zone, to, Act::Padding("x".repeat(len as usize))),
        Act::Padding(_) => {}
        Act::PostToPlayers(first, count, act) => {
            (0..count).for_each(|n| zone.post(PlayerId(first.0 + n), (*act).clone()));
        }
        Act::Loop(to, count) => {
            (0..count).for_each(|_| post(zone, to.clone(), Act::Loop(to.clone(), count)));
        }
        Act::Pay(_, coins) if me.private().coins < coins => return Some(Reply::Refused),
        Act::Pay(to, coins) => {
            me.private_mut().coins -= coins;
            post(zone, to, Act::Coins(coins));
        }
        Act::Coins(coins) => me.private_mut().coins += coins,

        Act::Ask(to, act) => return send(zone, to, Act::Answer(asker, act)),
        Act::Delay(millis, act) => {
            zone.set_timer(me, Clock::Game, millis, Act::Answer(asker, act)).unwrap();
            return None;
        }
        Act::Hold => {
            me.hidden_mut().held.push(asker);
            return None;
        }
        Act::Release(value) => {
            me.hidden().held.iter().for_each(|held| zone.reply(*held, Reply::Value(value)));
        }
        Act::Answer(asker, act) => {
            if let Some(reply) = perform(zone, me, asker, *act) {
                zone.reply(asker, reply);
            }
        }

        Act::After(millis, act) => zone.set_timer(me, Clock::Game, millis, *act).unwrap(),
        Act::At(tick, act) => {
            me.hidden_mut().routine = Some((vec![*act], 0));
            me.wake_at(tick);
        }
        Act::Every(ticks, act) => {
            me.hidden_mut().routine = Some((vec![*act], ticks));
            me.wake_at(zone.tick() + ticks);
        }
        Act::Cancel => {
            me.sleep();
            me.cancel_timers(|_| true);
        }
        Act::OnPresence(connected, disconnected) => {
            me.hidden_mut().on_presence = (connected, disconnected);
        }

        Act::Spawn(pos, life, first) => {
            let hidden = Hidden { routine: Some((first, 0)), ..Hidden::default() };
            let spawn = Spawn::new(pos, Public::default()).hidden(hidden).wake_at(zone.tick());
            return Some(Reply::Spawned(zone.spawn(match life {
                Life::Durable => spawn,
                Life::Transient => spawn.transient(),
                Life::Fleeting => spawn.fleeting(),
            })));
        }
        Act::Despawn => me.despawn(),
        Act::Teleport(pos) => me.body_mut().teleport(pos),
        Act::Enter(recipe) => {
            return Some(me.enter_instance(recipe).map_or(Reply::Refused, |()| Reply::Done));
        }
        Act::Switch(recipe) => {
            return Some(me.switch_instance(recipe).map_or(Reply::Refused, |()| Reply::Done));
        }
        Act::EndInstance => zone.end_instance(),
        Act::Leave => me.leave_instance(),
        Act::Outside(act) => return perform(zone, me, asker, *act),
        Act::Panic => panic!("the lab was told to panic"),
        Act::Hang => hang(),
        Act::Work(millis) => spend(ms(millis)),
        Act::All(acts) => {
            let mut replies =
                Vec::from_iter(acts.into_iter().map(|act| perform(zone, me, asker, act)));
            return replies.pop().unwrap_or(Some(Reply::Done));
        }
        Act::Repeat(times, act) => {
            return perform(zone, me, asker, Act::All(vec![*act; times as usize]));
        }
    }
    Some(Reply::Done)
}

/// Gives a reply only if the mail was not sent.
fn send(zone: &mut Zone<'_, NamedLab>, to: To, act: Act) -> Option<Reply> {
    let sent = match to {
        To::Id(id) => zone.send(id, act),
        To::Name(name) => zone.send_named(&name, act),
    };
    sent.err().map(Reply::NotSent)
}

fn post(zone: &mut Zone<'_, NamedLab>, to: To, act: Act) {
    match to {
        To::Id(id) => zone.post(id, act),
        To::Name(name) => zone.post(name, act),
    }
}

fn perform_all(zone: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>, acts: Vec<Act>) {
    perform(zone, me, ReplyTo::default(), Act::All(acts));
}

fn is_member(me: &Entity<NamedLab>, player: PlayerId) -> bool {
    me.public().is_open || me.public().members.contains(&player)
}

impl Game for NamedLab {
    const NAME: &'static str = "named lab";
    const NAMED_KINDS: &'static [&'static str] = &["guild", "party", "void", "trap"];
    const AVATAR: Option<AvatarRules<NamedLab>> = Some(AvatarRules {
        take_in: |_, me| {
            let coins = take(&mut me.private_mut().coins);
            Spawn::new(Vec3::ZERO, me.public().clone()).private(Private { coins, log: Vec::new() })
        },
        is_for_avatar: |act| !matches!(act, Act::Outside(_)),
        bring_back: |_, _, me, avatar| {
            me.private_mut().coins += avatar.private().coins;
            me.private_mut().log.extend(&avatar.private().log);
            me.hidden_mut().log_ticks.extend(&avatar.hidden().log_ticks);
        },
    });
    type Input = Input;
    type Predicted = ();
    type Public = Public;
    type Private = Private;
    type Hidden = Hidden;
    type Command = Act;
    type Reply = Reply;
    type Mail = Act;
    type Event = u32;

    fn load(_: &WorldInfo) -> Result<NamedLab, LoadError> {
        Ok(NamedLab)
    }

    /// The login's data is `X,Y` in metres.
    fn create(&self, login: &Login) -> Spawn<NamedLab> {
        let (x, y) = login.data.split_once(',').expect("a position");
        let pos = at(x.parse().expect("metres"), y.parse().expect("metres"));
        Spawn::new(pos, Public::default()).private(Private { coins: COINS_EACH, log: Vec::new() })
    }

    fn create_named(&self, name: &Name) -> Option<Spawn<NamedLab>> {
        match name.kind() {
            "guild" if name.key() == SHORT_LIVED => {
                let hidden = Hidden { routine: Some((vec![Act::Despawn], 0)), ..Hidden::default() };
                Some(Spawn::named(Public::default()).hidden(hidden).wake_at(Tick(0)))
            }
            "guild" => Some(Spawn::named(Public::default())),
            "party" => Some(Spawn::named(Public::default()).transient()),
            "void" => None,
            _ => panic!("the lab was told to panic"),
        }
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), input: &Input) {
        body.vel = Vec3::new(input.x.into(), input.y.into(), 0) * STEP_MM;
        body.pos += body.vel;
    }

    fn wake(&self, zone: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>) {
        let Some((acts, period)) = me.hidden().routine.clone() else { return };
        if period > 0 {
            me.wake_at(zone.tick() + period);
        }
        perform_all(zone, me, acts);
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: Act) -> Reply {
        perform(zone, me, zone.reply_to(), act).unwrap_or_else(|| zone.defer_reply())
    }

    fn query(&self, query: &mut Query<'_, Self>, me: &Entity<Self>, act: Act) -> Option<Reply> {
        match act {
            Act::Read => Some(Reply::Value(me.public().value)),
            Act::Emit(event) if is_member(me, query.player()) => {
                query.emit(event);
                Some(Reply::Done)
            }
            Act::Panic => panic!("the lab was told to panic"),
            Act::Hang => hang(),
            Act::Work(millis) => {
                spend(ms(millis));
                Some(Reply::Done)
            }
            Act::All(acts) => {
                acts.into_iter().try_fold(Reply::Done, |_, act| self.query(query, me, act))
            }
            Act::Repeat(times, act) => self.query(query, me, Act::All(vec![*act; times as usize])),
            _ => None,
        }
    }

    fn may_subscribe(&self, me: &Entity<NamedLab>, player: PlayerId) -> bool {
        assert_ne!(me.public().value, BREAKS_MAY_SUBSCRIBE);
        is_member(me, player)
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, act: Act) {
        perform(zone, me, ReplyTo::default(), act);
    }

    fn undeliverable(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        to: EntityId,
        act: Act,
    ) {
        me.hidden_mut().bounced.push(to);
        match act {
            Act::Coins(coins) => me.private_mut().coins += coins,
            Act::Answer(asker, _) => zone.reply(asker, Reply::Refused),
            _ => {}
        }
    }

    fn joined(&self, _: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>) {
        me.hidden_mut().presence.push(Presence::Joined);
    }

    fn connected(&self, zone: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>) {
        me.hidden_mut().presence.push(Presence::Connected);
        perform_all(zone, me, me.hidden().on_presence.0.clone());
    }

    fn disconnected(&self, zone: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>) {
        me.hidden_mut().presence.push(Presence::Disconnected);
        perform_all(zone, me, me.hidden().on_presence.1.clone());
    }

    fn left(&self, _: &mut Zone<'_, NamedLab>, me: &mut Entity<NamedLab>) {
        me.hidden_mut().presence.push(Presence::Left);
    }

    fn tally(&self, entity: &Entity<NamedLab>, totals: &mut Totals) {
        totals.add("coins", entity.private().coins);
    }

    fn tally_mail(&self, act: &Act, totals: &mut Totals) {
        if let Act::Coins(coins) = act {
            totals.add("coins", *coins);
        }
    }
}
