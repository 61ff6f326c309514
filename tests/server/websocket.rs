//! A native client plays over WebSocket while UDP is blocked, and over QUIC when it is not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::runtime::Runtime;
use zoneweave_client::{DisconnectReason, Options, Status};
use zoneweave_tests::{Cluster, RedisServer, free_port};

use crate::TWO_ZONES;
use crate::player::Player;

/// Relays TCP, and UDP while `passes_udp` is set. Answers go to the socket that spoke last.
async fn relay(gateway: String, passes_udp: Arc<AtomicBool>) -> String {
    let address = format!("127.0.0.1:{}", free_port());
    let (tcp, udp) = (TcpListener::bind(&address).await, UdpSocket::bind(&address).await);
    let (tcp, udp, back) = (tcp.unwrap(), udp.unwrap(), gateway.parse().unwrap());
    tokio::spawn(async move {
        let (mut packet, mut client) = ([0; 1500], back);
        while let Ok((length, from)) = udp.recv_from(&mut packet).await {
            client = if from == back { client } else { from };
            if passes_udp.load(Relaxed) {
                _ = udp.send_to(&packet[..length], if from == back { client } else { back }).await;
            }
        }
    });
    tokio::spawn(async move {
        while let Ok((mut near, _)) = tcp.accept().await {
            let mut far = TcpStream::connect(back).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    address
}

#[test]
fn a_player_changes_between_websocket_and_quic_and_is_told_why_the_session_ends() {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 1, TWO_ZONES);
    let (gateway, passes_udp, runtime) =
        (&cluster.gateways[0], Arc::default(), Runtime::new().unwrap());
    let address = runtime.block_on(relay(gateway.address.clone(), Arc::clone(&passes_udp)));
    let authority = std::fs::read(cluster.dir.path().join("keys/ca.crt")).unwrap();
    let options = Options::new([address]).trust_pem(authority);
    let token = cluster.run("token --player 1").succeeded().stdout;

    let mut player = Player::log_in(&options, &token);
    player.wait_until_on_websocket(true);
    player.walk_east(1000);
    assert!(
        gateway.metric("websockets") > 0
            && gateway.metric("websocket_bytes_total{direction=\"up\"}") > 0
    );
    for is_blocked in [false, true] {
        passes_udp.store(!is_blocked, Relaxed);
        player.wait_until_on_websocket(is_blocked);
    }
    assert_eq!(gateway.metric("logins_total"), 1);
    let second = Player::log_in(&options, &token);
    assert_eq!(player.wait_until_disconnected(), Status::Disconnected(DisconnectReason::Replaced));
    second.quit();
}
