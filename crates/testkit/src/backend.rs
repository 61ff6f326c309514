//! Why a backend's command can be refused.

use zoneweave_proto::Refusal;
use zoneweave_proto::refusal::Cause;

/// Why a backend command was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendError {
    /// The player has never entered the world.
    UnknownPlayer,
    /// There is no such entity, and the game does not make it. A player gives `UnknownPlayer`.
    UnknownEntity,
    /// The command ran and deferred its reply, which did not come within 10 s or was lost.
    Unanswered,
    /// The key was used for another command.
    KeyReused,
    /// The entity has as many live keys as are allowed.
    TooManyKeys,
    /// The command has not run. It is [kept](crate::Cluster::backend_command_held) for the player's login.
    Held,
    /// Any other cause, in the words of the admin API.
    Other(String),
}

impl BackendError {
    pub(crate) fn of(refusal: &Refusal) -> BackendError {
        match refusal.cause() {
            Cause::NotFound => BackendError::UnknownPlayer,
            Cause::NoEntity => BackendError::UnknownEntity,
            Cause::Unanswered | Cause::ReplyLost => BackendError::Unanswered,
            Cause::KeyReused => BackendError::KeyReused,
            Cause::TooManyKeys => BackendError::TooManyKeys,
            _ => BackendError::Other(refusal.why.clone()),
        }
    }
}

impl std::fmt::Display for BackendError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            BackendError::UnknownPlayer => "the player has never entered the world",
            BackendError::UnknownEntity => "there is no such entity",
            BackendError::Unanswered => "the command ran, but its reply has not come",
            BackendError::KeyReused => "the key was used for another command",
            BackendError::TooManyKeys => "the entity has too many live keys",
            BackendError::Held => "the command is kept for the player's login",
            BackendError::Other(why) => why,
        })
    }
}

impl std::error::Error for BackendError {}
