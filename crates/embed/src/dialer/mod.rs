//! Starts a client on this platform's transport. Each platform's `Dialer` has the same methods.

#[cfg(not(target_arch = "wasm32"))]
mod native;

#[cfg(not(target_arch = "wasm32"))]
pub use native::Dialer;
