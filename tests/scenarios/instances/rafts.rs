//! Carriers work in every mode of an instance.

use zoneweave::{Instance, Mode, Vec3};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::solids::RAFT;
use crate::lab::watching::player;
use crate::lab::{Act, Lab, Life, at, ms, secs, spawn};

#[test]
fn riders_are_drawn_on_a_turning_raft_in_every_mode() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(1, 1).link("rtt=150ms"));
        let mut recipe = Instance::new("pond", 2);
        recipe.mode = mode;
        let clients = [1, 2].map(|number| cluster.join(number, "100,100"));
        for client in clients {
            cluster.command(client, &Act::Enter(recipe.clone()));
            assert!(
                cluster.run_until(secs(10), |cluster| cluster.client(client).visit().is_some())
            );
        }
        // The raft picks up both players in the middle of the instance.
        let turn = Act::Every(1, vec![Act::Push(0)]);
        let sail = vec![Act::SetHealth(RAFT), Act::SetVel(Vec3::new(150, 0, 0)), turn];
        let raft = spawn(&mut cluster, clients[0], at(116, 130), Life::Durable, sail);
        cluster.run(secs(3));
        let corrections = cluster.total(|stats| stats.corrections);
        for _ in 0..50 {
            cluster.run(ms(40));
            let client = cluster.client(clients[0]);
            let (raft, mate) = (client.other(raft).unwrap(), client.other(player(2)).unwrap());
            for (id, drawn) in [(player(1), client.drawn_position().unwrap()), (mate.id, mate.pos)]
            {
                let place = cluster.entity(id).unwrap().1.ride().unwrap().pos;
                let on_deck = raft.pos + raft.deck().unwrap().to_world(place);
                assert!(drawn.within(50, on_deck), "{mode:?}: {id} at {drawn:?}, not {on_deck:?}");
            }
        }
        assert_eq!(cluster.total(|stats| stats.corrections), corrections, "{mode:?}");
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0, "{mode:?}");
    }
}
