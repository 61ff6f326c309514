//! `FollowLedger` and `admin ledger`, on the coins that the arena mints.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Response, Status, Streaming};
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::{FollowLedgerRequest, FollowLedgerResponse};
use zoneweave_tests::{Cluster, RedisServer, Workdir, wait_until};

use crate::TWO_ZONES;
use crate::starting::assert_refused;

#[test]
fn an_operator_reads_the_mints_goes_on_from_a_cursor_and_is_told_of_a_bad_one() {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 0, TWO_ZONES);
    let console = cluster.service("console");
    let line = |flags: &str| format!("admin --console {} ledger {flags}", console.address);
    let read =
        |flags: &str| cluster.run(&line(&format!("--json {flags}"))).succeeded().json::<Value>();
    wait_until("the mints are appended", || cluster.nodes[0].metric("ledger_entries_total") == 2);

    let all = read("");
    let [first, second] = &all["entries"].as_array().unwrap()[..] else { panic!("{all}") };
    assert_eq!(
        (&first["entry"], &first["entity"]),
        (&json!({"Minted": {"coins": 1000}}), &json!(null))
    );
    assert!(first["id"] != second["id"] && first["zone"] != second["zone"], "{all}");
    let now_s = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!((first["unix_ms"].as_u64().unwrap() / 1000).abs_diff(now_s) < 600, "{first}");
    let after_first = first["cursor"].as_str().unwrap();
    assert_eq!(read(&format!("--from {after_first}"))["entries"], json!([second]));
    assert_eq!(read("--from now"), json!({"entries": [], "cursor": all["cursor"]}));
    assert_eq!(cluster.run(&line("")).succeeded().stdout.matches("Minted").count(), 2);

    assert_refused(cluster.run(&line("--from c0.0")), 1, &["not a cursor"]);
    let ahead = format!("--from c9{}{}", "0".repeat(16), ".0".repeat(15));
    assert_refused(cluster.run(&line(&ahead)), 1, &["history has changed"]);
}

#[test]
fn a_follower_is_cut_off_when_its_credential_is_withdrawn_and_when_the_console_stops() {
    let (dir, secrets) = (Workdir::default(), ["a".repeat(32), "b".repeat(32)]);
    let file = dir.path().join("admin.secret");
    fs::write(&file, secrets.join("\n")).unwrap();
    dir.run("keygen --keys keys").succeeded();
    let settings = format!("keys = 'keys'\nadmin-secret = 'admin.secret'\n{TWO_ZONES}");
    let cluster = Cluster::launch(dir, RedisServer::start, 1, 0, &settings);
    let console = cluster.service("console");
    let authority = fs::read(cluster.dir.path().join("keys/ca.crt")).unwrap();

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
        let endpoint = Endpoint::from_shared(format!("https://{}", console.address)).unwrap();
        let channel = endpoint.tls_config(tls.domain_name("zoneweave")).unwrap().connect().await;
        let client = AdminClient::new(channel.unwrap());
        let follow = async |secret: &str| {
            let mut call = Request::new(FollowLedgerRequest::default());
            call.metadata_mut()
                .insert("authorization", format!("Bearer {secret}").parse().unwrap());
            client.clone().follow_ledger(call).await.map(Response::into_inner)
        };
        let (withdrawn, mut kept) = (follow(&secrets[0]).await.unwrap(), Vec::new());
        let refusal = loop {
            match follow(&secrets[1]).await {
                Ok(stream) => kept.push(stream),
                Err(status) => break status,
            }
            assert!(kept.len() < 100);
        };
        assert_eq!((kept.len(), refusal.code()), (31, Code::Unavailable));

        fs::write(&file, &secrets[1]).unwrap();
        assert_eq!(ending(withdrawn).await.code(), Code::Unauthenticated);
        let last = follow(&secrets[1]).await.unwrap();
        drop(kept);
        console.process.terminate();
        assert_eq!(ending(last).await.message(), "the console is stopping");
    });
}

async fn ending(mut stream: Streaming<FollowLedgerResponse>) -> Status {
    loop {
        match timeout(Duration::from_secs(60), stream.message()).await.expect("the stream ends") {
            Ok(response) => assert!(response.is_some(), "a stream ends only with an error"),
            Err(status) => return status,
        }
    }
}
