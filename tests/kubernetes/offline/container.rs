//! Runs the real program with only the files, variables and arguments that a container would have.

use std::fs;
use std::path::Path;

use zoneweave_tests::{Finished, RedisServer, Service, Workdir};

/// These name addresses of a real deployment. The test gives its own, on loopback.
const ADDRESSES: [&str; 3] = ["--listen", "--http", "--advertise"];

/// The key files that each role must have, and it may have no others.
pub fn keys_of(role: &str) -> &'static str {
    match role {
        "zone" => "ca.crt internal.crt internal.key",
        "gateway" => "ca.crt gateway.crt gateway.key internal.crt internal.key token.pub",
        "console" => "admin.secret ca.crt internal.crt internal.key map.secret",
        _ => panic!("there is no role {role}"),
    }
}

#[derive(Default)]
pub struct Container {
    /// Stands for `/`.
    root: Workdir,
    files: Vec<String>,
}

impl Container {
    pub fn add_file(&mut self, path: &str, text: &str) {
        let path = self.root.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        self.files.push(path.file_name().unwrap().to_str().unwrap().to_owned());
        self.files.sort();
    }

    /// Adds all that is in `source`, at any depth, as a bind mount would.
    pub fn mount(&mut self, source: &Path, target: &str) {
        if source.is_file() {
            return self.add_file(target, &fs::read_to_string(source).unwrap());
        }
        for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
            self.mount(&entry.path(), &format!("{target}/{}", entry.file_name().display()));
        }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.path().join(path.trim_start_matches('/'))).unwrap()
    }

    /// The names of its files but the settings, in order.
    pub fn keys(&self) -> String {
        let keys = self.files.iter().filter(|name| *name != "settings.toml");
        Vec::from_iter(keys.cloned()).join(" ")
    }

    pub fn set(&mut self, name: &str, value: &str) {
        if name != "ZONEWEAVE_REDIS" {
            self.root.set(name, value.trim_start_matches('/'));
        }
    }

    /// Runs a command to its end.
    pub fn run(&self, line: &str) -> Finished {
        self.root.run(line)
    }

    /// Waits until it is ready. The service lasts as long as the pair is kept.
    pub fn start(self, arguments: &[&str], redis: &RedisServer) -> (Service, Container) {
        let mut arguments = arguments.to_vec();
        arguments.retain(|word| !ADDRESSES.iter().any(|flag| word.starts_with(flag)));
        let line = format!("{} --redis {}", arguments.join(" "), redis.url());
        (Service::start(&self.root, &line), self)
    }
}
