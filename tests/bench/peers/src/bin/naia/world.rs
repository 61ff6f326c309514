//! The entity store that naia asks its user for, at its cheapest: a vector, with one component to
//! an entity. What serves only client authority is left out.

use naia_shared::{
    ComponentFieldUpdate, ComponentKind, ComponentKinds, ComponentUpdate,
    EntityAndGlobalEntityConverter, GlobalWorldManagerType, LocalEntityAndGlobalEntityConverter,
    ReplicaDynMutWrapper, ReplicaDynRefWrapper, ReplicaMutTrait, ReplicaMutWrapper,
    ReplicaRefTrait, ReplicaRefWrapper, Replicate, ReplicatedComponent, SerdeErr, WorldMutType,
    WorldRefType,
};

/// Counts up from zero, and is never reused.
pub type Entity = usize;

struct Slot {
    alive: bool,
    component: Option<Box<dyn Replicate>>,
}

#[derive(Default)]
pub struct World(Vec<Slot>);

impl World {
    /// How many entities there have ever been.
    pub fn spawned(&self) -> usize {
        self.0.len()
    }

    pub fn get<R: Replicate>(&self, entity: Entity) -> Option<&R> {
        self.0[entity].component.as_ref()?.to_any().downcast_ref()
    }

    pub fn get_mut<R: Replicate>(&mut self, entity: Entity) -> Option<&mut R> {
        self.0[entity].component.as_mut()?.to_any_mut().downcast_mut()
    }
}

/// A reference in the form that naia's wrappers take.
struct Borrowed<T>(T);

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&mut R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaMutTrait<R> for Borrowed<&mut R> {
    fn to_mut(&mut self) -> &mut R {
        self.0
    }
}

// The protocol has one kind of component, so the methods that are given a kind ignore it.
impl WorldRefType<Entity> for &mut World {
    fn has_entity(&self, entity: &Entity) -> bool {
        self.0[*entity].alive
    }

    fn entities(&self) -> Vec<Entity> {
        (0..self.spawned()).filter(|entity| self.has_entity(entity)).collect()
    }

    fn has_component<R: ReplicatedComponent>(&self, entity: &Entity) -> bool {
        self.get::<R>(*entity).is_some()
    }

    fn has_component_of_kind(&self, entity: &Entity, _: &ComponentKind) -> bool {
        self.0[*entity].component.is_some()
    }

    fn component<R: ReplicatedComponent>(
        &self,
        entity: &Entity,
    ) -> Option<ReplicaRefWrapper<'_, R>> {
        Some(ReplicaRefWrapper::new(Borrowed(self.get::<R>(*entity)?)))
    }

    fn component_of_kind(
        &self,
        entity: &Entity,
        _: &ComponentKind,
    ) -> Option<ReplicaDynRefWrapper<'_>> {
        Some(ReplicaDynRefWrapper::new(self.0[*entity].component.as_ref()?.dyn_ref()))
    }
}

impl WorldMutType<Entity> for &mut World {
    fn spawn_entity(&mut self) -> Entity {
        self.0.push(Slot { alive: true, component: None });
        self.0.len() - 1
    }

    fn despawn_entity(&mut self, entity: &Entity) {
        self.0[*entity] = Slot { alive: false, component: None };
    }

    fn component_kinds(&mut self, entity: &Entity) -> Vec<ComponentKind> {
        self.0[*entity].component.iter().map(|component| component.kind()).collect()
    }

    fn component_mut<R: ReplicatedComponent>(
        &mut self,
        entity: &Entity,
    ) -> Option<ReplicaMutWrapper<'_, R>> {
        Some(ReplicaMutWrapper::new(Borrowed(self.get_mut::<R>(*entity)?)))
    }

    fn component_mut_of_kind(
        &mut self,
        entity: &Entity,
        _: &ComponentKind,
    ) -> Option<ReplicaDynMutWrapper<'_>> {
        Some(ReplicaDynMutWrapper::new(self.0[*entity].component.as_mut()?.dyn_mut()))
    }

    fn component_apply_update(
        &mut self,
        converter: &dyn LocalEntityAndGlobalEntityConverter,
        entity: &Entity,
        _: &ComponentKind,
        update: ComponentUpdate,
    ) -> Result<(), SerdeErr> {
        self.0[*entity].component.as_mut().ok_or(SerdeErr)?.read_apply_update(converter, update)
    }

    fn component_apply_field_update(
        &mut self,
        converter: &dyn LocalEntityAndGlobalEntityConverter,
        entity: &Entity,
        _: &ComponentKind,
        update: ComponentFieldUpdate,
    ) -> Result<(), SerdeErr> {
        let component = self.0[*entity].component.as_mut().ok_or(SerdeErr)?;
        component.read_apply_field_update(converter, update)
    }

    fn insert_component<R: ReplicatedComponent>(&mut self, entity: &Entity, component: R) {
        self.insert_boxed_component(entity, Box::new(component));
    }

    fn insert_boxed_component(&mut self, entity: &Entity, component: Box<dyn Replicate>) {
        self.0[*entity].component = Some(component);
    }

    fn remove_component<R: ReplicatedComponent>(&mut self, entity: &Entity) -> Option<R> {
        Some(*self.0[*entity].component.take()?.to_boxed_any().downcast().ok()?)
    }

    fn remove_component_of_kind(
        &mut self,
        entity: &Entity,
        _: &ComponentKind,
    ) -> Option<Box<dyn Replicate>> {
        self.0[*entity].component.take()
    }

    fn local_duplicate_entity(&mut self, _: &Entity) -> Entity {
        unused()
    }

    fn local_duplicate_components(&mut self, _: &Entity, _: &Entity) {
        unused()
    }

    fn mirror_entities(&mut self, _: &Entity, _: &Entity) {
        unused()
    }

    fn mirror_components(&mut self, _: &Entity, _: &Entity, _: &ComponentKind) {
        unused()
    }

    fn entity_publish(
        &mut self,
        _: &ComponentKinds,
        _: &dyn EntityAndGlobalEntityConverter<Entity>,
        _: &dyn GlobalWorldManagerType,
        _: &Entity,
    ) {
        unused()
    }

    fn component_publish(
        &mut self,
        _: &ComponentKinds,
        _: &dyn EntityAndGlobalEntityConverter<Entity>,
        _: &dyn GlobalWorldManagerType,
        _: &Entity,
        _: &ComponentKind,
    ) {
        unused()
    }

    fn entity_unpublish(&mut self, _: &Entity) {
        unused()
    }

    fn component_unpublish(&mut self, _: &Entity, _: &ComponentKind) {
        unused()
    }

    fn entity_enable_delegation(
        &mut self,
        _: &ComponentKinds,
        _: &dyn EntityAndGlobalEntityConverter<Entity>,
        _: &dyn GlobalWorldManagerType,
        _: &Entity,
    ) {
        unused()
    }

    fn component_enable_delegation(
        &mut self,
        _: &ComponentKinds,
        _: &dyn EntityAndGlobalEntityConverter<Entity>,
        _: &dyn GlobalWorldManagerType,
        _: &Entity,
        _: &ComponentKind,
    ) {
        unused()
    }

    fn entity_disable_delegation(&mut self, _: &Entity) {
        unused()
    }

    fn component_disable_delegation(&mut self, _: &Entity, _: &ComponentKind) {
        unused()
    }
}

fn unused() -> ! {
    unreachable!("clients here neither own nor predict entities")
}
