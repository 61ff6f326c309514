//! What `populate` and content patches have yet to add to a world's totals.
//!
//! The hooks run here on a copy of each zone that is behind, with the random numbers that they will really get.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{Entity, Game, Tick, Totals, ZoneId};
use zoneweave_engine::{Delivery, EntityExt, Remote, Setting, SiteHook, World};
use zoneweave_proto::record::Kind;

use super::StoreDump;
use crate::WorldSpec;
use crate::records;

/// No stored entity has an id of this epoch.
const UNUSED_EPOCH: Epoch = Epoch(u32::MAX - 1);

/// Changes the totals to what they will be once every zone of the grid has run this build. It stops at the
/// first hook that panics, and says where.
pub fn add_pending_content<G: Game>(
    game: &Arc<G>,
    spec: &WorldSpec,
    dump: &StoreDump,
    totals: &mut Totals,
) -> Result<(), String> {
    let dumped = BTreeMap::from_iter(dump.zones.iter().map(|one| (one.zone, &one.records[..])));
    for zone in spec.info.layout().zones() {
        let stored = dumped.get(&zone).copied().unwrap_or_default();
        let hooks = pending_hooks::<G>(stored);
        if hooks.is_empty() {
            continue;
        }
        let mut world = scratch_world(game, spec, zone);
        let mut before = Totals::default();
        for (_, bytes) in stored {
            // The audit has reported any record that is unreadable or is stored twice.
            if let Ok(Kind::Entity(record)) = records::decode(bytes)
                && let Ok(entity) = records::entity_from_proto(&**game, &record)
                && entity.id().player().is_none()
                && world.entity(entity.id()).is_none()
            {
                tally(&**game, &entity, &mut before);
                world.admit(entity, true, 0);
            }
        }
        for hook in &hooks {
            catch_unwind(AssertUnwindSafe(|| world.run_site_hook(hook, &[])))
                .map_err(|_| format!("zone {zone} will not start, as {hook} panics"))?;
        }
        world.finish_without_queue();
        tally_world(&**game, &mut world, totals);
        before.iter().for_each(|(name, total)| totals.add(name, total.saturating_neg()));
    }
    Ok(())
}

/// A zone whose head is lost or unreadable does not start, and so has nothing pending.
fn pending_hooks<G: Game>(stored: &[(String, Bytes)]) -> Vec<SiteHook> {
    match records::find_head(stored) {
        Some(head) => SiteHook::patches_after::<G>(head.content_version).collect(),
        None if stored.is_empty() => {
            [SiteHook::Populate].into_iter().chain(SiteHook::patches_after::<G>(1)).collect()
        }
        _ => Vec::new(),
    }
}

/// An empty world in the first tick of all, so that no stored wake or timer is due.
pub(crate) fn scratch_world<G: Game>(game: &Arc<G>, spec: &WorldSpec, zone: ZoneId) -> World<G> {
    let mut setting = Setting::new(spec.info, zone, UNUSED_EPOCH, spec.salt);
    setting.made_unix_ms = spec.made_unix_ms;
    let mut world = World::new(Arc::clone(game), setting, Tick(0));
    world.begin(Tick(1), usize::MAX);
    world
}

fn tally<G: Game>(game: &G, entity: &Entity<G>, totals: &mut Totals) {
    if entity.is_durable() {
        game.tally(entity, totals);
        entity.timers().for_each(|(_, mail)| game.tally_mail(mail, totals));
    }
}

/// Adds a finished world's entities, and the mail that they have sent.
fn tally_world<G: Game>(game: &G, world: &mut World<G>, totals: &mut Totals) {
    world.entities().for_each(|entity| tally(game, entity, totals));
    let effects = &*world.effects();
    let remote = effects.remote.iter().filter_map(|remote| match remote {
        Remote::Letter { letter, .. } => Some(letter),
        Remote::Reply { .. } => None,
    });
    for letter in effects.letters.iter().chain(&effects.dead_letters).chain(remote) {
        if letter.delivery != Delivery::Told {
            game.tally_mail(&letter.mail, totals);
        }
    }
}
