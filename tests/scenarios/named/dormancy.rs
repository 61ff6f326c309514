//! A zone with no players does no work for what is said to many.

use super::*;

#[test]
fn broadcasts_and_chat_wake_no_dormant_zone_and_load_none() {
    // In the world that unloads, the player stands near enough to keep the east loaded.
    for (plan, place) in [(plan(), "100,100"), (plan().zones(16, 16), "200,100")] {
        let mut world: World = Cluster::new(plan.nodes(2));
        let (ada, chat) = (world.join(1, place), guild("chat"));
        have(&mut world, ada, &chat, Act::Admit(PlayerId(1)));
        world.client_mut(ada).subscribe(&chat).unwrap();
        world.run(secs(12));
        let (before, mut awake) = ((world.loaded_zones(), world.commits_of(EAST)), 0);
        for _ in 0..20 {
            give(&mut world, ada, send(&chat, Act::All(vec![Act::Broadcast(1), Act::Emit(2)])));
            for _ in 0..10 {
                world.run(ms(10));
                awake += u32::from(!world.machine(EAST).unwrap().1.is_dormant());
            }
        }
        // A neighbour that needs its ghosts says so every 2 s, which wakes it for a tick.
        assert!(awake <= 8, "awake for {awake} samples of 200, with the player at {place}");
        world.run(secs(1));
        assert_eq!((world.loaded_zones(), world.commits_of(EAST)), before);
        let said = |event: &ClientEvent<_>| {
            matches!(event, ClientEvent::Event { .. } | ClientEvent::Published { .. })
        };
        assert_eq!(world.events(ada).into_iter().filter(said).count(), 40);
    }
}
