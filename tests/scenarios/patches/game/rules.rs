//! The rules that every release has. A login's data is a position in metres, as `x,y`.

use zoneweave::{
    AvatarRules, Body, Bot, BotBrief, Game, LoadError, Login, PlayerId, Query, Rng, Sight, Spawn,
    Tick, Totals, WorldInfo,
};

use super::super::{Entry, guild};
use super::*;

const SPEED_MM: i32 = 200;
/// A `trade` bot acts for this long, and then stands still.
const TRADE_TICKS: u64 = 480;

/// What a release adds to the rules.
pub trait Additions {
    fn new_command(zone: &mut Zone<'_, Release>, me: &mut Entity<Release>, act: Act) -> Reply;

    /// Takes the one letter that the first release lacks, which carries a gem.
    fn new_mail(_: &mut Entity<Release>) {}

    fn gems(_: &Purse) -> i64 {
        0
    }

    fn pace(_: &mut Gait, _: &Steer) -> i32 {
        1
    }

    fn is_cloaked(_: &Look) -> bool {
        false
    }

    /// One of its own commands, for a bot.
    fn new_act(_: To, _choice: u32) -> Option<Act> {
        None
    }
}

pub fn record(zone: &mut Zone<'_, Release>, me: &mut Entity<Release>, coins: i64, gems: i64) {
    me.private_mut().entries += 1;
    zone.record(Entry { number: me.private().entries, coins, gems });
}

fn look(kind: Kind) -> Look {
    Look { kind, ..Look::default() }
}

fn obey(zone: &mut Zone<'_, Release>, me: &mut Entity<Release>, order: Order) -> Reply {
    match order {
        Order::Raise(levels) => {
            me.public_mut().level += levels;
            return Reply::Level(me.public().level);
        }
        Order::Pay(to, coins) if (0..=me.private().coins).contains(&coins) => {
            me.private_mut().coins -= coins;
            zone.post(to, Post::Coins(coins));
        }
        Order::Mint(coins) if me.private().coins + coins >= 0 => {
            me.private_mut().coins += coins;
            record(zone, me, coins, 0);
        }
        Order::Become(kind) => me.public_mut().kind = kind,
        Order::Pay(..) | Order::Mint(_) => return Reply::Refused,
    }
    Reply::Done
}

#[allow(unreachable_patterns, reason = "a wildcard stands for what later releases add")]
impl Game for Release {
    const NAME: &'static str = "town";
    const OLDEST_CLIENT_VERSION: u32 = CLIENT_VERSIONS[0];
    const CLIENT_VERSION: u32 = CLIENT_VERSIONS[1];
    const NAMED_KINDS: &'static [&'static str] = NAMED_KINDS;
    const AVATAR: Option<AvatarRules<Self>> = Some(AvatarRules {
        take_in: |_, player| Spawn::new(Vec3::ZERO, player.public().clone()),
        is_for_avatar: |act| matches!(act, Act::Emit(_)),
        bring_back: |_, _, _, _| {},
    });
    type Input = Steer;
    type Predicted = Gait;
    type Public = Look;
    type Private = Purse;
    type Hidden = ();
    type Command = Act;
    type Reply = Reply;
    type Mail = Post;
    type Event = Sound;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Self)
    }

    fn map_hash(&self) -> u64 {
        MAPS[MAPS.len() - 1]
    }

    fn accepts_map(&self, other_hash: u64) -> bool {
        MAPS.contains(&other_hash)
    }

    fn create(&self, login: &Login) -> Spawn<Self> {
        let (x, y) = login.data.split_once(',').unwrap_or(("32", "32"));
        let [x, y] = [x, y].map(|metres| metres.parse::<i32>().unwrap() * 1000);
        Spawn::new(Vec3::new(x, y, 0), look(Kind::Player))
    }

    fn create_named(&self, _: &Name) -> Option<Spawn<Self>> {
        Some(Spawn::named(look(Kind::Guild)))
    }

    fn predict(&self, _: Tick, body: &mut Body, gait: &mut Gait, steer: &Steer) {
        let speed = SPEED_MM * Self::pace(gait, steer);
        let [x, y] = [steer.dx, steer.dy].map(|part| i32::from(part.signum()) * speed);
        body.vel = Vec3::new(x, y, 0);
        body.pos += body.vel;
        gait.steps += u32::from(body.vel != Vec3::ZERO);
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: Act) -> Reply {
        match act {
            Act::Do(order) => return obey(zone, me, order),
            Act::At(name, order) => {
                zone.post(name, Post::Ask(zone.reply_to(), order));
                return zone.defer_reply();
            }
            Act::Teleport(pos) => me.body_mut().teleport(pos),
            Act::Emit(sound) => zone.emit(sound),
            Act::Broadcast(sound) => zone.broadcast(sound),
            Act::Spawn(kind) => {
                return Reply::Made(zone.spawn(Spawn::new(me.body().pos, look(kind))));
            }
            Act::Survey => {
                let others = zone.near(me.body().pos, 50_000);
                return Reply::Level(others.map(|other| other.public.level).sum());
            }
            Act::Enter(recipe) => {
                return me.enter_instance(recipe).map_or(Reply::Refused, |()| Reply::Done);
            }
            Act::Leave => me.leave_instance(),
            act => return Self::new_command(zone, me, act),
        }
        Reply::Done
    }

    fn query(&self, query: &mut Query<'_, Self>, me: &Entity<Self>, act: Act) -> Option<Reply> {
        if let Act::Emit(sound) = act {
            query.emit(sound);
        }
        Some(Reply::Level(me.public().level))
    }

    fn may_subscribe(&self, _: &Entity<Self>, _: PlayerId) -> bool {
        true
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, post: Post) {
        match post {
            Post::Coins(coins) => me.private_mut().coins += coins,
            Post::Ask(reply_to, order) => {
                let reply = obey(zone, me, order);
                zone.reply(reply_to, reply);
            }
            _ => Self::new_mail(me),
        }
    }

    fn undeliverable(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        to: EntityId,
        post: Post,
    ) {
        match post {
            Post::Ask(reply_to, _) => zone.reply(reply_to, Reply::Refused),
            goods => self.mail(zone, me, to, goods),
        }
    }

    fn concealed(&self, look: &Look) -> bool {
        Self::is_cloaked(look)
    }

    fn tally(&self, entity: &Entity<Self>, totals: &mut Totals) {
        totals.add("coins", entity.private().coins);
        totals.add("gems", Self::gems(entity.private()));
        totals.add("entries", entity.private().entries.into());
    }

    fn tally_mail(&self, post: &Post, totals: &mut Totals) {
        match post {
            Post::Coins(coins) => totals.add("coins", *coins),
            Post::Ask(..) => {}
            _ => totals.add("gems", 1),
        }
    }

    fn bot_login(brief: &BotBrief) -> String {
        format!("{},{}", 56 + brief.seed % 16, 40 + brief.seed / 16 % 20)
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Self>>> {
        let (rng, trades) = (Rng::new(brief.seed), brief.pattern == "trade");
        Some(Box::new(Commuter { rng, trades, dx: 1, until: None }))
    }
}

/// Walks to and fro over the border at 64 m. One that trades also gives random commands, for a while.
struct Commuter {
    rng: Rng,
    trades: bool,
    dx: i8,
    until: Option<Tick>,
}

impl Commuter {
    fn is_done(&mut self, now: Tick) -> bool {
        self.trades && now >= *self.until.get_or_insert(now + TRADE_TICKS)
    }
}

impl Bot<Release> for Commuter {
    fn input(&mut self, sight: &Sight<'_, Release>) -> Steer {
        if (sight.me.body.pos.x - 64_000) * i32::from(self.dx) > 10_000 {
            self.dx = -self.dx;
        }
        Steer { dx: if self.is_done(sight.tick) { 0 } else { self.dx }, ..Steer::default() }
    }

    fn command(&mut self, sight: &Sight<'_, Release>) -> Option<Act> {
        if !self.trades || self.is_done(sight.tick) || !self.rng.chance(1, 8) {
            return None;
        }
        let rng = &mut self.rng;
        let (name, coins) = (guild(&rng.below(3).to_string()), i64::from(rng.between(1, 9)));
        // Some of these players never log in, so their letters come back.
        let player = To::Id(PlayerId(1_000_001 + u64::from(rng.below(6))).into());
        let to = if rng.chance(1, 2) { player } else { To::Name(name.clone()) };
        Some(match rng.below(24) {
            0..5 => Act::Do(Order::Mint(coins - 3)),
            5..9 => Act::Do(Order::Pay(to, coins)),
            9 | 10 => Act::At(name, Order::Mint(coins - 3)),
            11 | 12 => Act::At(name, Order::Pay(to, coins)),
            13 => Act::Teleport(Vec3::new(
                rng.between(50_000, 78_000),
                rng.between(40_000, 60_000),
                0,
            )),
            14 => {
                let mut recipe = Instance::new(format!("hall {}", coins % 2), 4);
                recipe.is_persistent = coins % 2 == 0;
                Act::Enter(recipe)
            }
            15..18 => Act::Leave,
            18 => Act::Broadcast(Sound::Shout(coins as u32)),
            _ => return Release::new_act(to, rng.below(1000)),
        })
    }
}
