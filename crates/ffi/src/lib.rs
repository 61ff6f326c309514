//! Exports a game's client as a C library, or as wasm. A crate of the type `cdylib` or `staticlib` needs
//! only this line:
//!
//! ```text
//! zoneweave_ffi::export!(my_game::MyGame);
//! ```
//!
//! `zoneweave.h`, which `bindings --lang c` writes, declares and documents the functions. It is kept in
//! crates/bindings/src/c, and a test compares it with this crate.

#![expect(unsafe_code, reason = "C passes pointers")]

mod functions;
mod handles;
mod pointers;
mod status;
#[cfg(target_arch = "wasm32")]
mod wasm;

#[doc(hidden)]
pub use handles::open;

/// Exports the client of a game. A library has one game.
#[macro_export]
macro_rules! export {
    ($game:ty) => {
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn zw_open(stamp: u64, client: *mut u64) -> i32 {
                // SAFETY: the header asks the same of the caller.
                unsafe { $crate::open::<$game>(stamp, client) }
            }
        };
    };
}
