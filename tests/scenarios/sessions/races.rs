//! Rare races between a session, the store and the zones. Each test builds its race step by step, and
//! asserts that the race happened before it judges the outcome.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use zoneweave::internal::Epoch;
use zoneweave::{Tick, ZoneId};
use zoneweave_client::DisconnectReason;
use zoneweave_cluster::Count;
use zoneweave_proto::down::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, GATEWAY_PREFIX, Request, Response, StoreError};
use zoneweave_testkit::{ClientId, Cluster, Plan};
use zoneweave_wire::node_tag;

use crate::lab::steps::*;
use crate::lab::tap::{Capture, header, pass, tap};
use crate::lab::*;

const HOUR_US: u64 = 3_600_000_000;

fn timed_out() -> Answer {
    Err(StoreError::Unavailable("timed out".into()))
}

/// If this is a gateway's report, by which it also reads the node list and the clock, gives the world's
/// age as that gateway knows it.
fn gateway_report(request: &Request) -> Option<u64> {
    match request {
        Request::Report { node, clock_us, .. } if node.starts_with(GATEWAY_PREFIX) => {
            Some(*clock_us)
        }
        _ => None,
    }
}

/// A view, as the zone that opened it names it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct View {
    zone: ZoneId,
    epoch: Epoch,
    number: u8,
}

/// Lists the views that zones send frames of from now on, in the order of their first frames. `lag` is
/// given a view's index in that list, and says how late its frames reach the gateway.
fn watch_views(
    cluster: &mut Cluster<Lab>,
    lag: impl Fn(usize) -> Duration + 'static,
) -> Rc<RefCell<Vec<View>>> {
    let views = Rc::new(RefCell::new(Vec::new()));
    let shared = views.clone();
    cluster.slow_downstream(move |down| {
        let Some(Kind::Frame(frame)) = &down.kind else { return Duration::ZERO };
        let (zone, epoch) = (ZoneId(down.zone), Epoch(down.epoch));
        let (view, mut views) =
            (View { zone, epoch, number: frame.view as u8 }, shared.borrow_mut());
        let index = views.iter().position(|known| *known == view).unwrap_or(views.len());
        if index == views.len() {
            views.push(view);
        }
        lag(index)
    });
    views
}

fn capture_snapshots(cluster: &mut Cluster<Lab>, client: ClientId) -> Capture {
    tap(cluster, client, Duration::ZERO, |_, bytes| pass(bytes))
}

/// The view numbers of some snapshots, with each run of one number given once.
fn view_numbers(snapshots: &Capture) -> Vec<u8> {
    let mut numbers =
        Vec::from_iter(snapshots.borrow().iter().map(|bytes| header(bytes, Tick(0)).view));
    numbers.dedup();
    numbers
}

/// The store orders logins by the world's age at their gateways. If a gateway that had missed a leap of
/// the clock took a login, an older login from another gateway would pass for the newer one.
#[test]
fn a_late_login_does_not_replace_one_from_a_gateway_whose_clock_is_behind() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(2));
    let [current, behind] = cluster.gateways()[..] else { panic!("two gateways") };
    cluster.partition_from_store(behind, secs(1));
    cluster.skip_time(secs(3600));
    cluster.run(ms(600));

    // One gateway never learns of the leap, though its logins work. The first login is held up.
    let (stale_reports, held) = (Rc::new(Cell::new(0)), Rc::new(RefCell::new(None)));
    let (stale, hold) = (stale_reports.clone(), held.clone());
    cluster.hook_store(move |store, now_us, request| {
        if gateway_report(&request).is_some_and(|clock_us| clock_us < HOUR_US) {
            stale.set(stale.get() + 1);
            timed_out()
        } else if matches!(request, Request::Login { .. }) && hold.borrow().is_none() {
            hold.replace(Some(request));
            timed_out()
        } else {
            store.apply(now_us, request)
        }
    });
    let older = dial(&mut cluster, 1, "100,100");
    wait(&mut cluster, secs(1), |_| held.borrow().is_some());
    assert_eq!(cluster.gateway_of(older), Some(current));
    cluster.kill_client(older);
    let late_login = held.borrow().clone().unwrap();
    assert!(matches!(late_login, Request::Login { issued_us, .. } if issued_us > HOUR_US));
    cluster.run(secs(2));

    // The player tries again, and their hello is answered by the gateway that is an hour behind.
    let refused = Count::Disconnect(DisconnectReason::Unavailable);
    let answers = |cluster: &Cluster<Lab>| cluster.count(refused) + cluster.count(Count::Login);
    let (before, newer) = (answers(&cluster), dial(&mut cluster, 1, "100,100"));
    wait(&mut cluster, secs(1), |cluster| answers(cluster) > before);
    assert_eq!(cluster.gateway_of(newer), Some(behind));
    stale_reports.set(0);
    wait(&mut cluster, secs(1), |_| stale_reports.get() > 0);
    wait(&mut cluster, secs(5), |cluster| is_playing(cluster, newer));

    let answer = cluster.ask_store(late_login);
    assert!(matches!(answer, Ok(Response::Admitted(None))), "the older login won: {answer:?}");
    // A resume works only if the store still has the newer login's ticket.
    cluster.break_connections(newer);
    run_command(&mut cluster, newer, Act::Log(1));
    assert_eq!(cluster.count(Count::Resume), 1);
}

/// A deposed zone and its successor can each open a view of one number for the same login. A client
/// that holds the successor's would take the deposed zone's frames for more of it.
#[test]
fn a_deposed_zone_does_not_continue_its_successors_view() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2).gateways(2));
    let [stale_gateway, gateway] = cluster.gateways()[..] else { panic!("two gateways") };
    let deposed = host(&cluster, WEST);
    let successor = cluster.nodes().into_iter().find(|node| *node != deposed).unwrap();
    // The body lingers, so that the deposed zone can serve a login without the store.
    let first_device = settle(&mut cluster, 1, "100,100");
    cluster.client_mut(first_device).leave();
    cluster.run(secs(1));

    // The lease will lapse. Only one gateway will hear the successor's claim.
    cluster.partition_from_store(deposed, secs(60));
    cluster.cut(successor, deposed, secs(60));
    cluster.cut(successor, stale_gateway, secs(60));
    // The gateway sees no frame of the first view, so it has the successor use the same number.
    let is_lost = Rc::new(Cell::new(true));
    let lost = is_lost.clone();
    let views =
        watch_views(&mut cluster, move |view| secs(if view == 0 && lost.get() { 60 } else { 0 }));
    let client = dial(&mut cluster, 1, "100,100");
    let snapshots = capture_snapshots(&mut cluster, client);
    wait(&mut cluster, secs(1), |_| views.borrow().len() == 1);
    cluster.hook_store(|store, now_us, request| match gateway_report(&request) {
        Some(_) => timed_out(),
        None => store.apply(now_us, request),
    });
    wait(&mut cluster, secs(4), |cluster| is_playing(cluster, client));
    let [old, new] = views.borrow()[..] else { panic!("{views:?}") };
    assert!(old.epoch < new.epoch && old.number == new.number, "{views:?}");
    assert_eq!(cluster.gateway_of(client), Some(gateway));
    assert_eq!(cluster.client(client).node(), Some(node_tag(&successor.address())));

    // The client resumes at the gateway that still routes to the deposed zone.
    cluster.kill(gateway);
    is_lost.set(false);
    let deposed_tag = Some(node_tag(&deposed.address()));
    wait(&mut cluster, secs(3), |cluster| cluster.client(client).node() == deposed_tag);
    assert_eq!(
        (cluster.gateway_of(client), cluster.count(Count::Resume)),
        (Some(stale_gateway), 1)
    );
    cluster.run(ms(500));

    let numbers = view_numbers(&snapshots);
    assert!(numbers.len() == 2 && numbers[0] == new.number, "the client got views {numbers:?}");
    assert_eq!(
        (cluster.client(client).stats().hash_mismatches, cluster.count(Count::ViewReset)),
        (0, 0)
    );
    assert!(is_playing(&cluster, client));
}

/// A zone can open a view and hand its player off before the gateway has seen a frame of that view. If
/// the next zone used the same number, the client would apply the late frames to the wrong view.
#[test]
fn a_view_whose_frames_the_handoff_overtakes_shares_its_number_with_no_other() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "200,100");
    let snapshots = capture_snapshots(&mut cluster, client);
    let views = watch_views(&mut cluster, |view| ms(if view == 1 { 1000 } else { 0 }));
    let teleport = |cluster: &mut Cluster<Lab>, x_m| {
        let opened = views.borrow().len();
        command(cluster, client, Act::Teleport(at(x_m, 100)));
        wait(cluster, ms(300), |_| views.borrow().len() > opened);
        cluster.run(ms(50));
    };
    cluster.run(ms(100));

    // The player goes east and comes back, while the eastern frames are still on their way.
    teleport(&mut cluster, 300);
    teleport(&mut cluster, 200);
    let [_, overtaken, next] = views.borrow()[..] else { panic!("{views:?}") };
    assert_eq!((overtaken.zone, next.zone), (EAST, WEST));
    assert_eq!(cluster.client(client).stats().handoffs, 0, "the client saw the east");
    assert_ne!(overtaken.number, next.number);

    // The gateway passes the late frames on only if the player is in the east again by then.
    teleport(&mut cluster, 300);
    cluster.run(secs(2));
    let numbers = view_numbers(&snapshots);
    let position = |view: View| numbers.iter().position(|number| *number == view.number);
    assert!(position(next).is_some() && position(overtaken) > position(next), "{numbers:?}");
    assert_eq!(
        (cluster.client(client).stats().hash_mismatches, cluster.count(Count::ViewReset)),
        (0, 0)
    );
    assert!(is_playing(&cluster, client) && cluster.client(client).zone() == Some(EAST));
}
