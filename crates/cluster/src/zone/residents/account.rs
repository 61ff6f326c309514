//! What a zone keeps of a player's account: which logins may go on, their gifts, and how far their
//! erasure has got. It is saved and handed off with their entity.

use zoneweave::{Erasure, Login, PlayerId};
use zoneweave_proto::account_state::Erasure as Stage;
use zoneweave_proto::{AccountState, Birth, EntityRecord, EraseProgress, Farewell, Gift, down};
use zoneweave_wire::DisconnectReason;

use crate::SECOND;
use crate::claims::{farewell, login_of};
use crate::records::id_to_proto;
use crate::zone::sessions::{Session, SessionNumber};
use crate::zone::world::{AnyEntity, AnyWorld};

/// How long a gift that could not run waits before it is tried again.
const GIFT_RETRY_US: u64 = 10 * SECOND;

pub struct Account {
    /// No login that began with this session or an earlier one may go on.
    kicked: SessionNumber,
    saved: AccountState,
    gifts_due_us: u64,
    /// The `erased` hook has run, so the player gets a vacant record at the end of this tick.
    is_erased: bool,
}

impl Account {
    pub(super) fn new(kicked: u64, saved: Option<AccountState>) -> Account {
        let saved = AccountState { erased: false, ..saved.unwrap_or_default() };
        Account { kicked: SessionNumber(kicked), saved, gifts_due_us: 0, is_erased: false }
    }

    pub(super) fn save_into(&self, record: &mut EntityRecord) {
        (record.kicked, record.account) = (self.kicked.0, Some(self.saved.clone()));
    }

    /// Bars the logins that began with `through` or an earlier session. With no farewell, they are kicked.
    pub(super) fn bar(&mut self, through: SessionNumber, farewell: Option<Farewell>) {
        if through >= self.kicked {
            (self.kicked, self.saved.farewell) = (through, farewell);
        }
    }

    /// What a session of this login is told, if it may not go on.
    #[inline]
    pub(super) fn refusal(&self, login: SessionNumber) -> Option<down::Kind> {
        refusal(self.kicked.0, &self.saved, login)
    }

    /// Whether the `logged_in` hook has yet to run for a login.
    pub(super) fn is_new_login(&self, login: SessionNumber) -> bool {
        self.saved.logged_in != login.0
    }

    pub(super) fn note_logged_in(&mut self, login: SessionNumber) {
        self.saved.logged_in = login.0;
    }

    #[inline]
    pub fn has_gifts_due(&self, now_us: u64) -> bool {
        !self.saved.gifts.is_empty() && now_us >= self.gifts_due_us && !self.is_erasing()
    }

    pub fn take_gifts(&mut self) -> Vec<Gift> {
        std::mem::take(&mut self.saved.gifts)
    }

    pub fn drop_gift(&mut self, key: &str) {
        self.saved.gifts.retain(|gift| gift.key != key);
    }

    /// Takes back the gifts that could not run.
    pub fn keep_gifts(&mut self, gifts: Vec<Gift>, now_us: u64) {
        (self.saved.gifts, self.gifts_due_us) = (gifts, now_us + GIFT_RETRY_US);
    }

    pub fn is_erasing(&self) -> bool {
        self.saved.erasure() != Stage::None
    }

    /// Whether the `erasing` hook is to run.
    #[inline]
    pub fn is_to_be_asked(&self) -> bool {
        self.saved.erasure() == Stage::ToAsk
    }

    /// Whether this is a new player, whose number was erased with the logins up to `through`.
    pub(super) fn follows_erasure(&self, through: SessionNumber) -> bool {
        let reason = self.saved.farewell.as_ref().map(|farewell| farewell.reason);
        reason == Some(DisconnectReason::Deleted.code())
            && self.kicked >= through
            && !self.is_erasing()
    }

    pub fn is_erased(&self) -> bool {
        self.is_erased
    }

    pub fn erase_progress(&self) -> EraseProgress {
        match self.saved.erasure() {
            _ if self.is_erased => EraseProgress::Erased,
            Stage::Settled => EraseProgress::Settled,
            _ => EraseProgress::Settling,
        }
    }

    /// A repeat changes nothing, unless it is to `force` the erasure.
    pub fn begin_erasure(&mut self, force: bool) {
        if force {
            self.saved.set_erasure(Stage::Settled);
        } else if !self.is_erasing() {
            self.saved.set_erasure(Stage::ToAsk);
        }
    }

    /// A letter or a command has come, which may be what the game waits for.
    pub fn ask_again(&mut self) {
        if self.saved.erasure() == Stage::Waiting {
            self.saved.set_erasure(Stage::ToAsk);
        }
    }

    pub fn note_answer(&mut self, answer: Erasure) {
        let is_done = answer == Erasure::Done;
        self.saved.set_erasure(if is_done { Stage::Settled } else { Stage::Waiting });
    }

    pub fn note_erased(&mut self) {
        self.is_erased = true;
    }
}

#[inline]
fn refusal(kicked: u64, saved: &AccountState, login: SessionNumber) -> Option<down::Kind> {
    if saved.erasure() != Stage::None {
        return Some(down::Kind::Farewell(farewell(DisconnectReason::Deleted, "")));
    }
    (1..=kicked).contains(&login.0).then(|| match &saved.farewell {
        Some(farewell) => down::Kind::Farewell(farewell.clone()),
        None => down::Kind::Refused(DisconnectReason::Kicked.code()),
    })
}

/// What a session of this login is told, if an offline player's record bars it.
pub fn refusal_of(record: &EntityRecord, login: SessionNumber) -> Option<down::Kind> {
    refusal(record.kicked, record.account.as_ref().unwrap_or(&AccountState::default()), login)
}

/// All that stays of an erased player: the counters that make late directory writes and old logins harmless.
pub fn erased_record(
    player: PlayerId,
    moves: u64,
    session: u64,
    save_version: u32,
) -> EntityRecord {
    let farewell = Some(farewell(DisconnectReason::Deleted, ""));
    EntityRecord {
        id: id_to_proto(player.into()),
        save_version,
        moves,
        session,
        kicked: session,
        vacant: true,
        account: Some(AccountState { farewell, erased: true, ..AccountState::default() }),
        ..EntityRecord::default()
    }
}

/// A session's claims, for a hook. A client may resume with another token than the game admitted, so
/// the game is asked again for a resumed session. The error is what to tell the session.
pub fn admitted_login(
    player: PlayerId,
    claims: &Birth,
    session: &Session,
    me: Option<&dyn AnyEntity>,
    world: &dyn AnyWorld,
) -> Result<Login, down::Kind> {
    if claims.is_stale {
        return Err(down::Kind::Refused(DisconnectReason::TokenExpired.code()));
    }
    let login = login_of(player, claims);
    if session.number() != session.login()
        && let Err(text) = world.admit_login(&login, me)
    {
        return Err(down::Kind::Farewell(farewell(DisconnectReason::Refused, text)));
    }
    Ok(login)
}
