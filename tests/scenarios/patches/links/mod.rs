//! The link between a client and a zone or partition of another build.

mod commands;
mod instances;
mod named;
mod panics;
mod shed;
mod views;

use zoneweave::{Game, Login, PlayerId};
use zoneweave_client::{ClientEvent, CommandFailure, DisconnectReason, Status};
use zoneweave_testkit::{ClientId, Cluster};

use super::game::{First, Second, Third, first, second, third};
use super::*;

/// Takes the answers to a client's commands.
fn answers<G: Game>(
    cluster: &mut Cluster<G>,
    client: ClientId,
) -> Vec<Result<G::Reply, CommandFailure>> {
    let answer = |event| match event {
        ClientEvent::Reply(_, reply) => Some(Ok(reply)),
        ClientEvent::Failed(_, failure) => Some(Err(failure)),
        _ => None,
    };
    cluster.events(client).into_iter().filter_map(answer).collect()
}

/// How a login of one build fares on a node of another.
fn login<Node: Game, Client: Game>() -> Status {
    let mut cluster = Cluster::<Node>::new(plan());
    let mut cluster = cluster.as_build::<Client>();
    let client = cluster.connect_as(&Login::new(PlayerId(1), "", "32,32"));
    cluster.run(secs(2));
    cluster.client(client).status()
}

#[test]
fn a_client_plays_on_any_node_that_shares_a_version_and_is_told_which_side_is_too_old() {
    assert_eq!([login::<Second, First>(), login::<First, Second>()], [Status::Playing; 2]);
    // The third release has another map. It accepts the earlier one, and not the other way round.
    assert_eq!([login::<Third, Second>(), login::<Second, Third>()], [Status::Playing; 2]);
    let reasons = [DisconnectReason::UpdateRequired, DisconnectReason::ServerOutdated];
    assert_eq!(
        [login::<Third, First>(), login::<First, Third>()],
        reasons.map(Status::Disconnected)
    );
}
