//! The game that wrote the fixture with timers and calls. Its saved types must never change.

use zoneweave::{
    Body, Clock, Entity, EntityId, Game, LoadError, Login, Spawn, State, Tick, Totals, Vec3,
    WorldInfo, Zone,
};

pub struct Heirloom;

#[derive(State, Clone, Debug, PartialEq)]
pub struct Purse {
    pub coins: u32,
    pub gifts: Vec<String>,
    pub friend: Option<EntityId>,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Coins(u32),
    Gift { name: String, coins: u32 },
}

impl Game for Heirloom {
    const NAME: &'static str = "heirloom";
    type Input = ();
    type Predicted = ();
    type Public = String;
    type Private = Purse;
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = Post;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Heirloom, LoadError> {
        Ok(Heirloom)
    }

    fn create(&self, login: &Login) -> Spawn<Heirloom> {
        Spawn::new(Vec3::new(100_000, 100_000, 0), login.name.clone())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    /// Sets two timers, makes a call, and puts a transient in the other zone.
    fn command(&self, zone: &mut Zone<'_, Heirloom>, me: &mut Entity<Heirloom>, _: ()) {
        let gift = |name: &str, coins| Post::Gift { name: name.into(), coins };
        zone.set_timer(me, Clock::Game, 10_000, gift("game", 1)).unwrap();
        zone.set_timer(me, Clock::Wall, 20_000, gift("wall", 2)).unwrap();
        zone.call(Post::Coins(4)).unwrap();
        let moth = Spawn::new(Vec3::new(400_000, 100_000, 0), "moth".into()).transient();
        me.private_mut().friend = Some(zone.spawn(moth));
    }

    fn mail(&self, _: &mut Zone<'_, Heirloom>, me: &mut Entity<Heirloom>, _: EntityId, post: Post) {
        let (Post::Coins(coins) | Post::Gift { coins, .. }) = post;
        me.private_mut().coins += coins;
        if let Post::Gift { name, .. } = post {
            me.private_mut().gifts.push(name);
        }
    }

    fn tally(&self, entity: &Entity<Heirloom>, totals: &mut Totals) {
        totals.add("coins", entity.private().coins.into());
    }

    fn tally_mail(
        &self,
        (Post::Coins(coins) | Post::Gift { coins, .. }): &Post,
        totals: &mut Totals,
    ) {
        totals.add("coins", (*coins).into());
    }
}
