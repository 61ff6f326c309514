//! What `console` and `dev` serve to browsers. `cargo xtask test browser` has the pages themselves.

use std::fs;

use serde_json::{Value, json};
use zoneweave_client::{Options, Status};
use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, alone, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

#[test]
fn a_console_shows_its_map_only_for_the_maps_own_password() {
    let cluster = Cluster::start_secure(RedisServer::start, 2, 1, TWO_ZONES);
    let console = cluster.service("console");
    let key = |name| fs::read_to_string(cluster.dir.path().join("keys").join(name)).unwrap();
    let [bearer, admin] = ["map.secret", "admin.secret"]
        .map(|name| format!("authorization: Bearer {}", key(name).trim()));
    let get = |path: &str| console.ask(&format!("GET {path}"), &[&bearer], "").unwrap();
    let json = |path: &str| serde_json::from_str::<Value>(&get(path).1).unwrap();
    for path in ["/map/", "/map/main.js", "/map/state", "/map/players?find=7"] {
        for shown in
            ["accept: */*", "authorization: Basic YTpi", &bearer[..bearer.len() - 1], &admin]
        {
            assert_eq!(console.ask(&format!("GET {path}"), &[shown], "").unwrap().0, 401, "{path}");
        }
        assert_eq!(get(path).0, 200, "{path}");
    }
    let call = format!("admin --console {} --admin-secret keys/map.secret nodes", console.address);
    assert!(cluster.run(&call).stderr.contains("the credential is wrong"));

    let options = Options::new([&cluster.gateways[0].address]).trust_pem(key("ca.crt"));
    let [_west, east] = [(7, "Åda", 64_000), (8, "<b>7", 192_000)].map(|(player, name, x)| {
        let token = format!("token --player {player} --name {name} --login-data at={x},64000");
        Player::log_in(&options, &cluster.run(&token).succeeded().stdout)
    });
    east.quit();
    let lingerer = json!(["8", 1, 192_000, 64_000, "<b>7", true]);
    wait_until("both nodes show their player", || {
        let state = json("/map/state");
        let (players, zones) = (state["players"].as_array().unwrap(), &state["zones"]);
        players.len() == 2
            && players.contains(&lingerer)
            && zones[0][1][1] == 1
            && zones[1][1][1] == 1
    });
    let zones = &json("/map/state")["zones"];
    let nodes = [0, 1].map(|zone| zones[zone][1][0].as_u64().unwrap());
    assert_ne!(nodes[0], nodes[1]);

    let found = |text: &str| {
        let found = json(&format!("/map/players?find={text}"));
        json!(Vec::from_iter(found.as_array().unwrap().iter().map(|player| &player[0])))
    };
    assert_eq!(["7", "%C3%A5D", "zed"].map(found), [json!(["7", "8"]), json!(["7"]), json!([])]);
    assert_eq!(get(&format!("/map/players?find={}", "x".repeat(257))).0, 400);
}

#[test]
fn dev_serves_a_studios_client_and_logs_it_in() {
    let (_alone, dir) = (alone(), Workdir::default());
    let line = "dev --console-listen 127.0.0.1:0 --client web";
    let without = dir.run(&format!("{line} --listen 127.0.0.1:0 --http 127.0.0.1:0"));
    assert!(without.code == Some(1) && without.stderr.contains("web has no index.html"));
    fs::create_dir(dir.path().join("web")).unwrap();
    fs::write(dir.path().join("web/index.html"), "ours").unwrap();
    fs::write(dir.path().join("beside"), "not ours").unwrap();

    let dev = Service::start(&dir, line);
    assert_eq!(dev.get("/").unwrap(), (200, "ours".into()));
    let statuses =
        ["/../beside", "/%2e%2e/beside", "/map/state"].map(|path| dev.get(path).unwrap().0);
    assert_eq!(statuses, [404, 404, 200]);
    let hosts = ["host: localhost:80", "host: [::1]", "host: site.test"];
    assert_eq!(hosts.map(|host| dev.ask("GET /", &[host], "").unwrap().0), [200, 200, 403]);

    let log_in = |body: Value| {
        dev.ask("POST /login", &["content-type: application/json"], &body.to_string()).unwrap()
    };
    assert_eq!(log_in(json!({ "player": 1, "name": "x".repeat(257) })).0, 400);
    assert!(log_in(json!({ "name": "Ada" })).1.contains("player"));
    let pass: Value = serde_json::from_str(&log_in(json!({ "player": 1 })).1).unwrap();
    let options = Options::new(pass["gateway"].as_str()).insecure_dev();
    assert_eq!(Player::log_in(&options, pass["token"].as_str().unwrap()).status(), Status::Playing);
}
