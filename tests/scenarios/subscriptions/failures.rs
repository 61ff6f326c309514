//! Partitions that move or crash, a store that stalls, and a network that loses messages.

use zoneweave::Rng;
use zoneweave_testkit::{Faults, ProcessId};

use super::*;

fn host(hall: &Hall) -> Option<ProcessId> {
    hall.cluster.node_of(hall.cluster.partition_of(&hall.guild))
}

#[test]
fn a_planned_move_loses_no_event_and_fails_no_query() {
    let mut hall = Hall::new(two_gateways(), 4);
    hall.order(Act::Every(1, Act::All(vec![Act::Add(1), Act::Emit(u32::MAX)]).into()));
    let (before, mut line) = (host(&hall).unwrap(), 0);
    hall.cluster.drain(before);
    // The guild also emits by itself on every tick, so it does so before any gateway has found it again.
    while line < 75 || host(&hall).is_none_or(|host| host == before) {
        hall.query(1, Act::Emit(line));
        hall.run(ms(20));
        line += 1;
    }
    hall.order(Act::Cancel);
    hall.run(secs(1));
    let ticks = hall.state(0).unwrap().value as usize;
    for heard in &hall.heard {
        let said = Vec::from_iter(heard.lines.iter().copied().filter(|line| *line != u32::MAX));
        assert_eq!((said, heard.lines.len()), (Vec::from_iter(0..line), line as usize + ticks));
        assert!(heard.lines == hall.heard[0].lines && heard.gaps.is_empty());
    }
}

#[test]
fn after_a_crash_subscriptions_come_back_and_say_that_events_may_be_missing() {
    let mut hall = Hall::new(two_gateways(), 2);
    hall.talk(0, 0..2);
    hall.cluster.kill(host(&hall).unwrap());
    assert_eq!(hall.ask(0, Act::Emit(99)), Err(QueryFailure::Unavailable));
    hall.order(Act::Set(3));
    hall.talk(1, 2..4);
    hall.run(secs(1));
    for (member, heard) in hall.heard.iter().enumerate() {
        assert_eq!((&heard.lines[..], &heard.gaps[..]), (&[0, 1, 2, 3][..], &[2][..]));
        assert_eq!((heard.subscribed, hall.state(member).unwrap().value), (1, 3));
    }
}

#[test]
fn only_what_shows_an_unstored_change_waits_for_the_store() {
    let mut hall = Hall::new(Plan::new(), 1);
    let (client, other) = (hall.members[0], neighbours(&hall.guild).next().unwrap());
    have(&mut hall.cluster, client, &other, Act::Open(true));
    hall.order(Act::After(500, Act::Set(5).into()));
    hall.cluster.slow_store(|request| match request {
        zoneweave_store::Request::Commit(_) => ms(900),
        _ => ms(0),
    });
    let value = |hall: &Hall| hall.cluster.entity(hall.guild.id()).unwrap().1.public().value;
    hall.wait(secs(1), |hall| value(hall) == 5);
    let waits = hall.query(0, Act::Read);
    let goes = hall.cluster.client_mut(client).query(&other, &Act::Read).unwrap();
    hall.run(ms(400));
    assert_eq!(Vec::from_iter(hall.heard[0].answers.keys()), [&goes]);
    assert_eq!(hall.state(0).unwrap().value, 0);
    assert_eq!(hall.answer(0, waits), Ok(Reply::Value(5)));
    assert_eq!(stored(&mut hall.cluster, hall.guild.id()).unwrap().public.value, 5);
}

/// A crash before that commit runs the hook again, so an event that went sooner would come twice.
#[test]
fn an_event_from_a_hook_that_changes_nothing_waits_for_the_hooks_commit() {
    let mut hall = Hall::new(Plan::new(), 1);
    hall.run(secs(1));
    hall.cluster.slow_store(|request| match request {
        zoneweave_store::Request::Commit(_) => ms(600),
        _ => ms(0),
    });
    hall.cluster.client_mut(hall.members[0]).command(&send(&hall.guild, Act::Emit(0))).unwrap();
    // The sender's commit comes first, and then the partition's.
    hall.run(ms(1100));
    assert!(hall.heard[0].lines.is_empty());
    hall.assert_all_hear(0..1);
}

#[test]
fn a_query_fails_in_bounded_time_with_no_connection_or_when_the_client_leaves() {
    let mut hall = Hall::new(Plan::new().frame_rate(30), 1);
    hall.cluster.cut_link(hall.members[0], secs(30));
    assert_eq!(hall.ask(0, Act::Read), Err(QueryFailure::Unavailable));
    let id = hall.query(0, Act::Read);
    hall.cluster.client_mut(hall.members[0]).leave();
    hall.run(ms(1));
    assert_eq!(hall.heard[0].answers[&id], Err(QueryFailure::Unavailable));
}

#[test]
fn subscribers_keep_an_entity_awake_in_a_dormant_partition_until_their_gateway_has_gone() {
    let mut hall = Hall::new(Plan::new().frame_rate(30), 1);
    hall.talk(0, 0..1);
    hall.run(secs(15));
    let partition = hall.cluster.machine(hall.cluster.partition_of(&hall.guild)).unwrap().1;
    assert!(partition.is_dormant() && hall.cluster.named_awake() == 1);
    hall.cluster.kill(hall.cluster.gateways()[0]);
    hall.cluster.kill_client(hall.members[0]);
    hall.run(secs(60));
    assert_eq!(
        (hall.cluster.named_awake(), hall.cluster.collection_sizes()["subscriptions"]),
        (0, 0)
    );
}

/// A line is its speaker's number times this, plus how many they have said before.
const SPEAKER: u32 = 1 << 16;

/// What is wrong with what the members heard, given each one's answers.
fn faults_in(heard: &[Heard]) -> Option<String> {
    let said = heard.iter().enumerate().flat_map(|(speaker, heard)| {
        let done = heard.answers.iter().filter(|(_, answer)| answer.is_ok());
        done.map(move |(id, _)| speaker as u32 * SPEAKER + id.0 as u32 - 1)
    });
    let said = Vec::from_iter(said);
    for (member, Heard { lines, gaps, .. }) in heard.iter().enumerate() {
        let mut last = BTreeMap::new();
        if lines.iter().any(|line| last.insert(line / SPEAKER, *line).is_some_and(|l| l >= *line)) {
            return Some(format!("{member} heard a line twice or out of order"));
        }
        if gaps.is_empty() && !said.iter().all(|line| lines.contains(line)) {
            return Some(format!("{member} missed a line, and was not told"));
        }
        for other in heard {
            // Two lines that follow each other with no gap between them do so for everyone.
            for (index, pair) in
                lines.windows(2).enumerate().filter(|(i, _)| !gaps.contains(&(i + 1)))
            {
                let [first, second] =
                    [0, 1].map(|n| other.lines.iter().position(|l| *l == pair[n]));
                if first.zip(second).is_some_and(|(first, second)| second != first + 1) {
                    return Some(format!("{member} heard another order at {index}"));
                }
            }
        }
    }
    None
}

#[test]
fn the_check_of_what_was_heard_finds_repeats_silent_gaps_and_other_orders() {
    let check = |lines: &[u32], gaps: &[usize]| {
        let answers = [1, 2].map(|id| (QueryId(id), Ok(Reply::Done))).into();
        let speaker = Heard { lines: vec![0, SPEAKER, 1], answers, ..Heard::default() };
        faults_in(&[speaker, Heard { lines: lines.into(), gaps: gaps.into(), ..Heard::default() }])
    };
    assert_eq!([check(&[0, SPEAKER, 1], &[]), check(&[0, 1], &[1])], [None, None]);
    for lines in [&[0, SPEAKER, 1, 1][..], &[0, SPEAKER], &[0, 1], &[SPEAKER, 0, 1]] {
        assert!(check(lines, &[]).is_some(), "{lines:?}");
    }
}

/// `SUBSCRIPTION_SEEDS` sets how many seeds run. Only the odd ones lose nodes.
#[test]
fn under_seeded_faults_no_line_is_repeated_reordered_or_lost_in_silence() {
    let seeds = std::env::var("SUBSCRIPTION_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let plan = two_gateways().seed(seed).frame_rate(30).link("rtt=40ms,loss=5%");
        let (mut hall, mut rng) = (Hall::new(plan, 4), Rng::new(seed));
        hall.order(Act::Every(7, Act::All(vec![Act::Add(1), Act::Push(1)]).into()));
        let mut faults = Faults::default();
        (faults.loss, faults.duplication, faults.delay) = (100, 100, 200);
        faults.longest_delay = ms(200);
        hall.cluster.set_faults(faults);
        let mut said = [0; 4];
        for step in 0..150 {
            let member = rng.below(4) as usize;
            hall.query(member, Act::Emit(member as u32 * SPEAKER + said[member]));
            said[member] += 1;
            let (client, gateway) =
                (hall.members[member], hall.cluster.gateway_of(hall.members[member]));
            hall.run(ms(rng.below(160).into()));
            match (step % 25, rng.below(6), gateway, host(&hall).filter(|_| seed % 2 == 1)) {
                (0, 0, Some(gateway), _) if hall.cluster.gateways().contains(&gateway) => {
                    hall.cluster.add_gateway();
                    hall.cluster.kill(gateway);
                }
                (0, 1..=3, _, Some(node)) => {
                    hall.cluster.add_node();
                    if rng.chance(1, 2) {
                        hall.cluster.kill(node)
                    } else {
                        hall.cluster.drain(node)
                    }
                }
                (0, ..) => hall.cluster.cut_link(client, ms(2500)),
                (10 | 20, ..) => hall.cluster.break_connections(client),
                _ => {}
            }
        }
        hall.cluster.set_faults(Faults::default());
        hall.wait(secs(16), |hall| {
            hall.heard.iter().map(|heard| heard.answers.len()).sum::<usize>() == 150
        });
        hall.order(Act::Cancel);
        let guild = hall.cluster.named(&hall.guild).unwrap();
        hall.wait(secs(10), |hall| (0..4).all(|member| hall.state(member) == Some(guild.public())));
        hall.run(secs(1));
        assert_eq!(faults_in(&hall.heard), None, "seed {seed}");
        let lines =
            Vec::from_iter(hall.heard.iter().map(|heard| (heard.lines.len(), heard.gaps.len())));
        println!("seed {seed}: lines and gaps {lines:?}");
        assert!(seed % 2 == 1 || lines == [(150, 0); 4], "seed {seed}: {lines:?}");
    }
}
