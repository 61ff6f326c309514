//! The room for entries, and that a copy of a world follows the hooks of a live game and reports nothing.

use std::sync::Arc;

use zoneweave::codec::{self, BitReader, BitWriter, Schema};
use zoneweave::{
    Body, Entity, EntityId, Erasure, Game, LimitError, LoadError, LogLevel, Login, PlayerId, Site,
    Spawn, State, Tick, WorldInfo, Zone,
};
use zoneweave_engine::{Delivery, Letter, SiteHook, TickLog, World};

use crate::sandbox::{HOME, setting};

/// Every hook adds a coin and records that. Its types do not nest, so only the ledger can undo a hook.
struct Mint;

const ANN: PlayerId = PlayerId(1);

fn mint(zone: &mut Zone<'_, Mint>, me: &mut Entity<Mint>) {
    *me.hidden_mut() += 1;
    zone.record(*me.hidden());
    zone.count("coins", 1);
    zone.log(LogLevel::Info, "minted");
}

impl Game for Mint {
    const NAME: &'static str = "mint";
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = u64;
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Mint)
    }

    fn loaded(&self, site: &mut Site<'_, Self>) {
        let monster = site.spawn(Spawn::new(HOME, ()).transient());
        site.send(monster, ()).unwrap();
        site.record(0u64);
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(HOME, ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: ()) {
        mint(zone, me);
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, _: ()) {
        mint(zone, me);
    }

    fn undeliverable(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, _: ()) {
        mint(zone, me);
    }

    fn logged_in(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, login: &Login) {
        if login.claim("plan") == Some("paid") {
            mint(zone, me);
        }
    }

    fn erasing(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) -> Erasure {
        mint(zone, me);
        Erasure::Done
    }

    fn erased(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        mint(zone, me);
    }
}

struct Pair {
    world: World<Mint>,
    copy: World<Mint>,
}

impl Pair {
    /// Ann has logged in, with no room for entries.
    fn new() -> Pair {
        let [world, copy] = [(); 2].map(|()| World::new(Arc::new(Mint), setting(), Tick(100)));
        let mut pair = Pair { world, copy };
        pair.world.set_op_logging(true);
        pair.world.keep_telemetry();
        pair.tick(0, |world| {
            let login = Login::new(ANN, "", "").with_claim("plan", "paid");
            let ann = world.create(&login);
            world.admit(ann, true, 0);
            assert!(world.logged_in(&login));
        });
        pair
    }

    fn tick(&mut self, room_bytes: usize, during: impl FnOnce(&mut World<Mint>)) {
        let Pair { world, copy } = self;
        world.begin(world.tick() + 1, 10);
        world.limit_entries(room_bytes);
        world.deliver_queue();
        during(world);
        world.finish();
        let (base, mut out) = (TickLog::default(), BitWriter::default());
        world.take_tick_log().write(&base, &mut out);
        copy.apply(&TickLog::read(&base, &mut BitReader::new(out.bytes())).unwrap()).unwrap();
        assert_eq!(copy.hash(), world.hash());
        assert!(copy.take_entries().is_empty() && copy.take_telemetry().is_empty());
    }

    /// Ann's coins, the entries and the counts.
    fn figures(&mut self) -> [u64; 3] {
        let coins = *self.world.entity(ANN.into()).unwrap().hidden();
        let (entries, telemetry) = (self.world.take_entries(), self.world.take_telemetry());
        [coins, entries.len() as u64, telemetry.samples.len() as u64]
    }
}

fn letter() -> Letter<()> {
    Letter { to: ANN.into(), from: ANN.into(), mail: (), delivery: Delivery::Sent }
}

#[test]
fn a_hook_that_began_with_no_room_for_its_entry_is_undone() {
    let mut pair = Pair::new();
    pair.tick(1, |world| {
        assert_eq!(world.command(ANN.into(), ()), Some(Ok(())));
        assert_eq!(world.command(ANN.into(), ()), Some(Err(LimitError::TooMuchMail)));
    });
    assert_eq!(pair.figures(), [2; 3]);
}

#[test]
fn a_letter_that_meets_a_full_ledger_comes_back_and_is_taken() {
    let mut pair = Pair::new();
    pair.tick(0, |world| assert_eq!(world.deliver(letter()), None));
    assert_eq!(pair.world.effects().undone, [(ANN.into(), LimitError::TooMuchMail)]);
    pair.tick(0, |_| {});
    assert_eq!(pair.figures(), [2; 3]);
}

#[test]
fn a_full_ledger_holds_up_neither_a_site_nor_an_erasure_after_which_no_hook_runs() {
    let mut pair = Pair::new();
    pair.tick(0, |world| world.run_site_hook(&SiteHook::Loaded, &[]));
    pair.tick(0, |world| {
        assert_eq!(world.erasing(ANN.into()), Some(Erasure::Done));
        assert!(world.erased(ANN.into()));
        assert_eq!(world.deliver(letter()), Some(letter()));
    });
    assert_eq!(pair.figures(), [3, 5, 4]);
}

#[test]
fn a_lost_monster_is_replaced_with_its_mail_and_nothing_else_is_repeated() {
    let mut lost = Vec::new();
    Pair::new().tick(0, |world| {
        world.run_site_hook(&SiteHook::Loaded, &[]);
        lost.extend(world.entities().map(Entity::id).filter(|id| id.player().is_none()));
    });
    let mut pair = Pair::new();
    for _ in 0..2 {
        pair.tick(0, |world| world.run_site_hook(&SiteHook::ReplaceLost(lost.clone()), &[]));
        let monsters = pair.world.entities().filter(|entity| entity.id().player().is_none());
        assert_eq!(Vec::from_iter(monsters.map(|monster| *monster.hidden())), [1]);
    }
    assert_eq!(pair.figures(), [1, 2, 2]);
}

#[test]
fn a_login_is_sent_and_saved_as_it_was_before_it_had_claims() {
    #[derive(State, Clone, Debug, PartialEq)]
    struct Released {
        player: PlayerId,
        name: String,
        data: String,
    }
    fn forms<T: State>(value: &T) -> (u64, Vec<u8>, Vec<u8>) {
        let mut schema = Schema::default();
        T::describe(&mut schema);
        (schema.fingerprint(), codec::to_wire(value), codec::to_save(value))
    }
    assert_eq!(
        forms(&Login::new(ANN, "Ann", "elf").with_claim("email", "ann@example.com")),
        forms(&Released { player: ANN, name: "Ann".into(), data: "elf".into() })
    );
}
