//! The Lua scripts, each of which is one atomic request, and how a call to one is put together.
//!
//! Redis does not undo a script that fails, so each reads and checks before it writes. Their
//! `#!lua` line makes Redis refuse them whole, before they start, on a replica or when it is out of
//! memory. Lua rounds numbers above 2^53, so ids, moves and commit numbers stay strings.

use std::sync::LazyLock;

use redis::{Cmd, ToRedisArgs};

/// An instance's scripts, which have six keys, write this to the world's state. Writing to its own
/// would bring back a key of one that has closed.
const ANY_WRITE: &str = "redis.call('HSET', KEYS[#KEYS == 6 and 4 or 1], 'wait', 1)";

/// What a script needs of the server.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    /// Only a master. It runs when memory is full, so that zones keep their owners meanwhile.
    Master,
    /// Replicas' confirmation, if that is asked for. It runs when memory is full.
    Replicas,
    /// Replicas' confirmation, and free memory.
    ReplicasAndMemory,
}

pub(super) struct Script {
    needs: Needs,
    text: String,
    hash: String,
    /// `WAIT` passes at once after a script that wrote nothing, such as the retry of a commit that
    /// only the master has. This form always writes, so the wait covers all that came before.
    always_writing: String,
}

macro_rules! scripts {
    ($($name:ident: $file:literal, $needs:ident;)*) => {$(
        pub(super) static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(include_str!(concat!("lua/", $file)), Needs::$needs));
    )*};
}

scripts! {
    FORMAT: "format.lua", Master;
    CREATE_WORLD: "create_world.lua", ReplicasAndMemory;
    ROSTER: "roster.lua", Master;
    ACQUIRE: "acquire.lua", Replicas;
    RENEW: "renew.lua", Master;
    RELEASE: "release.lua", Master;
    LOAD: "load.lua", Replicas;
    COMMIT: "commit.lua", ReplicasAndMemory;
    READ_COLD: "read_cold.lua", Replicas;
    LOGIN: "login.lua", ReplicasAndMemory;
    RESUME: "resume.lua", Replicas;
    PLACE: "place.lua", Replicas;
    RAISE_EPOCH: "raise_epoch.lua", ReplicasAndMemory;
    RAISE_SESSION: "raise_session.lua", ReplicasAndMemory;
    REPLACE_WORLD: "replace_world.lua", ReplicasAndMemory;
    OPEN_INSTANCE: "open_instance.lua", ReplicasAndMemory;
    CLOSE_INSTANCE: "close_instance.lua", Replicas;
    RESTORE_INSTANCE: "restore_instance.lua", ReplicasAndMemory;
}

impl Script {
    fn new(body: &str, needs: Needs) -> Script {
        let flags = if needs == Needs::ReplicasAndMemory { "" } else { " flags=allow-oom" };
        // Comments are left out, because a script that waits is sent whole each time.
        let lines = include_str!("lua/prelude.lua").lines().chain(body.lines()).map(str::trim);
        let code = lines.filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n");
        let text = format!("#!lua{flags}\n{code}");
        Script {
            needs,
            hash: redis::Script::new(&text).get_hash().to_owned(),
            text,
            always_writing: format!("#!lua{flags}\n{ANY_WRITE}\n{code}"),
        }
    }

    pub(super) fn call(&'static self, keys: &[impl ToString]) -> Call {
        Call { script: self, keys: keys.iter().map(ToString::to_string).collect(), args: vec![] }
    }
}

pub(super) struct Call {
    script: &'static Script,
    keys: Vec<String>,
    args: Vec<Vec<u8>>,
}

impl Call {
    pub(super) fn arg(mut self, arg: impl ToRedisArgs) -> Call {
        arg.write_redis_args(&mut self.args);
        self
    }

    pub(super) fn waits(&self) -> bool {
        self.script.needs != Needs::Master
    }

    pub(super) fn first_key(&self) -> &str {
        &self.keys[0]
    }

    pub(super) fn by_hash(&self) -> Cmd {
        self.command("EVALSHA", &self.script.hash)
    }

    pub(super) fn whole(&self) -> Cmd {
        self.command("EVAL", &self.script.text)
    }

    pub(super) fn always_writing(&self) -> Cmd {
        self.command("EVAL", &self.script.always_writing)
    }

    fn command(&self, name: &str, script: &str) -> Cmd {
        let mut command = redis::cmd(name);
        command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&self.args);
        command
    }
}
