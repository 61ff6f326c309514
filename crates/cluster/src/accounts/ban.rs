//! Bans a player, or lifts their ban.
//!
//! The store refuses a banned player's logins and resumes. So once it has the ban, the session number
//! that it holds is the last, and the player's zone ends every login up to that.

use zoneweave::PlayerId;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EndLogins};
use zoneweave_store::{Request, Response};

use super::{CallResult, Job, Step};
use crate::claims::ban_farewell;
use crate::{MS, WorldSpec};

/// A hundred years.
const MAX_SECONDS: u64 = 100 * 365 * 24 * 3600;

#[derive(Clone, Copy)]
pub enum Term {
    Lifted,
    Seconds(u64),
    ForGood,
}

pub struct Ban {
    player: PlayerId,
    term: Term,
    /// As the store takes it.
    until_unix_ms: u64,
}

impl Ban {
    pub fn new(player: PlayerId, term: Term) -> Ban {
        Ban { player, term, until_unix_ms: 0 }
    }

    fn done(&self) -> Step {
        let banned_until_unix_ms =
            matches!(self.term, Term::Seconds(_)).then_some(self.until_unix_ms);
        Step::done(AdminResult { banned_until_unix_ms, ..AdminResult::default() })
    }
}

impl Job for Ban {
    fn start(&mut self, _: &WorldSpec) -> Step {
        match self.term {
            Term::Seconds(seconds) if !(1..=MAX_SECONDS).contains(&seconds) => Step::refuse(
                Cause::Invalid,
                format!("a ban lasts 1 to {MAX_SECONDS} seconds, or for good"),
            ),
            _ => Step::Store(Request::NodeList),
        }
    }

    fn on_response(&mut self, response: Response) -> Step {
        let player = self.player;
        match response {
            Response::NodeList(clocks) => {
                self.until_unix_ms = match self.term {
                    Term::Lifted => 0,
                    Term::Seconds(seconds) => clocks.wall_us / MS + seconds * 1000,
                    Term::ForGood => u64::MAX,
                };
                let (until_unix_ms, issued_us) = (self.until_unix_ms, clocks.clock_us);
                Step::Store(Request::Ban { player, until_unix_ms, issued_us })
            }
            Response::Done if matches!(self.term, Term::Lifted) => self.done(),
            Response::Done => Step::Store(Request::ReadAccount(player)),
            Response::Account(account) => {
                match account.banned_until_unix_ms.filter(|_| account.place.is_some()) {
                    Some(until_unix_ms) => {
                        let farewell = Some(ban_farewell(until_unix_ms));
                        Step::for_player(
                            player,
                            Kind::EndLogins(EndLogins { through: account.session, farewell }),
                        )
                    }
                    None => self.done(),
                }
            }
            _ => Step::unexpected_response(),
        }
    }

    fn on_result(&mut self, result: CallResult) -> Step {
        match result {
            // A player who has no body, or is quarantined, is in no zone's world. Gateways end such sessions.
            Err(refusal) if !matches!(refusal.cause(), Cause::NotFound | Cause::Unfit) => {
                Step::Over(Box::new(Err(refusal)))
            }
            _ => self.done(),
        }
    }
}
