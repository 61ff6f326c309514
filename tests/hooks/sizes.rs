//! What would not fit a message between zones is refused, and holds up nothing else.

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::Cluster;

use super::puppet::*;

const MIB: u32 = 1 << 20;

#[test]
fn mail_past_the_limit_is_refused_and_mail_within_it_arrives() {
    let mut stage = Cluster::new(two_zones());
    let (sender, _) = (join(&mut stage, 1, 100), join(&mut stage, 2, 400));
    stage.command(sender, &Act::Parcel(player(2), MIB));
    stage.run(secs(1));
    assert_eq!(heard(&mut stage, sender), ["mail is at most 1048576 bytes"]);
    assert_eq!((stored(&mut stage, player(2)).hoard.len(), stage.count(Count::TooLarge)), (0, 1));

    stage.command(sender, &Act::Parcel(player(2), MIB - 100));
    stage.run(secs(1));
    assert_eq!(heard(&mut stage, sender), [""; 0]);
    assert_eq!(stored(&mut stage, player(2)).hoard.len(), MIB as usize - 100);
}

#[test]
fn a_tell_past_the_limit_is_dropped_on_either_side_of_a_border() {
    for metres in [252, 260] {
        let mut stage = Cluster::new(two_zones());
        let (sender, _) = (join(&mut stage, 1, 250), join(&mut stage, 2, metres));
        stage.run(secs(1));
        let tosses = [3, MIB].map(|bytes| Act::Toss(player(2), bytes));
        stage.command(sender, &Act::All(tosses.into()));
        stage.run(secs(1));
        assert_eq!(stage.entity(player(2)).unwrap().1.hidden().hoard.len(), 3);
        assert_eq!(stage.count(Count::TooLarge), 1);
    }
}

#[test]
fn a_call_whose_answer_is_too_large_is_tried_again() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let mut sizes = [MIB, 3].into_iter();
    stage.serve_with(move |_, _| (ms(10), sizes.next().map(|bytes| Act::Keep(filler(bytes)))));
    stage.command(client, &Act::Call(1));
    stage.run(secs(5));
    assert_eq!(stored(&mut stage, player(1)).hoard, "xxx");
    assert_eq!(stage.count(Count::TooLarge), 1);
}

#[test]
fn an_entity_that_is_too_large_stays_in_its_zone_until_it_is_smaller() {
    let mut stage = Cluster::new(two_zones());
    let (laden, light) = (join(&mut stage, 1, 250), join(&mut stage, 2, 250));
    let zone_of = |stage: &Stage, number| stage.entity(player(number)).unwrap().0;
    stage.command(laden, &Act::All(vec![Act::Hoard(8 * MIB), Act::Warp(270)]));
    stage.command(light, &Act::Warp(270));
    stage.run(secs(2));
    assert_eq!((zone_of(&stage, 1), zone_of(&stage, 2)), (WEST, EAST));
    assert!((1..=4).contains(&stage.count(Count::TooLarge)), "it is weighed once a second");

    stage.command(laden, &Act::Hoard(7 * MIB));
    stage.run(secs(3));
    assert_eq!(zone_of(&stage, 1), EAST);
    assert_eq!(stored(&mut stage, player(1)).hoard.len(), 7 * MIB as usize);
}
