//! Plays a busy world, and puts stores together from the parts that it had at different moments.

use zoneweave::internal::ZoneIdExt;
use zoneweave::{EntityId, Instance, PlayerId, Rng, ZoneId};
use zoneweave_cluster::records::read_recipe;
use zoneweave_sim::internals::*;
use zoneweave_store::{Commit, MemoryStore, RECIPE, Request, Response, Tier};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::{Act, Lab, Life, at, command, ms, spawn};

pub const PLAYERS: u64 = 6;

/// A store, and its time.
pub type Moment = (MemoryStore, u64);

pub fn plan() -> Plan {
    Plan::new().zones(2, 2).zone_size(64).frame_rate(30).linger(ms(0))
}

/// The store at three moments of a world in which players travel, trade, log out and visit instances,
/// and mules wander over the borders.
pub fn history(seed: u64) -> Vec<Moment> {
    let (mut cluster, rng) = (Cluster::<Lab>::new(plan().seed(seed)), &mut Rng::new(seed));
    let mut clients: Vec<_> = (1..PLAYERS).map(|player| cluster.join(player, "63,63")).collect();
    let wander = vec![Act::Every(10, vec![Act::Wander(800)])];
    let mules =
        [0; 4].map(|_| spawn(&mut cluster, clients[0], at(63, 63), Life::Durable, wander.clone()));
    let mut moments = Vec::new();
    for moment in 0..3 {
        for _ in 0..3 + rng.below(25) {
            for &client in &clients {
                let Some(me) = cluster.client(client).me() else { continue };
                let item = rng.pick(&me.private.items).copied().unwrap_or(0);
                let player = EntityId::from(PlayerId(1 + u64::from(rng.below(PLAYERS as u32))));
                let mule = *rng.pick(&mules).unwrap();
                let place = at(rng.between(50, 78), rng.between(50, 78));
                let act = match rng.below(40) {
                    0..8 => Act::Teleport(place),
                    8..14 => Act::Give(player, item),
                    14..16 => Act::Give(mule, item),
                    16..20 => Act::Send(mule, Act::Teleport(place).into()),
                    20 if rng.chance(1, 4) => Act::Send(mule, Act::Bequeath(player).into()),
                    21 => Act::Enter(Instance::new(rng.below(2).to_string(), 2)),
                    22..28 => Act::Leave,
                    _ => continue,
                };
                command(&mut cluster, client, act);
            }
            cluster.run(ms(20 + u64::from(rng.below(150))));
        }
        moments.push(cluster.copy_store());
        // One player goes offline, one has a new session, and one logs in for the first time.
        if moment == 0 {
            cluster.kill_client(clients.remove(0));
            cluster.kill_client(clients.remove(0));
            clients.extend([2, PLAYERS].map(|player| cluster.join(player, "63,63")));
        }
    }
    moments
}

pub fn ask((store, now_us): &mut Moment, request: Request) -> Response {
    store.apply(*now_us, request).unwrap()
}

/// Takes the world's keys, each zone and each half of the directory from any moment. All but the
/// first may be missing instead, and a zone may lack its live or its cold records.
pub fn mix(moments: &[Moment], rng: &mut Rng) -> Moment {
    let mut choose = |may_lack| {
        let moment = if rng.chance(1, 2) { moments.last() } else { rng.pick(moments) };
        let lost = [Tier::Live, Tier::Cold].get(rng.below(24) as usize).copied();
        (moment.filter(|_| !(may_lack && rng.chance(1, 8))).cloned(), lost)
    };
    let mut mixed = world_of(&mut choose(false).0.unwrap(), moments.last().unwrap().1);
    for zone in [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(column, row)| ZoneId::at(column, row)) {
        if let (Some(mut moment), lost) = choose(true) {
            copy_zone(&mut moment, &mut mixed, zone, lost);
        }
    }
    for half in 0..2 {
        if let (Some(mut moment), _) = choose(true) {
            copy_directory(&mut moment, &mut mixed, |player| player.0 % 2 == half);
        }
    }
    mixed
}

/// A store with only the world's own keys, among which are its instances.
pub fn world_of(from: &mut Moment, now_us: u64) -> Moment {
    let (Response::World(Some(shape)), Response::NodeList(node_list), Response::Instances(open)) = (
        ask(from, Request::ReadWorld),
        ask(from, Request::NodeList),
        ask(from, Request::ReadInstances),
    ) else {
        panic!("the store has no world");
    };
    let mut to = (MemoryStore::default(), from.1 - node_list.clock_us);
    ask(&mut to, Request::CreateWorld(shape));
    ask(&mut to, Request::RestoreInstance(ZoneId::of_instance(node_list.last_instance), None));
    for (zone, recipe) in open {
        let name = read_recipe(&recipe).unwrap().name;
        ask(&mut to, Request::RestoreInstance(zone, Some((name, recipe))));
        copy_zone(from, &mut to, zone, None);
    }
    (to.0, now_us)
}

pub fn copy_zone(from: &mut Moment, to: &mut Moment, zone: ZoneId, lost: Option<Tier>) {
    let (Response::Fence(epoch, number), Response::Loaded(live), Response::Cold(cold)) = (
        ask(from, Request::ReadFence(zone)),
        ask(from, Request::Load(zone)),
        ask(from, Request::ScanCold(zone)),
    ) else {
        panic!("the store has no zone {zone}");
    };
    let live = live.records.into_iter().map(|(key, value)| (Tier::Live, key, Some(value)));
    let cold = cold.into_iter().map(|(key, value)| (Tier::Cold, key, Some(value)));
    let writes = live.chain(cold).filter(|(tier, key, _)| Some(*tier) != lost && key != RECIPE);
    ask(to, Request::RaiseEpoch(zone, epoch));
    if number > 0 {
        ask(to, Request::Commit(Commit::new(zone, epoch, 1, writes.collect())));
    }
}

pub fn copy_directory(from: &mut Moment, to: &mut Moment, chosen: impl Fn(PlayerId) -> bool) {
    let Response::Directory(entries) = ask(from, Request::ScanDirectory) else { panic!() };
    for (player, place) in entries.into_iter().filter(|(player, _)| chosen(*player)) {
        ask(to, Request::Place(player, place));
        ask(to, Request::RaiseSession(player, next_session(from, player) - 1));
    }
}

pub fn next_session(moment: &Moment, player: PlayerId) -> u64 {
    let login = Request::Login { player, home: ZoneId(0), ticket: [0; 16], issued_us: 1 << 52 };
    let Response::Admitted(Some(admission)) = ask(&mut moment.clone(), login) else { panic!() };
    admission.session
}
