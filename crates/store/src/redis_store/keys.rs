//! Where things are in Redis. Changing any of this changes the store format.
//!
//! The keys that one script touches share a hash tag. None of them expires, so an epoch is never
//! forgotten. An older build may have left a field `wait` in the first key of a group.

use zoneweave::{PlayerId, ZoneId};

/// A string: the store format. It is written with the world, so that connecting writes nothing.
pub(super) const FORMAT: &str = "zw:{world}:format";

/// Four hashes:
///
/// 1. The world's state: `shape` (its record), `wall_us`, `clock_us`, `last_instance`, `era`,
///    `halt`, `serial`, and `writer:ID` for each writer.
/// 2. From each node's and gateway's name to `since_us ttl_us report`.
/// 3. From each open instance's zone to its recipe.
/// 4. From each open instance's name to its zone.
pub(super) const WORLD: [&str; 4] =
    ["zw:{world}:state", "zw:{world}:reports", "zw:{world}:instances", "zw:{world}:names"];

/// Whether a key is in the same Cluster slot as [`WORLD`].
pub(super) fn is_of_world(key: &str) -> bool {
    key.starts_with("zw:{world}:")
}

/// The channel on which processes announce that their world is missing. It has the database's
/// number because all of a server's databases share their channels.
pub(super) fn missing_channel(database: i64) -> String {
    format!("zw:missing:{database}")
}

/// How many pieces the directory is in, to spread it over a Cluster's slots.
pub(super) const BUCKETS: u64 = 256;

/// A zone's three hashes:
///
/// 1. Its state: `epoch`, `number`, `holder`, `since_us`, `lease_us`, and the sizes `live` and
///    `cold`.
/// 2. Its live records.
/// 3. Its cold records.
///
/// For a zone of the grid, this returns the first `count`. An instance's keys are in the world's
/// slot, so that it opens and closes atomically. For an instance this always returns six keys,
/// which is how scripts recognise one: those three, and then the world's state, instances and
/// names.
pub(super) fn zone(zone: ZoneId, count: usize) -> Vec<String> {
    let parts = ["state", "live", "cold"].into_iter();
    if zone.instance().is_none() {
        return parts.take(count).map(|part| format!("zw:{{zone:{}}}:{part}", zone.0)).collect();
    }
    let own = parts.map(|part| format!("zw:{{world}}:zone:{}:{part}", zone.0));
    own.chain([WORLD[0], WORLD[2], WORLD[3]].map(String::from)).collect()
}

/// A zone's due index: a sorted set of the names of cold records, scored by tick.
pub(super) fn due(id: ZoneId) -> String {
    format!("{}due", zone(id, 1)[0].trim_end_matches("state"))
}

/// Two hashes by player: `session login used_us ticket`, and `zone moves`.
pub(super) fn bucket(bucket: u64) -> [String; 2] {
    ["logins", "places"].map(|part| format!("zw:{{dir:{bucket}}}:{part}"))
}

pub(super) fn player(player: PlayerId) -> [String; 2] {
    // Ids that are made from a time and a counter often share their low bits, so all are mixed in.
    bucket((player.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % BUCKETS)
}

/// A key in the same slot as `key`, which exists only while a script runs.
pub(super) fn scratch_beside(key: &str) -> String {
    format!("{}}}:wait", key.split('}').next().unwrap_or(key))
}
