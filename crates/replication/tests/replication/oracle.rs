//! What a view should be, by brute force over the world's own entities. It uses no public world or spatial grid.

use std::collections::BTreeMap;

use zoneweave::{Body, EntityId, State, Tick};
use zoneweave_engine::{StateHistory, World};
use zoneweave_mirror::Mirror;

use crate::rig::RADIUS_MM;
use crate::yard::{Public, Yard};

struct Fact {
    body: Body,
    public: Public,
    predicted: Vec<u8>,
    private: Vec<u8>,
}

/// Every entity at the end of one tick.
pub struct Truth {
    tick: Tick,
    facts: BTreeMap<EntityId, Fact>,
}

pub type CommitResult = Result<(), String>;

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> CommitResult {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Truth {
    pub fn of(world: &World<Yard>) -> Truth {
        let facts = world.entities().map(|entity| {
            let (predicted, private) = (entity.predicted().clone(), entity.private().clone());
            let public = entity.public().clone();
            (entity.id(), Fact { body: *entity.body(), public, predicted, private })
        });
        Truth { tick: world.tick(), facts: facts.collect() }
    }

    fn within(&self, me: EntityId, fact: &Fact, radius_mm: i32) -> bool {
        let offset = fact.body.pos - self.facts[&me].body.pos;
        i64::from(offset.x).pow(2) + i64::from(offset.y).pow(2) <= i64::from(radius_mm).pow(2)
    }

    fn agrees<P: State>(
        &self,
        name: &str,
        history: Option<&StateHistory<P>>,
        want: (Body, &P),
    ) -> CommitResult {
        let version = history.and_then(|history| history.at(self.tick));
        let held = version.map(|version| (version.body_at(self.tick), version.state));
        ensure(held == Some(want), || format!("{name} at {}: {held:?}, not {want:?}", self.tick))
    }

    /// The entity with a net id exists, may be seen, and is exact.
    pub fn check_entity(&self, me: EntityId, mirror: &Mirror<Yard>, net_id: usize) -> CommitResult {
        let (id, history) = mirror.entity(net_id).unwrap();
        let fact = self.facts.get(&id).ok_or_else(|| format!("{id} does not exist"))?;
        ensure(self.within(me, fact, RADIUS_MM + 5000), || format!("{id} is too far"))?;
        self.agrees(&id.to_string(), Some(history), (fact.body, &fact.public))
    }

    pub fn check_none_missing(&self, me: EntityId, mirror: &Mirror<Yard>) -> CommitResult {
        let mut near = self.facts.iter().filter(|(_, fact)| self.within(me, fact, RADIUS_MM));
        near.try_for_each(|(id, _)| {
            ensure(mirror.entities().any(|(_, held, _)| held == *id), || format!("{id} is missing"))
        })
    }

    pub fn check_motion(&self, me: EntityId, mirror: &Mirror<Yard>) -> CommitResult {
        self.agrees("motion", mirror.motion(), (self.facts[&me].body, &self.facts[&me].predicted))
    }

    pub fn check_all(&self, me: EntityId, mirror: &Mirror<Yard>) -> CommitResult {
        let mut net_ids = BTreeMap::new();
        for (net_id, id, _) in mirror.entities() {
            ensure(net_ids.insert(id, net_id).is_none(), || format!("{id} is held twice"))?;
            self.check_entity(me, mirror, net_id)?;
        }
        self.check_none_missing(me, mirror)?;
        self.check_motion(me, mirror)?;
        self.agrees("private", mirror.private(), (Body::default(), &self.facts[&me].private))
    }
}
