//! Where things are in Redis. Changing any of this changes the store format.
//!
//! The keys that one script touches share a hash tag. None of them expires, so an epoch is never
//! forgotten. An older build may have left a field `wait` in the first key of a group.

use zoneweave::{PlayerId, ZoneId};

use crate::Tier;

/// A string: the store format. It is written with the world, so that connecting writes nothing.
pub(super) const FORMAT: &str = "zw:{world}:format";

/// Two hashes:
///
/// 1. The world's state: `shape` (its record), `wall_us`, `clock_us`, `last_instance`,
///    `first_spread`, `era`, `halt`, `serial`, `survey`, `down_us`, `up_at_us`, `writer:ID` for each
///    writer, and the fields of `cut.lua`.
/// 2. From each node's and gateway's name to `since_us ttl_us report`.
pub(super) const WORLD: [&str; 2] = ["zw:{world}:state", "zw:{world}:reports"];

/// The zone index:
///
/// 1. A hash from each visited zone to the last epoch that wrote its entry, followed by `u` if that
///    epoch has unloaded.
/// 2. A sorted set of zones, scored by the world's age at which they must be loaded.
pub(super) const ZONE_INDEX: [&str; 2] = ["zw:{world}:visited", "zw:{world}:due"];

/// A hash from each open run of an instance to its recipe.
pub(super) const OPEN: &str = "zw:{world}:instances";
/// A hash from each resting instance's home to its recipe.
pub(super) const RESTING: &str = "zw:{world}:resting";
/// A hash from each open run to its home, where they differ.
pub(super) const HOMES: &str = "zw:{world}:homes";
/// A hash from each run that has closed, and whose keys may still exist, to its home.
pub(super) const CLOSED: &str = "zw:{world}:closed";

/// A hash whose fields are the keys of the seals that may be open for the latest cut.
pub(super) const SEALS: &str = "zw:{world}:seals";

/// The keys that `instance_lists.lua` names. The hash `names` is from each instance's name to its
/// home, and `runs` is the reverse of [`HOMES`].
pub(super) const INSTANCE_LISTS: [&str; 7] =
    [WORLD[0], OPEN, RESTING, "zw:{world}:names", HOMES, "zw:{world}:runs", CLOSED];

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

/// How many slots of a Cluster the instances are spread over.
const INSTANCE_GROUPS: u32 = 256;

/// The keys of one zone.
#[derive(Clone)]
pub(super) struct ZoneKeys {
    tag: String,
    /// What tells the zone from others with the same hash tag.
    id: String,
}

impl ZoneKeys {
    /// For a zone that is not an instance.
    pub(super) fn of(zone: ZoneId) -> ZoneKeys {
        ZoneKeys { tag: format!("zone:{}", zone.0), id: String::new() }
    }

    /// `first_spread` is the number of the first instance that was made in store format 3, if one
    /// has been. Earlier ones keep their keys in the world's slot.
    pub(super) fn of_instance(home: ZoneId, first_spread: Option<u32>) -> ZoneKeys {
        if first_spread.is_some_and(|first| home.instance() >= Some(first)) {
            let tag = format!("instances:{}", home.0 % INSTANCE_GROUPS);
            ZoneKeys { tag, id: format!("{}:", home.0) }
        } else {
            ZoneKeys { tag: "world".into(), id: format!("zone:{}:", home.0) }
        }
    }

    fn key(&self, part: &str) -> String {
        format!("zw:{{{}}}:{}{part}", self.tag, self.id)
    }

    /// A hash of `epoch`, `number`, `holder`, `since_us`, `lease_us`, and the sizes `live`, `cold`
    /// and `due`. An instance also has its latest `run`, and `ending` and `name` once that ends.
    pub(super) fn state(&self) -> String {
        self.key("state")
    }

    /// A hash of the records of one tier.
    pub(super) fn records(&self, tier: Tier) -> String {
        self.key(if tier == Tier::Live { "live" } else { "cold" })
    }

    /// The due index: a sorted set of the names of cold records, scored by tick.
    pub(super) fn due(&self) -> String {
        self.key("due")
    }

    pub(super) fn all(&self) -> Vec<String> {
        vec![self.state(), self.records(Tier::Live), self.records(Tier::Cold), self.due()]
    }

    /// A hash whose `count` is how many instances with this hash tag have been deleted.
    pub(super) fn deletions(&self) -> String {
        format!("zw:{{{}}}:deletions", self.tag)
    }
}

/// Three hashes by player: `session login used_us ticket`, `zone moves`, and
/// `until_unix_ms issued_us` of their latest ban.
pub(super) fn bucket(bucket: u64) -> [String; 3] {
    ["logins", "places", "bans"].map(|part| format!("zw:{{dir:{bucket}}}:{part}"))
}

pub(super) fn player(player: PlayerId) -> [String; 3] {
    // Ids that are made from a time and a counter often share their low bits, so all are mixed in.
    bucket((player.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % BUCKETS)
}

/// A key in the same slot as `key`, which exists only while a script runs.
pub(super) fn scratch_beside(key: &str) -> String {
    format!("{}}}:wait", key.split('}').next().unwrap_or(key))
}

/// Two hashes:
///
/// 1. From each index to `check at_us source sequence missing data`. The field `shard` is
///    `first next check bytes`, and `deletions` is how many marks have been deleted.
/// 2. From each source to `epoch sequence` of its last entry.
pub(super) fn ledger(shard: u8) -> [String; 2] {
    ["entries", "marks"].map(|part| format!("zw:{{ledger:{shard}}}:{part}"))
}

/// The seal of a key's hash tag: a hash whose `seal` is `number open since_us`, or begins with
/// `number over`. Its other fields are the keys that [`kept_beside`] gives, each with the number of
/// its cut.
pub(super) fn seal_beside(key: &str) -> String {
    format!("{}}}:seal", key.split('}').next().unwrap_or(key))
}

/// The hash that keeps the old values of a key, and of the others that differ from it only in their
/// last word. It is from `word:field` to `+value`, or `-` for none. Its `cut` is the cut's number.
pub(super) fn kept_beside(key: &str) -> String {
    format!("{}:kept", key.rsplit_once(':').map_or(key, |(owner, _)| owner))
}
