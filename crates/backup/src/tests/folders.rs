//! Which files a directory of regular exports keeps.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use zoneweave_cluster::WorldSpec;

use super::*;
use crate::{Folder, exports_in};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[test]
fn only_the_worlds_own_old_exports_and_abandoned_files_are_deleted() {
    let (dir, spec) = (tempfile::tempdir().unwrap(), decode(WORLD).unwrap().spec);
    let other = WorldSpec { made_unix_ms: spec.made_unix_ms + 1, ..spec.clone() };
    let [folder, other] = [spec, other].map(|spec| Folder::new(dir.path(), &spec));
    let on_day = |folder: &Folder, day| folder.path_at(UNIX_EPOCH + DAY * day);
    let [first, second, third, fourth] = [30, 31, 32, 400].map(|day| on_day(&folder, day));
    assert!(second.file_name().unwrap().to_str().unwrap().starts_with("19700201T000000Z-"));
    let [abandoned, in_use, by_hand] =
        ["export-a.partial", "export-b.partial", "world.zwb"].map(|name| dir.path().join(name));
    let mut kept = vec![on_day(&other, 1), by_hand, first.clone(), fourth];
    for path in kept.iter().chain([&second, &third, &abandoned]) {
        File::create(path).unwrap().set_modified(SystemTime::now() - 2 * DAY).unwrap();
    }
    File::create(&in_use).unwrap();
    kept.push(in_use);

    // The clock has gone back, so the latest export has the earliest name.
    folder.prune(&first, NonZeroUsize::new(2).unwrap()).unwrap();
    let mut left = Vec::from_iter(fs::read_dir(dir.path()).unwrap().map(|it| it.unwrap().path()));
    left.sort();
    kept.sort();
    assert_eq!(left, kept);
    assert_eq!(exports_in(dir.path()).unwrap().len(), 4);
}
