//! A game with three content versions, transient wolves, accounts and a ledger.

use zoneweave::{
    Body, Entity, EntityId, Erasure, Game, Instance, LoadError, LogLevel, Login, Name, Site, Spawn,
    State, Tick, Totals, Vec3, WorldInfo, Zone,
};

pub struct Realm<const CONTENT: u32>;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Deed {
    Despawn,
    /// Despawns, and leaves a ruin with half of the coins.
    Crumble,
    MoveTo(i32),
    EnterHouse,
    LeaveHouse,
    Quit(String),
    /// Takes a coin, and reports it in every way, with an entry of so many more bytes.
    Mint(u32),
    Shout(u32),
    Resign,
    Resigned,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Booking {
    Minted(u32, String),
    Sunk(u32),
}

fn place<const CONTENT: u32>(site: &mut Site<'_, Realm<CONTENT>>, kind: &str, coins: u32) {
    site.spawn(Spawn::new(site.rect().center(), kind.into()).private(coins));
    site.record(Booking::Minted(coins, String::new()));
}

/// Wolves share a position, and a boar has a random one.
fn spawn_beasts<const CONTENT: u32>(site: &mut Site<'_, Realm<CONTENT>>) {
    let (center, offset) = (site.rect().center(), (site.rng().bits() % 9000) as i32);
    for (kind, x) in [("wolf", 0), ("wolf", 0), ("boar", 1000 + offset)] {
        site.spawn(Spawn::new(center + Vec3::new(x, 0, 0), kind.into()).transient());
    }
}

fn spawn_bat<const CONTENT: u32>(site: &mut Site<'_, Realm<CONTENT>>) {
    site.spawn(Spawn::new(site.rect().center() + Vec3::new(0, 500, 0), "bat".into()).transient());
}

impl<const CONTENT: u32> Game for Realm<CONTENT> {
    const NAME: &'static str = "realm";
    const CONTENT_VERSION: u32 = CONTENT;
    const NAMED_KINDS: &'static [&'static str] = &["guild"];
    type Input = ();
    type Predicted = ();
    type Public = String;
    /// Coins.
    type Private = u32;
    /// The hooks of a player's account that have run.
    type Hidden = Vec<String>;
    type Command = Deed;
    type Reply = ();
    type Mail = Deed;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Realm)
    }

    fn populate(&self, site: &mut Site<'_, Self>) {
        place(site, "camp", 100);
    }

    /// Version 2 ruins the camp and adds a chest. Version 3 adds a shrine to each ruin, and bats.
    fn patch(&self, site: &mut Site<'_, Self>, version: u32) {
        assert!(version <= 3, "there is no such patch");
        for entity in site.entities() {
            match (version, entity.public().as_str()) {
                (2, "camp") => site.send(entity.id(), Deed::Crumble).unwrap(),
                (3, "ruin") => place(site, "shrine", 1),
                _ => {}
            }
        }
        if version == 2 {
            let coins = 1000 + (site.rng().bits() % 1000) as u32;
            place(site, "chest", coins);
        } else {
            spawn_bat(site);
        }
    }

    fn loaded(&self, site: &mut Site<'_, Self>) {
        spawn_beasts(site);
        if site.entities().any(|entity| entity.public() == "shrine") {
            spawn_bat(site);
        }
    }

    fn admit(&self, login: &Login, me: Option<&Entity<Self>>) -> Result<(), String> {
        match (login.claim("plan"), me) {
            (Some("lapsed"), Some(me)) => Err(format!("Renew, {}", me.public())),
            (Some("lapsed"), None) => Err("é".repeat(300)),
            _ => Ok(()),
        }
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(1000, 1000, 0), String::new())
    }

    fn create_named(&self, _: &Name) -> Option<Spawn<Self>> {
        Some(Spawn::named("guild".into()))
    }

    fn logged_in(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, login: &Login) {
        me.public_mut().clone_from(&login.name);
        me.hidden_mut().push("logged_in".into());
    }

    fn disconnected(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        me.hidden_mut().push("disconnected".into());
    }

    fn erasing(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) -> Erasure {
        match me.hidden().last().map(String::as_str) {
            Some("resigned") => return Erasure::Done,
            Some("resigning") => {}
            _ => {
                zone.post(Name::new("guild", "a"), Deed::Resign);
                me.hidden_mut().push("resigning".into());
            }
        }
        Erasure::Wait
    }

    fn erased(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        zone.record(Booking::Sunk(*me.private()));
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, deed: Deed) {
        self.mail(zone, me, me.id(), deed);
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, from: EntityId, deed: Deed) {
        match deed {
            Deed::Despawn => me.despawn(),
            Deed::Crumble => {
                zone.spawn(Spawn::new(me.body().pos, "ruin".into()).private(me.private() / 2));
                zone.record(Booking::Sunk(me.private() / 2));
                me.despawn();
            }
            Deed::MoveTo(x) => me.body_mut().teleport(Vec3::new(x, 1000, 0)),
            Deed::EnterHouse => {
                let mut house = Instance::new("house", 2);
                house.is_persistent = true;
                me.enter_instance(house).unwrap();
            }
            Deed::LeaveHouse => me.leave_instance(),
            Deed::Quit(reason) => zone.end_session(reason),
            Deed::Mint(bytes) => {
                *me.private_mut() += 1;
                zone.count("mints", 1);
                zone.observe("purse", (*me.private()).into());
                zone.log(LogLevel::Info, format_args!("{} mints", me.public()));
                zone.record(Booking::Minted(1, "x".repeat(bytes as usize)));
            }
            Deed::Shout(lines) => {
                (0..lines).for_each(|_| zone.log(LogLevel::Debug, "é".repeat(600)));
                zone.log(LogLevel::Error, "hoarse");
            }
            Deed::Resign => zone.post(from, Deed::Resigned),
            Deed::Resigned => me.hidden_mut().push("resigned".into()),
        }
    }

    fn tally(&self, entity: &Entity<Self>, totals: &mut Totals) {
        totals.add("coins", (*entity.private()).into());
    }
}
