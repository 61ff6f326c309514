//! The sessions that are attached to a zone, one at most for each player.
//!
//! A session may attach before its player's entity is here, and a higher session replaces a lower one.

mod admission;
mod commands;
mod inputs;
mod session;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, btree_map};

use zoneweave::internal::WorldInfoExt;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::{Attach, Moved, Up, down};
use zoneweave_wire::DisconnectReason;
use zoneweave_wire::forms::ClientLink;

use self::admission::Admission;
pub use self::commands::{expected_link, give_deferred_reply};
pub use self::inputs::{InputBuffers, InputState};
use self::session::Address;
pub use self::session::{Session, SessionNumber, ViewId};
use super::context::Context;
use super::index_pool::IndexPool;
use super::output::GatewayId;
use super::persistence::CommitNumber;
use crate::Lag;

/// What a message did to its player's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    /// The message did not ask to attach, and its session was attached already.
    Unchanged,
    New,
    /// The same session asked to attach again, so it may have lost what it was sent.
    Repeated,
    /// A later session of the same login took over, and keeps the view and the queues.
    Resumed,
}

pub struct Sessions {
    attached: BTreeMap<PlayerId, Session>,
    input_queues: IndexPool,
    /// The views of sessions that have been detached, until the sync part closes them.
    abandoned_views: Vec<ViewId>,
    admission: Admission,
}

impl Sessions {
    pub fn new(cx: &Context) -> Sessions {
        Sessions {
            attached: BTreeMap::new(),
            input_queues: IndexPool::default(),
            abandoned_views: Vec::new(),
            admission: Admission::new(&cx.tuning, cx.info.tick_rate_hz()),
        }
    }

    pub fn len(&self) -> usize {
        self.attached.len()
    }

    pub fn contains(&self, player: PlayerId) -> bool {
        self.attached.contains_key(&player)
    }

    pub fn get(&self, player: PlayerId) -> Option<&Session> {
        self.attached.get(&player)
    }

    pub fn get_mut(&mut self, player: PlayerId) -> Option<&mut Session> {
        self.attached.get_mut(&player)
    }

    pub fn iter(&self) -> btree_map::Iter<'_, PlayerId, Session> {
        self.attached.iter()
    }

    pub fn iter_mut(&mut self) -> btree_map::IterMut<'_, PlayerId, Session> {
        self.attached.iter_mut()
    }

    /// Sees that a message's session is the attached one. If it cannot be, the session is told why.
    pub fn attach(&mut self, gateway: GatewayId, up: &Up, cx: &mut Context) -> Option<Attachment> {
        let (player, session) = (PlayerId(up.player), SessionNumber(up.session));
        let sender = Address { gateway, player, session };
        match self.try_attach(sender, up.attach.as_ref(), cx) {
            Ok(attachment) => return Some(attachment),
            Err(_) if up.detach => {}
            Err(answer) => sender.send(answer, cx),
        }
        None
    }

    fn try_attach(
        &mut self,
        sender: Address,
        attach: Option<&Attach>,
        cx: &mut Context,
    ) -> Result<Attachment, down::Kind> {
        let holder = self.get(sender.player);
        if let Some(holder) = holder.filter(|holder| holder.number() > sender.session) {
            return Err(superseded(sender.session, holder.login()));
        }
        let is_attached = holder.is_some_and(|holder| holder.number() == sender.session);
        let Some(attach) = attach else {
            return is_attached
                .then_some(Attachment::Unchanged)
                .ok_or(down::Kind::NotAttached(true));
        };
        let link =
            ClientLink::agree(&cx.build.versions, &attach.client_versions).map_err(refusal)?;
        // Maps of two sizes cannot be compared. Whichever end is behind catches up, and the session
        // then attaches again.
        if attach.map_hash != cx.build.map_hash
            && attach.grown_zones == cx.info.grown_zones()
            && !attach.accepted_maps.contains(&cx.build.map_hash)
            && !(cx.build.accepts_map)(attach.map_hash)
        {
            return Err(down::Kind::OtherMap(cx.build.map_hash));
        }
        if let Some(older) = holder.filter(|_| !is_attached) {
            let login = SessionNumber(attach.login);
            older.send(superseded(older.number(), login), cx);
            if older.login() != login {
                self.detach(sender.player, None, cx);
            }
        }
        let mut attachment = if is_attached { Attachment::Repeated } else { Attachment::Resumed };
        let session = self.attached.entry(sender.player).or_insert_with(|| {
            attachment = Attachment::New;
            Session::new(sender, attach, link, self.input_queues.take(), cx.now_us())
        });
        session.on_attach(sender.session, attach, !is_attached, cx);
        Ok(attachment)
    }

    /// Detaches a player's session, if they have one, with a last message for it.
    pub fn detach(&mut self, player: PlayerId, last_message: Option<down::Kind>, cx: &mut Context) {
        let Some(mut session) = self.attached.remove(&player) else { return };
        self.input_queues.give_back(session.input_queue());
        self.abandoned_views.extend(session.take_view());
        if let Some(message) = last_message {
            session.send(message, cx);
        }
    }

    /// Detaches every session without a word. Their gateways attach them again.
    pub fn detach_all(&mut self, cx: &mut Context) {
        while let Some((&player, _)) = self.attached.first_key_value() {
            self.detach(player, None, cx);
        }
    }

    /// Detaches a player's session, if they have one, and has its client disconnected.
    pub fn refuse(&mut self, player: PlayerId, reason: DisconnectReason, cx: &mut Context) {
        self.detach(player, Some(refusal(reason)), cx);
    }

    /// Detaches a player's session, if they have one, and sends it to the zone that has the player now.
    pub fn redirect(&mut self, player: PlayerId, to: ZoneId, moves: u64, cx: &mut Context) {
        self.detach(player, Some(down::Kind::Moved(Moved { zone: to.0, moves })), cx);
    }

    pub fn take_abandoned_views(&mut self) -> Vec<ViewId> {
        std::mem::take(&mut self.abandoned_views)
    }

    /// The players whose sessions have a view open.
    pub fn viewers(&self) -> Vec<PlayerId> {
        let viewing = self.iter().filter(|(_, session)| session.view().is_some());
        viewing.map(|(player, _)| *player).collect()
    }

    /// How many views are open, abandoned ones included.
    pub fn open_views(&self) -> usize {
        self.viewers().len() + self.abandoned_views.len()
    }

    /// Sends a player's session back to its gateway's login queue unless there is room beside `players`,
    /// and says whether it did. `last_login` is the login under which their entity last played, so that
    /// only a real resume goes first.
    pub fn turn_away_if_full(
        &mut self,
        player: PlayerId,
        last_login: Option<SessionNumber>,
        players: usize,
        cx: &mut Context,
    ) -> bool {
        let Some(session) = self.attached.get(&player) else { return false };
        let resuming = last_login == Some(session.login());
        let admitted =
            self.admission.admit(player, session.queue_place(), resuming, players, cx.now_us());
        if !admitted {
            self.detach(player, Some(down::Kind::NoRoom(resuming)), cx);
        }
        !admitted
    }

    /// Notes how long after it was due a tick ended, which limits how fast logins are admitted.
    pub fn record_lag(&mut self, lag_us: u64, players: usize, now_us: u64) {
        self.admission.record_lag(lag_us, players, now_us);
    }

    pub fn lag(&self) -> Lag {
        self.admission.lag()
    }

    /// Sends the replies to the commands whose commits are now stored.
    pub fn send_confirmed_replies(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        for session in self.attached.values_mut() {
            while let Some(reply) = session.commands_mut().pop_confirmed_reply(confirmed) {
                session.send(down::Kind::Reply(reply), cx);
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.attached.is_empty()
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.input_queues.in_use(), self.len(), "each session has one input queue");
        for session in self.attached.values() {
            session.commands().check_invariants();
        }
    }
}

fn refusal(reason: DisconnectReason) -> down::Kind {
    down::Kind::Refused(reason.code())
}

/// What to tell a session that is ended by a higher one, which belongs to `login`. If the lower session
/// is of the same login, the client has only moved to another connection.
pub fn superseded(session: SessionNumber, login: SessionNumber) -> down::Kind {
    refusal(if session >= login { DisconnectReason::Moved } else { DisconnectReason::Replaced })
}
