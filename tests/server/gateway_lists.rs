//! A client that is given several gateways gets in if any of them can take it.

use std::net::UdpSocket;

use zoneweave_client::{Options, Status};
use zoneweave_tests::{Cluster, RedisServer};

use crate::TWO_ZONES;
use crate::player::Player;

#[test]
fn a_login_gets_past_gateways_that_are_full_dead_or_unknown() {
    let settings = format!("{TWO_ZONES}\ngateway-sessions = 1");
    let cluster = Cluster::start(RedisServer::start, 1, 2, &settings);
    let token = |player| cluster.run(&format!("token --player {player}")).succeeded().stdout;
    let [full, free] = [0, 1].map(|index| cluster.gateways[index].address.clone());
    let first = Player::log_in(&Options::new([&full]).insecure_dev(), &token(1));
    assert_eq!(first.status(), Status::Playing);

    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    // No resolver is asked for a name with an empty label.
    let list = ["no..such:4433".into(), silent.local_addr().unwrap().to_string(), full, free];
    let second = Player::log_in(&Options::new(list).first_gateway(0).insecure_dev(), &token(2));
    assert_eq!(second.status(), Status::Playing);
}
