//! A world that grows, and what that asks of a game's map.

use std::time::Duration;

use zoneweave::{
    Body, Content, Game, LoadError, Login, PlayerId, Rect, Site, Spawn, Tick, Vec3, WorldInfo,
    ZoneId,
};
use zoneweave_client::{ClientEvent, DisconnectReason, Status};
use zoneweave_testkit::{ClientId, Cluster, Plan};

/// A plain with one tower. Its content's settings choose its flaws.
struct Plain {
    bounds: Rect,
    tower: Vec3,
    hashes: String,
    /// Shows only in a grown map's hash.
    paint: u64,
}

impl Game for Plain {
    const NAME: &'static str = "plain";
    type Input = bool;
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(world: &WorldInfo) -> Result<Plain, LoadError> {
        let (content, layout) = (world.content()?, world.layout());
        if layout.columns() > 4 {
            return Err("nobody has drawn the far east".into());
        }
        let around =
            if content.setting("drifts").is_some() { layout } else { world.first_layout() };
        let paint = content.setting("paint").filter(|_| layout != world.first_layout());
        Ok(Plain {
            bounds: layout.bounds(),
            tower: around.bounds().center(),
            hashes: content.setting("hashes").unwrap_or("map ground").into(),
            paint: paint.map_or(Ok(0), str::parse)?,
        })
    }

    fn map_hash(&self) -> u64 {
        let hash = (self.bounds.max.x + self.tower.x) as u64 + self.paint;
        if self.hashes.contains("map") { hash } else { 0 }
    }

    fn ground_hash(&self, _: Rect) -> Option<u64> {
        self.hashes.contains("ground").then_some(self.tower.x as u64)
    }

    fn populate(&self, site: &mut Site<'_, Plain>) {
        site.spawn(Spawn::new(site.rect().center(), ()));
    }

    fn create(&self, _: &Login) -> Spawn<Plain> {
        Spawn::new(Vec3::new(120_000, 30_000, 0), ())
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), walks_east: &bool) {
        body.pos = self.bounds.clamp(body.pos + Vec3::new(300 * i32::from(*walks_east), 0, 0));
    }
}

fn plan() -> Plan {
    Plan::new().zones(2, 1).zone_size(64).nodes(2).link("rtt=60ms")
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn growths(cluster: &mut Cluster<Plain>, client: ClientId) -> usize {
    cluster.events(client).iter().filter(|event| matches!(event, ClientEvent::WorldGrew)).count()
}

fn columns(cluster: &Cluster<Plain>, client: ClientId) -> u32 {
    cluster.client(client).world().unwrap().layout().columns()
}

#[test]
fn a_player_at_the_edge_walks_on_into_new_ground_in_the_same_session() {
    let mut cluster = Cluster::<Plain>::new(plan());
    let client = cluster.join(1, "");
    cluster.script(client, |_| true);
    cluster.run(secs(2));
    assert_eq!(cluster.entity(PlayerId(1)).unwrap().1.body().pos.x, 127_999);

    cluster.grow(4, 2).unwrap();
    cluster.run(secs(2));
    let stats = cluster.client(client).stats();
    cluster.run(secs(6));
    assert_eq!(cluster.entity(PlayerId(1)).unwrap().0, ZoneId::at(3, 0));
    assert_eq!((growths(&mut cluster, client), columns(&cluster, client)), (1, 4));
    assert_eq!(cluster.client(client).stats().corrections, stats.corrections);
    assert!(stats.longest_stall < Duration::from_millis(250), "{:?}", stats.longest_stall);
    assert_eq!(stats.resumes_full, 0);
    assert_eq!((cluster.game().tower.x, cluster.game().bounds.max.x), (64_000, 256_000));
    assert_eq!(cluster.entities().len(), 1 + 8, "each zone is populated once");
    assert!(cluster.audit().is_clean());

    let newcomer = cluster.join(2, "");
    assert_eq!((growths(&mut cluster, newcomer), columns(&cluster, newcomer)), (0, 4));
    assert_eq!(cluster.client(newcomer).game().unwrap().tower.x, 64_000);
}

#[test]
fn a_growth_that_may_change_the_old_ground_is_refused_and_changes_nothing() {
    for (settings, size, reason) in [
        (&[("drifts", "")][..], (3, 1), "its `ground_hash` differs"),
        (&[("hashes", "map")], (3, 1), "its `map_hash` differs"),
        (&[("hashes", ""), ("drifts", "")], (3, 1), "neither a `map_hash` nor a `ground_hash`"),
        (&[], (5, 1), "nobody has drawn the far east"),
        (&[], (1, 9), "never loses a column or a row"),
        (&[], (4096, 4096), "65,536 at most"),
    ] {
        let with =
            |content: Content, (key, value): &(&str, &str)| content.with_setting(*key, *value);
        let content = settings.iter().fold(Content::new(), with);
        let mut cluster = Cluster::<Plain>::new(plan().content(content));
        let client = cluster.join(1, "");
        let said = cluster.grow(size.0, size.1).unwrap_err();
        assert!(said.contains(reason), "{said}");
        cluster.run(secs(1));
        assert_eq!((cluster.world().layout().columns(), columns(&cluster, client)), (2, 2));
        assert_eq!(cluster.grow(2, 1), Ok(()));
    }
}

#[test]
fn clients_that_are_loading_or_cut_off_catch_up_with_two_growths() {
    let mut cluster = Cluster::<Plain>::new(plan().client_load_time(secs(3)));
    let [playing, away] = [1, 2].map(|player| cluster.join(player, ""));
    let loading = cluster.connect_as(&Login::new(PlayerId(3), "", ""));
    cluster.break_connections(away);
    cluster.cut_link(away, secs(4));
    cluster.grow(3, 1).unwrap();
    cluster.grow(4, 1).unwrap();
    cluster.run(secs(12));
    for client in [playing, away, loading] {
        assert_eq!(
            (cluster.client(client).status(), columns(&cluster, client)),
            (Status::Playing, 4)
        );
    }
    assert!(cluster.client(playing).stats().longest_stall < Duration::from_millis(250));
}

#[test]
fn a_client_whose_larger_map_differs_is_refused() {
    let painted = Content::new().with_setting("paint", "1");
    let mut cluster = Cluster::<Plain>::new(plan().client_content(painted));
    let client = cluster.join(1, "");
    cluster.grow(3, 1).unwrap();
    cluster.run(secs(2));
    let refused = Status::Disconnected(DisconnectReason::MapMismatch);
    assert_eq!(cluster.client(client).status(), refused);
}

#[test]
fn a_larger_map_is_compared_even_if_it_loads_in_the_middle_of_a_reconnect() {
    let painted = Content::new().with_setting("paint", "1");
    let plan = plan().link("rtt=300ms").client_content(painted).client_load_time(secs(2));
    let mut cluster = Cluster::<Plain>::new(plan);
    let clients = Vec::from_iter((1..=10).map(|player| cluster.join(player, "")));
    cluster.grow(3, 1).unwrap();
    for client in &clients {
        cluster.break_connections(*client);
        cluster.run(Duration::from_millis(200));
    }
    cluster.run(secs(5));
    let statuses = Vec::from_iter(clients.iter().map(|client| cluster.client(*client).status()));
    assert_eq!(statuses, [Status::Disconnected(DisconnectReason::MapMismatch); 10]);
}

#[test]
fn a_store_that_goes_back_to_before_a_growth_is_grown_again() {
    let mut cluster = Cluster::<Plain>::new(plan());
    let client = cluster.join(1, "");
    let backup = cluster.back_up_store();
    cluster.grow(3, 1).unwrap();
    cluster.script(client, |_| true);
    cluster.run(secs(3));
    cluster.restore_store(&backup);
    cluster.run(secs(10));
    assert_eq!(cluster.entity(PlayerId(1)).unwrap().0, ZoneId::at(2, 0));
    assert_eq!(cluster.client(client).status(), Status::Playing);
    assert!(cluster.grow(2, 1).unwrap_err().contains("the world is 3x1"));
    assert!(cluster.audit().is_clean());
}

#[test]
fn a_small_world_grows_into_one_that_loads_its_zones_on_demand_and_grows_again() {
    let mut cluster = Cluster::<Plain>::new(plan().unload_after(secs(2)));
    let client = cluster.join(1, "");
    cluster.script(client, |_| true);
    cluster.grow(4, 1000).unwrap();
    cluster.run(secs(10));
    assert_eq!(cluster.entity(PlayerId(1)).unwrap().0, ZoneId::at(3, 0));
    cluster.grow(4, 4096).unwrap();
    assert!(cluster.node_of(ZoneId::at(0, 500)).is_none());
    assert_eq!(cluster.client(client).status(), Status::Playing);
}
