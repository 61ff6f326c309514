//! What an operator does to players' accounts: bans, the list, erasure, and gifts before a first login.

use std::time::Duration;

use zoneweave::{Game, PlayerId, codec};
use zoneweave_cluster::{AccountCall, AdminTarget};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{AdminResult, Hold, KeyedCommand};

use super::Cluster;
use crate::{BackendCall, BackendError};

/// As long as a real console gives its slowest calls.
const TIMEOUT: Duration = Duration::from_secs(120);

impl<G: Game> Cluster<G> {
    /// As `admin ban`, for a number of seconds or for good. It runs until the player's zone has ended their
    /// session.
    ///
    /// # Panics
    /// If the ban is refused, or is not confirmed within 2 minutes.
    #[track_caller]
    pub fn ban(&mut self, player: PlayerId, seconds: Option<u64>) {
        self.run_call(AccountCall::ban(player, seconds)).expect("a valid ban");
    }

    /// As `admin unban`.
    ///
    /// # Panics
    /// If the store does not answer within 2 minutes.
    #[track_caller]
    pub fn unban(&mut self, player: PlayerId) {
        self.run_call(AccountCall::unban(player)).expect("a stored world");
    }

    /// As `admin players`, with every page: the players who have a body, in order.
    ///
    /// # Panics
    /// If the store does not answer within 2 minutes.
    #[track_caller]
    pub fn players(&mut self) -> Vec<PlayerId> {
        let (mut players, mut next) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = next {
            let listed = self.run_call(AccountCall::list(cursor, 0)).expect("a stored world");
            let page = listed.players.unwrap_or_default();
            players.extend(page.players.iter().map(|summary| PlayerId(summary.player)));
            next = Some(page.next).filter(|next| !next.is_empty());
        }
        players.sort_unstable();
        players.dedup();
        players
    }

    /// As `admin delete`. It runs until the player is erased, or until the game has kept it waiting for
    /// 10 s. The error then says what it waits for, and the player stays locked out.
    ///
    /// # Panics
    /// If a zone or the store does not answer within 2 minutes.
    #[track_caller]
    pub fn delete_player(&mut self, player: PlayerId) -> Result<(), BackendError> {
        self.run_call(AccountCall::erase(player, false)).map(drop)
    }

    /// As [`delete_player`](Cluster::delete_player), with `--force`.
    ///
    /// # Panics
    /// If a zone or the store does not answer within 2 minutes.
    #[track_caller]
    pub fn force_delete_player(&mut self, player: PlayerId) -> Result<(), BackendError> {
        self.run_call(AccountCall::erase(player, true)).map(drop)
    }

    /// As [`backend_command`](Cluster::backend_command), with `--hold`. If the player has no body, the answer
    /// is [`BackendError::Held`], and the command runs at their next login.
    pub fn backend_command_held(
        &mut self,
        to: PlayerId,
        key: &str,
        command: &G::Command,
    ) -> BackendCall {
        let command =
            Some(KeyedCommand { key: key.into(), command: codec::to_save(command).into() });
        self.sim.admin_for(&AdminTarget::Id(to.into()), Kind::Hold(Hold { command, moves: 0 }))
    }

    #[track_caller]
    fn run_call(&mut self, call: AccountCall) -> Result<AdminResult, BackendError> {
        let call = self.sim.account_call(call);
        _ = self.run_until(TIMEOUT, |cluster| cluster.sim.admin_result(call).is_some());
        let result = self.sim.admin_result(call).expect("an answer within 2 minutes");
        result.clone().map_err(|refusal| BackendError::of(&refusal))
    }
}
