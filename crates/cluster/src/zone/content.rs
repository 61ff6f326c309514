//! Decides when the game's `patch` and `loaded` hooks run.
//!
//! The zone's content version is in its head record, so a patch is stored in one commit with all that it did.

use zoneweave::EntityId;
use zoneweave_engine::{SiteHook, may_have_spawn_point};
use zoneweave_proto::ZoneHead;

use super::mail::Mail;
use super::world::AnyWorld;
use crate::{Start, records};

pub struct Content {
    /// The last patch that has run here. It may be above this build's own, which must then keep it.
    version: u32,
    /// Until the first tick: how the zone has started.
    began: Option<Began>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Began {
    New,
    /// From a last commit, with its transient entities.
    Whole,
    /// After a crash, or after a rest.
    WithoutTransients,
}

impl Content {
    /// A head that cannot be read keeps the zone from starting, so it need not be reported here.
    pub fn new(start: &Start) -> Content {
        let Some(head) = records::find_head(&start.snapshot.records) else {
            return Content { version: 1, began: Some(Began::New) };
        };
        let ZoneHead { content_version, whole, instance, .. } = head;
        let has_rested = instance.is_some_and(|instance| instance.rests);
        let began = if whole && !has_rested { Began::Whole } else { Began::WithoutTransients };
        Content { version: content_version.max(1), began: Some(began) }
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    /// Call it in the first tick, once the zone is populated or its stored entities are in the world. It says
    /// whether a patch has run. `is_lasting` is false for an instance that is not persistent, whose match must
    /// not change when it moves to a newer node.
    pub fn begin(
        &mut self,
        runs_hooks: bool,
        is_lasting: bool,
        world: &mut dyn AnyWorld,
        mail: &Mail,
    ) -> bool {
        let Some(began) = self.began.take().filter(|_| runs_hooks) else { return false };
        let (away, before) = (away(world, mail), self.version);
        while (is_lasting || began == Began::New) && self.version < world.content_version() {
            self.version += 1;
            world.run_site_hook(&SiteHook::Patch(self.version), &away);
        }
        if began != Began::Whole {
            world.run_site_hook(&SiteHook::Loaded, &away);
        }
        self.version > before
    }
}

/// After a tick's mail, replaces the entities of `loaded` that other zones have lost in their crashes.
pub fn replace_lost(world: &mut dyn AnyWorld, mail: &mut Mail) {
    let lost = mail.forwarding_mut().take_lost();
    if !lost.is_empty() {
        let away = away(world, mail);
        world.run_site_hook(&SiteHook::ReplaceLost(lost), &away);
    }
}

/// The entities from this zone's spawn points that now live in other zones.
fn away(world: &dyn AnyWorld, mail: &Mail) -> Vec<EntityId> {
    mail.forwarding().ids().filter(|id| may_have_spawn_point(*id, world.setting().zone)).collect()
}
