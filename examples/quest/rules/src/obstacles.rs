//! The town's buildings, and the trees and rocks of the open world.
//!
//! None of them is an entity, and none is sent. The server and each client work them out from the
//! position alone, so a client predicts a collision, and a map of any size takes no memory. Ground
//! that exists keeps its obstacles when the world grows.

use zoneweave::{Rect, Rng, Vec3};

use crate::Quest;
use crate::state::*;

/// Of a hero or a monster.
const BODY_RADIUS_MM: i32 = 350;
/// A cell has at most one tree or rock, so far inside that no body outside the cell touches it.
const CELL_MM: i32 = 6000;
const CELL_MARGIN_MM: i32 = 1500;
/// The woods are equally thick throughout a square of this side.
const WOOD_MM: i32 = 36_000;
const TOWN_RADIUS_MM: i32 = 26_000;
/// Two roads cross in town.
const ROADSIDE_MM: i32 = 4500;
const LAKESIDE_MM: i32 = 5000;
/// Each zone has a clearing around its wolf and its chest.
const CLEARING_FROM_CORNER: Vec3 = Vec3::new(4000, 17_000, 0);
const CLEARING_RADIUS_MM: i32 = 15_000;
const WIDEST_LOOKUP_MM: i32 = 256_000;

/// The form, the millimetres east and north of the town's middle, and the radius.
const TOWN: [(Form, i32, i32, i32); 18] = [
    (Form::Cottage, 11_500, 13_000, 3300),
    (Form::Cottage, 19_000, 6500, 3300),
    (Form::Cottage, 17_000, -10_000, 3300),
    (Form::Cottage, 8000, -16_500, 3300),
    (Form::Cottage, -8000, -16_500, 3300),
    (Form::Cottage, -16_500, -9000, 3300),
    (Form::Cottage, -18_000, 7000, 3300),
    (Form::Windmill, 18_500, -21_000, 2800),
    (Form::Fountain, 7800, 4500, 2000),
    (Form::Stall, -8000, -6000, 1500),
    (Form::Stall, 6500, -8500, 1500),
    (Form::Oak, -16_500, -18_000, 450),
    (Form::Oak, 20_000, 16_000, 450),
    (Form::Oak, -12_500, 3800, 450),
    (Form::Lamp, -3000, -11_000, 100),
    (Form::Lamp, 3000, 11_000, 100),
    (Form::Lamp, 11_500, -2500, 100),
    (Form::Lamp, -8500, 7000, 100),
];

/// Covers the town's layout. The rest of the map follows from the code alone.
pub fn hash() -> u64 {
    let words = TOWN
        .map(|(form, east, north, radius)| [form as i32, east, north, radius].map(|n| n as u64));
    Rng::of(words.as_flattened()).bits()
}

/// The nearest spot at which a body is clear of obstacles. So one that runs into them slides along.
pub fn push_out(quest: &Quest, pos: Vec3) -> Vec3 {
    let Some(obstacle) = touched(quest, pos, 0) else { return pos };
    let away = (pos - obstacle.pos).flat().with_length(obstacle.radius_mm + BODY_RADIUS_MM);
    Vec3 { z: pos.z, ..obstacle.pos + away }
}

/// The obstacle from which a body is no further than `gap_mm`.
pub fn touched(quest: &Quest, pos: Vec3, gap_mm: i32) -> Option<Obstacle> {
    let mut near = in_town(quest).chain(in_cell(quest, cell(pos.x), cell(pos.y)));
    near.find(|it| it.pos.within(it.radius_mm + BODY_RADIUS_MM + gap_mm, pos.flat()))
}

/// The obstacles whose middles are in an area, of which at most 256 m a side are searched.
pub fn inside(quest: &Quest, area: Rect) -> Vec<Obstacle> {
    let bounds = quest.world.layout().bounds();
    let (min, max) = (bounds.clamp(area.min), bounds.clamp(area.max));
    let cells = |min: i32, max: i32| cell(min)..=cell(max.min(min + WIDEST_LOOKUP_MM));
    let wild = cells(min.x, max.x)
        .flat_map(|x| cells(min.y, max.y).filter_map(move |y| in_cell(quest, x, y)));
    in_town(quest).chain(wild).filter(|it| area.contains(it.pos)).collect()
}

fn cell(mm: i32) -> i32 {
    mm.div_euclid(CELL_MM)
}

fn in_town(quest: &Quest) -> impl Iterator<Item = Obstacle> {
    let middle = quest.town.center();
    let buildings = if quest.place == Some(Place::World) { &TOWN[..] } else { &[] };
    buildings.iter().map(move |&(form, east, north, radius_mm)| Obstacle {
        form,
        pos: middle + Vec3::new(east, north, 0),
        radius_mm,
    })
}

fn in_cell(quest: &Quest, x: i32, y: i32) -> Option<Obstacle> {
    let mut rng = Rng::of(&[x as u64, y as u64]);
    let min = Vec3::new(x * CELL_MM, y * CELL_MM, 0);
    let area = Rect { min, max: min + Vec3::new(CELL_MM, CELL_MM, 0) };
    let pos = rng.inside(area.grown(-CELL_MARGIN_MM));
    let mut wood = Rng::of(&[(pos.x / WOOD_MM) as u64, (pos.y / WOOD_MM) as u64, 0]);
    if !rng.chance(2 + wood.below(7), 10) || !is_wild(quest, pos) {
        return None;
    }
    let (form, radius_mm) = match rng.below(8) {
        0 => (Form::Rock, rng.between(600, 1100)),
        roll if roll <= wood.below(8) => (Form::Pine, 400),
        _ => (Form::Oak, 450),
    };
    Some(Obstacle { form, pos, radius_mm })
}

fn is_wild(quest: &Quest, pos: Vec3) -> bool {
    let (layout, from_town) = (quest.world.layout(), pos - quest.town.center());
    let clearing = || layout.rect(layout.zone_at(pos)).max - CLEARING_FROM_CORNER;
    quest.place == Some(Place::World)
        && layout.bounds().contains(pos)
        && from_town.length() > TOWN_RADIUS_MM
        && from_town.x.abs().min(from_town.y.abs()) > ROADSIDE_MM
        && !pos.within(CLEARING_RADIUS_MM, clearing())
        && !quest.lake.as_ref().is_some_and(|lake| lake.water.grown(LAKESIDE_MM).contains(pos))
}
