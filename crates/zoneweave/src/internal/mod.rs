//! The seam between this crate and the other Zoneweave crates. Nothing here is stable API.
//!
//! The engine uses it to build the [`Zone`](crate::Zone), [`Site`](crate::Site) and
//! [`Entity`](crate::Entity) that a hook gets, and to read what the hook changed. No decision about
//! ticks, limits or saving is made here.

mod entity_data;
mod extensions;
mod frame;
mod host;
mod instance_link;
mod raw_save;
mod riding;
mod solids;
mod wake;

pub use entity_data::{
    EntityAccess, EntityData, Fields, FieldsOf, Life, Lineage, Marks, Originals, Timer,
    spawn_fields,
};
pub use extensions::{
    BodyExt, EntityIdExt, Epoch, InstanceExt, LayoutExt, NameExt, OtherExt, OwnExt, SightExt,
    VisitExt, WorldInfoExt, ZoneIdExt, is_kind,
};
pub use frame::{Frame, Placed, Pose, RideExt};
pub use host::{
    Found, HookContext, Host, Sending, SiteHost, View, Viewpoint, drew_random, new_query, new_site,
    new_zone,
};
pub use instance_link::{EnterRequest, InstanceLink, Membership};
pub use raw_save::{Raw, old_save, read_whole};
pub use riding::{SavedRide, read_escape};
pub use solids::{SOLID_MARGIN_MM, SolidView, solid_extent_mm};
pub use wake::Wake;

pub use crate::content::{Loaded, load_map};
pub use crate::lookups::{Lookup, lookups};
pub use crate::scene::predict_in_scene;

/// The most that one piece of mail takes when saved, or that one event, reply or part of an entity's
/// state takes on the wire. So it is also the size of the largest reliable message.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// How much a client gets of the reason why the game refused its login or ended its session.
pub const MAX_REASON_BYTES: usize = 512;
