//! What the chart gives the jobs that back up and restore.

use serde_json::Value;
use zoneweave_tests::{Cluster, RedisServer};

use super::helm::{Helm, OWN_SECRETS, find};
use super::pods::container_of;

fn job_pod<'a>(objects: &'a [Value], job: &str) -> &'a Value {
    let job = &find(objects, "CronJob", &format!("world-{job}"))["spec"]["jobTemplate"];
    &job["spec"]["template"]
}

#[test]
fn the_jobs_get_no_key_and_their_arguments_back_up_and_restore() {
    let helm = Helm::new();
    let objects = helm.objects(helm.install(&[], "--set backup.schedule=@daily,backup.keep=1"));
    let cluster = Cluster::start(RedisServer::start, 1, 0, "zones = '1x1'");
    let run = |job: &str, file: &str, store: &str| {
        let pod = &job_pod(&objects, job)["spec"];
        let container = container_of(&helm, &objects, pod);
        assert_eq!(container.keys(), "");
        let words = pod["containers"][0]["args"].as_array().unwrap().iter();
        let line = Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ");
        let volume = cluster.dir.path().to_str().unwrap();
        container
            .run(&format!("{} {store}", line.replace("/backups", volume).replace("$(FILE)", file)))
    };
    run("backup", "", &format!("--redis {}", cluster.redis.url())).succeeded();
    let listing = run("restore", ".", "--data copy").stderr;
    let file = listing.split([' ', '"', '\n']).find(|word| word.ends_with(".zwb")).unwrap();
    run("restore", file, "--data copy").succeeded();
    assert_eq!(find(&objects, "CronJob", "world-restore")["spec"]["suspend"], true);
}

#[test]
fn the_jobs_may_reach_redis_and_no_node() {
    let helm = Helm::new();
    let objects =
        helm.objects(helm.template(&format!("{OWN_SECRETS} --set backup.schedule=@daily")));
    for job in ["backup", "restore"] {
        let labels = &job_pod(&objects, job)["metadata"]["labels"];
        let admits = |role| {
            let policy = find(&objects, "NetworkPolicy", &format!("world-{role}"));
            let peers = policy["spec"]["ingress"][0]["from"].as_array().unwrap();
            peers.iter().any(|peer| peer["podSelector"]["matchLabels"] == *labels)
        };
        assert_eq!(["redis", "zone"].map(admits), [true, false]);
    }
}

#[test]
fn the_volume_outlives_the_release_and_is_made_only_if_it_is_needed() {
    let helm = Helm::new();
    let render = |values| helm.objects(helm.template(&format!("{OWN_SECRETS} --set {values}")));
    let has = |objects: &[Value], kind| objects.iter().any(|object| object["kind"] == kind);
    // A value of null is missing, as after `helm upgrade --reuse-values` from an earlier release.
    for off in ["backup.keep=3", "backup=null"].map(render) {
        assert!(!has(&off, "CronJob") && !has(&off, "PersistentVolumeClaim"));
    }
    let bare = render("backup.schedule=@daily,backup.keep=null,backup.storage=null");
    let claim = find(&bare, "PersistentVolumeClaim", "world-backup");
    assert_eq!(claim["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "100Gi");
    assert_eq!(job_pod(&bare, "backup")["spec"]["containers"][0]["args"][1], "--keep=7");

    let own = render("backup.schedule=@daily,backup.existingClaim=vault");
    assert!(!has(&own, "PersistentVolumeClaim"));
    let volume = &job_pod(&own, "restore")["spec"]["volumes"][2];
    assert_eq!(volume["persistentVolumeClaim"]["claimName"], "vault");
}
