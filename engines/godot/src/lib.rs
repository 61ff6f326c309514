//! Makes a Zoneweave game's client a GDExtension for Godot 4.4 or later.
//!
//! A crate of type `cdylib` needs only [`export!`]. The library's entry symbol is `gdext_rust_init`. Games
//! use it through the add-on that the `bindings` command writes, whose source is in `crates/bindings/godot`.

mod native;
mod resident;
mod view;

use godot::init::{ExtensionLibrary, InitStage, gdextension};
use zoneweave_embed::{Client, Dialer, Result};

/// Makes this crate the Godot library of a game: `zoneweave_godot::export!(my_rules::MyGame);`.
#[macro_export]
macro_rules! export {
    ($game:ty) => {
        const _: () = {
            #[unsafe(export_name = "zoneweave_godot_open")]
            static OPEN: $crate::Open = $crate::open::<$game>;
        };
    };
}

#[doc(hidden)]
pub type Open = fn(stamp: u64) -> Result<Client>;

#[doc(hidden)]
pub fn open<G: zoneweave::Game>(stamp: u64) -> Result<Client> {
    Client::open::<G>(stamp, Dialer::default())
}

// Godot's classes cannot be generic, so the linker joins the class to its game.
// SAFETY: `export!` defines this symbol, with this type.
unsafe extern "Rust" {
    #[link_name = "zoneweave_godot_open"]
    safe static OPEN: Open;
}

struct Extension;

// SAFETY: the library touches no object of Godot's but its own, and only when it is called.
#[gdextension]
unsafe impl ExtensionLibrary for Extension {
    fn on_stage_init(_: InitStage) {
        resident::stay_loaded();
    }
}
