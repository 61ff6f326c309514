//! An entity of any game.

use std::any::Any;

use zoneweave::{Body, Entity, EntityId, Game, Name, Return, Tick, Vec3, Visit};
use zoneweave_engine::{EnterRequest, EntityExt, Lineage};

/// Each method is the one of the same name on [`Entity`] or [`EntityExt`].
pub trait AnyEntity: Any + Send {
    fn id(&self) -> EntityId;
    fn name(&self) -> Option<&Name>;
    fn next_due(&self) -> Option<Tick>;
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
    fn prepare_to_enter(&mut self, visit: Visit, pos: Vec3);
    fn prepare_to_return(&mut self) -> Option<Return>;
}

impl<G: Game> AnyEntity for Entity<G> {
    fn id(&self) -> EntityId {
        Entity::id(self)
    }

    fn name(&self) -> Option<&Name> {
        Entity::name(self)
    }

    fn next_due(&self) -> Option<Tick> {
        EntityExt::next_due(self)
    }

    fn body(&self) -> &Body {
        Entity::body(self)
    }

    fn body_mut(&mut self) -> &mut Body {
        Entity::body_mut(self)
    }

    fn is_durable(&self) -> bool {
        EntityExt::is_durable(self)
    }

    fn lineage(&self) -> Option<Lineage> {
        EntityExt::lineage(self)
    }

    fn founder(&self) -> EntityId {
        EntityExt::founder(self)
    }

    fn stepped(&self) -> Tick {
        EntityExt::stepped(self)
    }

    fn ran_until(&mut self, tick: Tick) {
        EntityExt::ran_until(self, tick);
    }

    fn save(&self) -> Vec<u8> {
        EntityExt::save(self)
    }

    fn visit(&self) -> Option<Visit> {
        Entity::visit(self)
    }

    fn enter_request(&self) -> Option<&EnterRequest> {
        EntityExt::enter_request(self)
    }

    fn prepare_to_enter(&mut self, visit: Visit, pos: Vec3) {
        EntityExt::prepare_to_enter(self, visit, pos);
    }

    fn prepare_to_return(&mut self) -> Option<Return> {
        EntityExt::prepare_to_return(self)
    }
}
