//! The game that wrote the fixture with a carrier and a sleeper. Its saved types must never change.

use zoneweave::{Angle, Deck, Entity, Game, LoadError, Login, Site, Spawn, Vec3, WorldInfo, Zone};

pub struct Barge;

pub const STERN: Vec3 = Vec3::new(-2000, 0, 0);

impl Game for Barge {
    const NAME: &'static str = "barge";
    type Input = ();
    type Predicted = ();
    type Public = String;
    type Private = ();
    /// How often it has woken.
    type Hidden = u32;
    type Command = ();
    type Reply = bool;
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Barge, LoadError> {
        Ok(Barge)
    }

    fn populate(&self, site: &mut Site<'_, Barge>) {
        site.spawn(Spawn::new(Vec3::new(100_000, 100_000, 0), "barge".into()));
        site.spawn(Spawn::new(Vec3::new(200_000, 100_000, 0), "crab".into()).wake_when_near(5000));
    }

    /// A login's data is how many metres east the player starts.
    fn create(&self, login: &Login) -> Spawn<Barge> {
        let east_m: i32 = login.data.parse().unwrap_or(100);
        Spawn::new(Vec3::new(east_m * 1000, 96_000, 0), "player".into())
    }

    fn carrier(&self, name: &String) -> Option<Deck> {
        (name == "barge").then(|| Deck::new(3000, Angle(1 << 14)))
    }

    /// Boards the barge.
    fn command(&self, zone: &mut Zone<'_, Barge>, me: &mut Entity<Barge>, _: ()) -> bool {
        let barge = zone.near(me.body().pos, 5000).find(|other| other.deck().is_some());
        barge.is_some_and(|barge| zone.board(me, barge.id, STERN).is_ok())
    }

    fn wake(&self, _: &mut Zone<'_, Barge>, me: &mut Entity<Barge>) {
        *me.hidden_mut() += 1;
    }
}
