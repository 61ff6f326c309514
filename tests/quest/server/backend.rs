//! Runs examples/backend against Quest, with real keys. It needs `npm ci` there, which `cargo xtask test`
//! does.

use std::fs;
use std::process::Command;
use std::time::Instant;

use quest::{Keys, Quest};
use serde_json::Value;
use zoneweave_client::{Client, Options};
use zoneweave_tests::{Cluster, Process, RedisServer, Service, Workdir, wait_until};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../examples/backend/src/main.js");
/// It does not fit a JavaScript number.
const PLAYER: u64 = (1 << 60) + 7;

#[test]
fn the_backend_signs_a_token_grants_each_item_once_and_counts_each_entry_once() {
    let dir = Workdir::with_program(env!("CARGO_BIN_EXE_quest-server").into());
    dir.run("keygen --keys keys").succeeded();
    let mut cluster = Cluster::empty(dir, RedisServer::start, "keys = 'keys'\nzones = '2x1'");
    cluster.add_node();
    let (gateway, console) = (cluster.service("gateway"), cluster.service("console"));
    let (folder, address) = (cluster.dir.path(), console.address.clone());
    let start = |line: &str| {
        let mut node = Command::new("node");
        node.args([PROGRAM, "--keys", "keys", "--console", &address]).args(line.split(' '));
        Process::start(node.current_dir(folder), line)
    };
    let run = |line: String| start(&line).wait().succeeded().stdout.trim().to_owned();
    let grant = |item: &str, order: &str| run(format!("grant {PLAYER} {item} {order}"));
    let wait_for_books = |items: u64| {
        wait_until("the books have the items", || {
            let books = fs::read(folder.join("books.json")).unwrap_or_default();
            serde_json::from_slice::<Value>(&books).is_ok_and(|books| books["items"] == items)
        });
    };

    let follower = start("follow books.json");
    assert_eq!(grant("lamp", "order-1"), "held");
    wait_for_books(0);
    let options =
        Options::new([&gateway.address]).trust_pem(fs::read(folder.join("keys/ca.crt")).unwrap());
    let mut client =
        Client::<Quest>::connect(&options, run(format!("token {PLAYER} Ada"))).unwrap();
    let began = Instant::now();
    wait_until("the hero has the lamp", || {
        client.poll(began.elapsed(), |_| Keys::default());
        client.me().is_some_and(|me| format!("{:?}", me.private).contains("lamp"))
    });
    wait_for_books(1);

    follower.kill();
    assert_eq!(grant("lamp", "order-1"), "already granted");
    assert_eq!(grant("rope", "order-2"), "granted");
    let _follower = start("follow books.json");
    wait_for_books(2);

    // The follower and a grant both outlast a restart of the console.
    console.process.kill();
    let waiting = start(&format!("grant {PLAYER} map order-3"));
    let _console = Service::spawn(
        &cluster.dir,
        "console --config settings.toml",
        address.clone(),
        console.http,
    );
    assert_eq!(waiting.wait().succeeded().stdout, "granted\n");
    wait_for_books(3);
    let ledger: Value =
        cluster.run(&format!("admin --console {address} ledger --json")).succeeded().json();
    let entries = ledger["entries"].as_array().unwrap().iter();
    let mut items: Vec<_> =
        entries.filter_map(|it| it["entry"]["Granted"]["item"].as_str()).collect();
    items.sort_unstable();
    assert_eq!(items, ["lamp", "map", "rope"]);
}
