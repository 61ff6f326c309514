//! Asks the player's zone whether the game admits a login, before the store is told of it. A refusal
//! therefore leaves the player's session, and its ticket, as they were.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave_proto::login_verdict::Kind;
use zoneweave_proto::{LoginCheck, LoginVerdict, Up};
use zoneweave_store::{Answer, Place, Request, Response};
use zoneweave_wire::{DisconnectReason, HEARTBEAT, ServerMessage};

use super::connection::SessionState;
use super::pending::Hello;
use super::{ConnectionId, Gateway, GatewayOutput, Purpose};
use crate::claims::ban_farewell;
use crate::repair::home_zone;
use crate::{MS, SECOND};

/// How often a zone that gives no verdict is asked again, and how often the directory is read meanwhile.
const RESEND_US: u64 = 200 * MS;
const READ_AGAIN_US: u64 = SECOND;
/// It outlasts the recovery of a zone, and is less than a client waits for its welcome.
const TIMEOUT_US: u64 = 4 * SECOND;

struct Check {
    began_us: u64,
    /// When to read the directory, or `None` while it is being read.
    read_us: Option<u64>,
    /// When to ask the zone again, once the directory has named one.
    send_us: Option<u64>,
    place: Option<Place>,
    /// The zone that was last asked.
    zone: Option<ZoneId>,
}

/// A connection that has closed is forgotten at the next timer.
#[derive(Default)]
pub struct LoginChecks(BTreeMap<ConnectionId, Check>);

impl LoginChecks {
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl Gateway {
    pub(super) fn begin_login_check(&mut self, now_us: u64, id: ConnectionId) {
        let check = Check {
            began_us: now_us,
            read_us: Some(now_us),
            send_us: None,
            place: None,
            zone: None,
        };
        self.login_checks.0.insert(id, check);
        self.pursue_login_check(now_us, id);
    }

    pub(super) fn pursue_login_checks(&mut self, now_us: u64) {
        for id in Vec::from_iter(self.login_checks.0.keys().copied()) {
            self.pursue_login_check(now_us, id);
        }
    }

    /// Asks the zones that have just been started again at once.
    pub(super) fn repeat_login_checks(&mut self, now_us: u64, zones: &[ZoneId]) {
        let mut ids = Vec::new();
        for (id, check) in &mut self.login_checks.0 {
            if check.zone.is_some_and(|zone| zones.contains(&zone)) {
                check.send_us = Some(now_us);
                ids.push(*id);
            }
        }
        for id in ids {
            self.pursue_login_check(now_us, id);
        }
    }

    /// Takes the store's answer on where the player is, and whether they are banned.
    pub(super) fn handle_account_answer(&mut self, now_us: u64, id: ConnectionId, answer: Answer) {
        let Some(check) = self.login_checks.0.get_mut(&id) else { return };
        let Ok(Response::Account(account)) = answer else {
            return self.give_up_login_check(now_us, id);
        };
        if let Some(until_unix_ms) = account.banned_until_unix_ms {
            self.login_checks.0.remove(&id);
            return self.close_with(now_us, id, ban_farewell(until_unix_ms));
        }
        // A client starts its input clock from the time to its hello's first answer. The welcome waits for
        // the zone's ticks, so it would make the player's first inputs late.
        if check.send_us.is_none() && self.sessions.get(id).is_some_and(|one| !one.has_waited()) {
            self.outputs.push_back(GatewayOutput::Datagram(id, Bytes::from_static(HEARTBEAT)));
        }
        (check.place, check.send_us) = (account.place, Some(now_us));
        check.read_us = Some(now_us + READ_AGAIN_US);
        self.pursue_login_check(now_us, id);
    }

    pub(super) fn handle_login_verdict(&mut self, now_us: u64, verdict: LoginVerdict) {
        let id = verdict.connection;
        let Some(check) = self.login_checks.0.get_mut(&id) else { return };
        match verdict.kind {
            Some(Kind::Admitted(_)) => {
                self.login_checks.0.remove(&id);
                self.ask_for_session(now_us, id);
            }
            Some(Kind::Refused(farewell)) => {
                self.login_checks.0.remove(&id);
                self.close_with(now_us, id, farewell);
            }
            Some(Kind::NotHere(_)) => check.read_us = check.read_us.map(|_| now_us),
            None => {}
        }
    }

    fn pursue_login_check(&mut self, now_us: u64, id: ConnectionId) {
        let Some(player) = self.admitting(id).map(|hello| hello.login().player) else {
            self.login_checks.0.remove(&id);
            return;
        };
        let Some(check) = self.login_checks.0.get_mut(&id) else { return };
        if now_us - check.began_us >= TIMEOUT_US {
            check.began_us = now_us;
            self.handle_late_verdict(id);
        } else if check.read_us.take_if(|due_us| *due_us <= now_us).is_some() {
            self.ask(Purpose::ReadAccount(id), Request::ReadAccount(player));
        } else if check.send_us.is_some_and(|due_us| due_us <= now_us) {
            check.send_us = Some(now_us + RESEND_US);
            let place = check.place;
            let home = home_zone(player, self.world.first_layout());
            let zone = place.map_or(home, |at| at.zone);
            check.zone = Some(zone);
            let login_check = Some(Box::new(LoginCheck {
                connection: id,
                claims: self.admitting(id).map(Hello::claims),
                is_unknown: place.is_none(),
                is_at_home: place.is_none_or(|place| place.moves == 0),
            }));
            self.send_up(Up { zone: zone.0, player: player.0, login_check, ..Up::default() });
        }
    }

    /// A client that has been in the queue is kept, since its token may have expired there. So is one that
    /// this gateway's own lag may have held up. Neither goes back into the line, where it would use up the
    /// turns of those whose zones are up.
    fn handle_late_verdict(&mut self, id: ConnectionId) {
        if self.sessions.get(id).is_some_and(|one| one.has_waited()) || self.queue.is_behind() {
            self.send(id, &ServerMessage::Queued(1));
        } else {
            self.login_checks.0.remove(&id);
            self.close(id, DisconnectReason::Unavailable);
        }
    }

    fn give_up_login_check(&mut self, now_us: u64, id: ConnectionId) {
        self.login_checks.0.remove(&id);
        if let Err(reason) = self.requeue(now_us, id) {
            self.close(id, reason);
        }
    }

    pub(super) fn admitting(&self, id: ConnectionId) -> Option<&Hello> {
        match self.sessions.get(id)?.state() {
            SessionState::Admitting(hello) => Some(hello),
            _ => None,
        }
    }
}
