//! Every Rust block of docs/guide.md, as `build.rs` cut it out.

include!(concat!(env!("OUT_DIR"), "/guide.rs"));
