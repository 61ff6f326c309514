//! A small game, and the parts on a bench, for the parts' own tests. None of it needs a cluster.

mod layering;

use std::sync::Arc;

use zoneweave::internal::Epoch;
use zoneweave::{
    Body, Entity, EntityId, Game, Layout, LoadError, Login, PlayerId, Spawn, Tick, Vec3, WorldInfo,
    Zone, ZoneId, codec,
};
use zoneweave_engine::Setting;
use zoneweave_proto::{Attach, EntityRecord, Letter, Peer, Up, down};
use zoneweave_store::{Commit, CommitResult, Request, Snapshot};

use super::context::{Build, Context};
use super::ghosts::Ghosts;
use super::mail::Mail;
use super::peers::Peers;
use super::persistence::Persistence;
use super::residents::{ResidentDeps, Residents};
use super::sessions::{Attachment, Sessions};
use super::world::{AnyWorld, GameWorld};
use super::{ZoneMachine, ZoneMaps, ZoneOutput};
use crate::{SECOND, Start, Tuning, WorldSpec, records};

/// The world has two zones of 512 m, side by side.
pub const WEST: ZoneId = ZoneId(0);
pub const EAST: ZoneId = ZoneId(1);
pub const ANN: PlayerId = PlayerId(7);

/// Each command and letter adds its number to its entity's public total.
pub struct Tally;

impl Game for Tally {
    const NAME: &'static str = "tally";
    type Input = u8;
    type Predicted = ();
    type Public = u32;
    type Private = ();
    type Hidden = ();
    type Command = u32;
    type Reply = u32;
    type Mail = u32;
    type Event = u32;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Tally)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(500_000, 100_000, 0), 0)
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &u8) {}

    fn command(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, amount: u32) -> u32 {
        *me.public_mut() += amount;
        *me.public()
    }

    fn mail(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, amount: u32) {
        *me.public_mut() += amount;
    }
}

pub fn spec() -> WorldSpec {
    let info = WorldInfo::new(1, Layout::new(2, 1, 512).unwrap(), 30).unwrap();
    WorldSpec {
        game: Tally::NAME.into(),
        info,
        salt: 1,
        made_unix_ms: 0,
        partitions: Default::default(),
    }
}

pub fn start(zone: ZoneId) -> Start {
    let (snapshot, quarantine, makers) = (Snapshot::default(), Vec::new(), Vec::new());
    Start {
        zone,
        epoch: Epoch(1),
        snapshot,
        quarantine,
        makers,
        hang: None,
        recent_panics: 0,
        down_us: 0,
    }
}

pub fn letter(to: EntityId, from: EntityId, amount: u32) -> Letter {
    Letter {
        to: records::id_to_proto(to),
        from: records::id_to_proto(from),
        mail: codec::to_save(&amount).into(),
        save_version: Tally::SAVE_VERSION,
        ..Letter::default()
    }
}

/// The lower parts of a new zone, in its first tick.
pub struct Bench {
    pub cx: Context,
    pub world: GameWorld<Tally>,
    pub persistence: Persistence,
    pub peers: Peers,
    pub ghosts: Option<Ghosts>,
    pub mail: Mail,
    pub sessions: Sessions,
}

impl Bench {
    pub fn new(zone: ZoneId) -> Bench {
        let cx = Context::new(
            &spec(),
            Tuning::default(),
            &start(zone),
            Build::of(Arc::new(Tally)),
            SECOND,
        );
        let mut world = GameWorld::new(Arc::new(Tally), Setting::new(cx.info, zone, cx.epoch, 1));
        world.engine_mut().begin(Tick(30), 0);
        Bench {
            world,
            persistence: Persistence::new(0, &cx),
            peers: Peers::default(),
            ghosts: (!cx.is_instance()).then(|| Ghosts::new(&cx)),
            mail: Mail::default(),
            sessions: Sessions::new(&cx),
            cx,
        }
    }

    pub fn deps(&mut self) -> ResidentDeps<'_> {
        let Bench { cx, world, persistence, peers, ghosts, mail, sessions } = self;
        let (journal, ghosts) = (persistence.journal_mut(), ghosts.as_mut());
        ResidentDeps { cx, world, journal, peers, ghosts, mail, sessions }
    }

    pub fn begin_next_tick(&mut self) {
        let next = self.world.tick() + 1;
        self.world.engine_mut().begin(next, 0);
    }

    pub fn finish_tick(&mut self) {
        self.world.finish_tick(&mut self.cx.counts);
    }

    pub fn add_player(&mut self, player: PlayerId, residents: &mut Residents) {
        let entity = self.world.create(&Login::new(player, "", ""));
        residents.admit(entity, EntityRecord::default(), true, &mut self.deps());
    }

    pub fn total(&self, player: PlayerId) -> u32 {
        *self.world.engine().entity(player.into()).unwrap().public()
    }

    pub fn attach_message(&self, player: PlayerId, session: u64, login: u64) -> Up {
        let client_versions = zoneweave::codec::to_wire(&self.cx.build.versions).into();
        let sync_fingerprint = zoneweave_wire::full_sync::fingerprint::<Tally>();
        let attach = Attach { login, client_versions, sync_fingerprint, ..Attach::default() };
        Up { player: player.0, session, attach: Some(attach), ..Up::default() }
    }

    pub fn attach(&mut self, player: PlayerId, session: u64, login: u64) -> Option<Attachment> {
        let up = self.attach_message(player, session, login);
        self.sessions.attach(0, &up, &mut self.cx)
    }

    pub fn outputs(&mut self) -> Vec<ZoneOutput> {
        std::iter::from_fn(|| self.cx.poll_output()).collect()
    }

    /// Takes the outputs, and gives those for sessions, each with its session's number.
    pub fn downs(&mut self) -> Vec<(u64, down::Kind)> {
        let down = |output| match output {
            ZoneOutput::Down(_, down) => Some((down.session, down.kind?)),
            _ => None,
        };
        self.outputs().into_iter().filter_map(down).collect()
    }

    /// Takes the outputs, and gives the store requests.
    pub fn requests(&mut self) -> Vec<Request> {
        let request = |output| match output {
            ZoneOutput::Store(_, request) => Some(request),
            _ => None,
        };
        self.outputs().into_iter().filter_map(request).collect()
    }

    /// Has the store take what is staged, and returns that commit.
    pub fn commit(&mut self) -> Commit {
        self.persistence.journal_mut().seal(self.cx.now_us());
        self.persistence.send_commit(&mut self.cx);
        let Some(Request::Commit(commit)) = self.requests().pop() else {
            panic!("nothing was sent")
        };
        self.persistence.handle_commit_result(CommitResult::Stored, &mut self.cx);
        commit
    }

    /// Flushes, and returns the messages for other zones.
    pub fn messages(&mut self) -> Vec<Peer> {
        self.mail.flush(self.persistence.journal(), &mut self.peers, &mut self.cx);
        self.peers.flush(false, &self.world, &mut self.cx);
        let peer = |output| match output {
            ZoneOutput::Peer(peer) => Some(peer),
            _ => None,
        };
        self.outputs().into_iter().filter_map(peer).collect()
    }

    /// Has a zone of the same build say that it is up.
    pub fn hear_from(&mut self, zone: ZoneId) {
        let rank = self.cx.build.rank;
        let (save_version, save_size) = (rank.version, rank.size);
        let peer = Peer { from: zone.0, epoch: 1, save_version, save_size, ..Peer::default() };
        self.peers.handle_header(&peer, &mut self.cx);
        self.peers.handle_sequence(zone, 1, &[]);
    }
}

#[test]
#[should_panic(expected = "has a row but no entity")]
fn the_machines_check_finds_a_player_who_left_the_world_and_not_the_table() {
    let maps = ZoneMaps::load(Arc::new(Tally), &Default::default(), &spec(), &start(WEST));
    let mut machine =
        ZoneMachine::load(maps, &spec(), Tuning::default(), start(WEST), SECOND).unwrap();
    assert!(machine.handle_time(SECOND));
    let (_, _, residents, mut deps) = machine.lend();
    let entity = deps.world.create(&Login::new(ANN, "", ""));
    residents.admit(entity, EntityRecord::default(), true, &mut deps);
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| machine.check_invariants()))
            .is_ok()
    );

    machine.world.release(ANN.into(), false);
    machine.check_invariants();
}
