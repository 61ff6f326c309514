//! A zone's recording replays to the same hashes, and nothing else does.

use std::time::Duration;

use bytes::Bytes;
use zoneweave::{Game, Mode, Rng, Tick, ZoneId};
use zoneweave_arena::Arena;
use zoneweave_cluster::Count;
use zoneweave_cluster::recording::{MAX_RECORDING_BYTES, ReplayError, replay};
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{ms, walk};

fn set_recording<G: Game>(
    cluster: &mut Cluster<G>,
    zone: ZoneId,
    start: bool,
) -> Result<Bytes, String> {
    let call = cluster.admin(zone, None, Kind::Record(start));
    assert!(cluster.run_until(secs(5), |cluster| cluster.admin_result(call).is_some()));
    cluster
        .admin_result(call)
        .cloned()
        .unwrap()
        .map(|done| done.saved)
        .map_err(|refusal| refusal.why)
}

pub fn record<G: Game>(cluster: &mut Cluster<G>, zone: ZoneId, length: Duration) -> Bytes {
    set_recording(cluster, zone, true).unwrap();
    cluster.run(length);
    set_recording(cluster, zone, false).unwrap()
}

#[test]
fn a_later_run_of_a_house_replays_with_its_data_its_spawns_and_a_switch() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    visit(&mut cluster, ada, "home");
    leave_to_rest(&mut cluster, ada);
    visit(&mut cluster, ada, "home");
    let run = cluster.instances()[0];
    set_recording(&mut cluster, run, true).unwrap();
    cluster.run(ms(100));
    cluster.command(ada, &Act::All(vec![Act::Hatch(1), Act::Switch(house("next"))]));
    cluster.run(secs(4));
    let file = set_recording(&mut cluster, run, false).unwrap();
    assert!(replay::<Lab>(&Default::default(), &file).unwrap().hashes > 100);
}

/// Makes the checksum right again.
fn seal(mut file: Vec<u8>) -> Vec<u8> {
    let (body, checksum) = file.split_last_chunk_mut().unwrap();
    *checksum = xxhash_rust::xxh3::xxh3_64(body).to_le_bytes();
    file
}

#[test]
fn a_busy_border_zone_replays_to_the_same_hashes_even_while_a_neighbour_crashes() {
    let plan =
        Plan::new().zones(2, 2).zone_size(64).nodes(2).link("rtt=100ms,jitter=30ms,loss=10%");
    let mut cluster = Cluster::<Arena>::new(
        plan.linger(secs(2)).bots(25, "fight").bots(4, "border").bots(2, "match"),
    );
    cluster.run(secs(5));
    let (zone, handoffs) = (ZoneId(0), cluster.count(Count::Handoff));
    set_recording(&mut cluster, zone, true).unwrap();
    cluster.clients().into_iter().take(5).for_each(|client| cluster.kill_client(client));
    (0..5).for_each(|_| _ = cluster.add_bot("fight"));
    cluster.run(secs(12));
    cluster.kill(
        cluster.nodes().into_iter().find(|node| Some(*node) != cluster.node_of(zone)).unwrap(),
    );
    cluster.run(secs(8));
    let file = set_recording(&mut cluster, zone, false).unwrap();
    let replayed = replay::<Arena>(&Default::default(), &file).unwrap();
    println!("{replayed:?} in {} bytes", file.len());
    assert!(replayed.hashes >= 600 && cluster.count(Count::Handoff) > handoffs + 50);
    assert_eq!(set_recording(&mut cluster, zone, false), Ok(file));
    cluster.run(secs(6));
    assert!(set_recording(&mut cluster, zone, false).unwrap_err().contains("has no recording"));
}

#[test]
fn an_instance_that_is_recorded_stays_until_it_has_handed_that_over() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let ada = cluster.join(1, "10,10");
    go(&mut cluster, ada, Act::Enter(recipe("cave", 1, Mode::Lockstep)));
    let zone = cluster.instances()[0];
    cluster.client_mut(ada).command(&Act::Every(30, vec![Act::Leave])).unwrap();
    let file = record(&mut cluster, zone, secs(4));
    assert_eq!(returned(&mut cluster, ada), zoneweave::Return::Left);
    assert_eq!(replay::<Lab>(&Default::default(), &file).unwrap().zone, zone);
    go(&mut cluster, ada, Act::Enter(recipe("cave", 1, Mode::State)));
    assert_eq!(cluster.instances().len(), 2, "its name is free meanwhile");
    cluster.command(ada, &Act::Leave);
    assert_all_closed(&mut cluster);
    assert!(set_recording(&mut cluster, zone, true).unwrap_err().contains("no instance i1"));
}

#[test]
fn the_first_tick_that_differs_is_named() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    cluster.join(1, "10,10");
    set_recording(&mut cluster, ZoneId(0), true).unwrap();
    cluster.run(secs(1));
    let last_right: Tick = cluster.machine(ZoneId(0)).unwrap().1.world().tick();
    cluster.game().skewed.store(true, std::sync::atomic::Ordering::Relaxed);
    cluster.run(secs(1));
    let file = set_recording(&mut cluster, ZoneId(0), false).unwrap();
    assert_eq!(
        replay::<Lab>(&Default::default(), &file),
        Err(ReplayError::Differs(last_right + 1))
    );
}

#[test]
fn a_damaged_or_foreign_file_gets_a_clear_error() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let ada = cluster.join(1, "10,10");
    walk(&mut cluster, ada, 1, 1);
    let file = record(&mut cluster, ZoneId(0), ms(500)).to_vec();
    let error = |file: &[u8]| replay::<Lab>(&Default::default(), file).unwrap_err().to_string();
    let edited = |at: usize| {
        let mut file = file.clone();
        file[at] ^= 2;
        file
    };
    assert!((0..file.len()).all(|at| error(&file[..at]).starts_with("the file is")
        && error(&edited(at)).starts_with("the file is")));
    assert!(error(b"hello\r\n").contains("not a Zoneweave recording"));
    assert!(error(&edited(9)).contains("in format 515"));
    assert!(error(&seal(edited(30))).contains("another build"));
    assert!(
        replay::<Arena>(&Default::default(), &file)
            .unwrap_err()
            .to_string()
            .contains("of the game \"lab\"")
    );

    let mut rng = Rng::new(1);
    let mut failed = 0;
    for _ in 0..500 {
        failed += usize::from(
            replay::<Lab>(
                &Default::default(),
                &seal(edited(rng.below(file.len() as u32) as usize)),
            )
            .is_err(),
        );
    }
    assert!(failed > 400, "{failed}");
}

#[test]
fn a_recording_ends_at_its_limit_and_is_whole() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1));
    let ada = cluster.join(1, "255,10");
    cluster.command(ada, &Act::Bulk(700_000));

    set_recording(&mut cluster, ZoneId(0), true).unwrap();
    for x in [300, 200].repeat(20) {
        cluster.command(ada, &Act::Teleport(crate::lab::at(x, 10)));
        cluster.run(ms(200));
    }
    let file = set_recording(&mut cluster, ZoneId(0), false).unwrap();
    assert!(
        (MAX_RECORDING_BYTES - 1_000_000..=MAX_RECORDING_BYTES).contains(&file.len()),
        "{}",
        file.len()
    );
    assert!(replay::<Lab>(&Default::default(), &file).is_ok());
}
