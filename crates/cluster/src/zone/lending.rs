//! Splits the borrow of the machine, so that a part can be given the lower parts that it uses.

use zoneweave::Game;

use super::ZoneMachine;
use super::admin::Admin;
use super::named::NamedEntities;
use super::residents::{ResidentDeps, Residents};
use super::role::InstanceState;
use super::subscriptions::{SubscriptionDeps, Subscriptions};
use super::sync::{ClientSync, SyncDeps};

impl<G: Game> ZoneMachine<G> {
    /// The instance, admin and residents, and the lower parts that those three use.
    pub(super) fn lend(
        &mut self,
    ) -> (Option<&mut InstanceState>, &mut Admin, &mut Residents, ResidentDeps<'_>) {
        let (instance, ghosts) = self.role.split_mut();
        let ZoneMachine { cx, world, peers, mail, sessions, .. } = self;
        let journal = self.persistence.journal_mut();
        let deps = ResidentDeps { cx, world, journal, peers, ghosts, mail, sessions };
        (instance, &mut self.admin, &mut self.residents, deps)
    }

    /// As [`lend`](Self::lend), with the named entities in place of the instance.
    pub(super) fn lend_with_named(
        &mut self,
    ) -> (&mut Admin, &mut NamedEntities, &mut Residents, ResidentDeps<'_>) {
        let ZoneMachine { cx, world, peers, mail, sessions, role, .. } = self;
        let (journal, ghosts) = (self.persistence.journal_mut(), role.ghosts_mut());
        let deps = ResidentDeps { cx, world, journal, peers, ghosts, mail, sessions };
        (&mut self.admin, &mut self.named, &mut self.residents, deps)
    }

    pub(super) fn lend_to_subscriptions(
        &mut self,
    ) -> (&mut Subscriptions, SubscriptionDeps<'_, G>) {
        let ZoneMachine { cx, world, persistence, named, subscriptions, .. } = self;
        (subscriptions, SubscriptionDeps { cx, world, journal: persistence.journal_mut(), named })
    }

    pub(super) fn lend_to_sync(&mut self) -> (&mut ClientSync<G>, SyncDeps<'_, G>) {
        let ZoneMachine { cx, world, sessions, inputs, residents, sync, .. } = self;
        (sync, SyncDeps { cx, world, sessions, inputs, table: residents.table_mut() })
    }
}
