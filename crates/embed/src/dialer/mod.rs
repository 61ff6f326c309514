//! Starts a client on this platform's transport. Each platform's `Dialer` has the same methods.

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod web;

#[cfg(not(target_arch = "wasm32"))]
pub use native::Dialer;
#[cfg(target_arch = "wasm32")]
pub use web::Dialer;
