use super::ReplicaStatus::{Answered, NeverPromoted, Refused, Silent};
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn host(port: u16) -> Host {
    ("db".into(), port)
}

fn master(id: &str, previous_id: &str, offset: u64, replicas: &[(u16, u64)]) -> Replication {
    Replication {
        is_master: true,
        id: id.into(),
        previous_id: previous_id.into(),
        offset,
        replicas: replicas.iter().map(|&(port, acked)| (host(port), acked)).collect(),
        link_up: false,
    }
}

fn following(id: &str) -> ReplicaStatus {
    Answered(Replication { id: id.into(), link_up: true, ..Replication::default() })
}

/// Master `a` had replicas 1 and 2. Then 1 left, and 2 acknowledged offset 20.
fn one_has_left(now: Instant) -> Replicas {
    let mut replicas = Replicas::default();
    replicas.dialled(now, &master("a", "", 10, &[(1, 10), (2, 10)]), vec![]);
    replicas.observe(now, &master("a", "", 20, &[(2, 20)]));
    replicas
}

/// Gives the status of master `id`'s replica at `port`, while no failover is under way.
fn find(replicas: &mut Replicas, now: Instant, id: &str, port: u16, status: ReplicaStatus) {
    replicas.handle_status(now, &(id.into(), host(port)), status, SILENCE_TIMEOUT, true);
}

fn is_held(replicas: &Replicas, id: &str) -> bool {
    matches!(replicas.progress(id, 0), Progress::Held(_))
}

#[test]
fn a_silent_replica_is_exempted_only_after_a_while_and_never_during_a_failover() {
    let (start, late) = (Instant::now(), ("a".to_owned(), host(1)));
    let mut replicas = one_has_left(start);
    assert_eq!(replicas.late(None), std::slice::from_ref(&late));
    let is_exempted = |replicas: &mut Replicas, after, status, settled| {
        replicas.handle_status(start + after, &late, status, SILENCE_TIMEOUT, settled)
    };
    assert!(!is_exempted(&mut replicas, SILENCE_TIMEOUT - SECOND, Silent, true));
    assert!(!is_exempted(&mut replicas, SILENCE_TIMEOUT, Silent, false));
    assert!(!is_exempted(&mut replicas, SILENCE_TIMEOUT, Refused, false));
    assert!(is_held(&replicas, "a"));
    assert!(is_exempted(&mut replicas, SILENCE_TIMEOUT, Silent, true));
    assert_eq!(replicas.progress("a", 20), Progress::Replicated);

    replicas.observe(start, &master("a", "", 30, &[(1, 0), (2, 30)]));
    assert_eq!(replicas.progress("a", 30), Progress::Wait(2));
}

#[test]
fn a_promoted_replica_holds_the_old_master_for_good_even_if_it_misses_a_probe() {
    let (start, hour) = (Instant::now(), 3600 * SECOND);
    let mut replicas = one_has_left(start);
    find(&mut replicas, start + hour, "a", 1, Answered(master("b", "a", 10, &[])));
    find(&mut replicas, start + hour + SECOND, "a", 1, Silent);
    assert!(is_held(&replicas, "a"));
}

#[test]
fn a_restarted_master_waits_for_the_replicas_that_it_had() {
    let now = Instant::now();
    let mut replicas = one_has_left(now);
    replicas.dialled(now, &master("c", "", 0, &[]), vec![]);
    find(&mut replicas, now + REJOIN_TIMEOUT, "c", 2, Refused);
    find(&mut replicas, now + REJOIN_TIMEOUT, "c", 1, Answered(master("b", "a", 10, &[])));
    assert!(is_held(&replicas, "c"));
}

#[test]
fn a_new_master_confirms_once_one_replica_follows_and_the_old_one_stays_held() {
    let now = Instant::now();
    let mut replicas = one_has_left(now);
    let (new, old) = (master("b", "a", 10, &[]), master("a", "", 20, &[]));
    replicas.dialled(now, &new, vec![host(0)]);
    find(&mut replicas, now, "b", 1, Answered(new));
    find(&mut replicas, now, "b", 2, following("a"));
    find(&mut replicas, now, "b", 0, Answered(old.clone()));
    assert_eq!(replicas.late(Some("b")).len(), 2);

    replicas.observe(now, &master("b", "a", 15, &[(2, 15)]));
    find(&mut replicas, now, "b", 0, Answered(old));
    assert_eq!(replicas.progress("b", 15), Progress::Replicated);
    assert!(is_held(&replicas, "a"));
}

#[test]
fn a_slow_replica_is_waited_for_unless_it_is_never_promoted() {
    let (now, mut replicas) = (Instant::now(), Replicas::default());
    replicas.observe(now, &master("a", "", 20, &[(1, 10), (2, 20)]));
    assert_eq!(replicas.timed_out(now, "a", 20), [host(1)]);
    find(&mut replicas, now + 10 * REJOIN_TIMEOUT, "a", 1, following("a"));
    assert_eq!(replicas.progress("a", 20), Progress::Wait(2));

    find(&mut replicas, now, "a", 1, NeverPromoted);
    replicas.observe(now, &master("a", "", 30, &[(1, 20), (2, 30)]));
    assert_eq!(replicas.progress("a", 30), Progress::Replicated);
}

#[test]
fn a_new_replica_is_waited_for_unless_it_says_that_it_still_loads() {
    let (now, mut replicas) = (Instant::now(), Replicas::default());
    replicas.observe(now, &master("a", "", 20, &[(1, 0)]));
    replicas.timed_out(now, "a", 20);
    find(&mut replicas, now, "a", 1, following("a"));
    assert_eq!(replicas.progress("a", 20), Progress::Wait(1));
    find(&mut replicas, now, "a", 1, Answered(Replication::default()));
    assert_eq!(replicas.progress("a", 20), Progress::Replicated);
}
