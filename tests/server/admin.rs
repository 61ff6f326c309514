//! The `console` and `admin` commands, with real keys.

use std::fs;

use prost::Message;
use serde_json::{Value, json};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use zoneweave::Name;
use zoneweave_client::{DisconnectReason, Options};
use zoneweave_cluster::Partitions;
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{
    EntityRecord, InspectPlayerRequest, ListNodesRequest, LocatePlayerRequest, Presence, Record,
    SendCommandRequest, SendEntityCommandRequest,
};
use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, alone, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;
use crate::starting::assert_refused;

/// The arena never panics, so this does to offline player 7 of the eastern zone what a panic would.
fn quarantine(redis: &RedisServer) {
    const COLD: &str = "zw:{zone:1}:cold";
    let resting: Vec<u8> = redis.query(&["HGET", COLD, "rest:7"]);
    let Some(Kind::Resting(player)) = Record::decode(&*resting).unwrap().kind else { panic!() };
    let record = Record { kind: Some(Kind::Quarantined(player)) }.encode_to_vec();
    let mut redis = redis::Client::open(redis.url()).unwrap();
    let mut swap = redis::pipe();
    swap.hdel(COLD, "rest:7").hset(COLD, "quarantine:0.0.7", record).exec(&mut redis).unwrap();
}

#[test]
fn every_verb_works_for_a_caller_who_has_only_the_authority_and_the_credential() {
    let mut cluster = Cluster::start_secure(RedisServer::start, 2, 1, TWO_ZONES);
    let console = cluster.service("console");
    let (keys, backend) = (cluster.dir.path().join("keys"), Workdir::default());
    for name in ["ca.crt", "admin.secret"] {
        fs::copy(keys.join(name), backend.path().join(name)).unwrap();
    }
    let run =
        |verb: &str| backend.run(&format!("admin --keys . --console {} {verb}", console.address));
    let text = |verb: &str| run(verb).succeeded().stdout;
    let json = |verb: &str| run(&format!("{verb} --json")).succeeded().json::<Value>();
    let refused = |verb: &str, why: &str| assert_refused(run(verb), 1, &[why]);

    let authority = fs::read(keys.join("ca.crt")).unwrap();
    let options = Options::new([&cluster.gateways[0].address]).trust_pem(authority);
    let token = cluster.run("token --player 7 --login-data at=64000,64000").succeeded().stdout;
    refused("locate 7", "never entered the world");
    let mut player = Player::log_in(&options, &token);
    assert!(text("locate 7").starts_with("Player 7 is online at 64,64,0 m, in zone 0,0 on 127."));

    refused("teleport 7 -5,64", "outside the world");
    text("teleport 7 192.5,64");
    assert_eq!(json("locate 7")["x_mm"], 192_500);
    wait_until("the player is handed off", || json("locate 7")["column"] == 1);
    text("kick 7");
    let kicked = zoneweave_client::Status::Disconnected(DisconnectReason::Kicked);
    assert_eq!(player.wait_until_disconnected(), kicked);

    let rename = |name, key| format!("command 7 {} --key {key}", json!({"Rename": {"name": name}}));
    assert_eq!(text(&rename("Ada", 1)), "{\"Renamed\":{}}\n");
    assert_eq!(json(&rename("Bo", 2)), json!({"reply": {"Renamed": {}}, "repeated": false}));
    assert_eq!(json(&rename("Ada", 1))["repeated"], true);
    refused(&rename("Cy", 1), "used for another command");
    refused(r#"command 7 {"Rename":{"nmae":"Cy"}} --key 3"#, "nmae");
    refused("command 7 Rename --key 3", "not JSON");
    let gift = json(r#"command 7 {"Give":{"to":{"0":8},"coins":9999}} --key 3"#);
    assert!(gift["reply"]["TooFew"]["held"].is_u64(), "{gift}");
    assert_eq!(json(r#"command 7 "Give" --key 4"#)["reply"], json!({"Pointless": {}}));
    let seen = json("inspect 7");
    assert_eq!(seen["location"]["presence"], "resting");
    assert_eq!(seen["state"]["public"]["Player"]["0"]["name"], "Bo", "{seen}");

    quarantine(&cluster.redis);
    assert_eq!(text("quarantined"), "p7 in zone 1,0\n");
    refused("inspect 7", "quarantined");
    refused("release e0.1.999", "not quarantined");
    text("release p7");
    assert_eq!(json("quarantined"), json!({"entities": []}));
    assert_eq!(Player::log_in(&options, &token).position().x, 192_500);

    let eastern = |node: &Service| json("zones")["zones"][1]["node"] == node.address;
    let target = cluster.nodes.remove(cluster.nodes.iter().position(eastern).unwrap());
    refused(&format!("move 5,0 {}", target.address), "no zone 5,0");
    refused("drain nobody", "no live node");
    text(&format!("move 0,0 {}", target.address));
    assert!(text("zones").starts_with(&format!("zone 0,0: on {}, pinned,", target.address)));
    text(&format!("drain {}", target.address));
    target.process.wait().succeeded();
    let left = format!("{}: 2 zones, ", cluster.nodes[0].address);
    wait_until("one node is left", || text("nodes").starts_with(&left));

    cluster.assert_sound(1);
    let secret = fs::read_to_string(keys.join("admin.secret")).unwrap();
    let log = console.process.terminate().stderr;
    assert!(log.contains("kicked player=7") && !log.contains(secret.trim()), "{log}");
}

/// The arena has no named entities, so this stores one as an earlier build might have quarantined it.
fn quarantine_a_name(redis: &RedisServer, name: &Name) -> u32 {
    let (id, partition) = (name.id(), Partitions::default().of(name.id()));
    let (name, key) = (Some(records::name_to_proto(name)), Key::Quarantined(id).text());
    let entity = EntityRecord { id: records::id_to_proto(id), name, ..EntityRecord::default() };
    let record = records::encode(Kind::Quarantined(entity)).to_vec();
    let (cold, mut write) = (format!("zw:{{zone:{}}}:cold", partition.0), redis::pipe());
    write.hset(cold, key, record).exec(&mut redis::Client::open(redis.url()).unwrap()).unwrap();
    partition.partition().unwrap()
}

#[test]
fn any_entity_is_inspected_and_commanded_and_a_wrong_one_is_explained() {
    let cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let run = |verb: &str| {
        cluster.dir.run(&format!("admin --insecure-dev --console {} {verb}", console.address))
    };
    let json = |verb: &str| run(&format!("{verb} --json")).succeeded().json::<Value>();
    let refused = |verb: &str, why: &str| assert_refused(run(verb), 1, &[why]);

    let stored: Vec<String> = cluster.redis.query(&["HKEYS", "zw:{zone:1}:live"]);
    let pile = stored.iter().find_map(|key| key.strip_prefix("entity:")).map(|id| format!("e{id}"));
    let pile = pile.unwrap_or_else(|| panic!("{stored:?}"));
    let seen = json(&format!("inspect {pile}"));
    assert_eq!((&seen["entity"], &seen["location"]["column"]), (&json!(pile), &json!(1)));
    assert!(seen["state"]["public"]["Pile"]["coins"].is_u64(), "{seen}");
    assert!(
        run(&format!("locate {pile}"))
            .succeeded()
            .stdout
            .starts_with(&format!("{pile} is active at "))
    );
    for repeated in [false, true] {
        let reply = json(&format!(r#"command {pile} "Rename" --key a"#));
        assert_eq!(reply, json!({"reply": {"Renamed": {}}, "repeated": repeated}));
    }

    for (verb, why) in [
        ("inspect e1.1.999999", "e1.1.999999 is not in the world"),
        ("locate e77.1.1", "e77.1.1 is not in the world"),
        ("inspect p7", "player 7 has never entered the world"),
        ("inspect Ada", "KIND/KEY"),
        ("inspect guild/Ann", "arena has no named entities"),
        ("inspect -x/-y", "arena has no named entities"),
        (r#"command guild/Ann "Rename" --key a"#, "arena has no named entities"),
        ("inspect guild/", "1 to 256 bytes"),
        (&format!("release guild/{}", "x".repeat(257)), "1 to 256 bytes, and this has 257"),
        ("record n3 file", "n3 is a partition"),
        (&format!("move n3 {}", cluster.nodes[0].address), "has no named entities"),
        ("move n16 nobody", "the last is n15"),
    ] {
        refused(verb, why);
    }
    assert_eq!(json("zones")["partitions"], json!([]));

    let name = Name::new("guild", "{a} \n\u{1b}[2J\u{9b}");
    let partition = quarantine_a_name(&cluster.redis, &name);
    let line =
        format!(r"guild/'{{a}} \n\u{{1b}}[2J\u{{9b}}' ({}) in partition n{partition}", name.id());
    assert_eq!(run("quarantined").succeeded().stdout.trim_end(), line);
    let listed = run("quarantined --json").succeeded();
    assert!(listed.stdout.is_ascii() && !listed.stdout.trim_end().contains(char::is_control));
    assert_eq!(listed.json::<Value>()["entities"][0]["name"]["key"], name.key());
}

#[test]
fn the_calls_for_a_player_by_number_answer_as_those_for_any_entity() {
    let cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let token = cluster.run("token --player 7 --login-data at=64000,64000").succeeded().stdout;
    let _player =
        Player::log_in(&Options::new([&cluster.gateways[0].address]).insecure_dev(), &token);

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut client = AdminClient::connect(format!("http://{}", console.address)).await.unwrap();
        let (player, secret) = (7, Some("zoneweave-insecure-dev-admin-000"));
        let (key, command_json) = (String::from("a"), String::from(r#"{"Rename":{"name":"Ada"}}"#));
        let by_number = SendCommandRequest {
            player,
            key: key.clone(),
            command_json: command_json.clone(),
            hold: false,
        };
        let first = client.send_command(bearing(secret, by_number)).await.unwrap().into_inner();
        let by_text =
            SendEntityCommandRequest { entity: "p7".into(), key, command_json, hold: false };
        let again =
            client.send_entity_command(bearing(secret, by_text)).await.unwrap().into_inner();
        assert_eq!(
            (first.reply_json, first.repeated, again.repeated),
            (again.reply_json, false, true)
        );

        let located = client.locate_player(bearing(secret, LocatePlayerRequest { player })).await;
        assert_eq!(located.unwrap().into_inner().location.unwrap().presence(), Presence::Online);
        let inspected =
            client.inspect_player(bearing(secret, InspectPlayerRequest { player })).await;
        assert!(inspected.unwrap().into_inner().state_json.contains(r#""name":"Ada""#));
    });
}

fn bearing<T>(secret: Option<&str>, message: T) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(secret) = secret {
        let header = format!("Bearer {}", secret.trim()).parse().unwrap();
        request.metadata_mut().insert("authorization", header);
    }
    request
}

/// The file that defines the API, as a generic client gets it.
async fn reflect(console: &Endpoint, secret: Option<&str>) -> Result<Vec<u8>, Status> {
    let symbol = MessageRequest::FileContainingSymbol("zoneweave.v1.Admin".into());
    let question = ServerReflectionRequest { host: String::new(), message_request: Some(symbol) };
    let mut client = ServerReflectionClient::new(console.connect_lazy());
    let answers = client.server_reflection_info(bearing(secret, futures::stream::iter([question])));
    match answers.await?.into_inner().message().await?.and_then(|answer| answer.message_response) {
        Some(MessageResponse::FileDescriptorResponse(files)) => {
            Ok(files.file_descriptor_proto.concat())
        }
        other => panic!("reflection answered {other:?}"),
    }
}

#[test]
fn calls_and_reflection_are_only_for_a_caller_with_the_credential() {
    let (_alone, redis, dir) = (alone(), RedisServer::start(), Workdir::default());
    dir.run("keygen --keys ours").succeeded();
    dir.run("keygen --keys theirs").succeeded();
    let read = |path| fs::read_to_string(dir.path().join(path)).unwrap();
    let console = Service::start(&dir, &format!("console --keys ours --redis {}", redis.url()));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read("ours/ca.crt")));
        let endpoint = Endpoint::from_shared(format!("https://{}", console.address)).unwrap();
        let endpoint = endpoint.tls_config(tls.domain_name("zoneweave")).unwrap();
        let file = reflect(&endpoint, Some(&read("ours/admin.secret"))).await.unwrap();
        assert!(String::from_utf8_lossy(&file).contains("SendCommandRequest"));

        for secret in
            [None, Some(&*read("theirs/admin.secret")), Some("zoneweave-insecure-dev-admin-000")]
        {
            let mut client = AdminClient::new(endpoint.connect_lazy());
            let call = client.list_nodes(bearing(secret, ListNodesRequest {})).await;
            assert_eq!(call.unwrap_err().code(), Code::Unauthenticated);
            assert_eq!(reflect(&endpoint, secret).await.unwrap_err().code(), Code::Unauthenticated);
        }
    });
    drop(runtime);

    let admin = |flags: &str| dir.run(&format!("admin --console {} {flags}", console.address));
    assert_eq!(admin("nodes --keys ours").succeeded().stdout, "No node is running.\n");
    for (flags, why) in [
        ("zones --keys ours", "no world yet"),
        ("nodes", "admin.secret"),
        ("nodes --keys ours --admin-secret theirs/admin.secret", "the credential is wrong"),
        ("nodes --keys ours --admin-secret ours/ca.crt", "one word"),
        ("nodes --keys theirs", "ca.crt"),
        ("nodes --insecure-dev", "--keys"),
    ] {
        assert_refused(admin(flags), 1, &[why]);
    }
    let open = format!("console --insecure-dev --listen 0.0.0.0:0 --redis {}", redis.url());
    assert_refused(dir.run(&open), 1, &["loopback"]);
}
