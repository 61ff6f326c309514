//! Tests of the docs: every Rust block of the guide and the topic pages, as `build.rs` cut it out,
//! and the links and paths in every Markdown file.

mod links;

include!(concat!(env!("OUT_DIR"), "/guide.rs"));
