//! Quest as a [`Game`], and its map.

use zoneweave::{
    Body, Bot, BotBrief, Deck, EntityId, Erasure, Game, LoadError, Login, Lookups, Name, OldSave,
    Other, PlayerId, Rect, Rng, Scene, Site, Spawn, Totals, Vec3, WorldInfo, ZoneId,
};

use crate::named::{BOARD, GUILD, MARKET, NAME, PARTY, QUEUE};
use crate::state::*;
use crate::{
    Entity, Query, Zone, auctions, bank, bots, chat, combat, dragon, erasure, ferry, flood,
    friends, gate, groups, items, lake, letters, matchmaker, monsters, movement, named, names,
    obstacles, party_health, places, powers, returns, trade, upgrade,
};

const FIRST_COINS: u64 = 100;
const CHEST_SIGHT_MM: i32 = 30_000;

/// The map: flat ground with obstacles, and a wolf and a chest near the north-east corner of each zone.
/// South of the town is a lake, with a gate, a ferry and a dragon.
///
/// A new hero starts in town, or at `X,Y` in millimetres if their login's `data` says so.
pub struct Quest {
    pub world: WorldInfo,
    /// `None` in a skirmish.
    pub place: Option<Place>,
    /// Astride a border, so that bots do there all that they do.
    pub town: Rect,
    /// Astride the same border. `None` in an instance, or if the zones are too small.
    pub lake: Option<Lake>,
}

impl Game for Quest {
    const NAME: &'static str = "quest";
    const SAVE_VERSION: u32 = 2;
    const CLIENT_VERSION: u32 = 2;
    const OLDEST_CLIENT_VERSION: u32 = 1;
    const CONTENT_VERSION: u32 = 2;
    const NAMED_KINDS: &'static [&'static str] = &[NAME, GUILD, PARTY, QUEUE, MARKET, BOARD];
    const SIGHT_MM: i32 = 250_000;

    type Input = Keys;
    type Predicted = Stance;
    type Public = Look;
    type Private = Bag;
    type Hidden = Secrets;
    type Command = Order;
    type Reply = Reply;
    type Mail = Post;
    type Event = Event;

    fn load(world: &WorldInfo) -> Result<Quest, LoadError> {
        let square = world.layout().rect(ZoneId::at(0, 0)).max - Vec3::new(0, 24_000, 0);
        let town = Rect { min: square, max: square }.grown(5000);
        let lake = Lake::of(world, town.center());
        Ok(Quest { world: *world, place: places::of(world)?, town, lake })
    }

    fn map_hash(&self) -> u64 {
        Rng::of(&[obstacles::hash(), lake::hash()]).bits()
    }

    /// The map of client version 1 has no lake.
    fn accepts_map(&self, other_hash: u64) -> bool {
        other_hash == obstacles::hash()
    }

    fn lookups(lookups: &mut Lookups<Quest>) {
        lookups.add("town", |quest, ()| (quest.place == Some(Place::World)).then_some(quest.town));
        lookups.add("obstacles", obstacles::inside);
        lookups.add("lake", |quest, ()| quest.lake.clone());
        lookups.add("hero_name", |_, text: String| names::hero_name(&text).ok());
        lookups.add("markets", |_, ()| auctions::markets().collect::<Vec<_>>());
    }

    fn populate(&self, site: &mut Site<'_, Quest>) {
        places::populate(self.place, site);
    }

    fn patch(&self, site: &mut Site<'_, Quest>, version: u32) {
        if let (2, Some(lake)) = (version, &self.lake) {
            places::add_lake(lake, site);
        }
    }

    fn create(&self, login: &Login) -> Spawn<Quest> {
        let spot = |(x, y): (&str, &str)| Some(Vec3::new(x.parse().ok()?, y.parse().ok()?, 0));
        let chosen = login.data.split_once(',').and_then(spot);
        let pos = chosen.unwrap_or_else(|| Rng::new(login.player.0).inside(self.town));
        let kit = Bag::of([Item::new("sword", &[]), Item::new("bread", &[])]);
        Spawn::new(pos, Look::new(Kind::Hero, &login.name))
            .private(Bag { coins: FIRST_COINS, ..kit })
    }

    fn create_named(&self, name: &Name) -> Option<Spawn<Quest>> {
        named::create(name)
    }

    fn migrate(&self, save: &mut OldSave<'_>) -> Result<(), LoadError> {
        upgrade::migrate(save)
    }

    fn joined(&self, zone: &mut Zone, me: &mut Entity) {
        names::mark_if_unclaimed(me);
        zone.emit(Event::Arrived);
    }

    fn connected(&self, zone: &mut Zone, me: &mut Entity) {
        friends::set_online(zone, me, true);
    }

    fn disconnected(&self, zone: &mut Zone, me: &mut Entity) {
        friends::set_online(zone, me, false);
        _ = matchmaker::leave(zone, me);
    }

    fn left(&self, _: &mut Zone, me: &mut Entity) {
        me.private_mut().offer = None;
    }

    fn erasing(&self, zone: &mut Zone, me: &mut Entity) -> Erasure {
        erasure::settle(zone, me)
    }

    fn erased(&self, zone: &mut Zone, me: &mut Entity) {
        erasure::finish(zone, me);
    }

    fn valid(&self, keys: &Keys) -> bool {
        (-1..=1).contains(&keys.east) && (-1..=1).contains(&keys.north)
    }

    fn held(&self, last: &Keys) -> Keys {
        Keys { jump: false, strike: false, ..*last }
    }

    fn carry(&self, late: &Keys, next: &mut Keys) {
        next.jump |= late.jump;
        next.strike |= late.strike;
    }

    fn predict_in(
        &self,
        scene: &mut Scene<'_, Quest>,
        body: &mut Body,
        stance: &mut Stance,
        keys: &Keys,
    ) {
        movement::step(self, scene, body, stance, keys);
        combat::swing(&self.world, scene.tick(), stance, keys);
    }

    fn solid_mm(&self, look: &Look) -> Option<i32> {
        gate::solid_mm(look)
    }

    fn carrier(&self, look: &Look) -> Option<Deck> {
        ferry::deck(look)
    }

    fn act(&self, zone: &mut Zone, me: &mut Entity, _: &Keys) {
        combat::strike(zone, me);
        party_health::repeat(zone, me);
    }

    fn wake(&self, zone: &mut Zone, me: &mut Entity) {
        match me.public().kind {
            Kind::Monster => monsters::think(self, zone, me),
            Kind::Dragon => dragon::think(self, zone, me),
            Kind::Ferry => ferry::sail(self, zone, me),
            Kind::Hero | Kind::Chest | Kind::Gate | Kind::Named => returns::resend(zone, me),
        }
    }

    fn command(&self, zone: &mut Zone, me: &mut Entity, order: Order) -> Reply {
        flood::check(zone, me, &order)?;
        match order {
            Order::Loot => items::loot(zone, me),
            Order::Stash(item) => items::stash(zone, me, item),
            Order::Offer(deal) => trade::offer(zone, me, deal),
            Order::Accept(deal) => trade::accept(zone, me, deal),
            Order::Hasten => powers::hasten(zone, me),
            Order::Sneak => powers::sneak(zone, me),
            Order::Chat(channel, text) => chat::say(zone, me, channel, text),
            Order::Rename(text) => names::rename(zone, me, &text),
            Order::FoundGuild(title) => groups::found_guild(zone, me, &title),
            Order::FormParty => groups::form_party(zone, me),
            Order::Join(name) => groups::enter(zone, me, name, None),
            Order::Leave(group) => groups::leave(zone, me, group),
            Order::Invite(group, whom) => groups::ask(zone, me, group, Request::Invite(whom)),
            Order::Expel(group, whom) => groups::ask(zone, me, group, Request::Expel(whom)),
            Order::SetRank(group, whom, rank) => {
                groups::ask(zone, me, group, Request::SetRank(whom, rank))
            }
            Order::SetMuted(group, whom, is_muted) => {
                groups::ask(zone, me, group, Request::SetMuted(whom, is_muted))
            }
            Order::Deposit(goods) => bank::deposit(zone, me, goods),
            Order::Withdraw(goods) => bank::withdraw(zone, me, goods),
            Order::Sell(item, terms) => auctions::sell(zone, me, item, terms),
            Order::Bid(lot, coins) => auctions::bid(zone, me, lot, coins),
            Order::Befriend(other) => friends::befriend(zone, me, other),
            Order::Unfriend(other) => friends::unfriend(zone, me, other),
            Order::JoinQueue => matchmaker::join(zone, me),
            Order::LeaveQueue => matchmaker::leave(zone, me),
            Order::Travel(place) => places::travel(me, place),
            Order::SetGate(is_open) => gate::ask(zone, me, is_open),
            Order::Search(_) | Order::WhoIs | Order::Grant(_) | Order::Mint(_) => {
                Err(Refusal::Forbidden)
            }
        }
    }

    fn backend_command(&self, zone: &mut Zone, me: &mut Entity, order: Order) -> Reply {
        named::despawn_if_unheld(zone, me);
        let (entry, goods) = match order {
            Order::Grant(item) => (Entry::Granted { item: item.name.clone() }, Goods::item(item)),
            Order::Mint(coins) => {
                (Entry::Minted { coins: coins.into() }, Goods::coins(coins.into()))
            }
            _ => return Err(Refusal::Forbidden),
        };
        let is_guild = named::kind(me) == Some(GUILD) && !named::is_unheld(me);
        if me.public().kind != Kind::Hero && !is_guild {
            return Err(Refusal::NotFound);
        }
        zone.record(entry);
        items::keep(me, goods);
        DONE
    }

    fn query(&self, query: &mut Query, me: &Entity, order: Order) -> Option<Reply> {
        Some(match (named::kind(me)?, order) {
            (GUILD | PARTY, Order::Chat(Channel::Group, text)) => {
                chat::say_to_group(query, me, text)
            }
            (MARKET, Order::Search(search)) => auctions::search(me, &search),
            (NAME, Order::WhoIs) => Ok(Answer::Player(names::owner(me)?)),
            _ => return None,
        })
    }

    fn may_subscribe(&self, me: &Entity, player: PlayerId) -> bool {
        named::may_subscribe(me, player)
    }

    fn mail(&self, zone: &mut Zone, me: &mut Entity, from: EntityId, post: Post) {
        letters::open(self, zone, me, from, post);
        named::despawn_if_unheld(zone, me);
    }

    fn undeliverable(&self, zone: &mut Zone, me: &mut Entity, to: EntityId, post: Post) {
        returns::handle(zone, me, to, post);
    }

    fn concealed(&self, look: &Look) -> bool {
        look.stealthy
    }

    fn reveals(&self, viewer: &Entity, sneak: Other<'_, Quest>) -> bool {
        sneak.pos.within(2000, viewer.body().pos)
    }

    fn sight_mm(&self, look: &Look) -> Option<i32> {
        match look.kind {
            Kind::Dragon => Some(Quest::SIGHT_MM),
            Kind::Chest => Some(CHEST_SIGHT_MM),
            _ => None,
        }
    }

    fn priority(&self, look: &Look) -> u8 {
        if look.kind == Kind::Chest { 1 } else { 4 }
    }

    fn player_name<'a>(&self, hero: &'a Entity) -> Option<&'a str> {
        Some(&hero.public().name)
    }

    fn tally(&self, entity: &Entity, totals: &mut Totals) {
        items::tally(entity, totals);
    }

    fn tally_mail(&self, post: &Post, totals: &mut Totals) {
        items::tally_mail(post, totals);
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Quest>>> {
        bots::new(self, brief)
    }
}
