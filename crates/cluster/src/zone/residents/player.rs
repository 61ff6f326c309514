//! What a zone keeps for a player whose entity is here, whether or not a session is attached.

use bytes::Bytes;
use zoneweave::Tick;
use zoneweave_proto::{CommandCursor, EntityRecord, Farewell, Frame};
use zoneweave_wire::forms::ClientLink;
use zoneweave_wire::{InstanceStatus, Missed};

use super::Account;
use crate::zone::context::Context;
use crate::zone::sessions::{InputState, Session, SessionNumber, expected_link};
use crate::{MS, SECOND};

/// How long an arriving player stands still for their gateway to attach and bring their inputs.
const AWAIT_SESSION_US: u64 = 400 * MS;
/// However short the linger time, a silent client has this long to be heard again.
const MIN_LINGER_US: u64 = 2 * SECOND;
/// Ghosts' events reach a zone a little late, so a view may have missed some from its last ticks.
const EVENT_LAG_TICKS: u64 = 8;
/// How long a player still counts as connected after their client was last heard, and after it has said
/// that it is leaving. It says that too when it moves to another gateway.
const RECONNECT_US: u64 = 6 * SECOND;
const RECONNECT_AFTER_LEAVING_US: u64 = SECOND;

/// The events that a client had not acknowledged when its last view ended.
struct Carried {
    view_ended: Tick,
    events: Vec<Bytes>,
}

pub struct Player {
    /// The highest session that has attached.
    session: SessionNumber,
    account: Account,
    cursor: CommandCursor,
    /// The login for which `connected` has run, and `disconnected` has not.
    connected: Option<SessionNumber>,
    /// Until then a player with no session still counts as connected.
    reconnect_until_us: u64,
    inputs: InputState,
    admitted_us: u64,
    /// When their linger time is over.
    linger_until_us: u64,
    /// Until then they wait for a session, so as to make up the ticks of their handoff with real inputs.
    await_session_us: Option<u64>,
    /// They are too far out of bounds to run, so their inputs are left for the zone that they stand in.
    suspended: bool,
    /// For their next view.
    carried: Option<Carried>,
    /// The tick at which they came here from another map, or 0.
    map_changed: Tick,
    /// Their client has acknowledged a view of this zone, so it has loaded the map.
    has_map: bool,
    /// Goes with each of their frames.
    instance_status: Bytes,
}

impl Player {
    /// `stepped` is the last tick that they ran, and `recent` says that it was only a moment ago.
    pub(super) fn new(
        record: EntityRecord,
        input_index: usize,
        stepped: Tick,
        recent: bool,
        cx: &Context,
    ) -> Player {
        let continuity = record.continuity;
        let seamless = continuity.as_ref().filter(|sent| recent && !sent.events_only);
        let mut player = Player {
            session: SessionNumber(record.session),
            account: Account::new(record.kicked, record.account),
            cursor: record.commands.unwrap_or_default(),
            connected: (record.connected > 0).then_some(SessionNumber(record.connected)),
            reconnect_until_us: 0,
            inputs: InputState::new(input_index, stepped, seamless),
            admitted_us: cx.now_us(),
            linger_until_us: 0,
            await_session_us: seamless.map(|_| cx.now_us() + AWAIT_SESSION_US),
            suspended: false,
            carried: continuity.map(|sent| Carried { view_ended: stepped, events: sent.events }),
            map_changed: Tick(0),
            has_map: false,
            instance_status: record.instance_status,
        };
        player.on_heard(cx.now_us(), cx);
        // A body that changes zones with no client keeps its deadline. After a restart the saved one is stale.
        if player.await_session_us.is_none() {
            player.reconnect_until_us = record.reconnect_until_us.max(cx.started_us + RECONNECT_US);
        }
        player
    }

    /// Adds what is saved with the player's entity.
    pub(super) fn save_into(&self, record: &mut EntityRecord) {
        record.session = self.session.0;
        self.account.save_into(record);
        record.commands = Some(self.cursor.clone());
        record.reconnect_until_us = self.connected.map_or(0, |_| self.reconnect_until_us);
        record.connected = self.connected.unwrap_or_default().0;
    }

    pub(super) fn session(&self) -> SessionNumber {
        self.session
    }

    /// The login that last played.
    pub(super) fn login(&self) -> SessionNumber {
        SessionNumber(self.cursor.login)
    }

    /// Takes a session that is higher than any before. A new login starts with a clean slate.
    pub(super) fn adopt_session(&mut self, session: &Session, cx: &Context) {
        self.session = session.number();
        if self.login() != session.login() {
            self.cursor = CommandCursor { login: session.login().0, ..CommandCursor::default() };
            self.carried = None;
            // On the grid the status is news of a return, which was for the last login.
            if !cx.is_instance() {
                self.instance_status.clear();
            }
        }
        let client = session.link().client();
        self.cursor.oldest_client_version = client.oldest;
        self.cursor.newest_client_version = client.newest;
    }

    /// The link that their client has to this zone, or will have once it attaches.
    pub fn link(&self, cx: &Context) -> Option<ClientLink> {
        expected_link(&self.cursor, cx)
    }

    /// Bars the logins that began with `through` or an earlier session.
    pub(super) fn bar(&mut self, through: SessionNumber, farewell: Option<Farewell>) {
        // An import raises the store's session number to this one, so that no new login is barred.
        self.session = self.session.max(through);
        self.account.bar(through, farewell);
    }

    /// Whether they have begun anew since an erasure that ended the logins up to `through`.
    pub fn is_reborn_since(&self, through: SessionNumber) -> bool {
        self.login() > through && self.account.follows_erasure(through)
    }

    #[inline]
    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn account_mut(&mut self) -> &mut Account {
        &mut self.account
    }

    pub(super) fn cursor_mut(&mut self) -> &mut CommandCursor {
        &mut self.cursor
    }

    #[inline]
    pub(super) fn connected(&self) -> Option<SessionNumber> {
        self.connected
    }

    pub(super) fn set_connected(&mut self, login: Option<SessionNumber>) {
        self.connected = login;
    }

    pub(super) fn may_reconnect(&self, now_us: u64) -> bool {
        now_us < self.reconnect_until_us
    }

    #[inline]
    pub fn inputs(&self) -> &InputState {
        &self.inputs
    }

    #[inline]
    pub fn inputs_mut(&mut self) -> &mut InputState {
        &mut self.inputs
    }

    pub(super) fn on_heard(&mut self, heard_us: u64, cx: &Context) {
        let linger_us = cx.tuning.linger_ms.saturating_mul(MS).max(MIN_LINGER_US);
        let heard_us = heard_us.max(self.admitted_us);
        self.linger_until_us = heard_us.saturating_add(linger_us);
        self.reconnect_until_us = heard_us + RECONNECT_US;
    }

    /// Their client has said that it is leaving, so there is no minimum wait for it.
    pub fn start_lingering(&mut self, cx: &Context) {
        self.linger_until_us = cx.now_us().saturating_add(cx.tuning.linger_ms.saturating_mul(MS));
        self.reconnect_until_us = cx.now_us() + RECONNECT_AFTER_LEAVING_US;
    }

    pub(super) fn stop_lingering(&mut self, now_us: u64) {
        self.linger_until_us = now_us;
    }

    pub(super) fn has_lingered_out(&self, now_us: u64) -> bool {
        self.linger_until_us <= now_us
    }

    pub fn admitted_us(&self) -> u64 {
        self.admitted_us
    }

    /// They have come in a seamless handoff, and have yet to make up its ticks.
    pub fn is_catching_up(&self) -> bool {
        self.await_session_us.is_some()
    }

    #[inline]
    pub(super) fn awaits_session(&self, now_us: u64) -> bool {
        self.await_session_us.is_some_and(|until_us| now_us < until_us)
    }

    /// Ends any wait for a session, and says whether they have ticks to make up.
    #[inline]
    pub(super) fn stop_waiting(&mut self) -> bool {
        self.await_session_us.take().is_some() || self.suspended
    }

    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    #[inline]
    pub(super) fn set_suspended(&mut self, suspended: bool) {
        self.suspended = suspended;
    }

    #[inline]
    pub fn carries_events(&self) -> bool {
        self.carried.is_some()
    }

    /// What their next view is to make up for, if they have had a view before.
    pub fn missed(&self) -> Option<Missed> {
        let Carried { view_ended, events } = self.carried.as_ref()?;
        let since = *view_ended - EVENT_LAG_TICKS;
        Some(Missed { events: events.clone(), since, arrived: self.map_changed })
    }

    pub fn carry_events(&mut self, view_ended: Tick, events: Vec<Bytes>) {
        self.carried = Some(Carried { view_ended, events });
    }

    pub fn take_carried_events(&mut self) -> Vec<Bytes> {
        self.carried.take().map(|carried| carried.events).unwrap_or_default()
    }

    pub fn note_map_change(&mut self, tick: Tick) {
        self.map_changed = tick;
    }

    pub(super) fn instance_status(&self) -> &Bytes {
        &self.instance_status
    }

    pub fn has_map(&self) -> bool {
        self.has_map
    }

    pub fn note_view_acknowledged(&mut self) {
        self.has_map = true;
    }

    pub fn set_instance_status(&mut self, status: InstanceStatus) {
        self.instance_status = status.to_bytes();
    }

    /// A frame for them with no datagrams or reliable messages yet.
    #[inline]
    pub fn empty_frame(&self, tick: Tick, view_number: u8) -> Frame {
        Frame {
            tick: tick.0,
            view: view_number.into(),
            instance_status: self.instance_status.clone(),
            arrived: self.map_changed.0,
            ..Frame::default()
        }
    }
}
