//! A login's claims and a session's farewell, as they pass between gateways and zones.

use zoneweave::{Login, PlayerId};
use zoneweave_proto::{Birth, Farewell, TokenClaim};
use zoneweave_wire::DisconnectReason;

pub fn claims_of(login: &Login) -> Birth {
    let claim = |(name, value): (&str, &str)| TokenClaim { name: name.into(), value: value.into() };
    let claims = login.claims().map(claim).collect();
    Birth { name: login.name.clone(), data: login.data.clone(), claims, is_stale: false }
}

pub fn login_of(player: PlayerId, token: &Birth) -> Login {
    let login = Login::new(player, &token.name, &token.data);
    token.claims.iter().fold(login, |login, claim| login.with_claim(&claim.name, &claim.value))
}

pub fn farewell(reason: DisconnectReason, text: impl Into<String>) -> Farewell {
    Farewell { reason: reason.code(), text: text.into(), until_unix_ms: 0 }
}

/// `until_unix_ms` is as the store has it: `u64::MAX` for a ban with no end.
pub fn ban_farewell(until_unix_ms: u64) -> Farewell {
    let until_unix_ms = if until_unix_ms == u64::MAX { 0 } else { until_unix_ms };
    Farewell { until_unix_ms, ..farewell(DisconnectReason::Banned, "") }
}
