//! Clients' subscriptions to named entities, and their queries.

mod access;
mod chat;
mod failures;
mod limits;

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::{Login, Name, PlayerId};
use zoneweave_client::{ClientEvent, QueryFailure, QueryId};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::named::*;
use crate::lab::named_steps::*;
use crate::lab::{ms, secs};

/// What a client has told its game about named entities.
#[derive(Debug, Default)]
struct Heard {
    lines: Vec<u32>,
    /// How many lines had come before each `PublishedMissed`.
    gaps: Vec<usize>,
    subscribed: usize,
    updates: usize,
    too_large: usize,
    unsubscribed: usize,
    answers: BTreeMap<QueryId, Result<Reply, QueryFailure>>,
}

/// A cluster with an open guild. Member `n` is player `n`, and follows the guild.
struct Hall {
    cluster: Cluster<NamedLab>,
    guild: Name,
    members: Vec<ClientId>,
    heard: Vec<Heard>,
}

impl Hall {
    fn new(plan: Plan, members: u64) -> Hall {
        Hall::spread(plan, members, |n| format!("{},100", 250 - n))
    }

    fn spread(plan: Plan, members: u64, position: impl Fn(u64) -> String) -> Hall {
        let mut cluster = Cluster::new(plan);
        let login = |n| Login::new(PlayerId(n), "member", position(n));
        let members = Vec::from_iter((0..members).map(|n| cluster.connect_as(&login(n))));
        let heard = members.iter().map(|_| Heard::default()).collect();
        let mut hall = Hall { cluster, guild: guild("hall"), members, heard };
        hall.wait(secs(10), |hall| {
            hall.members.iter().all(|id| hall.cluster.client(*id).me().is_some())
        });
        hall.order(Act::Open(true));
        (0..hall.members.len()).for_each(|member| hall.subscribe(member));
        hall.wait(secs(5), |hall| hall.heard.iter().all(|heard| heard.subscribed == 1));
        hall
    }

    /// Has the guild do something, and runs until that is stored.
    #[track_caller]
    fn order(&mut self, act: Act) {
        have(&mut self.cluster, self.members[0], &self.guild, act);
    }

    fn subscribe(&mut self, member: usize) {
        self.cluster.client_mut(self.members[member]).subscribe(&self.guild).unwrap();
    }

    fn query(&mut self, member: usize, act: Act) -> QueryId {
        self.cluster.client_mut(self.members[member]).query(&self.guild, &act).unwrap()
    }

    #[track_caller]
    fn answer(&mut self, member: usize, id: QueryId) -> Result<Reply, QueryFailure> {
        self.wait(secs(16), |hall| hall.heard[member].answers.contains_key(&id));
        self.heard[member].answers[&id]
    }

    #[track_caller]
    fn ask(&mut self, member: usize, act: Act) -> Result<Reply, QueryFailure> {
        let id = self.query(member, act);
        self.answer(member, id)
    }

    /// Has a member say these lines, ten a second.
    fn talk(&mut self, member: usize, lines: std::ops::Range<u32>) {
        for line in lines {
            self.query(member, Act::Emit(line));
            self.run(ms(100));
        }
    }

    fn state(&self, member: usize) -> Option<&Public> {
        self.cluster.client(self.members[member]).named(&self.guild)
    }

    fn run(&mut self, duration: Duration) {
        self.cluster.run(duration);
        for (client, heard) in self.members.iter().zip(&mut self.heard) {
            for event in self.cluster.events(*client) {
                match event {
                    ClientEvent::Published { event, .. } => heard.lines.push(event),
                    ClientEvent::PublishedMissed(_) => heard.gaps.push(heard.lines.len()),
                    ClientEvent::Subscribed(_) => heard.subscribed += 1,
                    ClientEvent::NamedUpdated(_) => heard.updates += 1,
                    ClientEvent::NamedTooLarge(_) => heard.too_large += 1,
                    ClientEvent::Unsubscribed(_) => heard.unsubscribed += 1,
                    ClientEvent::Answer(id, answer) => {
                        assert_eq!(heard.answers.insert(id, answer), None, "a second answer");
                    }
                    _ => {}
                }
            }
        }
    }

    #[track_caller]
    fn wait(&mut self, limit: Duration, done: impl Fn(&Hall) -> bool) {
        let end = self.cluster.now() + limit;
        while !done(self) {
            let (heard, counts) = (self.heard.last(), self.cluster.counts());
            assert!(self.cluster.now() < end, "not within {limit:?}: {heard:?} {counts:?}");
            self.run(ms(20));
        }
    }

    /// Requires that every member gets exactly these lines, with no word of a gap.
    #[track_caller]
    fn assert_all_hear(&mut self, lines: std::ops::Range<u32>) {
        self.wait(secs(10), |hall| hall.heard.iter().all(|heard| heard.lines.len() >= lines.len()));
        for heard in &self.heard {
            assert_eq!((&heard.lines, &heard.gaps[..]), (&Vec::from_iter(lines.clone()), &[][..]));
        }
    }
}

fn two_gateways() -> Plan {
    Plan::new().zones(2, 1).nodes(2).gateways(2)
}
