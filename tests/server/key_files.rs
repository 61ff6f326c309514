//! What `keygen` writes, as other programs see it: git, OpenSSL, Node and Python.

use std::fs;
use std::process::Command;

use rcgen::{KeyPair, PKCS_ED25519};
use zoneweave_client::{Options, Status};
use zoneweave_tests::{Cluster, Process, RedisServer, Workdir, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

/// Runs the words of `line` and then `more`, which must succeed, and gives what they print.
#[track_caller]
fn tool(dir: &Workdir, line: &str, more: &[&str]) -> String {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(more).current_dir(dir.path());
    Process::start(&mut command, line).wait().succeeded().stdout
}

#[test]
fn git_adds_no_key_and_still_adds_the_files_beside_them() {
    let dir = Workdir::default();
    tool(&dir, "git init --quiet", &[]);
    fs::write(dir.path().join(".gitignore"), "target").unwrap();
    fs::write(dir.path().join("target"), "").unwrap();
    fs::write(dir.path().join("game.rs"), "").unwrap();
    dir.run("keygen --keys deploy/keys").succeeded();
    dir.run("keygen --keys .").succeeded();
    fs::copy(dir.path().join("token.key"), dir.path().join("deploy/keys/token.old")).unwrap();
    tool(&dir, "git add --all", &[]);
    assert_eq!(tool(&dir, "git ls-files", &[]), ".gitignore\ngame.rs\n");
}

#[test]
fn openssl_node_and_python_read_every_key_and_certificate() {
    let dir = Workdir::default();
    dir.run("keygen --keys .").succeeded();
    let public = fs::read_to_string(dir.path().join("token.pub")).unwrap();
    assert!(tool(&dir, "openssl pkey -pubout -in token.key", &[]).lines().eq(public.lines()));
    for name in ["internal", "gateway"] {
        tool(&dir, &format!("openssl verify -x509_strict -CAfile ca.crt {name}.crt"), &[]);
    }
    // Python's own library reads a key only together with a certificate.
    tool(&dir, "openssl req -x509 -subj /CN=token -key token.key -out token.crt", &[]);
    let names = ["ca", "internal", "gateway", "token"];
    let node = "for (const name of process.argv.slice(1)) assert(new crypto.X509Certificate(\
        fs.readFileSync(`${name}.crt`)).checkPrivateKey(crypto.createPrivateKey(\
        fs.readFileSync(`${name}.key`))))";
    tool(&dir, "node -e", &[&[node], &names[..]].concat());
    let python = "import ssl, sys\nfor name in sys.argv[1:]: \
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(name + '.crt', name + '.key')";
    tool(&dir, "python3 -c", &[&[python], &names[..]].concat());
}

#[test]
fn tokens_log_in_whichever_program_made_the_key_or_signed_them() {
    const BACKEND: &str = r#"
        const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
        const text = `${part({ alg: "EdDSA" })}.${part({ sub: "7", exp: Date.now() / 1000 + 600 })}`;
        const signature = crypto.sign(null, Buffer.from(text), fs.readFileSync("keys/token.key"));
        console.log(`${text}.${signature.toString("base64url")}`);
    "#;
    let cluster = Cluster::start_secure(RedisServer::start, 1, 1, TWO_ZONES);
    let (dir, gateway) = (&cluster.dir, &cluster.gateways[0]);
    let read = |path| fs::read_to_string(dir.path().join(path)).unwrap();
    // PKCS#8 version 2, which is what the first release wrote.
    let old = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    fs::write(dir.path().join("old.key"), old.serialize_pem()).unwrap();
    let mut public = read("keys/token.pub") + &old.public_key_pem();
    for (name, how) in
        [("ed", "ED25519"), ("ec", "EC -pkeyopt ec_paramgen_curve:P-256"), ("rsa", "RSA")]
    {
        tool(dir, &format!("openssl genpkey -out {name}.key -algorithm {how}"), &[]);
        public += &tool(dir, &format!("openssl pkey -pubout -in {name}.key"), &[]);
    }
    fs::write(dir.path().join("keys/token.pub"), public).unwrap();

    let options = Options::new([&gateway.address]).trust_pem(read("keys/ca.crt"));
    let sign =
        |name| dir.run(&format!("token --player 7 --token-key {name}.key")).succeeded().stdout;
    let tokens = ["old", "ed", "ec", "rsa"].map(sign);
    for token in tokens.into_iter().chain([tool(dir, "node -e", &[BACKEND])]) {
        wait_until("a token logs in", || {
            Player::log_in(&options, &token).status() == Status::Playing
        });
    }
}
