//! The arena's client, which `page/` loads through the npm package.

zoneweave_ffi::export!(zoneweave_arena::Arena);
