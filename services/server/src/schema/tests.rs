use std::marker::PhantomData;

use zoneweave::{Body, LoadError, Login, Spawn, State, Tick, Vec3, WorldInfo};

use super::*;

/// A game of these types, with a client version, an oldest one and a save version. Its map's hash is the
/// length of the setting `map`.
struct Build<
    Private,
    Command,
    Hidden,
    const VERSION: u32 = 1,
    const OLDEST: u32 = 1,
    const SAVES: u32 = 1,
>(u64, PhantomData<(Private, Command, Hidden)>);

impl<P: State, C: State, H: State, const VERSION: u32, const OLDEST: u32, const SAVES: u32> Game
    for Build<P, C, H, VERSION, OLDEST, SAVES>
{
    const NAME: &'static str = "checked";
    const CLIENT_VERSION: u32 = VERSION;
    const OLDEST_CLIENT_VERSION: u32 = OLDEST;
    const SAVE_VERSION: u32 = SAVES;
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = P;
    type Hidden = H;
    type Command = C;
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(world: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Build(world.content()?.setting("map").map_or(0, str::len) as u64, PhantomData))
    }

    fn map_hash(&self) -> u64 {
        self.0
    }

    fn accepts_map(&self, other: u64) -> bool {
        other + 1 == self.0
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}
}

macro_rules! states {
    ($($item:item)*) => { $(#[derive(State, Clone, Debug, PartialEq)] $item)* };
}

states! {
    struct Bag { coins: u16, gems: u8 }
    struct Grown { coins: u16, gems: u8, keys: u8 }
    struct Marked { coins: u16, #[state(since = 2)] keys: u8, #[state(name = "gems")] jewels: u8 }
    struct Swapped { gems: u8, coins: u16 }
    struct Wider { coins: u32, gems: u8 }
    struct Shrunk { coins: u16 }
    #[state(removed = "gems")]
    struct Listed { coins: u16 }
    enum Order { Buy, Sell }
    enum Granting { Buy, #[state(backend)] Grant(u32), Sell }
    enum Leading { #[state(since = 2)] Lend, Buy, Sell }
    enum Bare { Buy, Sell, #[state(since = 2)] Lend }
    enum Covered { Buy, Sell, #[state(since = 2, stand_in = Covered::Buy)] Lend }
}

fn release<G: Game>() -> Release {
    Release::parse(describe::<G>().to_string().as_bytes()).unwrap()
}

/// The lines that say what breaks.
fn breaks<New: Game>(old: &Release, content: &Content) -> Vec<String> {
    let findings = check::<New>(old, content).unwrap();
    let text = findings.to_string();
    let lines =
        Vec::from_iter(text.lines().filter_map(|line| Some(line.strip_prefix("breaks: ")?.into())));
    assert_eq!(findings.has_breaks(), !lines.is_empty());
    lines
}

#[track_caller]
fn assert_breaks<Old: Game, New: Game>(expected: &[&str]) {
    let found = breaks::<New>(&release::<Old>(), &Content::new());
    let is_match = found.len() == expected.len()
        && found.iter().zip(expected).all(|(line, part)| line.contains(part));
    assert!(is_match, "{found:#?}");
}

#[test]
fn marked_additions_and_backend_commands_break_nothing() {
    assert_breaks::<Build<Bag, Order, ()>, Build<Bag, Granting, ()>>(&[]);
    assert_breaks::<Build<Bag, Order, ()>, Build<Marked, Bare, (), 2>>(&[]);
}

#[test]
fn each_change_that_refuses_a_released_client_is_named() {
    type Old = Build<(), Bag, ()>;
    assert_breaks::<Old, Build<(), Grown, ()>>(&[
        "`Grown.keys` is new. Mark it `#[state(since = 2)]`",
    ]);
    assert_breaks::<Old, Build<(), Shrunk, (), 2>>(&["`Shrunk.gems` is gone"]);
    assert_breaks::<Old, Build<(), Swapped, ()>>(&["`Swapped` is in another order"]);
    assert_breaks::<Old, Build<(), Wider, ()>>(&["`Wider.coins` was `u16` and is `u32`"]);
    assert_breaks::<Old, Build<(), Marked, (), 2, 2>>(&[
        "Every released client gets `update_required`",
    ]);
    assert_breaks::<Build<(), Marked, (), 2>, Old>(&["CLIENT_VERSION is below 2"]);
}

#[test]
fn a_variant_that_would_end_an_old_clients_session_needs_a_stand_in() {
    assert_breaks::<Build<Order, (), ()>, Build<Bare, (), (), 2>>(&[
        "`Bare::Lend` has no stand-in",
    ]);
    assert_breaks::<Build<Order, (), ()>, Build<Granting, (), ()>>(&[
        "`Granting::Grant` has no stand-in",
    ]);
    assert_breaks::<Build<Order, (), ()>, Build<Covered, (), (), 2>>(&[]);
    let old = release::<Build<Vec<Order>, (), ()>>();
    let findings = check::<Build<Vec<Bare>, (), (), 2>>(&old, &Content::new()).unwrap();
    assert!(!findings.has_breaks() && findings.to_string().contains("gets a list without it"));
}

#[test]
fn each_change_that_refuses_a_save_is_named() {
    type Old = Build<(), (), Bag>;
    assert_breaks::<Old, Build<(), (), Grown>>(&[]);
    assert_breaks::<Old, Build<(), (), Wider>>(&[]);
    assert_breaks::<Old, Build<(), (), Shrunk>>(&["`Shrunk.gems` is gone"]);
    assert_breaks::<Old, Build<(), (), Listed>>(&[
        "`Listed.gems` is removed, so raise SAVE_VERSION",
    ]);
    assert_breaks::<Old, Build<(), (), Listed, 1, 1, 2>>(&[]);
    assert_breaks::<Build<(), (), Wider>, Old>(&["`Bag.coins` was `u32` and is `u16`"]);
    assert_breaks::<Build<(), (), Listed>, Build<(), (), Shrunk>>(&["Keep it listed as `removed`"]);
    assert_breaks::<Build<(), (), Granting>, Build<(), (), Order>>(&["`Order::Grant` is gone"]);
}

#[test]
fn the_content_version_may_not_fall() {
    type Plain = Build<(), (), ()>;
    let mut old = release::<Plain>();
    assert_eq!(old.content_version, 1);
    old.content_version = 2;
    assert!(breaks::<Plain>(&old, &Content::new())[0].contains("CONTENT_VERSION is below 2"));
}

#[test]
fn a_new_first_variant_is_noted() {
    type New = Build<(), Leading, (), 2>;
    let notes = |old: &Release| check::<New>(old, &Content::new()).unwrap().to_string();
    assert!(!notes(&release::<New>()).contains("The zero"));
    let old = describe::<Build<(), Order, ()>>().to_string().replace("\"Order\"", "\"Leading\"");
    assert!(notes(&Release::parse(old.as_bytes()).unwrap()).contains("was `Buy` and is `Lend`"));
}

#[test]
fn a_changed_map_must_be_accepted() {
    type Plain = Build<(), (), ()>;
    let content = |map| Content::new().with_setting("map", map);
    let shape = Shape { seed: Some(7), ..Shape::default() };
    let mut old = release::<Plain>();
    old.map = Some(load::<Plain>(&shape, &content("a")).unwrap().0);
    let counts = ["a", "ab", "abc"].map(|map| breaks::<Plain>(&old, &content(map)).len());
    assert_eq!(counts, [0, 0, 1]);
}

#[test]
fn files_of_every_format_open_as_people_save_them() {
    for file in [include_str!("fixtures/format-0.json"), include_str!("fixtures/format-1.json")] {
        let saved = format!("\u{feff}\r\n{}", file.replace('\n', "\r\n"));
        let old = Release::parse(saved.as_bytes()).unwrap();
        assert_eq!(breaks::<Build<Marked, Order, (), 2>>(&old, &Content::new()), [""; 0]);
        assert_eq!(breaks::<Build<Grown, Order, ()>>(&old, &Content::new()).len(), 1);
    }
    let refusal = |file: &[u8]| Release::parse(file).unwrap_err().to_string();
    assert!(refusal(br#"{"format": 2}"#).contains("reads up to 1"));
    assert!(refusal(b"\xff\xfe{\0").contains("UTF-16"));
}
