//! A hostile player and hostile entities among the other faults, and the proof that the simulator
//! notices a bystander who is harmed.

use zoneweave::Rng;
use zoneweave_testkit::{Cluster, Hostility, Plan, Workload, simulate};

use crate::containment::game::{Act, Bag, COINS, Part, Reckless, Use};
use crate::containment::{nothing, player};

const BYSTANDER: u64 = 2_000_000;

/// Coins are conserved, and the bystander's mail arrives.
struct Siege(fn() -> Hostility<Reckless>);

impl Workload<Reckless> for Siege {
    fn start(&mut self, cluster: &mut Cluster<Reckless>, _: &mut Rng) {
        cluster.serve_with(|_, _| (std::time::Duration::from_secs(60), None));
        cluster.connect_as(&zoneweave::Login::new(zoneweave::PlayerId(1), "", "70"));
    }

    fn hostility(&self) -> Option<Hostility<Reckless>> {
        Some(self.0())
    }

    fn check(&mut self, cluster: &mut Cluster<Reckless>) -> Result<(), String> {
        let audit = cluster.audit();
        let (coins, due) = (audit.totals().get("coins"), audit.players() as i64 * i64::from(COINS));
        if coins == due { Ok(()) } else { Err(format!("there are {coins} coins, not {due}")) }
    }

    fn settled(&mut self, cluster: &mut Cluster<Reckless>) -> Result<(), String> {
        // Its receiver is over the border, behind whatever the others send there.
        let paid = cluster.entity(player(1)).is_some_and(|(_, me)| me.private().notes.len() > 3);
        paid.then_some(()).ok_or("the bystander's mail does not arrive".into())
    }
}

fn every_attack() -> Hostility<Reckless> {
    let (victim, repeat) = (player(BYSTANDER), |times, act: Act| Act::Repeat(times, act.into()));
    let attacks = [
        Act::All(vec![Act::Show(Bag::of_depth(30)), Act::Wrap(Part::Public, 20)]),
        Act::Wrap(Part::Hidden, 100),
        Act::Pay(victim, Act::Wrap(Part::Private, 256).into()),
        Act::Deep(Use::Emit, 300),
        Act::Units(400),
        Act::Spam(1000, 1040),
        Act::Pay(zoneweave::EntityId::default(), nothing()),
        repeat(20, Act::Send(player(1), nothing())),
        repeat(100, Act::Tell(victim, nothing())),
        repeat(20, Act::Call(0)),
        repeat(20, Act::Broadcast),
        repeat(50, Act::Emit(Bag::of_depth(200))),
        Act::Split,
    ];
    let hostility = Hostility::new("60", Act::Send(player(1), Act::Note(1).into()));
    attacks.into_iter().fold(hostility, |hostility, attack| {
        let swarm = if matches!(attack, Act::Spam(..) | Act::Split) { 6 } else { 2 };
        hostility.player(attack.clone()).entity(repeat(swarm, Act::Hatch(3, attack.into())))
    })
}

/// The limits are low, so that they are soon reached.
fn plan(seed: u64) -> Plan {
    super::plan(seed).outbox_letters(64).zone_spawns(250)
}

#[test]
fn a_bystander_plays_on_beside_a_hostile_player_and_hostile_entities() {
    super::passes_every_seed(20, |seed| simulate(plan(seed), &mut Siege(every_attack)));
}

#[test]
fn the_simulator_notices_a_bystander_whose_commands_or_snapshots_stop() {
    fn harmed(command: Act, harm: Act) -> Hostility<Reckless> {
        let command = Act::All(vec![Act::Send(player(1), Act::Note(1).into()), command]);
        Hostility::new("60", command).player(Act::Send(player(BYSTANDER), harm.into()))
    }
    // Every run ends with the hostile player's only command, so any seed will do.
    for seed in super::seeds(1) {
        let problem = |hostility| simulate(plan(seed), &mut Siege(hostility)).unwrap_err().problem;
        let undone = problem(|| harmed(Act::Wrap(Part::Hidden, 1), Act::Wrap(Part::Hidden, 10)));
        assert!(
            undone.contains("for the bystander, the command passed a limit"),
            "seed {seed}: {undone}"
        );
        let blind = problem(|| harmed(*nothing(), Act::Bulk(1 << 20)));
        assert!(blind.contains("the bystander gets no snapshots"), "seed {seed}: {blind}");
    }
}
