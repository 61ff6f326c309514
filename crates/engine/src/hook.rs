//! Every hook that can run for an entity, and the one place that calls the game with a `Zone`.
//!
//! A hook is a value rather than a closure, so the runner in `world/hooks.rs` is compiled once for a
//! game and not once for each hook.

use std::cell::Cell;

use zoneweave::internal::{self, EntityAccess, HookContext, Viewpoint};
use zoneweave::{Entity, EntityId, Erasure, Game, LimitError, Login, Return, Tick, Vec3, Zone};

use crate::limits::is_shallow;
use crate::quota::Holder;
use crate::residents::Key;
use crate::{Effects, EnterRequest, EntityExt, PublicWorld, Setting, SubTick, timers};

/// A hook with its arguments. Only the sync test clones one.
pub(crate) enum Hook<'a, G: Game> {
    Act(&'a G::Input),
    Mail { from: EntityId, mail: G::Mail },
    Undeliverable { to: EntityId, mail: G::Mail },
    Command(G::Command),
    BackendCommand(G::Command),
    BringBack { avatar: &'a Entity<G> },
    Plain(PlainHook<'a>),
}

/// A hook whose arguments hold none of the game's values.
#[derive(Clone, Copy)]
pub(crate) enum PlainHook<'a> {
    Wake,
    Joined,
    Left,
    Connected,
    Disconnected,
    Entered,
    Started,
    Returned(Return),
    LeftBehind,
    LoggedIn(&'a Login),
    /// With the place for the game's answer.
    Erasing(&'a Cell<Erasure>),
    Erased,
    // The rest call no game code. They run as hooks so that their changes are saved and published.
    Teleport(Vec3),
    RequestEntry(&'a EnterRequest),
    ScheduleStart(Tick),
    MarkStarted,
    Dismiss(Return),
    ClearInstanceLink,
}

/// For whom, when and under which limits one hook runs.
#[derive(Clone, Copy)]
pub(crate) struct HookCall {
    pub key: Key,
    pub tick: Tick,
    /// Where the hook's reach is measured from.
    pub origin: Vec3,
    /// What the player saw when they gave the input that is being applied.
    pub seen: Option<SubTick>,
    /// How many entities the hook may spawn.
    pub spawn_room: usize,
    /// Whether the hook could pass a limit that undoes it. Most hooks cannot, and so copy nothing.
    pub may_undo: bool,
    /// Whether to compare what the hook edits, so that its entity is not saved for an edit that changed nothing.
    pub compares_edits: bool,
    pub cause: Cause,
}

/// Why a hook runs, where that matters beyond the hook itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A command, with the ticket by which a later reply finds it.
    Command(u64),
    Tell,
    Timer,
    Other,
}

/// What a hook reads of its world.
pub(crate) struct Scope<'a, G: Game> {
    pub setting: &'a Setting,
    pub public_world: &'a PublicWorld<G::Public>,
    pub call: &'a HookCall,
}

impl HookCall {
    #[inline]
    pub fn context<'a>(&self, setting: &'a Setting, me: EntityId, rolls: u64) -> HookContext<'a> {
        let latest = SubTick::of(self.tick - 1);
        let oldest = SubTick::of(self.tick).before(setting.rewind);
        let tick_rate_hz = setting.info.tick_rate_hz();
        HookContext {
            world: &setting.info,
            tick: self.tick,
            origin_unix_ms: setting.origin_unix_ms(),
            viewpoint: Viewpoint { me, origin: self.origin, sub_tick: latest.0, tick_rate_hz },
            seen_sub_tick: self.seen.map_or(latest, |seen| seen.max(oldest).min(latest)).0,
            salt: setting.salt,
            rolls,
            reply_ticket: if let Cause::Command(ticket) = self.cause { ticket } else { 0 },
        }
    }
}

impl<G: Game> Hook<'_, G> {
    /// Calls the game. Only a command has a reply.
    pub fn run(
        self,
        game: &G,
        scope: &Scope<'_, G>,
        me: &mut Entity<G>,
        effects: &mut Effects<G>,
    ) -> Option<G::Reply> {
        // Undoing `bring_back` would destroy what the avatar holds, so a value that is too deep is a panic,
        // after which the store still has both player and avatar.
        let must_succeed = matches!(self, Hook::BringBack { .. });
        let ignores_spawn_limits = matches!(self, Hook::Plain(hook) if hook.ignores_spawn_limits());
        let spawn_room =
            if must_succeed || ignores_spawn_limits { usize::MAX } else { scope.call.spawn_room };
        effects.budget.begin_hook(Holder { id: me.id(), founder: me.founder() }, spawn_room);
        // These come once, and undoing one would neither send anything back nor have it come again.
        if must_succeed || matches!(self, Hook::Plain(hook) if !matches!(hook, PlainHook::Wake)) {
            effects.budget.allow_posts();
            effects.budget.allow_entries();
        }
        // Undoing it would make a dead letter of what has come back.
        if matches!(self, Hook::Undeliverable { .. }) {
            effects.budget.allow_entries();
        }

        let rolls = me.data().fields.rolls;
        let context = scope.call.context(scope.setting, me.id(), rolls);
        let zone = &mut internal::new_zone(context, scope.public_world, effects);
        let mut reply = None;
        match self {
            Hook::Act(input) => game.act(zone, me, input),
            Hook::Mail { from, mail } => game.mail(zone, me, from, mail),
            Hook::Undeliverable { to, mail } => game.undeliverable(zone, me, to, mail),
            Hook::Command(command) => reply = Some(game.command(zone, me, command)),
            Hook::BackendCommand(command) => reply = Some(game.backend_command(zone, me, command)),
            Hook::BringBack { avatar } => {
                let rules = G::AVATAR.expect("only a game with avatars brings one back");
                timers::adopt(me.data_mut(), avatar.data());
                (rules.bring_back)(game, zone, me, avatar);
            }
            Hook::Plain(hook) => hook.run(game, zone, me),
        }

        let me = me.data_mut();
        me.fields.rolls = rolls.wrapping_add(internal::drew_random(zone).into());
        me.marks.changed |= effects.budget.must_save();
        if must_succeed {
            let shallow = is_shallow::<G>(&me.fields) && effects.budget.undo_reason().is_none();
            assert!(shallow, "cannot bring back {}: {}", me.id, LimitError::TooDeep);
        }
        reply
    }

    /// What the sync test calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Hook::Act(_) => "act",
            Hook::Mail { .. } | Hook::Undeliverable { .. } => "mail",
            Hook::Command(_) => "command",
            Hook::BackendCommand(_) => "backend_command",
            Hook::BringBack { .. } => "bring_back",
            Hook::Plain(hook) => hook.name(),
        }
    }
}

impl<G: Game> Clone for Hook<'_, G> {
    fn clone(&self) -> Self {
        match self {
            Hook::Act(input) => Hook::Act(*input),
            Hook::Mail { from, mail } => Hook::Mail { from: *from, mail: mail.clone() },
            Hook::Undeliverable { to, mail } => Hook::Undeliverable { to: *to, mail: mail.clone() },
            Hook::Command(command) => Hook::Command(command.clone()),
            Hook::BackendCommand(command) => Hook::BackendCommand(command.clone()),
            Hook::BringBack { avatar } => Hook::BringBack { avatar },
            Hook::Plain(hook) => Hook::Plain(*hook),
        }
    }
}

impl PlainHook<'_> {
    /// Undoing a presence hook would have the game see the other one twice, and undoing one of an account
    /// would lose a login or stall an erasure.
    #[inline]
    fn ignores_spawn_limits(self) -> bool {
        use PlainHook::{Connected, Disconnected, Erased, Erasing, LoggedIn};
        matches!(self, Connected | Disconnected | LoggedIn(_) | Erasing(_) | Erased)
    }

    #[inline]
    fn run<G: Game>(self, game: &G, zone: &mut Zone<'_, G>, me: &mut Entity<G>) {
        match self {
            PlainHook::Wake => game.wake(zone, me),
            PlainHook::Joined => game.joined(zone, me),
            PlainHook::Left => {
                me.data_mut().marks.offline = true;
                game.left(zone, me);
            }
            PlainHook::Connected => game.connected(zone, me),
            PlainHook::Disconnected => game.disconnected(zone, me),
            PlainHook::Entered => game.entered(zone, me),
            PlainHook::Started => game.started(zone, me),
            PlainHook::Returned(why) => game.returned(zone, me, why),
            PlainHook::LeftBehind => game.left_behind(zone, me),
            PlainHook::LoggedIn(login) => game.logged_in(zone, me, login),
            PlainHook::Erasing(answer) => answer.set(game.erasing(zone, me)),
            PlainHook::Erased => game.erased(zone, me),
            PlainHook::Teleport(pos) => me.body_mut().teleport(pos),
            PlainHook::RequestEntry(request) => me.data_mut().request_entry(request.clone()),
            PlainHook::ScheduleStart(start) => {
                if let Some(membership) = me.data_mut().membership_mut() {
                    membership.visit.start = Some(start);
                }
            }
            PlainHook::MarkStarted => {
                if let Some(membership) = me.data_mut().membership_mut() {
                    membership.started = true;
                }
            }
            PlainHook::Dismiss(why) => me.data_mut().dismiss(why),
            PlainHook::ClearInstanceLink => me.data_mut().fields.instance_link = None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            PlainHook::Wake => "wake",
            PlainHook::Joined => "joined",
            PlainHook::Left => "left",
            PlainHook::Connected => "connected",
            PlainHook::Disconnected => "disconnected",
            PlainHook::Entered => "entered",
            PlainHook::Started => "started",
            PlainHook::Returned(_) => "returned",
            PlainHook::LeftBehind => "left_behind",
            PlainHook::LoggedIn(_) => "logged_in",
            PlainHook::Erasing(_) => "erasing",
            PlainHook::Erased => "erased",
            PlainHook::Teleport(_) => "teleport",
            PlainHook::RequestEntry(_) => "enter",
            PlainHook::ScheduleStart(_) => "schedule",
            PlainHook::MarkStarted => "begin",
            PlainHook::Dismiss(_) => "dismiss",
            PlainHook::ClearInstanceLink => "return",
        }
    }
}
