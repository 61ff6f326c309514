//! The Lua scripts, each of which is one atomic request, and how a call to one is put together.
//!
//! Redis does not undo a script that fails, so each script reads and checks before it writes. Its
//! `#!lua` line makes Redis refuse it before it starts, on a replica or when out of memory. Lua
//! rounds numbers above 2^53, so ids, moves and commit numbers stay strings.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use redis::{Cmd, ToRedisArgs};

use super::RedisOptions;
use super::{cuts, keys};
use crate::cut::RECORD_PAGE;
use crate::{MAX_INSTANCES, MAX_WRITERS, chain, ledger, zone_index};

/// The names that are replaced by numbers in each script's text.
const CONSTANTS: [(&str, u64); 14] = [
    ("LOAD_AHEAD_US", zone_index::LOAD_AHEAD_US),
    ("MAX_DUE_ZONES", zone_index::MAX_DUE_ZONES as u64),
    ("MAX_REPORT_GAP_US", zone_index::MAX_REPORT_GAP_US),
    ("MAX_WRITERS", MAX_WRITERS as u64),
    ("MAX_INSTANCES", MAX_INSTANCES as u64),
    ("MAX_DIFFS", chain::MAX_DIFFS as u64),
    ("MAX_RATIO", chain::MAX_RATIO as u64),
    ("RECORD_PAGE", RECORD_PAGE as u64),
    ("SWEEP_STEP", cuts::SWEEP_STEP as u64),
    ("LATEST_WRITE_US", cuts::LATEST_WRITE_US),
    ("ENTRY_OVERHEAD", ledger::ENTRY_OVERHEAD as u64),
    ("LEDGER_MODULUS", ledger::LEDGER_MODULUS),
    ("LEDGER_PAGE_BYTES", ledger::LEDGER_PAGE_BYTES as u64),
    ("TRIM_STEP", ledger::TRIM_STEP as u64),
];

/// A call with more bytes than this would hold up reports on the shared connection.
const BULKY_BYTES: usize = 1 << 20;

/// Put before a script whose writes only tidy up, so that a read-only store can run it without
/// them.
const SKIP_WRITES: &str = "local real = redis
local redis = {call = function(name, ...)
if name == 'HSET' or name == 'HDEL' then return 0 end
return real.call(name, ...)
end}";

/// What a script needs of the server.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    /// Only a master. It runs when memory is full, so that zones keep their owners meanwhile.
    Master,
    /// As `Master`, but a read-only store runs the script too, and skips its writes.
    MasterToTidy,
    /// As `Master`, but it fails if the master may have been replaced.
    CurrentMaster,
    /// Replicas' confirmation. It runs when memory is full.
    Replicas,
    /// Replicas' confirmation, and free memory.
    ReplicasAndMemory,
}

pub(super) struct Script {
    needs: Needs,
    /// Whether it writes what a cut can read, and so must be told the latest cut.
    keeps: bool,
    writing: ScriptVariant,
    /// The variant for a read-only store. A replica accepts it, and Redis fails it if it writes.
    reading: ScriptVariant,
    body: String,
    /// This script wrapped in a guard, built when it is first needed.
    guarded: OnceLock<Box<Script>>,
}

struct ScriptVariant {
    text: String,
    hash: String,
}

macro_rules! scripts {
    ($($name:ident: $($file:literal)+, $needs:ident;)*) => {
        $(pub(super) static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!($(include_str!(concat!("lua/", $file))),+), Needs::$needs)
        });)*
        static ALL: &[&LazyLock<Script>] = &[$(&$name),*];
    };
}

scripts! {
    CHECK: "check.lua", Master;
    CREATE_WORLD: "create_world.lua", ReplicasAndMemory;
    NODE_LIST: "node_list.lua", MasterToTidy;
    ACQUIRE: "acquire.lua", Replicas;
    RELEASE: "release.lua", Master;
    INDEX_ZONE: "index_zone.lua", Replicas;
    HIGHEST_INDEXED: "highest_indexed.lua", Replicas;
    WANT_ZONES: "want_zones.lua", Replicas;
    READ_SURVEY: "read_survey.lua", Replicas;
    SET_FIELDS: "set_fields.lua", Replicas;
    IS_STORED: "is_stored.lua", CurrentMaster;
    LOAD: "load.lua", Replicas;
    COMMIT: "seal.lua" "keep.lua" "chain.lua" "commit.lua", ReplicasAndMemory;
    READ_COLD: "chain.lua" "read_cold.lua", Replicas;
    READ_DUE: "read_due.lua", Replicas;
    LOGIN: "seal.lua" "keep.lua" "bans.lua" "login.lua", ReplicasAndMemory;
    RESUME: "bans.lua" "resume.lua", Replicas;
    PLACE: "seal.lua" "keep.lua" "place.lua", Replicas;
    READ_FENCE: "read_fence.lua", Replicas;
    RAISE_EPOCH: "raise_epoch.lua", ReplicasAndMemory;
    RAISE_SESSION: "raise_session.lua", ReplicasAndMemory;
    REPLACE_WORLD: "replace_world.lua", ReplicasAndMemory;
    RAISE_FORMAT: "raise_format.lua", Replicas;
    FIND_INSTANCES: "instance_lists.lua" "find_instances.lua", Replicas;
    OPEN_INSTANCE: "seal.lua" "keep.lua" "instance_lists.lua" "open_instance.lua", ReplicasAndMemory;
    WAKE_INSTANCE: "seal.lua" "keep.lua" "instance_lists.lua" "wake_instance.lua", ReplicasAndMemory;
    RESTORE_INSTANCE: "seal.lua" "keep.lua" "instance_lists.lua" "restore_instance.lua", ReplicasAndMemory;
    ACQUIRE_RUN: "start_run.lua" "acquire.lua", Replicas;
    END_RUN: "end_run.lua", Replicas;
    UNLIST_RUN: "seal.lua" "keep.lua" "instance_lists.lua" "unlist_run.lua", Replicas;
    DELETE_INSTANCE: "delete_instance.lua", Replicas;
    FORGET_CLOSED: "forget_closed.lua", Replicas;
    READ_HISTORY: "read_history.lua", Replicas;
    BEGIN_ERA: "begin_era.lua", Replicas;
    SET_HALT: "set_halt.lua", Replicas;
    HAS_HOME: "instance_lists.lua" "has_home.lua", Replicas;
    BAN: "seal.lua" "keep.lua" "ban.lua", Replicas;
    READ_ACCOUNT: "bans.lua" "read_account.lua", Replicas;
    FIND_CHAINS: "chain.lua" "cursor.lua" "find_chains.lua", Replicas;
    FOLD_CHAIN: "seal.lua" "keep.lua" "chain.lua" "fold_chain.lua", Replicas;
    APPEND_LEDGER: "seal.lua" "keep.lua" "shard.lua" "append_ledger.lua", ReplicasAndMemory;
    TRIM_LEDGER: "seal.lua" "keep.lua" "shard.lua" "trim_ledger.lua", Replicas;
    RESTORE_LEDGER: "seal.lua" "keep.lua" "shard.lua" "restore_ledger.lua", ReplicasAndMemory;
    RAISE_MARK: "seal.lua" "keep.lua" "raise_mark.lua", ReplicasAndMemory;
    DELETE_MARK: "delete_mark.lua", Replicas;
    READ_LEDGER: "seal.lua" "cursor.lua" "view.lua" "read_ledger.lua", Replicas;
    SCAN: "seal.lua" "cursor.lua" "view.lua" "scan.lua", CurrentMaster;
    SCAN_RECORDS: "seal.lua" "cursor.lua" "view.lua" "chain.lua" "scan_records.lua", Replicas;
    BEGIN_CUT: "cut.lua" "begin_cut.lua", ReplicasAndMemory;
    UPDATE_CUT: "cut.lua" "update_cut.lua", Replicas;
    LIST_SEAL: "cut.lua" "list_seal.lua", Replicas;
    NEXT_TO_SWEEP: "cut.lua" "next_to_sweep.lua", Replicas;
    SWEEP_SEAL: "sweep_seal.lua", Replicas;
}

/// A guard by itself, which writes nothing. If the guard passes, it returns the latest cut.
pub(super) static CHECK_GUARD: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(include_str!("lua/guard.lua"), "return stored[3] or ''"), Needs::Master)
});

/// The commands that requests and their scripts use, which an ACL must allow.
pub(super) fn commands(options: &RedisOptions) -> BTreeSet<&'static str> {
    let calls = ALL.iter().flat_map(|script| script.writing.text.split("redis.call('").skip(1));
    let others = ["EVALSHA", "HSCAN", "SUBSCRIBE"];
    let names = calls.filter_map(|call| call.split('\'').next()).chain(others);
    let verbs = ["SET", "DEL", "INCR", "ZADD", "ZREM", "PUBLISH", "SUBSCRIBE"];
    let writes = |name: &str| verbs.iter().any(|verb| name.contains(verb));
    names.filter(|name| !(options.read_only && writes(name))).collect()
}

/// A write that goes to the replicas and leaves nothing behind. `WAIT` needs one on its own
/// connection, or it returns at once. The write skips the master's append-only file, and so costs
/// no sync there.
pub(super) fn touch(scratch_key: &str) -> Cmd {
    const TOUCH: &str = "#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])";
    redis::cmd("EVAL").arg(TOUCH).arg(1).arg(scratch_key).to_owned()
}

/// Joins strings into one argument, which `unpacked` in the prelude splits again. Some hosted Redis
/// services take only a few thousand arguments in a request.
pub(super) fn packed(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut list = Vec::new();
    for string in strings {
        let string = string.as_ref();
        list.extend_from_slice(&(string.len() as u32).to_be_bytes());
        list.extend_from_slice(string);
    }
    list
}

impl Script {
    fn new(body: &str, needs: Needs) -> Script {
        let flags = if needs == Needs::ReplicasAndMemory { "" } else { " flags=allow-oom" };
        let skip = if needs == Needs::MasterToTidy { SKIP_WRITES } else { "" };
        let mut code = [include_str!("lua/prelude.lua"), body].concat();
        for (name, value) in CONSTANTS {
            code = code.replace(name, &value.to_string());
        }
        let variant = |text: String| ScriptVariant {
            hash: redis::Script::new(&text).get_hash().into(),
            text,
        };
        Script {
            needs,
            keeps: body.contains(include_str!("lua/keep.lua")),
            writing: variant(format!("#!lua{flags}\n{code}")),
            reading: variant(format!("#!lua flags=no-writes\n{skip}\n{code}")),
            body: body.to_owned(),
            guarded: OnceLock::new(),
        }
    }

    /// A guarded script always waits for replicas. Otherwise a failover could undo its serial,
    /// which would look like a lost write.
    fn behind_guard(&self) -> Script {
        let record_write = include_str!("lua/record_write.lua");
        let guard = include_str!("lua/guard.lua");
        let body = format!("{guard}\nlocal function request()\n{}\nend\n{record_write}", self.body);
        Script::new(&body, self.needs.max(Needs::Replicas))
    }

    fn variant(&self, read_only: bool) -> &ScriptVariant {
        if read_only { &self.reading } else { &self.writing }
    }

    pub(super) fn call(&'static self, keys: &[impl ToString]) -> ScriptCall {
        let keys = keys.iter().map(ToString::to_string).collect();
        ScriptCall { script: self, keys, args: vec![], waits: false, long_reply: false }
    }
}

pub(super) struct ScriptCall {
    script: &'static Script,
    keys: Vec<String>,
    args: Vec<Vec<u8>>,
    waits: bool,
    long_reply: bool,
}

impl ScriptCall {
    pub(super) fn arg(mut self, arg: impl ToRedisArgs) -> ScriptCall {
        arg.write_redis_args(&mut self.args);
        self
    }

    /// The same call with the latest cut, as `seal.lua` takes it. For `None`, the script reads that
    /// itself, so it must run where the world's state is.
    pub(super) fn with_cut(mut self, cut: Option<&str>) -> ScriptCall {
        let beside = [keys::seal_beside(self.first_key()), keys::kept_beside(self.first_key())];
        self.keys.extend(beside);
        if cut.is_none() {
            self.keys.extend([keys::WORLD[0], keys::SEALS].map(String::from));
        }
        self.arg(cut.unwrap_or("?"))
    }

    pub(super) fn keeps(&self) -> bool {
        self.script.keeps
    }

    /// The same call behind a guard, as `guard.lua` takes it.
    pub(super) fn guarded(mut self, world_key: &str, guard: &str) -> ScriptCall {
        let script = self.script;
        self.script = script.guarded.get_or_init(|| Box::new(script.behind_guard()));
        self.keys.push(world_key.to_owned());
        self.arg(guard)
    }

    /// The same call, waiting for replicas even if its script does not.
    pub(super) fn waiting(self) -> ScriptCall {
        ScriptCall { waits: true, ..self }
    }

    /// The same call, whose reply may be of any size.
    pub(super) fn with_long_reply(self) -> ScriptCall {
        ScriptCall { long_reply: true, ..self }
    }

    pub(super) fn waits(&self) -> bool {
        self.waits || self.script.needs >= Needs::Replicas
    }

    pub(super) fn checks_master(&self) -> bool {
        self.waits() || self.script.needs == Needs::CurrentMaster
    }

    pub(super) fn is_bulky(&self) -> bool {
        self.long_reply || self.args.iter().map(Vec::len).sum::<usize>() > BULKY_BYTES
    }

    pub(super) fn first_key(&self) -> &str {
        &self.keys[0]
    }

    pub(super) fn by_hash(&self, read_only: bool) -> Cmd {
        self.command("EVALSHA", &self.script.variant(read_only).hash)
    }

    pub(super) fn whole(&self, read_only: bool) -> Cmd {
        self.command("EVAL", &self.script.variant(read_only).text)
    }

    fn command(&self, name: &str, script: &str) -> Cmd {
        let mut command = redis::cmd(name);
        command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&self.args);
        command
    }
}
