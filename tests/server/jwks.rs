//! A gateway that gets its token keys from an identity provider, which Node plays here.

use std::fs;
use std::process::Command;

use zoneweave_client::{DisconnectReason, Options, Status};
use zoneweave_tests::{Cluster, Process, RedisServer, Service, Workdir, free_port, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

/// Writes a token for each key, and serves the keys that the file `published` names, over TLS. It
/// never answers while that file says `hang`.
const PROVIDER: &str = r#"
    const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
    const jwks = {};
    for (const [kid, alg, type, options] of [
        ["rsa", "RS256", "rsa", { modulusLength: 2048 }],
        ["ec", "ES256", "ec", { namedCurve: "P-256" }],
        ["ed", "EdDSA", "ed25519"],
    ]) {
        const { publicKey, privateKey: key } = crypto.generateKeyPairSync(type, options);
        jwks[kid] = { ...publicKey.export({ format: "jwk" }), kid, alg, use: "sig" };
        const claims = { sub: "idp|5f7c", player: "7", aud: "game", exp: Date.now() / 1000 + 600 };
        const text = Buffer.from(`${part({ alg, kid })}.${part(claims)}`);
        const hash = alg === "EdDSA" ? null : "sha256";
        const signature = crypto.sign(hash, text, { key, dsaEncoding: "ieee-p1363" });
        fs.writeFileSync(`${kid}.jwt`, `${text}.${signature.toString("base64url")}`);
    }
    const [cert, key] = ["crt", "key"].map((end) => fs.readFileSync(`keys/gateway.${end}`));
    https.createServer({ cert, key }, (_, response) => {
        const kids = fs.readFileSync("published", "utf8");
        if (kids !== "hang") response.end(JSON.stringify({ keys: kids.split(" ").map((kid) => jwks[kid]) }));
    }).listen(process.argv[1], "127.0.0.1", () => console.error("listening"));
"#;

#[test]
fn a_providers_tokens_log_in_through_a_change_of_keys_and_an_outage() {
    let (mut dir, port) = (Workdir::default(), free_port());
    let home = dir.path().to_owned();
    let read = |name: &str| fs::read_to_string(home.join(name)).unwrap();
    let publish = |kids: &str| fs::write(home.join("published"), kids).unwrap();
    dir.run("keygen --keys keys").succeeded();
    fs::remove_file(home.join("keys/token.pub")).unwrap();
    publish("rsa ec");
    let mut node = Command::new("node");
    node.args(["-e", PROVIDER, &port.to_string()]).current_dir(&home);
    let provider = Process::start(&mut node, "the provider");
    wait_until("the provider listens", || provider.log().contains("listening"));

    let settings = format!(
        "keys = 'keys'\n{TWO_ZONES}\ntoken-jwks = 'https://127.0.0.1:{port}/keys?secret=hunter2'\n\
         token-player-claim = 'player'\ntoken-audience = 'game'"
    );
    dir.set("SSL_CERT_FILE", "keys/ca.crt");
    let cluster = Cluster::launch(dir, RedisServer::start, 1, 1, &settings);
    let gateway = &cluster.gateways[0];
    let options = Options::new([&gateway.address]).trust_pem(read("keys/ca.crt"));
    let log_in = |kid: &str| Player::log_in(&options, &read(&format!("{kid}.jwt"))).status();
    assert_eq!(["rsa", "ec"].map(log_in), [Status::Playing; 2]);

    // This gateway does not trust the provider's certificate.
    let [address, http] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let line = format!(
        "gateway --insecure-dev --redis {} --token-jwks https://127.0.0.1:{port}",
        cluster.redis.url()
    );
    let elsewhere = Workdir::default();
    let wary = Service::spawn(&elsewhere, &line, address, http);
    wait_until("it says why", || wary.process.log().contains("UnknownIssuer"));
    wait_until("it is not ready", || wary.get("/readyz").is_ok_and(|(status, _)| status == 503));

    publish("ec ed");
    assert_eq!(log_in("ed"), Status::Playing);
    assert_eq!(log_in("rsa"), Status::Disconnected(DisconnectReason::BadToken));

    publish("hang");
    // The withdrawn key has been asked for again, so another fetch is due.
    wait_until("a fetch has timed out", || gateway.process.log().contains("keeping the old keys"));
    assert_eq!(log_in("ec"), Status::Playing);
    assert!(!gateway.process.log().contains("hunter2"));
}
