//! An entity of any game.

use std::any::Any;

use zoneweave::{Body, Entity, EntityId, Game, Return, Tick, Vec3, Visit};
use zoneweave_engine::{EnterRequest, Lineage};

/// Each method is the [`Entity`] method of the same name.
pub trait AnyEntity: Any + Send {
    fn id(&self) -> EntityId;
    fn body(&self) -> &Body;
    fn body_mut(&mut self) -> &mut Body;
    fn is_durable(&self) -> bool;
    fn lineage(&self) -> Option<Lineage>;
    fn founder(&self) -> EntityId;
    fn stepped(&self) -> Tick;
    fn ran_until(&mut self, tick: Tick);
    fn save(&self) -> Vec<u8>;
    fn visit(&self) -> Option<Visit>;
    fn enter_request(&self) -> Option<&EnterRequest>;
    fn go_inside(&mut self, visit: Visit, pos: Vec3);
    fn come_out(&mut self) -> Option<Return>;
}

impl<G: Game> AnyEntity for Entity<G> {
    fn id(&self) -> EntityId {
        Entity::id(self)
    }

    fn body(&self) -> &Body {
        Entity::body(self)
    }

    fn body_mut(&mut self) -> &mut Body {
        Entity::body_mut(self)
    }

    fn is_durable(&self) -> bool {
        Entity::is_durable(self)
    }

    fn lineage(&self) -> Option<Lineage> {
        Entity::lineage(self)
    }

    fn founder(&self) -> EntityId {
        Entity::founder(self)
    }

    fn stepped(&self) -> Tick {
        Entity::stepped(self)
    }

    fn ran_until(&mut self, tick: Tick) {
        Entity::ran_until(self, tick);
    }

    fn save(&self) -> Vec<u8> {
        Entity::save(self)
    }

    fn visit(&self) -> Option<Visit> {
        Entity::visit(self)
    }

    fn enter_request(&self) -> Option<&EnterRequest> {
        Entity::enter_request(self)
    }

    fn go_inside(&mut self, visit: Visit, pos: Vec3) {
        Entity::go_inside(self, visit, pos);
    }

    fn come_out(&mut self) -> Option<Return> {
        Entity::come_out(self)
    }
}
