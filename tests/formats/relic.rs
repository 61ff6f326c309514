//! The game that wrote the stored-format fixture. Its saved types must never change.

use zoneweave::{
    AvatarRules, Body, Entity, EntityId, Game, LoadError, Login, Name, OldSave, Spawn, State, Tick,
    Totals, Vec3, WorldInfo, Zone,
};

pub struct Relic;

pub fn bank() -> Name {
    Name::new("bank", "Ærø {x}")
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub name: String,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Purse {
    pub coins: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Diary {
    pub wakes: u32,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Coins(u32),
}

impl Game for Relic {
    const NAME: &'static str = "relic";
    const NAMED_KINDS: &'static [&'static str] = &["bank"];
    /// An avatar starts with five coins, which its player keeps.
    const AVATAR: Option<AvatarRules<Relic>> = Some(AvatarRules {
        take_in: |_, me| Spawn::new(Vec3::ZERO, me.public().clone()).private(Purse { coins: 5 }),
        is_for_avatar: |_| true,
        bring_back: |_, _, me, avatar| me.private_mut().coins += avatar.private().coins,
    });
    type Input = ();
    type Predicted = ();
    type Public = Look;
    type Private = Purse;
    type Hidden = Diary;
    type Command = ();
    type Reply = ();
    type Mail = Post;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Relic, LoadError> {
        Ok(Relic)
    }

    fn create(&self, login: &Login) -> Spawn<Relic> {
        Spawn::new(Vec3::ZERO, Look { name: login.name.clone() })
    }

    fn create_named(&self, _: &Name) -> Option<Spawn<Relic>> {
        Some(Spawn::named(Look::default()))
    }

    /// Puts all of a player's coins in the bank.
    fn command(&self, zone: &mut Zone<'_, Relic>, me: &mut Entity<Relic>, (): ()) {
        zone.post(bank(), Post::Coins(std::mem::take(&mut me.private_mut().coins)));
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn wake(&self, _: &mut Zone<'_, Relic>, me: &mut Entity<Relic>) {
        me.hidden_mut().wakes += 1;
    }

    fn mail(&self, _: &mut Zone<'_, Relic>, me: &mut Entity<Relic>, _: EntityId, post: Post) {
        let Post::Coins(coins) = post;
        me.private_mut().coins += coins;
    }

    fn entered(&self, zone: &mut Zone<'_, Relic>, me: &mut Entity<Relic>) {
        let chest = Spawn::new(me.body().pos, Look { name: "chest".into() });
        zone.spawn(chest.private(Purse { coins: 32 }));
    }

    fn migrate(&self, _: &mut OldSave<'_>) -> Result<(), LoadError> {
        panic!("nothing is older than the relic")
    }

    fn tally(&self, entity: &Entity<Relic>, totals: &mut Totals) {
        totals.add("coins", entity.private().coins.into());
    }

    fn tally_mail(&self, Post::Coins(coins): &Post, totals: &mut Totals) {
        totals.add("coins", (*coins).into());
    }
}
