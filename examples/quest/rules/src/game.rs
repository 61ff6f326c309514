//! Quest as a [`Game`], and its map.

use zoneweave::{
    Body, Bot, BotBrief, EntityId, Game, LoadError, Login, Other, Rect, Rng, Site, Spawn, Tick,
    Totals, Vec3, WorldInfo, ZoneId,
};

use crate::state::*;
use crate::{Entity, Zone, bots, chat, combat, items, monsters, movement, powers, trade};

/// The map: flat ground, with a wolf and a chest near the north-east corner of each zone.
///
/// A new hero starts in town, or at `X,Y` in millimetres if their login's `data` says so.
pub struct Quest {
    pub world: WorldInfo,
    /// Astride a border, so that bots do there all that they do.
    pub town: Rect,
}

impl Game for Quest {
    const NAME: &'static str = "quest";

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
        Ok(Quest { world: *world, town: Rect { min: square, max: square }.grown(5000) })
    }

    fn populate(&self, site: &mut Site<'_, Quest>) {
        let corner = site.rect().max;
        site.spawn(monsters::wolf(corner - Vec3::new(8000, 6000, 0), site.tick()));
        site.spawn(items::chest(corner - Vec3::new(1000, 28_000, 0)));
    }

    fn create(&self, login: &Login) -> Spawn<Quest> {
        let spot = |(x, y): (&str, &str)| Some(Vec3::new(x.parse().ok()?, y.parse().ok()?, 0));
        let chosen = login.data.split_once(',').and_then(spot);
        let pos = chosen.unwrap_or_else(|| Rng::new(login.player.0).inside(self.town));
        let kit = [Item::new("sword", &[]), Item::new("bread", &[])];
        Spawn::new(pos, Look::new(Kind::Hero, &login.name)).private(Bag::of(kit))
    }

    fn joined(&self, zone: &mut Zone, _: &mut Entity) {
        zone.emit(Event::Arrived);
    }

    fn left(&self, _: &mut Zone, me: &mut Entity) {
        me.private_mut().offer = None;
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

    fn predict(&self, tick: Tick, body: &mut Body, stance: &mut Stance, keys: &Keys) {
        movement::step(&self.world, body, stance, keys);
        combat::swing(&self.world, tick, stance, keys);
    }

    fn act(&self, zone: &mut Zone, me: &mut Entity, _: &Keys) {
        combat::strike(zone, me);
    }

    fn wake(&self, zone: &mut Zone, me: &mut Entity) {
        match me.public().kind {
            Kind::Hero => trade::send_owed(zone, me),
            Kind::Monster => monsters::think(zone, me),
            Kind::Chest => {}
        }
    }

    fn command(&self, zone: &mut Zone, me: &mut Entity, order: Order) -> Reply {
        match order {
            Order::Loot => items::loot(zone, me),
            Order::Stash(item) => items::stash(zone, me, item),
            Order::Offer(deal) => trade::offer(zone, me, deal),
            Order::Accept(deal) => trade::accept(zone, me, deal),
            Order::Hasten => powers::hasten(zone, me),
            Order::Sneak => powers::sneak(zone, me),
            Order::Chat(channel, text) => chat::say(zone, me, channel, text),
            Order::Grant(_) => Err(Refusal::Forbidden),
        }
    }

    fn backend_command(&self, _: &mut Zone, me: &mut Entity, order: Order) -> Reply {
        let Order::Grant(item) = order else { return Err(Refusal::Forbidden) };
        me.private_mut().items.push(item);
        Ok(())
    }

    fn mail(&self, zone: &mut Zone, me: &mut Entity, from: EntityId, post: Post) {
        match post {
            Post::Hit { damage, push } => combat::suffer(self, zone, me, from, damage, push),
            Post::Knock => items::give_up_one(zone, me, from),
            Post::Items(items) => me.private_mut().items.extend(items),
            Post::Payment(deal) => trade::settle(zone, me, deal),
            Post::Show(event) => zone.notify(event),
            Post::Respawn => monsters::respawn(zone, me),
            Post::Reappear => powers::reappear(me),
            Post::CooledDown(_) => {}
        }
    }

    fn undeliverable(&self, zone: &mut Zone, me: &mut Entity, _: EntityId, post: Post) {
        me.private_mut().items.extend_from_slice(items::carried_by(&post));
        zone.notify(Event::NoSuchPlayer);
    }

    fn concealed(&self, look: &Look) -> bool {
        look.stealthy
    }

    fn reveals(&self, viewer: &Entity, sneak: Other<'_, Quest>) -> bool {
        sneak.pos.within(2000, viewer.body().pos)
    }

    fn priority(&self, look: &Look) -> u8 {
        if look.kind == Kind::Chest { 1 } else { 4 }
    }

    fn tally(&self, entity: &Entity, totals: &mut Totals) {
        let Bag { items, owed, .. } = entity.private();
        let owed = owed.iter().flat_map(|(_, items)| items);
        items.iter().chain(owed).for_each(|item| totals.add(&item.name, 1));
    }

    fn tally_mail(&self, post: &Post, totals: &mut Totals) {
        items::carried_by(post).iter().for_each(|item| totals.add(&item.name, 1));
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Quest>>> {
        bots::new(self, brief)
    }
}
