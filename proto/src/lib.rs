//! The messages between Zoneweave's processes, and the records that they store.
//! Internal to Zoneweave, with no stable API. The `grpc` feature adds the client and the server.

#![allow(missing_docs, reason = "generated: the .proto files say what needs saying")]
#![allow(clippy::large_enum_variant, reason = "generated, and mail is mostly handoffs")]

include!(concat!(env!("OUT_DIR"), "/zoneweave.v1.rs"));

/// The admin API alone, as reflection describes it.
pub const ADMIN_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/admin.bin"));
