//! Renders the chart under the name `world`.

use std::fs;

use serde_json::Value;
use zoneweave_tests::{Finished, Workdir};

use super::api::Api;
use super::tool;
use crate::cluster::{DEPLOY, finish};

/// The values that rendering needs when there is no cluster.
pub const OWN_SECRETS: &str = "--set keys.existingSecret=own,redis.passwordSecret=password";

pub struct Helm {
    /// It has `chart`, and the output of `keygen` in `keys`.
    pub dir: Workdir,
}

impl Helm {
    pub fn new() -> Helm {
        let dir = Workdir::default();
        std::os::unix::fs::symlink(format!("{DEPLOY}/helm/zoneweave"), dir.path().join("chart"))
            .unwrap();
        dir.run("keygen --keys keys").succeeded();
        Helm { dir }
    }

    /// Renders with no cluster, as Argo CD does.
    pub fn template(&self, flags: &str) -> Finished {
        let line = format!(
            "template world ./chart/ --set image.repository=game \
             --set-file keys.tokenPublicKey=keys/token.pub {flags}"
        );
        finish(tool("helm", &self.dir).args(line.split_whitespace()))
    }

    /// Renders as `helm install` does, on a cluster that holds `objects`.
    pub fn install(&self, objects: &[Value], flags: &str) -> Finished {
        let api = Api::start(objects);
        self.template(&format!(
            "--dry-run=server --disable-openapi-validation --kube-apiserver {} {flags}",
            api.url
        ))
    }

    /// The same for `helm upgrade`.
    pub fn upgrade(&self, objects: &[Value], flags: &str) -> Finished {
        self.install(objects, &format!("--is-upgrade {flags}"))
    }

    /// The objects of a rendering that must have succeeded.
    #[track_caller]
    pub fn objects(&self, rendering: Finished) -> Vec<Value> {
        self.query("[.] | map(select(. != null))", &rendering.succeeded().stdout).json()
    }

    /// The files of a Secret or a ConfigMap, by name.
    pub fn files(&self, object: &Value) -> Value {
        if object["kind"] != "Secret" {
            return object["data"].clone();
        }
        self.query(".data | map_values(@base64d)", &object.to_string()).json()
    }

    fn query(&self, expression: &str, yaml: &str) -> Finished {
        fs::write(self.dir.path().join("input.yaml"), yaml).unwrap();
        let arguments = ["eval-all", "--output-format=json", expression, "input.yaml"];
        finish(tool("yq", &self.dir).args(arguments)).succeeded()
    }
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

/// The pod that a role's Deployment makes.
pub fn pod<'a>(objects: &'a [Value], role: &str) -> &'a Value {
    &find(objects, "Deployment", &format!("world-{role}"))["spec"]["template"]["spec"]
}

/// Requires that Helm rendered nothing, and that its error has `named` in it.
#[track_caller]
pub fn assert_refused(rendering: &Finished, named: &str) {
    let Finished { code, stdout, stderr } = rendering;
    assert!(*code != Some(0) && stdout.is_empty(), "it was rendered, and not refused for {named}");
    assert!(stderr.contains(named), "{stderr} does not name {named}");
}
