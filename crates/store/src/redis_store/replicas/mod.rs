//! Decides which replicas must have a write before it is confirmed. It does no I/O.
//!
//! A failover keeps only what the promoted replica has, and any replica may be promoted. So a write
//! waits for every replica that its master has been seen with.
//!
//! A master cannot tell a replica that died from one that was promoted. So a replica that falls
//! behind or leaves is *late*, and holds up writes until it has been queried directly. Only then
//! can it become *exempt*, which lets writes go on without it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::replication::Replication;
use super::url::{Host, show};

#[cfg(test)]
mod tests;

/// How long writes wait for a silent replica. Sentinel promotes none that is silent for longer.
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long writes wait for a live replica to follow its master again, if no other replica is up to
/// date. A second failover would have to promote that replica. Sentinel takes about 10 s to demote
/// an old master.
const REJOIN_TIMEOUT: Duration = Duration::from_secs(30);
const FORGET_MASTER: Duration = Duration::from_secs(3600);
const MAX_REPLICAS: usize = 256;

/// Each master's replicas, by the master's replication id.
#[derive(Default)]
pub(super) struct Replicas {
    masters: BTreeMap<String, Master>,
    /// The master that was last dialled, outside a Cluster.
    dialled: String,
}

struct Master {
    seen: Instant,
    offset: u64,
    previous_id: String,
    replicas: BTreeMap<Host, Replica>,
}

#[derive(Default)]
struct Replica {
    /// The replication id of the master that it was last known to follow.
    followed: String,
    /// What it has acknowledged, while the master lists it as online.
    acked: Option<u64>,
    /// Since when it has been late, and the offset that it must reach.
    late: Option<(Instant, u64)>,
    /// It is new or back, and has acknowledged nothing. It may still be loading its snapshot.
    joining: bool,
    promoted: bool,
    exemption: Option<Exemption>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exemption {
    /// The replica is required again as soon as it reconnects or acknowledges something.
    Absent,
    /// It has `replica-priority 0`.
    NeverPromoted,
}

/// The result of querying a late replica directly.
pub(super) enum ReplicaStatus {
    /// Nothing listens at its address.
    Refused,
    Silent,
    NeverPromoted,
    Answered(Replication),
}

/// Whether a write may be confirmed.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Replicated,
    /// Not before this many replicas have acknowledged it.
    Wait(usize),
    /// Not now, for this reason.
    Held(String),
}

impl Replicas {
    /// Takes a master's `INFO replication`.
    pub(super) fn observe(&mut self, now: Instant, info: &Replication) {
        let master = self.master(now, info);
        // Replies on different connections can overtake each other.
        if info.offset < master.offset {
            return;
        }
        master.offset = info.offset;
        for host in info.replicas.keys() {
            let new = || Replica { joining: true, ..Replica::default() };
            master.replicas.entry(host.clone()).or_insert_with(new);
        }
        for (host, replica) in &mut master.replicas {
            let Some(&acked) = info.replicas.get(host) else {
                replica.acked = None;
                replica.late.get_or_insert((now, info.offset));
                continue;
            };
            let back = match replica.acked {
                Some(before) => acked > before && replica.exemption == Some(Exemption::Absent),
                None => true,
            };
            if back {
                replica.joining |= replica.exemption.is_some();
                (replica.exemption, replica.late) = (None, None);
            }
            replica.late.take_if(|(_, needed)| acked >= *needed);
            (replica.acked, replica.promoted) = (Some(acked), false);
            replica.joining &= acked == 0;
            replica.followed.clone_from(&info.id);
        }
        if master.replicas.len() > MAX_REPLICAS {
            master.replicas.retain(|_, one| one.exemption.is_none() || one.acked.is_some());
        }
    }

    /// Takes a master that was dialled outside a Cluster, and the replicas that the Sentinels name.
    ///
    /// A restarted master lists no replicas at first, so it also inherits those of the previous
    /// master.
    pub(super) fn dialled(&mut self, now: Instant, info: &Replication, named: Vec<Host>) {
        let before = std::mem::replace(&mut self.dialled, info.id.clone());
        let inherited = self.masters.get(&before).into_iter().flat_map(Master::required);
        let inherited = inherited.map(|(host, replica)| (host.clone(), replica.followed.clone()));
        let named = named.into_iter().map(|host| (host, info.id.clone()));
        let expected: Vec<_> = inherited.chain(named).collect();
        let master = self.master(now, info);
        for (host, followed) in expected {
            master.replicas.entry(host).or_insert(Replica { followed, ..Replica::default() });
        }
        self.observe(now, info);
    }

    fn master(&mut self, now: Instant, info: &Replication) -> &mut Master {
        if !self.masters.contains_key(&info.id) {
            self.masters.retain(|id, old| *id == self.dialled || now - old.seen < FORGET_MASTER);
        }
        let master = self.masters.entry(info.id.clone()).or_insert_with(|| Master {
            seen: now,
            offset: 0,
            previous_id: info.previous_id.clone(),
            replicas: BTreeMap::new(),
        });
        master.seen = now;
        master
    }

    /// Whether master `id` has replicated all that it wrote up to `offset`.
    pub(super) fn progress(&self, id: &str, offset: u64) -> Progress {
        let required = || self.masters.get(id).into_iter().flat_map(Master::required);
        if let Some((host, _)) = required().find(|(_, replica)| replica.promoted) {
            return Progress::Held(format!(
                "Redis's replica {} has been promoted, so writes to the old master would be lost; \
                 finish the failover, or stop that server or make it a replica again",
                show(host)
            ));
        }
        if let Some((host, _)) = required().find(|(_, replica)| replica.acked.is_none()) {
            let host = show(host);
            return Progress::Held(format!("Redis's replica {host} is not following its master"));
        }
        match required().all(|(_, replica)| replica.acked >= Some(offset)) {
            true => Progress::Replicated,
            false => Progress::Wait(required().count()),
        }
    }

    /// A wait for `offset` has timed out. Marks the replicas that did not reach it as late, and
    /// returns them.
    pub(super) fn timed_out(&mut self, now: Instant, id: &str, offset: u64) -> Vec<Host> {
        let replicas = self.masters.get_mut(id).into_iter().flat_map(|one| &mut one.replicas);
        let behind =
            replicas.filter(|(_, one)| one.exemption.is_none() && one.acked < Some(offset));
        let note = |(host, replica): (&Host, &mut Replica)| {
            replica.late.get_or_insert((now, offset));
            host.clone()
        };
        behind.map(note).collect()
    }

    /// The late replicas, each with its master's id. With `only`, just those of that master.
    pub(super) fn late(&self, only: Option<&str>) -> Vec<(String, Host)> {
        let masters = self.masters.iter().filter(|(id, _)| only.is_none_or(|only| only == *id));
        let late = masters.flat_map(|(id, master)| {
            let late = master.required().filter(|(_, replica)| replica.late.is_some());
            late.map(move |(host, _)| (id.clone(), host.clone()))
        });
        late.collect()
    }

    /// Takes the status of a late replica, and returns whether writes now go on without it.
    ///
    /// `silence_timeout` is how long to wait for a replica that does not answer. `settled` is false
    /// while the Sentinels may be replacing the master. No absent replica is exempted then, as it
    /// may be the next master.
    pub(super) fn handle_status(
        &mut self,
        now: Instant,
        (id, host): &(String, Host),
        status: ReplicaStatus,
        silence_timeout: Duration,
        settled: bool,
    ) -> bool {
        let Some(master) = self.masters.get_mut(id) else { return false };
        let another_in_step = master.required().any(|(_, other)| other.late.is_none());
        let Some(replica) = master.replicas.get_mut(host) else { return false };
        let Some((since, _)) = &mut replica.late else { return false };
        let listed = replica.acked.is_some();
        let timeout = match status {
            ReplicaStatus::NeverPromoted => {
                replica.exemption = Some(Exemption::NeverPromoted);
                return true;
            }
            ReplicaStatus::Refused => Duration::ZERO,
            ReplicaStatus::Silent => silence_timeout,
            ReplicaStatus::Answered(other)
                if other.id == *id && (other.is_master || other.link_up) =>
            {
                if !listed {
                    // It is the master itself, or a replica that the master knows by another name.
                    replica.exemption = Some(Exemption::Absent);
                    return false;
                } else if other.is_master {
                    // From this process, the replica's address leads to the master itself. The
                    // replica cannot be queried, so treat it as silent.
                    silence_timeout
                } else {
                    // The replica is only slow. It could still be promoted, so keep waiting for it.
                    *since = now;
                    return false;
                }
            }
            ReplicaStatus::Answered(other)
                if other.is_master
                    && (replica.promoted || other.previous_id == replica.followed) =>
            {
                (*since, replica.promoted) = (now, true);
                return false;
            }
            ReplicaStatus::Answered(other) if replica.joining && !other.is_master => Duration::ZERO,
            ReplicaStatus::Answered(_) if !another_in_step => REJOIN_TIMEOUT.max(silence_timeout),
            // It is the old master, or has yet to be pointed away from it.
            ReplicaStatus::Answered(other) if other.id == master.previous_id => Duration::ZERO,
            ReplicaStatus::Answered(_) => silence_timeout,
        };
        let exempt = settled && now - *since >= timeout;
        if exempt {
            (replica.exemption, replica.promoted) = (Some(Exemption::Absent), false);
        }
        exempt
    }
}

impl Master {
    fn required(&self) -> impl Iterator<Item = (&Host, &Replica)> {
        self.replicas.iter().filter(|(_, replica)| replica.exemption.is_none())
    }
}
