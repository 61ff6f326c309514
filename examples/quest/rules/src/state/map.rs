//! What a client looks up in the map.

use zoneweave::{Rect, State, Vec3};

/// Something round that nobody can walk through or jump over.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct Obstacle {
    pub form: Form,
    pub pos: Vec3,
    pub radius_mm: i32,
}

/// What an obstacle is drawn as.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Oak,
    Pine,
    Rock,
    Cottage,
    Windmill,
    Fountain,
    Stall,
    Lamp,
}

/// Nobody swims. The ferry is the only way to the island.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Lake {
    pub water: Disc,
    pub island: Disc,
    /// The rock on the island where the dragon sleeps.
    pub crag: Disc,
    /// The town's, and then the island's.
    pub piers: Vec<Rect>,
}

/// A round piece of the map.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct Disc {
    pub middle: Vec3,
    pub radius_mm: i32,
}
