//! A cluster that lasts for one test, and the commands that run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::MutexGuard;

use serde_json::{Value, json};
use zoneweave_tests::{Finished, Process, Workdir, alone};

/// The one machine's address, as in `up.sh`.
pub const MACHINE: &str = "10.200.0.1";
pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kubernetes");

/// Its namespace `default` enforces the `restricted` Pod Security level.
pub struct Kubernetes {
    /// Where commands run. It has `chart`, and the output of `keygen` in `keys`.
    dir: Workdir,
    _alone: MutexGuard<'static, ()>,
}

/// A path in the directory where the scripts keep their programs and images.
pub fn kept(path: &str) -> PathBuf {
    let mut bash = Command::new("bash");
    bash.args(["-c", r#"source tools.sh && printf %s "$K8S_DIR""#]).current_dir(SCRIPTS);
    let path = Path::new(&finish(&mut bash).succeeded().stdout).join(path);
    assert!(path.exists(), "{} is missing; run this suite with `cargo xtask test`", path.display());
    path
}

/// Runs a command to its end, however long that takes.
pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), stdout, stderr }
}

fn script(name: &str) -> Command {
    Command::new(Path::new(SCRIPTS).join(name))
}

impl Kubernetes {
    pub fn start() -> Kubernetes {
        let (_alone, dir) = (alone(), Workdir::default());
        std::os::unix::fs::symlink(format!("{DEPLOY}/helm/zoneweave"), dir.path().join("chart"))
            .unwrap();
        finish(&mut script("up.sh")).succeeded();
        let cluster = Kubernetes { dir, _alone };
        cluster.spawn(&format!("keygen --keys keys --hosts {MACHINE}")).wait().succeeded();
        cluster
            .ok("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted \
                    pod-security.kubernetes.io/warn=restricted");
        cluster
    }

    /// Runs the words of `line` in the cluster's namespaces.
    pub fn run(&self, line: &str) -> Finished {
        let mut inside = script("up.sh");
        finish(inside.arg("exec").args(line.split_whitespace()).current_dir(self.dir.path()))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).succeeded().stdout
    }

    /// The output of `kubectl get`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.run(&format!("kubectl get {what} -o json")).succeeded().json()
    }

    /// Starts the image's program outside any pod, where a player would be.
    pub fn spawn(&self, line: &str) -> Process {
        let mut outside = script("up.sh");
        outside.arg("net").arg(kept("images/zoneweave")).args(line.split_whitespace());
        Process::start(outside.current_dir(self.dir.path()), line)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    #[track_caller]
    pub fn create(&self, object: &Value) {
        self.write("object.json", &object.to_string());
        self.ok("kubectl create -f object.json");
    }

    /// Stands in for a storage provisioner, with one volume.
    pub fn add_volume(&self, name: &str) {
        let path = format!("/var/lib/{name}");
        self.ok(&format!("mkdir {path}"));
        let anywhere =
            json!([{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}]);
        self.create(&json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {
                "capacity": {"storage": "10Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": path},
                "nodeAffinity": {"required": {"nodeSelectorTerms": anywhere}},
            },
        }));
    }
}

impl Drop for Kubernetes {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for line in [
                "kubectl get pods -o wide",
                "kubectl events --types Warning",
                "kubectl logs -l app.kubernetes.io/name=zoneweave --prefix --tail 30",
            ] {
                eprintln!("---- {line}\n{}", self.run(line).stdout);
            }
        }
        eprint!("{}", finish(&mut script("down.sh")).stderr);
    }
}
