//! The engines' test game as a C library, or as wasm.

zoneweave_ffi::export!(probe::Probe);
