//! Real nodes on the embedded store, over gRPC with mutual TLS.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use prost::Message;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::task::JoinHandle;
use zoneweave::{
    Body, Entity, Layout, LoadError, Login, Site, Spawn, Tick, Vec3, WorldInfo, Zone, ZoneId,
};
use zoneweave_cluster::records;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{NodeReport, PeerBatch};
use zoneweave_shell::{TlsFiles, in_era};
use zoneweave_store::{EmbeddedStore, Request, Response};

use super::*;

/// Each of two zones has one entity that wakes on every tick.
#[derive(Default)]
struct Pair {
    /// Makes the western entity panic, once.
    trip: AtomicBool,
    /// Makes the western entity cross the border.
    cross: AtomicBool,
    /// Keeps the western entity's hook from returning.
    hang: AtomicBool,
    /// Keeps the western zone in its first tick.
    slow_start: AtomicBool,
    wakes: AtomicU64,
}

impl Game for Pair {
    const NAME: &'static str = "pair";
    type Input = ();
    type Predicted = ();
    type Public = bool;
    type Private = ();
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Pair::default())
    }

    fn populate(&self, site: &mut Site<'_, Self>) {
        let west = site.zone() == ZoneId(0);
        while west && self.slow_start.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let pos = Vec3::new(if west { 200_000 } else { 300_000 }, 100_000, 0);
        site.spawn(Spawn::new(pos, west).wake_at(site.tick() + 1));
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, false)
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        me.wake_at(zone.tick() + 1);
        self.wakes.fetch_add(1, Relaxed);
        if *me.public() {
            assert!(!self.trip.swap(false, Relaxed), "tripped on purpose");
            while self.hang.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(5));
            }
            if self.cross.load(Relaxed) {
                me.body_mut().pos.x = 270_000;
            }
        }
    }
}

fn credentials() -> TlsFiles {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new(["zoneweave".into()]).unwrap().signed_by(&key, &ca).unwrap();
    let (ca_pem, cert_pem) = (ca.pem().into(), cert.pem().into());
    TlsFiles { ca_pem, cert_pem, key_pem: key.serialize_pem().into() }
}

struct World {
    game: Arc<Pair>,
    spec: WorldSpec,
    store: Arc<dyn Store>,
    tls: TlsFiles,
    _dir: tempfile::TempDir,
}

impl World {
    async fn new() -> World {
        let dir = tempfile::tempdir().unwrap();
        let store = Arc::new(EmbeddedStore::open(dir.path()).unwrap());
        let info = WorldInfo::new(1, Layout::new(2, 1, 256).unwrap(), 30).unwrap();
        let spec = WorldSpec {
            game: Pair::NAME.into(),
            info,
            salt: 1,
            made_unix_ms: 0,
            partitions: Default::default(),
        };
        store.call(Request::CreateWorld(spec.encode())).await.unwrap();
        World { game: Arc::default(), spec, store, tls: credentials(), _dir: dir }
    }

    async fn config(&self) -> NodeConfig<Pair> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        NodeConfig {
            game: self.game.clone(),
            content: Content::new(),
            spec: self.spec.clone(),
            // A long lease, so that a stall on a busy test machine cannot make a zone move.
            tuning: Tuning { lease_ms: 10_000, ..Tuning::default() },
            store: self.store.clone(),
            advertise: listener.local_addr().unwrap().to_string(),
            listener,
            tls: Some(MutualTls::new(&self.tls).unwrap()),
            control: Control::new(),
        }
    }

    async fn start(&self) -> (Control, String, JoinHandle<Result<(), Error>>) {
        let config = self.config().await;
        (config.control.clone(), config.advertise.clone(), tokio::spawn(run(config)))
    }

    /// The address and epoch of each running zone.
    async fn owners(&self) -> BTreeMap<u32, (String, u32)> {
        let Ok(Response::NodeList(node_list)) = self.store.call(Request::NodeList).await else {
            return BTreeMap::new();
        };
        let mut owners = BTreeMap::new();
        for (_, report) in node_list.nodes {
            let NodeReport { address, zones, .. } = NodeReport::decode(report).unwrap();
            let running = zones.iter().filter(|zone| zone.epoch > 0);
            owners.extend(running.map(|zone| (zone.zone, (address.clone(), zone.epoch))));
        }
        owners
    }

    async fn owners_once(
        &self,
        what: &str,
        wanted: impl Fn(&(String, u32), &(String, u32)) -> bool,
    ) -> [(String, u32); 2] {
        for _ in 0..1500 {
            let owners: Vec<_> = self.owners().await.into_values().collect();
            if let [west, east] = &owners[..]
                && wanted(west, east)
            {
                return [west.clone(), east.clone()];
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("never saw {what}: {:?}", self.owners().await);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_nodes_share_zones_survive_a_panic_hand_off_and_drain() {
    let world = World::new().await;
    let (first, _, first_run) = world.start().await;
    world.owners_once("both zones running", |_, _| true).await;
    let (second, second_address, second_run) = world.start().await;
    let [west, east] = world.owners_once("a zone on each node", |w, e| w.0 != e.0).await;
    assert!(first.is_ready() && second.is_ready());

    world.game.trip.store(true, Relaxed);
    let after = world.owners_once("the west restarted", |w, _| w.1 > west.1).await;
    assert_eq!(after, [(west.0, west.1 + 1), east]);

    assert_eq!(first.handoffs() + second.handoffs(), 0);
    world.game.cross.store(true, Relaxed);
    world.owners_once("a handoff", |_, _| first.handoffs() + second.handoffs() == 1).await;

    first.drain();
    first_run.await.unwrap().unwrap();
    assert!(!first.is_ready());
    let on_second = |owner: &(String, u32)| owner.0 == second_address;
    world.owners_once("both zones on the second node", |w, e| on_second(w) && on_second(e)).await;
    second.drain();
    second_run.await.unwrap().unwrap();
    assert_eq!(world.owners().await, BTreeMap::new());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_entity_that_hangs_the_only_thread_is_set_aside_and_every_zone_goes_on() {
    let world = World::new().await;
    let (control, _, running) = world.start().await;
    let before = world.owners_once("both zones running", |_, _| true).await;
    world.game.hang.store(true, Relaxed);
    world.owners_once("both zones restarted", |w, e| w.1 > before[0].1 && e.1 > before[1].1).await;
    let wakes = world.game.wakes.load(Relaxed);
    world
        .owners_once("the other entity waking", |_, _| world.game.wakes.load(Relaxed) > wakes + 30)
        .await;
    let Ok(Response::Cold(cold)) = world.store.call(Request::ScanCold(ZoneId(0))).await else {
        panic!("the store does not answer");
    };
    let records = cold.iter().map(|(_, record)| records::decode(record));
    assert_eq!(records.filter(|record| matches!(record, Ok(Kind::Quarantined(_)))).count(), 1);
    world
        .owners_once("a failing health check", |_, _| control.is_hung() && !control.is_ready())
        .await;
    control.drain();
    running.await.unwrap().unwrap();
    world.game.hang.store(false, Relaxed);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_zone_that_is_slow_to_start_keeps_its_node_even_on_one_core() {
    let world = World::new().await;
    world.game.slow_start.store(true, Relaxed);
    let (control, _, running) = world.start().await;
    let before = world.owners_once("both zones listed", |_, _| true).await;
    // Longer than the lease, and much longer than a zone that has started may be silent before it
    // counts as hung.
    tokio::time::sleep(Duration::from_secs(11)).await;
    let during = (Vec::from_iter(world.owners().await.into_values()), control.is_ready());
    world.game.slow_start.store(false, Relaxed);
    assert_eq!(during, (before.to_vec(), true));
    control.drain();
    running.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_talks_only_to_holders_of_its_authoritys_certificates() {
    let world = World::new().await;
    let (control, address, running) = world.start().await;
    let transport = |files: Option<TlsFiles>| {
        Transport::new(files.map(|files| MutualTls::new(&files).unwrap()))
    };
    world.owners_once("both zones running", |_, _| true).await;
    let Ok(Response::History(history)) = world.store.call(Request::ReadHistory).await else {
        panic!("the store has no history");
    };
    let batches = || in_era(history.era.unwrap(), futures::stream::iter([PeerBatch::default()]));
    let admits = async |files| match transport(files).connect(&address).await {
        Ok(mut client) => client.link(batches()).await.is_ok(),
        Err(_) => false,
    };
    assert!(admits(Some(world.tls.clone())).await);
    assert!(!admits(Some(TlsFiles { ca_pem: world.tls.ca_pem.clone(), ..credentials() })).await);
    assert!(!admits(None).await);
    control.drain();
    running.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_that_gives_anothers_address_gets_no_zone_and_says_why() {
    let world = World::new().await;
    let (first, address, first_run) = world.start().await;
    let before = world.owners_once("both zones running", |_, _| true).await;
    let config = NodeConfig { advertise: address, ..world.config().await };
    let (second, second_run) = (config.control.clone(), tokio::spawn(run(config)));
    let says_why =
        || second.unreachable().is_some_and(|why| why.contains("advertises that address"));
    assert_eq!(world.owners_once("the second node's reason", |_, _| says_why()).await, before);
    assert!(first.is_ready() && !second.is_ready());
    for (control, running) in [(second, second_run), (first, first_run)] {
        control.drain();
        running.await.unwrap().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_zone_is_loaded_when_the_store_lists_it_or_another_zone_wants_it() {
    let world = World::new().await;
    let mut config = world.config().await;
    config.tuning.always_loaded = 0;
    let (control, running) = (config.control.clone(), tokio::spawn(run(config)));
    world.game.cross.store(true, Relaxed);
    world.store.call(Request::WantZones(vec![(ZoneId(0), 0)])).await.unwrap();
    world.owners_once("a handoff to the east", |_, _| control.handoffs() == 1).await;
    control.drain();
    running.await.unwrap().unwrap();
}

#[tokio::test]
async fn unusable_settings_are_refused_at_the_start() {
    let world = World::new().await;
    let config = NodeConfig { advertise: "127.0.0.1".into(), ..world.config().await };
    let error = run(config).await.unwrap_err().to_string();
    assert_eq!(error, "\"127.0.0.1\" is not of the form HOST:PORT");
    let files = TlsFiles { key_pem: credentials().key_pem, ..world.tls.clone() };
    let error = MutualTls::new(&files).err().unwrap().to_string();
    assert!(error.starts_with("cannot set up mutual TLS"), "{error}");
}
