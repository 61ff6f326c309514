//! The game's client as a library, which the page loads as wasm.

zoneweave_ffi::export!(rules::MyGame);
