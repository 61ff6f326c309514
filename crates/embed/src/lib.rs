//! The client with its game's types erased, for other languages. Internal to Zoneweave, with no stable API.
//!
//! Values go in and out in the flat form of `zoneweave::codec`. Zoneweave's own are those of
//! `zoneweave_schema::values`. Only the module `typed` is compiled again for each game.

#[cfg(all(panic = "abort", not(target_arch = "wasm32")))]
compile_error!(
    "with `panic = \"abort\"`, a panic in game code would end the engine: remove it from this profile"
);

mod client;
mod dialer;
mod events;
mod frame;
mod input;
mod typed;

pub use client::Client;
pub use dialer::Dialer;
pub use frame::{Entity, Frame, Id, Phase, RawPosition};
#[cfg(target_arch = "wasm32")]
pub use zoneweave_client::web::Host;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An argument is not the flat form of its type, or has invalid UTF-8.
    #[error("{0}")]
    BadValue(String),
    /// The bindings were generated from other types than the library has.
    #[error(
        "the bindings do not match the library: run the `bindings` command, and build both again"
    )]
    StaleBindings,
    /// This call or an earlier one panicked. The client has logged out, and every call now fails.
    #[error("the client panicked: {0}")]
    Panic(String),
    /// The arguments are well formed, but the call is not possible, or not now.
    #[error("{0}")]
    Refused(String),
}

/// The outcome of a call.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Reads an argument. An error calls it `what`.
fn decode<T: zoneweave::State>(what: &str, flat: &[u8]) -> Result<T> {
    zoneweave::codec::from_flat(flat).map_err(|why| bad_value(what, &why))
}

fn bad_value(what: &str, why: &dyn std::fmt::Display) -> Error {
    Error::BadValue(format!("cannot read the {what}: {why}"))
}

fn refused(why: impl ToString) -> Error {
    Error::Refused(why.to_string())
}
