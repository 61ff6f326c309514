//! Club, a game whose players have names, coins and a deposit with a guild. Coins are made only at a first
//! login, and an erased player leaves theirs to the guild.

use zoneweave::{
    Body, Entity, EntityId, Erasure, Game, Instance, LoadError, Login, Name, Spawn, State, Tick,
    Totals, Vec3, WorldInfo, Zone,
};

pub const FIRST_COINS: i64 = 100;
const DEPOSIT: i64 = 10;

pub struct Club;

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Book {
    pub coins: i64,
    /// The hooks that have run, and the notes that have come.
    pub log: Vec<String>,
    pub is_member: bool,
    pub has_resigned: bool,
    /// `erasing` waits while this is set.
    pub has_auction: bool,
    /// `erasing` panics, and so does every tick online.
    pub is_cursed: bool,
    /// The guild's, by name.
    pub members: Vec<String>,
    /// Makes the guild's record so large that it is stored as a chain of diffs.
    pub charter: String,
    /// A hook that nests it too deeply is undone.
    pub bag: Bag,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Bag {
    bags: Vec<Bag>,
}

/// Both a command and mail.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Note(String),
    Join,
    Enrol(String),
    Resign(String),
    Refund,
    Coins(i64),
    /// Sends 5 coins, signed with the sender's name.
    Tip(EntityId),
    Signed(String, i64),
    Auction(bool),
    Curse,
    /// It is undone while the player has an auction.
    Fragile,
    Quit(String),
    Enter,
    /// Teleports to this many metres east.
    Warp(i32),
}

pub fn guild() -> Name {
    Name::new("guild", "only")
}

fn at(metres: i32) -> Vec3 {
    Vec3::new(metres * 1000, 100_000, 0)
}

fn note(me: &mut Entity<Club>, line: impl Into<String>) {
    me.hidden_mut().log.push(line.into());
}

fn perform(zone: &mut Zone<'_, Club>, me: &mut Entity<Club>, from: EntityId, act: Act) {
    let (name, book) = (me.public().clone(), me.hidden_mut());
    match act {
        Act::Note(line) => book.log.push(line),
        Act::Join => {
            (book.is_member, book.coins) = (true, book.coins - DEPOSIT);
            zone.post(guild(), Act::Enrol(name));
        }
        Act::Enrol(member) => {
            book.coins += DEPOSIT;
            book.members.push(member);
        }
        Act::Resign(member) => {
            book.coins -= DEPOSIT;
            book.members.retain(|other| *other != member);
            zone.post(from, Act::Refund);
        }
        Act::Refund => (book.is_member, book.coins) = (false, book.coins + DEPOSIT),
        Act::Coins(coins) | Act::Signed(_, coins) => book.coins += coins,
        Act::Tip(to) => {
            book.coins -= 5;
            zone.post(to, Act::Signed(name, 5));
        }
        Act::Auction(is_open) => book.has_auction = is_open,
        Act::Curse => {
            book.is_cursed = true;
            me.wake_at(zone.tick() + 30);
        }
        Act::Fragile if book.has_auction => {
            book.bag = (0..300).fold(Bag::default(), |inner, _| Bag { bags: vec![inner] })
        }
        Act::Fragile => book.log.push("it ran".into()),
        Act::Quit(why) => zone.end_session(why),
        Act::Enter => me.enter_instance(Instance::new("cellar", 2)).unwrap(),
        Act::Warp(metres) => me.body_mut().teleport(at(metres)),
    }
}

impl Game for Club {
    const NAME: &'static str = "club";
    const NAMED_KINDS: &'static [&'static str] = &["guild"];
    /// Millimetres east.
    type Input = i16;
    type Predicted = ();
    /// The name.
    type Public = String;
    type Private = ();
    type Hidden = Book;
    type Command = Act;
    /// How long the log is.
    type Reply = u32;
    type Mail = Act;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Club, LoadError> {
        Ok(Club)
    }

    fn admit(&self, login: &Login, me: Option<&Entity<Club>>) -> Result<(), String> {
        match (login.claim("refuse"), me) {
            (Some(why), Some(me)) => Err(format!("{why}, {}", me.public())),
            (Some(why), None) => Err(format!("{why}, stranger")),
            (None, _) => Ok(()),
        }
    }

    fn create(&self, login: &Login) -> Spawn<Club> {
        let book = Book { coins: FIRST_COINS, ..Book::default() };
        Spawn::new(at(login.data.parse().unwrap_or(100)), login.name.clone()).hidden(book)
    }

    fn create_named(&self, _: &Name) -> Option<Spawn<Club>> {
        Some(
            Spawn::named(String::new())
                .hidden(Book { charter: "law ".repeat(2000), ..Book::default() }),
        )
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), east: &i16) {
        body.vel.x = (*east).into();
        body.pos += body.vel;
    }

    fn wake(&self, _: &mut Zone<'_, Club>, me: &mut Entity<Club>) {
        assert!(!me.hidden().is_cursed, "cursed");
    }

    fn command(&self, zone: &mut Zone<'_, Club>, me: &mut Entity<Club>, act: Act) -> u32 {
        perform(zone, me, me.id(), act);
        me.hidden().log.len() as u32
    }

    fn mail(&self, zone: &mut Zone<'_, Club>, me: &mut Entity<Club>, from: EntityId, act: Act) {
        perform(zone, me, from, act);
    }

    fn undeliverable(&self, _: &mut Zone<'_, Club>, me: &mut Entity<Club>, _: EntityId, act: Act) {
        if let Act::Signed(_, coins) = act {
            me.hidden_mut().coins += coins;
        }
    }

    fn joined(&self, _: &mut Zone<'_, Club>, me: &mut Entity<Club>) {
        note(me, "joined");
    }

    fn logged_in(&self, _: &mut Zone<'_, Club>, me: &mut Entity<Club>, login: &Login) {
        note(me, format!("logged_in {}", login.claim("tier").unwrap_or("-")));
    }

    fn left(&self, _: &mut Zone<'_, Club>, me: &mut Entity<Club>) {
        note(me, "left");
    }

    fn erasing(&self, zone: &mut Zone<'_, Club>, me: &mut Entity<Club>) -> Erasure {
        let (name, book) = (me.public().clone(), me.hidden_mut());
        assert!(!book.is_cursed, "cursed");
        book.log.push("erasing".into());
        if book.is_member && !std::mem::replace(&mut book.has_resigned, true) {
            zone.post(guild(), Act::Resign(name));
        }
        if book.is_member || book.has_auction { Erasure::Wait } else { Erasure::Done }
    }

    fn erased(&self, zone: &mut Zone<'_, Club>, me: &mut Entity<Club>) {
        zone.post(guild(), Act::Coins(me.hidden().coins));
        zone.post(guild(), Act::Note(me.hidden().log.join(", ")));
    }

    fn tally(&self, entity: &Entity<Club>, totals: &mut Totals) {
        totals.add("coins", entity.hidden().coins);
    }

    fn tally_mail(&self, mail: &Act, totals: &mut Totals) {
        match mail {
            Act::Coins(coins) | Act::Signed(_, coins) => totals.add("coins", *coins),
            Act::Enrol(_) | Act::Refund => totals.add("coins", DEPOSIT),
            _ => {}
        }
    }
}
