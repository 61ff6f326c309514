//! Internal certificates and credentials that change under running processes, each of which has
//! only its own role's files, mounted as Kubernetes mounts a Secret.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use zoneweave_client::Options;
use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

const INTERNAL: [&str; 3] = ["ca.crt", "internal.crt", "internal.key"];

/// A directory whose files are links through `..data`, which is a link that is swapped at once.
struct Mount(PathBuf);

impl Mount {
    /// With the internal files and `more`, from `keys`.
    fn new(dir: &Workdir, name: &str, more: &[&str]) -> Mount {
        let mount = Mount(dir.path().join(name));
        fs::create_dir_all(mount.0.join("..first")).unwrap();
        symlink("..first", mount.0.join("..data")).unwrap();
        let files =
            INTERNAL.iter().chain(more).map(|name| (*name, read(dir, &format!("keys/{name}"))));
        mount.update(&Vec::from_iter(files));
        mount
    }

    fn update(&self, files: &[(&str, String)]) {
        let old = self.0.join("..data").canonicalize().unwrap();
        let new = tempfile::Builder::new().prefix("..").tempdir_in(&self.0).unwrap().keep();
        for entry in fs::read_dir(&old).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), new.join(entry.file_name())).unwrap();
        }
        for (name, text) in files {
            fs::write(new.join(name), text).unwrap();
        }
        symlink(new.file_name().unwrap(), self.0.join("..data_tmp")).unwrap();
        fs::rename(self.0.join("..data_tmp"), self.0.join("..data")).unwrap();
        for (name, _) in files.iter().filter(|(name, _)| !self.0.join(name).is_symlink()) {
            symlink(format!("..data/{name}"), self.0.join(name)).unwrap();
        }
        fs::remove_dir_all(old).unwrap();
    }
}

fn read(dir: &Workdir, path: &str) -> String {
    fs::read_to_string(dir.path().join(path)).unwrap()
}

/// Updates the mounts, and waits for each service to log `news`.
fn update(mounts: &[&Mount], files: &[(&str, String)], services: &[&Service], news: &str) {
    let before = Vec::from_iter(services.iter().map(|service| service.process.log().len()));
    for mount in mounts {
        mount.update(files);
    }
    for (service, before) in services.iter().zip(before) {
        wait_until(news, || service.process.log()[before..].contains(news));
    }
}

#[test]
fn the_internal_authority_changes_with_no_restart_and_the_old_one_is_then_cut_off() {
    let dir = Workdir::default();
    dir.run("keygen --keys keys").succeeded();
    dir.run("keygen --keys new").succeeded();
    let mounts = [
        &Mount::new(&dir, "zone", &[]),
        &Mount::new(&dir, "gateway", &["gateway.crt", "gateway.key", "token.pub"]),
        &Mount::new(&dir, "console", &["admin.secret"]),
    ];
    let roles = ["zone", "gateway", "console"].map(|role| format!("[{role}]\nkeys = '{role}'\n"));
    let settings = format!("keys = 'keys'\n{TWO_ZONES}\n{}", roles.concat());
    let cluster = Cluster::launch(dir, RedisServer::start, 2, 1, &settings);
    let console = cluster.service("console");
    let services = [&cluster.nodes[0], &cluster.nodes[1], &cluster.gateways[0], &console];
    let mut bots = cluster.bots(10, "--pattern border");
    bots.wait_until_playing();
    let file = |path| read(&cluster.dir, path);
    let token = cluster.run("token --player 7").succeeded().stdout;
    let options = Options::new([&cluster.gateways[0].address]).trust_pem(file("keys/ca.crt"));
    let _player = Player::log_in(&options, &token);
    let inspect = |authority: &str| {
        let address = &console.address;
        cluster.run(&format!("admin --console {address} --ca {authority}/ca.crt inspect 7")).code
    };
    assert_eq!(inspect("keys"), Some(0));

    let certificate =
        [("internal.crt", file("new/internal.crt")), ("internal.key", file("new/internal.key"))];
    update(&mounts, &certificate, &services, "does not vouch");
    assert_eq!(inspect("keys"), Some(0));
    let both = file("keys/ca.crt") + &file("new/ca.crt");
    update(&mounts, &[("ca.crt", both.clone())], &services, "reloaded");
    assert_eq!([inspect("new"), inspect("keys")], [Some(0), Some(1)]);

    // It trusts both authorities and has an open connection, so only the nodes can cut it off.
    let stale_files = Mount::new(&cluster.dir, "stale", &["admin.secret", "map.secret"]);
    stale_files.update(&[("ca.crt", both)]);
    let stale = cluster.service("console --keys stale");
    let password = format!("authorization: Bearer {}", file("keys/map.secret").trim());
    let sees_bots =
        || stale.ask("GET /map/players?find=bot", &[&password], "").unwrap().1.contains("bot ");
    wait_until("the old certificate works", sees_bots);
    update(&mounts, &[("ca.crt", file("new/ca.crt"))], &services, "reloaded");
    wait_until("the old certificate is cut off", || !sees_bots());

    assert_eq!(inspect("new"), Some(0));
    cluster.wait_for_handoffs(2);
    bots.wait_until_playing();
    bots.stop().unharmed(10);
}

#[test]
fn a_consoles_credentials_appear_and_change_with_no_restart() {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 0, TWO_ZONES);
    cluster.dir.run("keygen --keys new").succeeded();
    let mount = Mount::new(&cluster.dir, "console", &["admin.secret"]);
    let console = cluster.service("console --keys console");
    let file = |path: &str| read(&cluster.dir, path);
    let change = |name, text, news| update(&[&mount], &[(name, text)], &[&console], news);
    let calls = || {
        let call = format!("admin nodes --console {} --admin-secret", console.address);
        ["keys", "new"]
            .map(|dir| cluster.run(&format!("{call} {dir}/admin.secret")).code == Some(0))
    };
    let watches = || {
        ["keys", "new"].map(|dir| {
            let word = file(&format!("{dir}/map.secret"));
            let header = format!("authorization: Bearer {}", word.trim());
            console.ask("GET /map/", &[&header], "").unwrap().0
        })
    };
    assert_eq!((calls(), watches()), ([true, false], [403, 403]));
    change("map.secret", file("keys/map.secret"), "reloaded");
    assert_eq!(watches(), [200, 401]);
    change("map.secret", file("new/map.secret"), "reloaded");
    assert_eq!(watches(), [401, 200]);

    change("admin.secret", String::new(), "keeping the old keys");
    assert_eq!(calls(), [true, false]);
    change("admin.secret", file("keys/admin.secret") + &file("new/admin.secret"), "reloaded");
    assert_eq!(calls(), [true, true]);
    change("admin.secret", file("new/admin.secret"), "reloaded");
    assert_eq!(calls(), [false, true]);

    let same = cluster.run("console --map-secret keys/admin.secret");
    assert!(same.code == Some(1) && same.stderr.contains("the same word"), "{same:?}");
}
