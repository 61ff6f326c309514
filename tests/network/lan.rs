//! Network namespaces on one bridge, which is in a namespace too.
//!
//! They have no names, and nothing is added to the machine's own network. The kernel removes each
//! with its interfaces and rules when its last handle and process are gone, however a test ends.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::Command;

use nix::sched::{CloneFlags, setns, unshare};

/// A host's address is this and its number.
pub const SUBNET: &str = "10.77.0.";

struct Namespace(File);

impl Namespace {
    fn current() -> Namespace {
        Namespace(File::open("/proc/thread-self/ns/net").expect("this thread's network namespace"))
    }

    fn new() -> Namespace {
        let outside = Namespace::current();
        unshare(CloneFlags::CLONE_NEWNET)
            .expect("the network suite needs root, to make network namespaces");
        let _back = Entered(outside);
        Namespace::current()
    }

    fn enter(&self) -> Entered {
        let back = Entered(Namespace::current());
        setns(&self.0, CloneFlags::CLONE_NEWNET).expect("a namespace that can be entered");
        back
    }

    fn run(&self, program: &str, line: &str) {
        let _inside = self.enter();
        let output = Command::new(program).args(line.split_whitespace()).output();
        let output = output.unwrap_or_else(|error| {
            panic!("cannot run {program}: {error}. The network suite needs iproute2 and nftables")
        });
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "`{program} {line}` failed: {complaint}");
    }
}

/// Until it is dropped, this thread's new sockets and processes are in another namespace.
pub struct Entered(Namespace);

impl Drop for Entered {
    fn drop(&mut self) {
        setns(&self.0.0, CloneFlags::CLONE_NEWNET).expect("the namespace that this thread left");
    }
}

/// The bridge.
pub struct Lan {
    switch: Namespace,
    hosts: u8,
}

impl Lan {
    pub fn new() -> Lan {
        let switch = Namespace::new();
        switch.run("ip", "link add name switch up type bridge");
        Lan { switch, hosts: 0 }
    }

    pub fn add_host(&mut self) -> Host {
        self.hosts += 1;
        let (namespace, number) = (Namespace::new(), self.hosts);
        let path = format!("/proc/{}/fd/{}", std::process::id(), namespace.0.as_raw_fd());
        let pair = format!("name port{number} up master switch type veth peer name eth0");
        self.switch.run("ip", &format!("link add {pair} netns {path}"));
        let ip = format!("{SUBNET}{number}");
        namespace.run("ip", &format!("address add {ip}/24 dev eth0"));
        namespace.run("ip", "link set eth0 up");
        namespace.run("ip", "link set lo up");
        let chain = "add chain ip cuts input { type filter hook input priority 0 ; }";
        namespace.run("nft", &format!("add table ip cuts ; {chain}"));
        Host { namespace, ip }
    }
}

/// One namespace on the bridge, with a firewall that lets all through until it is told otherwise.
pub struct Host {
    namespace: Namespace,
    pub ip: String,
}

impl Host {
    pub fn enter(&self) -> Entered {
        self.namespace.enter()
    }

    /// Adds an nftables rule for the packets that arrive here.
    pub fn filter(&self, rule: &str) {
        self.namespace.run("nft", &format!("add rule ip cuts input {rule}"));
    }

    /// Drops every packet from another host. Packets to it still arrive.
    pub fn drop_from(&self, other: &Host) {
        self.filter(&format!("ip saddr {} drop", other.ip));
    }

    /// Removes every rule.
    pub fn heal(&self) {
        self.namespace.run("nft", "flush chain ip cuts input");
    }
}
