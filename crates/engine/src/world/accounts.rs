//! The hooks for a player's logins and their erasure, and the sessions that hooks end.
//!
//! In rollback and lockstep these hooks run for the player's own entity, so no client is sent a login.

use std::cell::Cell;

use zoneweave::internal::MAX_REASON_BYTES;
use zoneweave::{Entity, EntityId, Erasure, Game, Login, PlayerId};

use super::World;
use crate::hook::{Hook, PlainHook};
use crate::limits::cut;
use crate::op_log::{ExtraOp, Op};
use crate::sync_test::assert_same;

impl<G: Game> World<G> {
    /// A resident, or for an avatar the player's own entity.
    pub fn own_entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.server_only_entity(id).or_else(|| self.entity(id))
    }

    /// Asks [`Game::admit`] whether a login may play. `me` need not be a resident.
    pub fn check_login(&self, login: &Login, me: Option<&Entity<G>>) -> Result<(), String> {
        if let Some(server_only) = &self.server_only {
            return server_only.check_login(login, me);
        }
        let id = login.player.into();
        let verdict = self.public_world.hook_monitor().watch(id, || {
            let verdict = self.game.admit(login, me);
            if let Some(sync_test) = &self.sync_test {
                assert_same("admit", Some(id), &verdict, &sync_test.game().admit(login, me));
            }
            verdict
        });
        verdict.map_err(|reason| cut(&reason, MAX_REASON_BYTES).to_owned())
    }

    /// Tells the game of a login that it has admitted, and says whether the hook ran and stands.
    pub fn logged_in(&mut self, login: &Login) -> bool {
        let id = login.player.into();
        if let Some(server_only) = self.server_only_with(id) {
            return server_only.logged_in(login);
        }
        if self.op_log.is_on() {
            let claims = login.claims().map(|(name, value)| (name.into(), value.into())).collect();
            self.log(Op::Extra(ExtraOp::LoggedIn(Box::new(login.clone()), claims)));
        }
        matches!(self.run_for(id, Hook::Plain(PlainHook::LoggedIn(login))), Some(Ok(_)))
    }

    /// Asks the game whether a player may be erased, if they are here. A hook that was undone has settled
    /// nothing, and so counts as `Wait`.
    pub fn erasing(&mut self, id: EntityId) -> Option<Erasure> {
        if let Some(server_only) = self.server_only_with(id) {
            return server_only.erasing(id);
        }
        self.log(Op::Extra(ExtraOp::Erasing(id)));
        let answer = Cell::new(Erasure::Wait);
        let result = self.run_for(id, Hook::Plain(PlainHook::Erasing(&answer)))?;
        Some(if result.is_ok() { answer.get() } else { Erasure::Wait })
    }

    /// Runs the last hook of a player who is erased, and says whether it ran and stands. No other hook then
    /// runs for them, and their mail is given back. The caller releases them after this tick.
    pub fn erased(&mut self, id: EntityId) -> bool {
        if let Some(server_only) = self.server_only_with(id) {
            return server_only.erased(id);
        }
        self.log(Op::Extra(ExtraOp::Erased(id)));
        let stands = matches!(self.run_for(id, Hook::Plain(PlainHook::Erased)), Some(Ok(_)));
        if stands {
            self.residents.mark_erased(id);
        }
        stands
    }

    /// The players whose sessions this tick's hooks have ended, each with the reason. One may be listed twice.
    pub fn take_ended_sessions(&mut self) -> Vec<(PlayerId, String)> {
        let mut ended = std::mem::take(&mut self.effects.ended_sessions);
        if let Some(server_only) = &mut self.server_only {
            ended.append(&mut server_only.effects.ended_sessions);
        }
        ended
    }
}
