//! promtool accepts `/metrics`.

use std::fs::{self, File};

use zoneweave_tests::{Finished, Service, Workdir, alone, wait_until};

use crate::cluster::{finish, kept};
use crate::offline::tool;

fn promtool(dir: &Workdir, line: &str, input: &str) -> Finished {
    let path = dir.path().join("input");
    fs::write(&path, input).unwrap();
    finish(tool("promtool", dir).args(line.split(' ')).stdin(File::open(path).unwrap()))
}

#[test]
fn promtool_accepts_the_metrics() {
    let (_alone, dir) = (alone(), Workdir::with_program(kept("images/zoneweave")));
    let dev = Service::start(&dir, "dev --bots 20 --zone-size 64 --console-listen 127.0.0.1:0");
    wait_until("there has been a handoff", || {
        dev.metric("handoff_seconds_count{step=\"reroute\"}") > 0
    });
    promtool(&dir, "check metrics", &dev.get("/metrics").unwrap().1).succeeded();
    assert_ne!(promtool(&dir, "check metrics", "# TYPE a counter\na 1\n").code, Some(0));
}
