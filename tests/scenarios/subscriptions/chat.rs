//! State and events reach every subscriber, wherever they go.

use std::sync::{Arc, Mutex};

use zoneweave::{Bot, Instance, Sight, State, ZoneId};
use zoneweave_proto::down::Kind;
use zoneweave_proto::named_notice;

use super::*;
use crate::lab::{Input, at};

#[test]
fn ten_of_200_speak_at_once_and_all_2000_lines_arrive_in_one_order_with_no_commit() {
    let plan = Plan::new().zones(3, 1).nodes(3).gateways(2).frame_rate(30);
    let plan = plan.view_radius(5);
    let mut hall =
        Hall::spread(plan, 200, |n| format!("{},{}", 20 + n % 20 * 36, 20 + n / 20 * 20));
    hall.run(secs(1));
    let crossed = Arc::new(Mutex::new(0));
    let counter = crossed.clone();
    hall.cluster.slow_downstream(move |down| {
        let Some(Kind::Partition(message)) = &down.kind else { return ms(0) };
        for notice in &message.notices {
            if let Some(named_notice::Kind::Entries(entries)) = &notice.kind {
                *counter.lock().unwrap() += entries.entries.len();
            }
        }
        ms(0)
    });
    let commits = hall.cluster.commits();
    (0..10).for_each(|speaker| _ = hall.query(speaker * 19, Act::Emit(speaker as u32)));
    hall.run(secs(1));

    let mut sorted = hall.heard[0].lines.clone();
    assert!(hall.heard.iter().all(|heard| heard.lines == sorted && heard.gaps.is_empty()));
    sorted.sort_unstable();
    assert_eq!(sorted, Vec::from_iter(0..10));
    assert_eq!(hall.cluster.commits(), commits);
    assert_eq!(*crossed.lock().unwrap(), 10 * 2, "each line crosses once to each gateway");
}

#[test]
fn a_member_who_crosses_a_border_or_enters_an_instance_misses_no_line() {
    let mut hall = Hall::new(two_gateways(), 2);
    let (walker, zone) =
        (hall.members[1], |hall: &Hall| hall.cluster.client(hall.members[1]).zone());
    hall.cluster.script(walker, |_| Input { x: 1, y: 0, pulse: false });
    hall.talk(0, 0..30);
    assert_eq!(zone(&hall), Some(ZoneId::at(1, 0)));
    let cave = Instance::new("cave", 2);
    hall.cluster.client_mut(walker).command(&Act::Enter(cave)).unwrap();
    hall.talk(0, 30..50);
    assert!(hall.cluster.client(walker).visit().is_some());
    let back = Act::All(vec![Act::Leave, Act::Teleport(at(10, 10))]);
    hall.cluster.client_mut(walker).command(&back).unwrap();
    hall.talk(1, 50..60);
    hall.assert_all_hear(0..60);
}

#[test]
fn a_member_who_is_cut_off_for_3_s_or_loses_their_gateway_misses_no_line() {
    let mut hall = Hall::new(two_gateways().link("rtt=60ms"), 2);
    let away = hall.members[1];
    hall.cluster.cut_link(away, secs(3));
    hall.talk(0, 0..30);
    hall.order(Act::Set(7));
    hall.talk(0, 30..50);
    hall.assert_all_hear(0..50);

    let gateway = hall.cluster.gateway_of(away).unwrap();
    hall.query(1, Act::Emit(50));
    hall.run(ms(60));
    hall.cluster.kill(gateway);
    hall.talk(1, 51..80);
    hall.assert_all_hear(0..80);
    assert_ne!(hall.cluster.gateway_of(away), Some(gateway));
    assert_eq!((hall.state(1).unwrap().value, hall.heard[1].updates), (7, 1));
    hall.run(secs(1));
    assert_eq!(Vec::from_iter(hall.heard[1].answers.values()), [&Ok(Reply::Done); 30]);
}

#[test]
fn an_edit_in_a_list_of_5000_costs_the_edit() {
    let mut hall = Hall::new(Plan::new(), 2);
    hall.order(Act::Fill(5000));
    hall.run(secs(2));
    let bytes_in_ten_orders = |hall: &mut Hall, act: &dyn Fn(u32) -> Act| {
        let bytes = |hall: &Hall| hall.cluster.client(hall.members[1]).stats().bytes_down;
        let before = bytes(hall);
        for n in 0..10 {
            hall.cluster.client_mut(hall.members[0]).command(&send(&hall.guild, act(n))).unwrap();
            hall.run(ms(200));
        }
        bytes(hall) - before
    };
    let (idle, updates) = (bytes_in_ten_orders(&mut hall, &|_| Act::Read), hall.heard[1].updates);
    let edits = bytes_in_ten_orders(&mut hall, &|n| Act::Edit(n * 499, 77));
    println!("{} bytes an edit, with packet headers", (edits - idle) / 10);
    assert!(edits - idle < 10 * 100 && hall.heard[1].updates == updates + 10);
    let guild = hall.cluster.named(&hall.guild).unwrap();
    assert_eq!(hall.state(1), Some(guild.public()));
}

#[test]
fn one_who_subscribes_and_speaks_at_once_to_a_resting_guild_hears_their_own_line() {
    let mut hall = Hall::new(Plan::new(), 1);
    hall.cluster.client_mut(hall.members[0]).unsubscribe(&hall.guild);
    assert_eq!(hall.state(0), None);
    hall.wait(secs(20), |hall| hall.cluster.named_awake() == 0);
    let commits = hall.cluster.commits();
    hall.subscribe(0);
    assert_eq!(hall.ask(0, Act::Emit(0)), Ok(Reply::Done));
    hall.assert_all_hear(0..1);
    assert_eq!(hall.cluster.commits(), commits);
}

#[test]
fn a_bot_subscribes_and_queries() {
    struct Greeter {
        follows: Vec<Name>,
        line: Option<u32>,
        told: Arc<Mutex<Vec<String>>>,
    }
    impl Bot<NamedLab> for Greeter {
        fn input(&mut self, _: &Sight<'_, NamedLab>) -> Input {
            Input::zero()
        }
        fn subscriptions(&self) -> &[Name] {
            &self.follows
        }
        fn named(&mut self, name: &Name, public: Option<&Public>) {
            self.line = self.line.or(public.map(|public| public.value));
            self.told.lock().unwrap().push(format!("{name} {}", public.is_some()));
        }
        fn query(&mut self, _: &Sight<'_, NamedLab>) -> Option<(Name, Act)> {
            Some((guild("hall"), Act::Emit(self.line.take()?)))
        }
        fn published(&mut self, name: &Name, line: &u32) {
            self.told.lock().unwrap().push(format!("{name} says {line}"));
            self.follows.clear();
        }
        fn answer(&mut self, name: &Name, reply: Option<&Reply>) {
            self.told.lock().unwrap().push(format!("{name} {reply:?}"));
        }
    }
    let (mut hall, told) = (Hall::new(Plan::new(), 1), Arc::new(Mutex::new(Vec::new())));
    hall.order(Act::Set(5));
    let (bot, follows) =
        (hall.cluster.join(9, "9,9"), vec![guild("hall"), guild("none"), guild("")]);
    hall.cluster.play(bot, Box::new(Greeter { follows, line: None, told: told.clone() }));
    hall.run(secs(1));
    let mut told = told.lock().unwrap();
    told.sort();
    let hall_told = ["guild/hall Some(Done)", "guild/hall says 5", "guild/hall true"];
    assert_eq!(told[1..4], hall_told);
    assert_eq!([&told[0], &told[4]], ["guild/ false", "guild/none false"]);
    assert_eq!(hall.cluster.client(bot).named(&hall.guild), None);
}
