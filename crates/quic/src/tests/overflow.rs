//! Packets that the kernel drops before the server can read them.

use super::*;

#[test]
fn every_packet_is_either_read_or_counted_as_dropped_by_the_kernel() {
    let mut rig = Rig::new();
    // Send twice what can fit. Linux doubles the size that it reports here, hence the 4.
    let sent = 4 * rig.server.buffers().receive_bytes as u64 / 1000;
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    for _ in 0..sent {
        sender.send_to(&[0; 1000], rig.server.local_addr()).unwrap();
    }
    let mut counters = ServerCounters::default();
    for _ in 0..1000 {
        rig.step();
        rig.server.count_kernel_drops();
        counters = rig.server.counters();
    }
    assert_eq!(counters.packets_received + counters.packets_overflowed, sent);
    assert!(counters.drops().any(|(why, count)| why == "receive_buffer_full" && count > 0));
}
