//! What is in each place: the open world, houses, the dungeon and skirmishes.
//!
//! A house and the dungeon are persistent instances. They rest when they are empty, and what is durable
//! in them is there again at the next visit.

use zoneweave::{Instance, LoadError, PlayerId, Site, Vec3, WorldInfo, ZoneId};

use crate::state::*;
use crate::{Entity, Quest, Zone, dragon, ferry, gate, items, monsters, player};

const HOUSE: u32 = 1;
const DUNGEON: u32 = 2;
const SKIRMISH: u32 = 3;

/// Goes straight there, from the world or from another instance.
pub fn travel(me: &mut Entity, place: Place) -> Reply {
    match place {
        Place::World => me.leave_instance(),
        Place::House(owner) if may_visit(me, owner) => me.switch_instance(house(owner))?,
        Place::House(_) => return Err(Refusal::Forbidden),
        Place::Dungeon => me.switch_instance(dungeon())?,
    }
    DONE
}

fn may_visit(me: &Entity, owner: PlayerId) -> bool {
    let friend = me.private().friends.get(&owner);
    owner == player(me) || friend.is_some_and(|friend| friend.presence != Presence::Unknown)
}

fn house(owner: PlayerId) -> Instance {
    let mut recipe = Instance::new(format!("house/{owner}"), 8);
    (recipe.kind, recipe.size_m, recipe.is_persistent) = (HOUSE, 32, true);
    recipe.set_data(&owner);
    recipe
}

fn dungeon() -> Instance {
    let mut recipe = Instance::new("dungeon", 40);
    (recipe.kind, recipe.size_m, recipe.is_persistent) = (DUNGEON, 64, true);
    recipe
}

pub fn skirmish(name: String, heroes: u32) -> Instance {
    let mut recipe = Instance::new(name, heroes);
    (recipe.kind, recipe.size_m) = (SKIRMISH, 64);
    recipe
}

/// Which place a map is for. A skirmish is none that a hero can ask to go to.
pub fn of(world: &WorldInfo) -> Result<Option<Place>, LoadError> {
    Ok(match world.instance_kind() {
        None => Some(Place::World),
        Some(HOUSE) => Some(Place::House(world.instance_data()?)),
        Some(DUNGEON) => Some(Place::Dungeon),
        Some(_) => None,
    })
}

/// A hero enters an instance at its middle.
pub fn populate(place: Option<Place>, site: &mut Site<'_, Quest>) {
    let (corner, middle) = (site.rect().max, site.rect().center());
    let east = |mm| middle + Vec3::new(mm, 0, 0);
    let holding = |name, runes| Bag::of([Item::new(name, runes)]);
    let spawns = match place {
        Some(Place::World) => vec![
            monsters::wolf(corner - Vec3::new(8000, 6000, 0)).private(holding("fang", &["venom"])),
            items::chest(corner - Vec3::new(1000, 28_000, 0))
                .private(holding("ring", &["frost", "luck"])),
        ],
        Some(Place::House(owner)) => {
            let secrets = Secrets { owner: Some(owner), ..Secrets::default() };
            vec![items::chest(east(2000)).hidden(secrets)]
        }
        Some(Place::Dungeon) => {
            vec![monsters::troll(east(20_000)).private(holding("crown", &[]))]
        }
        // These hold nothing, so they can end with the skirmish.
        None => [-15_000, 15_000].map(|mm| monsters::wolf(east(mm)).transient()).into(),
    };
    for spawn in spawns {
        site.spawn(spawn);
    }
}

/// What came with the lake. The town's zone makes it all, as it is the only one that every world has.
pub fn add_lake(lake: &Lake, site: &mut Site<'_, Quest>) {
    if site.zone() != ZoneId::at(0, 0) {
        return;
    }
    let hoard = items::chest(lake.island.middle - Vec3::new(3000, 1500, 0));
    site.spawn(hoard.private(Bag::of([Item::new("gem", &["fire"])])));
    site.spawn(dragon::spawn(lake).private(Bag::of([Item::new("scale", &[])])));
    site.spawn(ferry::spawn(lake));
    site.spawn(gate::spawn(lake));
}

/// Whether `wake_when_near` would end a sleep at once.
pub fn is_anyone_near(zone: &Zone, me: &Entity, radius_mm: i32) -> bool {
    zone.near(me.body().pos, radius_mm).any(|other| other.public.kind == Kind::Hero)
}
