//! The chart backs a world up while bots play, and the documented steps restore it.

use std::thread::sleep;
use std::time::Duration;

use zoneweave_tests::{documented_block, wait_until};

use crate::cluster::Kubernetes;
use crate::release::Release;

const BOTS: u64 = 20;
/// Long enough for the next minute to begin, and its job to end.
const SCHEDULE_TIMEOUT_S: u32 = 150;

/// Runs the block of docs/operations.md that has `marker` in it, and gives its output.
fn as_documented(world: &Release, marker: &str, file: &str) -> String {
    let block = documented_block("operations.md", marker);
    world.0.write("steps.sh", &block.replace("20300101T040000Z-1a2b3c4d.zwb", file));
    world.0.ok("bash -e steps.sh")
}

fn wait_for_backups(world: &Release, count: usize) {
    for _ in 0..SCHEDULE_TIMEOUT_S * count as u32 {
        let pods = world.pods("backup");
        assert!(pods.iter().all(|pod| pod["status"]["phase"] != "Failed"), "a backup failed");
        if pods.iter().filter(|pod| pod["status"]["phase"] == "Succeeded").count() >= count {
            return;
        }
        sleep(Duration::from_secs(1));
    }
    panic!("there are not yet {count} backups");
}

#[test]
fn a_scheduled_backup_of_a_world_in_play_is_restored() {
    let world = Release::install(Kubernetes::start(), "");
    world.save_authority("trusted.crt");
    let bots = world.bots(BOTS, "trusted.crt");
    world.0.add_volume("backups");
    world.0.write("backup.yaml", "backup: {schedule: '* * * * *', keep: 1, storage: 1Gi}");
    world.upgrade("-f backup.yaml");
    wait_for_backups(&world, 2);
    world.upgrade("-f backup.yaml --set backup.schedule=@yearly");
    wait_until("no backup runs", || {
        world.0.get("cronjob world-backup")["status"]["active"].is_null()
    });
    let summary = bots.stop().unharmed(BOTS);
    assert_eq!(summary.resumes_delta + summary.resumes_full, 0, "someone stalled for a second");

    let listing = as_documented(&world, "job/list-backups", "");
    let files = Vec::from_iter(listing.split([' ', '"', '\n']).filter(|it| it.ends_with(".zwb")));
    let [file] = files[..] else { panic!("one export was to be kept: {listing}") };

    // With another seed these are other players, whom the restored world must not have.
    drop(world.bots_with(5, "trusted.crt", "--seed 1").stop());
    as_documented(&world, "flushall", file);
    as_documented(&world, "set env", file);
    world.assert_sound(BOTS);

    world.scale("zone", 1);
    world.scale("gateway", 1);
    world.wait_until_spread(1);
    world.bots(BOTS, "trusted.crt").stop().unharmed(BOTS);
    world.assert_sound(BOTS);
}
