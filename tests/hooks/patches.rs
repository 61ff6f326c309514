//! Saves survive patches, and a rollback keeps them or refuses them clearly.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use zoneweave::{
    Body, Clock, Entity, EntityId, Game, LoadError, Login, OldSave, Part, PlayerId, Spawn, State,
    Tick, Vec3, WorldInfo, Zone,
};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::Cluster;

use super::puppet::{EAST, WEST, dial, player, rest, secs, two_zones};

/// The saved types of one release.
trait Bag: State {
    type Gift: State;
    fn gift(worth: u32) -> Self::Gift;
    fn take(&mut self, gift: Self::Gift);
    fn migrate(_: &mut OldSave<'_>) -> Result<(), LoadError> {
        Ok(())
    }
}

#[derive(State, Clone, Debug, PartialEq)]
struct Gold {
    gold: u32,
}

impl Bag for Gold {
    type Gift = u32;

    fn gift(worth: u32) -> u32 {
        worth
    }

    fn take(&mut self, gift: u32) {
        self.gold += gift;
    }
}

/// Adds a field.
#[derive(State, Clone, Debug, PartialEq)]
struct Counted {
    #[state(default = 100)]
    gifts: u32,
    gold: u32,
}

impl Bag for Counted {
    type Gift = u32;

    fn gift(worth: u32) -> u32 {
        worth
    }

    fn take(&mut self, gift: u32) {
        (self.gold, self.gifts) = (self.gold + gift, self.gifts + 1);
    }
}

/// Removes that field again, and says so.
#[derive(State, Clone, Debug, PartialEq)]
#[state(removed = "gifts")]
struct Uncounted {
    gold: u32,
}

impl Bag for Uncounted {
    type Gift = u32;

    fn gift(worth: u32) -> u32 {
        worth
    }

    fn take(&mut self, gift: u32) {
        self.gold += gift;
    }
}

/// Changes the shape and the meaning of both state and mail.
#[derive(State, Clone, Debug, PartialEq)]
struct Silver {
    silver: u32,
}

/// An entity with this much gold fails to migrate.
const CURSED: u32 = 666;

impl Bag for Silver {
    type Gift = Silver;

    fn gift(worth: u32) -> Silver {
        Silver { silver: worth * 10 }
    }

    fn take(&mut self, gift: Silver) {
        self.silver += gift.silver;
    }

    fn migrate(save: &mut OldSave<'_>) -> Result<(), LoadError> {
        if save.read(Part::Hidden)? == Some(Gold { gold: CURSED }) {
            return Err("it is cursed".into());
        }
        save.convert(Part::Hidden, |old: Gold| Silver::gift(old.gold))?;
        save.convert(Part::Mail, Silver::gift)
    }
}

#[derive(State, Clone, Debug, PartialEq)]
enum Give {
    To(EntityId, u32),
    Later(u32),
    ByCall(u32),
}

struct Build<B, const VERSION: u32>(PhantomData<B>);
type First = Build<Gold, 1>;

impl<B: Bag, const VERSION: u32> Game for Build<B, VERSION> {
    const NAME: &'static str = "patched";
    const SAVE_VERSION: u32 = VERSION;
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = B;
    type Command = Give;
    type Reply = ();
    type Mail = B::Gift;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Build(PhantomData))
    }

    fn create(&self, login: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(if login.player.0 == 2 { 400_000 } else { 0 }, 0, 0), ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, give: Give) {
        match give {
            Give::To(to, worth) => zone.send(to, B::gift(worth)).unwrap(),
            Give::Later(worth) => zone.set_timer(me, Clock::Game, 8000, B::gift(worth)).unwrap(),
            Give::ByCall(worth) => zone.call(B::gift(worth)).unwrap(),
        }
    }

    fn mail(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, gift: B::Gift) {
        me.hidden_mut().take(gift);
    }

    fn migrate(&self, save: &mut OldSave<'_>) -> Result<(), LoadError> {
        B::migrate(save)
    }
}

/// What the store has for each player, in order.
fn bags<G: Game>(cluster: &mut Cluster<G>) -> Vec<G::Hidden> {
    let mut bags = BTreeMap::new();
    let audit = cluster.audit_with(|entity| _ = bags.insert(entity.id(), entity.hidden().clone()));
    assert!(audit.is_clean(), "{audit:?}");
    bags.into_values().collect()
}

/// Players 1 and 2 are in the world, one in each zone, and 3 is offline. Each has had one gift.
fn played<G: Game<Command = Give>>(mut cluster: Cluster<G>, gifts: [u32; 3]) -> Cluster<G> {
    let clients = [1, 2, 3].map(|number| cluster.join(number, ""));
    cluster.run(secs(1));
    for (number, worth) in (1..).zip(gifts) {
        cluster.command(clients[0], &Give::To(player(number), worth));
    }
    cluster.run(secs(1));
    rest(&mut cluster, clients[2]);
    cluster
}

fn first(gifts: [u32; 3]) -> Cluster<First> {
    played(Cluster::new(two_zones()), gifts)
}

fn refusal<New: Game>(cluster: &mut Cluster<impl Game>) -> String {
    cluster.upgrade::<New>().err().expect("a refusal").to_string()
}

#[test]
fn migrate_reaches_live_entities_offline_players_timers_calls_and_mail_in_flight() {
    let mut old = first([1, 2, 4]);
    let (live, resting) = (old.clients()[0], old.join(3, ""));
    old.command(resting, &Give::Later(8));
    rest(&mut old, resting);
    old.isolate_zone(EAST, secs(600));
    for give in [Give::Later(16), Give::ByCall(32), Give::To(player(2), 64)] {
        old.command(live, &give);
    }
    old.nodes().into_iter().for_each(|node| old.kill(node));
    assert_eq!(bags(&mut old), [1, 2, 4].map(|gold| Gold { gold }));

    let mut new = old.upgrade::<Build<Silver, 2>>().unwrap();
    new.serve_with(|_, request| (secs(0), Some(request)));
    new.run(secs(2));
    [1, 2, 3].into_iter().for_each(|number| _ = new.join(number, ""));
    new.run(secs(12));
    let expected = [1 + 16 + 32, 2 + 64, 4 + 8].map(Silver::gift);
    assert_eq!(bags(&mut new), expected);
    assert_eq!(bags(&mut new.upgrade::<Build<Silver, 2>>().unwrap()), expected, "it ran twice");
}

#[test]
fn a_save_that_does_not_migrate_is_refused_and_kept() {
    let why = refusal::<Build<Silver, 2>>(&mut first([CURSED, 0, 0]));
    assert!(why.ends_with("it does not migrate from save version 1: it is cursed"), "{why}");

    let mut new = first([1, 2, CURSED]).upgrade::<Build<Silver, 2>>().unwrap();
    let client = dial(&mut new, 3, "");
    new.run(secs(1));
    assert_eq!(new.client(client).status(), Status::Disconnected(DisconnectReason::Quarantined));
    let mut found = Vec::new();
    let mut reader = Cluster::<First>::reopen(two_zones().nodes(0), new.copy_store());
    reader.audit_with(|entity| {
        found.extend((entity.id() == player(3)).then(|| entity.hidden().gold))
    });
    assert_eq!((new.audit().report().unreadable, found), (1, vec![CURSED]));
}

#[test]
fn a_field_is_dropped_only_if_the_game_lists_it_as_removed() {
    let mut old = played(Cluster::<Build<Counted, 1>>::new(two_zones()), [1, 2, 4]);
    assert!(refusal::<First>(&mut old).ends_with("raise SAVE_VERSION"));
    // The second converts from a type that lacks the field.
    for why in [refusal::<Build<Gold, 2>>(&mut old), refusal::<Build<Silver, 2>>(&mut old)] {
        assert!(why.contains("\"gifts\": this build has no such field"), "{why}");
    }
    let mut new = old.upgrade::<Build<Uncounted, 2>>().unwrap();
    assert_eq!(bags(&mut new), [1, 2, 4].map(|gold| Uncounted { gold }));
}

#[test]
fn an_offline_player_with_a_field_that_would_be_lost_is_kept_and_the_field_is_named() {
    let mut old = Cluster::<Build<Counted, 1>>::new(two_zones());
    let client = old.join(1, "");
    old.command(client, &Give::To(player(1), 4));
    rest(&mut old, client);

    let mut hasty = old.upgrade::<Build<Gold, 2>>().unwrap();
    let client = dial(&mut hasty, 1, "");
    let call = hasty.backend_command(PlayerId(1), "a", &Give::Later(1));
    hasty.run(secs(1));
    assert_eq!(hasty.client(client).status(), Status::Disconnected(DisconnectReason::Quarantined));
    let why = hasty.backend_reply(call).unwrap().unwrap_err().to_string();
    assert!(why.contains("\"hidden\": \"gifts\": this build has no such field"), "{why}");

    let mut fixed = hasty.upgrade::<Build<Counted, 2>>().unwrap();
    assert_eq!(bags(&mut fixed), [Counted { gifts: 101, gold: 4 }]);
}

#[test]
fn a_field_that_is_swapped_for_another_is_not_dropped_unasked() {
    let mut old = played(Cluster::<Build<Gold, 2>>::new(two_zones()), [1, 2, 4]);
    let why = refusal::<Build<Silver, 2>>(&mut old);
    assert!(why.contains("\"gold\": this build has no such field"), "{why}");
}

fn add_a_field_and_roll_back<const VERSION: u32>(reason: &str) {
    let mut new = played(first([1, 2, 4]).upgrade::<Build<Counted, VERSION>>().unwrap(), [8; 3]);
    let expected = [9, 10, 12].map(|gold| Counted { gifts: 101, gold });
    assert_eq!(refusal::<First>(&mut new), format!("zone 0,0 cannot read \"head\": {reason}"));

    // An operator rolls back all the same, and players try to log in.
    let mut old = Cluster::<First>::reopen(two_zones(), new.copy_store());
    let clients = [1, 3].map(|number| dial(&mut old, number, ""));
    old.run(secs(15));
    assert!(old.count(Count::ZoneUnreadable) >= 2);
    assert!(clients.iter().all(|client| old.client(*client).me().is_none()));
    for request in [WEST, EAST].map(|zone| [Request::Load(zone), Request::ScanCold(zone)]).concat()
    {
        assert_eq!(old.ask_store(request.clone()), new.ask_store(request));
    }

    let mut again = old.upgrade::<Build<Counted, VERSION>>().unwrap();
    again.run(secs(2));
    [1, 2, 3].into_iter().for_each(|number| _ = again.join(number, ""));
    assert_eq!(bags(&mut again), expected);
}

#[test]
fn a_rollback_past_an_added_field_is_refused_and_going_forward_finds_it_all() {
    add_a_field_and_roll_back::<1>(
        "a build that saves more than this one wrote it; \
         if that was removed on purpose, raise SAVE_VERSION",
    );
    add_a_field_and_roll_back::<2>("it has save version 2, and this build reads up to 1");
}

#[test]
fn another_game_is_refused() {
    let why = refusal::<super::puppet::Puppet>(&mut Cluster::<First>::new(two_zones()));
    assert_eq!(why, "the world is of \"patched\", not \"puppet\"");
}
