//! Exports run one after another through a storm, a few requests on each beat. Each must hold the world
//! exactly as it was when its cut began.

use std::pin::Pin;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::channel::oneshot;
use zoneweave::{Game, Rng};
use zoneweave_backup::{Build, OpenCut, check, export_as_of, import_world};
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::audit::audit;
use zoneweave_sim::dump_store;
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, LEDGER_SHARDS, MemoryStore, Request, Response, Store};
use zoneweave_testkit::{Cluster, Failure, Plan, Workload, simulate};

use super::bank::Banking;
use super::brawl::Brawl;
use super::houses::Housing;
use super::trade::Trade;
use super::{passes_every_seed, plan};
use crate::lab::secs;

/// A store, and its time.
type Moment = (MemoryStore, u64);
type Export = Pin<Box<dyn Future<Output = Result<Vec<u8>, String>>>>;

/// The requests of an export, which wait until the workload carries them out.
#[derive(Default)]
struct Waiting(Mutex<Vec<(Request, oneshot::Sender<Answer>)>>);

impl Store for Waiting {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().unwrap().push((request, sender));
        Box::pin(answer.map(Result::unwrap))
    }
}

struct Still(Mutex<MemoryStore>, u64);

impl Store for Still {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(std::future::ready(self.0.lock().unwrap().apply(self.1, request)))
    }
}

struct Exporting<W> {
    inner: W,
    rng: Rng,
    waiting: Arc<Waiting>,
    export: Option<Export>,
    at_cut: Option<Moment>,
    /// Whether the export is to read the present, as it would if there were no cuts.
    ignores_cuts: bool,
    last_restored: Option<Moment>,
    restored: u32,
}

impl<W> Exporting<W> {
    fn over(inner: W, seed: u64) -> Exporting<W> {
        Exporting {
            inner,
            rng: Rng::of(&[seed, 19]),
            waiting: Arc::default(),
            export: None,
            at_cut: None,
            ignores_cuts: false,
            last_restored: None,
            restored: 0,
        }
    }

    fn begin(&mut self) -> Export {
        self.waiting = Arc::default();
        let (store, exporter) = (self.waiting.clone(), self.rng.bits());
        Box::pin(async move {
            let (mut file, dir) = (Vec::new(), std::env::temp_dir());
            let cut = OpenCut::begin(&*store, exporter).await.map_err(|why| why.to_string())?;
            let written = export_as_of(&*store, Some(&cut), &dir, &mut file).await;
            written.map(|_| file).map_err(|why| why.to_string())
        })
    }

    /// Carries out one waiting request, perhaps twice. Returns whether it read any of the game's state.
    fn serve<G: Game>(&mut self, cluster: &mut Cluster<G>) -> bool {
        let mut waiting = self.waiting.0.lock().unwrap();
        let index = self.rng.below(waiting.len() as u32) as usize;
        let (mut request, sender) = waiting.swap_remove(index);
        match &mut request {
            Request::BeginCut { .. } => self.at_cut = Some(cluster.copy_store()),
            Request::ScanRecords { cut, .. }
            | Request::ScanInstances { cut, .. }
            | Request::ScanPlayers { cut, .. }
                if self.ignores_cuts =>
            {
                *cut = None;
            }
            _ => {}
        }
        if self.rng.chance(1, 10) {
            _ = cluster.ask_store(request.clone());
        }
        let answer = cluster.ask_store(request);
        let has_read = match &answer {
            Ok(Response::RecordPage { page, .. }) => !page.items.is_empty(),
            Ok(Response::CutBegun(_)) => true,
            _ => false,
        };
        _ = sender.send(answer);
        has_read
    }

    fn restore<G: Game>(&mut self, file: &[u8]) -> Result<(), String> {
        let (mut at_cut, now_us) = self.at_cut.take().unwrap();
        let checked = check(file, Build::of::<G>()).map_err(|why| format!("{why:#}"))?;
        let store = Still(Mutex::default(), now_us);
        import_world(&store, &checked, file).now_or_never().unwrap().unwrap();
        let mut restored = store.0.into_inner().unwrap();

        let game = G::load(&checked.spec.info).unwrap();
        let [expected, found] = [&mut at_cut, &mut restored]
            .map(|store| audit(&game, &dump_store(store, &checked.spec), &mut |_| {}));
        if !found.is_clean() || found.totals != expected.totals {
            return Err(format!("the audit of an export failed: {found:?}"));
        }
        if !self.ignores_cuts
            && contents(&mut restored, &checked.spec) != contents(&mut at_cut, &checked.spec)
        {
            return Err("an export differs from the store at its cut".into());
        }
        self.last_restored = Some((restored, now_us));
        self.restored += 1;
        Ok(())
    }
}

/// Every record, the directory and the ledger.
fn contents(store: &mut MemoryStore, spec: &WorldSpec) -> String {
    let dump = dump_store(store, spec);
    let shard = |shard| Request::ReadLedger { cut: None, shard, from: None, limit: 1000 };
    let marks = Request::ScanLedgerMarks { cut: None, cursor: String::new() };
    let ledger = (0..LEDGER_SHARDS).map(shard).chain([marks]).map(|read| store.apply(0, read));
    format!("{:?} {:?} {:?}", dump.zones, dump.directory, Vec::from_iter(ledger))
}

impl<G: Game, W: Workload<G>> Workload<G> for Exporting<W> {
    fn start(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {
        self.inner.start(cluster, rng);
    }

    fn act(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {
        self.inner.act(cluster, rng);
        if self.export.is_none() {
            self.export = Some(self.begin());
        }
    }

    fn check(&mut self, cluster: &mut Cluster<G>) -> Result<(), String> {
        self.inner.check(cluster)?;
        while let Some(export) = &mut self.export {
            match export.now_or_never() {
                // Stopping at each page that has records lets the world run between any two.
                None if self.serve(cluster) => break,
                None => {}
                Some(outcome) => {
                    self.export = None;
                    match outcome {
                        Ok(file) => self.restore::<G>(&file)?,
                        // The store has gone back or been emptied, or its clock has stepped.
                        Err(why) if MAY_FAIL.iter().any(|text| why.contains(text)) => {}
                        Err(why) => return Err(format!("an export failed: {why}")),
                    }
                }
            }
        }
        Ok(())
    }

    fn went_back(&mut self, cluster: &mut Cluster<G>) {
        self.inner.went_back(cluster);
    }

    fn settled(&mut self, cluster: &mut Cluster<G>) -> Result<(), String> {
        self.inner.settled(cluster)
    }
}

const MAY_FAIL: [&str; 3] = ["lost its cut", "another export", "no world"];

/// Also runs the last export as a world of its own, which must deliver its mail and keep its totals.
fn exports_hold<G: Game, W: Workload<G>>(seeds: u64, plan: fn(u64) -> Plan, workload: fn() -> W) {
    let restored = AtomicU32::new(0);
    passes_every_seed(seeds, |seed| -> Result<(), Failure> {
        let mut exporting = Exporting::over(workload(), seed);
        simulate(plan(seed), &mut exporting)?;
        restored.fetch_add(exporting.restored, Relaxed);
        if let Some(moment) = exporting.last_restored {
            let mut cluster = Cluster::<G>::reopen(Plan::new().nodes(2), moment);
            let coins = cluster.audit().totals().get("coins");
            cluster.run(secs(1));
            let is_delivered = cluster.run_until(secs(20), |it| it.collection_sizes()["mail"] == 0);
            let audit = cluster.audit();
            assert!(is_delivered && audit.is_clean(), "seed {seed}: {audit:?}");
            assert_eq!(audit.totals().get("coins"), coins, "seed {seed}");
        }
        Ok(())
    });
    assert!(restored.into_inner() >= 5, "too few exports ended for the test to show anything");
}

#[test]
fn exports_of_the_arena_have_every_coin_in_every_storm() {
    exports_hold(4, plan, Brawl::default);
}

#[test]
fn exports_hold_while_instances_open_and_close() {
    exports_hold(4, plan, Trade::with_instances);
}

#[test]
fn exports_hold_while_houses_rest_and_named_banks_pay() {
    exports_hold(4, plan, Housing::default);
    exports_hold(2, plan, Banking::default);
}

#[test]
fn an_export_from_a_store_that_forgets_is_whole_or_fails() {
    exports_hold(4, |seed| plan(seed).forgetful_store(), Trade::default);
}

#[test]
fn an_export_that_ignores_its_cut_is_noticed() {
    let careless = |seed| {
        let mut workload =
            Exporting { ignores_cuts: true, ..Exporting::over(Brawl::default(), seed) };
        simulate(plan(seed), &mut workload).err()
    };
    let failure = (1..10).find_map(careless).unwrap();
    assert!(failure.problem.contains("the audit of an export failed"), "{failure}");
}
