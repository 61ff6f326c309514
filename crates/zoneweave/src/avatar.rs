//! What a player takes into an instance whose clients see all of it.

use crate::{Entity, Game, Spawn, Zone};

/// How a player takes part in rollback and lockstep. Give it as [`Game::AVATAR`].
///
/// Every client of such an instance is sent all that is in it. So the player's entity stays outside,
/// on the server, and an *avatar* with the same id plays in its place.
///
/// | | The avatar | The entity outside |
/// |---|---|---|
/// | Is seen by | Every player and spectator, hidden state and all | Its own client, if it is a spectator |
/// | Inputs, [`entered`](Game::entered), [`started`](Game::started) | Yes | |
/// | Commands | Those that `is_for_avatar` picks | All others, and all backend commands |
/// | Mail | From entities in the instance | From anywhere else, returned mail and the answers to calls |
/// | Timers | Its own | They fire when the player is back |
///
/// A hook of the entity outside runs on the world's map and sees no other entity. What it emits goes
/// to its own client alone, and it may call [`Entity::leave_instance`]. A spectator has no avatar.
pub struct AvatarRules<G: Game> {
    /// Makes the avatar of a player who has got a slot. Its position is replaced by the middle of the
    /// instance. To put something at stake, move it out of the player: both are stored together, and
    /// [`Game::tally`] counts both.
    pub take_in: fn(&G, player: &mut Entity<G>) -> Spawn<G>,
    /// Whether a client's command is for its avatar. In lockstep every client is sent those.
    pub is_for_avatar: fn(&G::Command) -> bool,
    /// Copies to the player whatever they keep from their avatar, which is then gone. It runs once for each
    /// `take_in`, in the world and just before [`Game::returned`], even if the instance was lost.
    /// The avatar's pending timers have been added to the player's.
    pub bring_back: fn(&G, &mut Zone<'_, G>, player: &mut Entity<G>, avatar: &Entity<G>),
}
