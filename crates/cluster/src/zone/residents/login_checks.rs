//! The logins that gateways have asked this zone to check. The `login` part gives the verdicts.

use std::collections::BTreeMap;

use zoneweave::{Login, PlayerId};
use zoneweave_proto::{Down, LoginCheck, LoginVerdict, down, login_verdict};

use crate::SECOND;
use crate::claims::login_of;
use crate::zone::context::Context;
use crate::zone::output::{GatewayId, ZoneOutput};

/// Past this many, a check is dropped. Its gateway asks again.
const MAX_CHECKS: usize = 4096;
/// A gateway that has not asked again for this long has given up.
const FORGET_US: u64 = 2 * SECOND;

pub struct PendingCheck {
    pub login: Login,
    /// The directory does not have the player.
    pub is_unknown: bool,
    /// The directory has never seen the player leave this zone.
    pub is_at_home: bool,
    asked_us: u64,
}

/// By player, gateway and connection.
#[derive(Default)]
pub struct LoginChecks(BTreeMap<(PlayerId, GatewayId, u64), PendingCheck>);

impl LoginChecks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, player: PlayerId, gateway: GatewayId, check: LoginCheck, cx: &Context) {
        let LoginCheck { connection, claims, is_unknown, is_at_home } = check;
        let key = (player, gateway, connection);
        if self.0.len() < MAX_CHECKS || self.0.contains_key(&key) {
            let login = login_of(player, &claims.unwrap_or_default());
            self.0
                .insert(key, PendingCheck { login, is_unknown, is_at_home, asked_us: cx.now_us() });
        }
    }

    pub fn expire(&mut self, now_us: u64) {
        self.0.retain(|_, check| now_us - check.asked_us < FORGET_US);
    }

    /// A player is listed once for each of their logins.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.0.keys().map(|(player, ..)| *player)
    }

    /// Answers those of a player's checks for which `judge` has a verdict, and says whether there were any.
    pub fn answer(
        &mut self,
        player: PlayerId,
        cx: &mut Context,
        mut judge: impl FnMut(&PendingCheck) -> Option<login_verdict::Kind>,
    ) -> bool {
        let own = self.0.range((player, 0, 0)..=(player, u64::MAX, u64::MAX));
        let verdicts = Vec::from_iter(own.filter_map(|(key, check)| Some((*key, judge(check)?))));
        let any = !verdicts.is_empty();
        for (key @ (_, gateway, connection), kind) in verdicts {
            self.0.remove(&key);
            let kind =
                Some(down::Kind::LoginVerdict(LoginVerdict { connection, kind: Some(kind) }));
            let down =
                Down { zone: cx.zone.0, epoch: cx.epoch.0, player: player.0, session: 0, kind };
            cx.emit(ZoneOutput::Down(gateway, down));
        }
        any
    }
}
