//! What a client looks up in the map.

use zoneweave::{State, Vec3};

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
