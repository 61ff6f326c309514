//! The chart as installed under the name `world`, seen as an operator would see it.

use serde_json::{Value, json};
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_tests::{Bots, Finished, wait_until};

use crate::cluster::{Kubernetes, MACHINE};

const NODE_PORT: u16 = 30433;
const ZONES: u32 = 16;

pub struct Release(pub Kubernetes);

impl Release {
    /// Installs it with `flags`, and waits until every zone runs.
    pub fn install(cluster: Kubernetes, flags: &str) -> Release {
        // The default requests would not fit on a small machine.
        let small = json!({"requests": {"cpu": "50m"}});
        let values = json!({
            "image": {"repository": "localhost/zoneweave", "tag": "test", "pullPolicy": "Never"},
            "settings": {"seed": "1", "zones": "4x4", "zone-size": 128},
            "zone": {"resources": small},
            "gateway": {
                "resources": small,
                "hosts": [MACHINE],
                "service": {"type": "NodePort", "nodePort": NODE_PORT},
                "drainDelaySeconds": 3,
            },
            "redis": {"image": "localhost/redis:test", "pullPolicy": "Never"},
        });
        cluster.write("values.json", &values.to_string());
        cluster.add_volume("volume");
        let release = Release(cluster);
        release.upgrade(&format!("--install {flags}"));
        release.wait_until_spread(1);
        release
    }

    /// Upgrades it to the first values and `flags`, and waits for the rollouts.
    pub fn upgrade(&self, flags: &str) {
        self.0.ok(&format!(
            "helm upgrade world ./chart -f values.json --set-file keys.tokenPublicKey=keys/token.pub \
             {flags}"
        ));
        self.wait_for_rollouts();
    }

    /// Waits until the new pods are ready and the old ones have gone.
    pub fn wait_for_rollouts(&self) {
        self.0.ok("kubectl rollout status statefulset,deployment --timeout 3m");
        wait_until("the old pods have gone", || {
            self.pods("zone,gateway,console,redis")
                .iter()
                .all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
        });
    }

    pub fn scale(&self, role: &str, count: usize) {
        self.0.ok(&format!("kubectl scale deploy/world-{role} --replicas {count}"));
        self.wait_for_rollouts();
    }

    /// The pods of roles that are separated by commas.
    pub fn pods(&self, roles: &str) -> Vec<Value> {
        let mut pods = self.0.get("pods")["items"].as_array().unwrap().clone();
        pods.retain(|pod| {
            let labels = &pod["metadata"]["labels"];
            roles.split(',').any(|role| labels["app.kubernetes.io/component"] == role)
        });
        pods
    }

    /// Runs a command with `--json` in the console's pod.
    pub fn ask(&self, command: &str) -> Value {
        self.in_console(command).succeeded().json()
    }

    fn in_console(&self, command: &str) -> Finished {
        self.0.run(&format!("kubectl exec deploy/world-console -- zoneweave {command} --json"))
    }

    /// Waits until all zones run, on `count` nodes and some on each. Returns those nodes.
    pub fn wait_until_spread(&self, count: usize) -> Vec<Value> {
        let mut nodes = Vec::new();
        wait_until(&format!("every zone runs, on {count} nodes"), || {
            // Redis's Service may not yet lead to a pod that has only just become ready.
            let status = self.in_console("status");
            let Some(status) = (status.code == Some(0)).then(|| status.json::<Value>()) else {
                return false;
            };
            nodes.clone_from(status["nodes"].as_array().unwrap());
            status["zones_unowned"] == 0
                && nodes.len() == count
                && nodes.iter().all(|node| node["zones"] != 0)
        });
        nodes
    }

    /// Saves the generated authority, as the notes of an install tell the operator to.
    pub fn save_authority(&self, file: &str) {
        let template = r#"{{index .data "gateway-ca.crt" | base64decode}}"#;
        self.0.write("template", template);
        self.0
            .write(file, &self.0.ok("kubectl get secret world-keys -o go-template-file=template"));
    }

    /// Starts bots that know only the Service, and waits until they play.
    pub fn bots(&self, count: u64, authority: &str) -> Bots {
        self.bots_with(count, authority, "")
    }

    /// The same, with more flags.
    pub fn bots_with(&self, count: u64, authority: &str, flags: &str) -> Bots {
        let process = self.0.spawn(&format!(
            "bots --json --pattern fight --seconds 1200 --count {count} \
             --gateway {MACHINE}:{NODE_PORT} --token-key keys/token.key --ca {authority} {flags}"
        ));
        let mut bots = Bots { process, count };
        bots.wait_until_playing();
        bots
    }

    /// Stops the world, and requires a clean audit with every player and every coin.
    pub fn assert_sound(&self, players: u64) {
        self.scale("zone", 0);
        let audit = self.ask("audit");
        println!("audit: {audit}");
        for count in ["duplicates", "orphans", "lost_mail", "unreadable", "quarantined"] {
            assert_eq!(audit[count], 0, "{count}");
        }
        assert_eq!(audit["players"], players, "players");
        assert_eq!(audit["totals"]["coins"], ZONES * COINS_PER_ZONE, "coins");
    }
}
