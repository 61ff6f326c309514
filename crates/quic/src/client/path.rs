//! A client connection's socket, with the simulated network in front of it. It never blocks: a
//! packet that the system will not take counts as lost.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Instant,
};

use bytes::BytesMut;

use super::dialer::Network;
use crate::{Pipe, framed::tuning::PACKET_BUFFER_BYTES};

/// One `receive` reads this many packets at most, so that a flood cannot hold up a frame.
const PACKETS_PER_RECEIVE: usize = 1_024;

pub(super) struct Path {
    socket: UdpSocket,
    server: SocketAddr,
    network: Arc<Network>,
    origin: Instant,
    up: Option<Pipe<Vec<u8>>>,
    down: Option<Pipe<BytesMut>>,
}

impl Path {
    pub fn open(now: Instant, server: SocketAddr, network: Arc<Network>) -> io::Result<Self> {
        let (up, down) = (network.pipe(), network.pipe());
        Ok(Self { socket: bind(server)?, server, network, origin: now, up, down })
    }

    #[cfg(test)]
    pub fn rebind(&mut self) -> io::Result<()> {
        self.socket = bind(self.server)?;
        Ok(())
    }

    #[cfg(test)]
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Hands over every packet from the server that has arrived by `now`.
    pub fn receive(&mut self, now: Instant, mut deliver: impl FnMut(BytesMut)) {
        let now_us = self.micros(now);
        self.network.update(&mut self.up);
        self.network.update(&mut self.down);
        let mut buffer = [0; PACKET_BUFFER_BYTES];
        for _ in 0..PACKETS_PER_RECEIVE {
            match self.socket.recv_from(&mut buffer) {
                Ok((size_bytes, from)) if self.is_server(from) && !self.network.is_out(now) => {
                    let packet = BytesMut::from(&buffer[..size_bytes]);
                    match &mut self.down {
                        Some(pipe) => pipe.push(now_us, size_bytes, packet),
                        None => deliver(packet),
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // Windows reports an ICMP "unreachable" here. Anyone can forge one, so ignore it
                // and let the idle timeout decide.
                Ok(_) | Err(_) => {}
            }
        }
        while let Some(packet) = self.down.as_mut().and_then(|pipe| pipe.pop(now_us)) {
            if !self.network.is_out(now) {
                deliver(packet);
            }
        }
    }

    pub fn send(&mut self, now: Instant, packet: &[u8]) {
        let now_us = self.micros(now);
        match &mut self.up {
            Some(_) if self.network.is_out(now) => {}
            Some(pipe) => pipe.push(now_us, packet.len(), packet.to_vec()),
            None => self.write(now, packet),
        }
    }

    /// Sends the packets whose simulated delay is over.
    pub fn release(&mut self, now: Instant) {
        let now_us = self.micros(now);
        while let Some(packet) = self.up.as_mut().and_then(|pipe| pipe.pop(now_us)) {
            self.write(now, &packet);
        }
    }

    pub fn is_holding_packets(&self) -> bool {
        self.up.as_ref().is_some_and(|pipe| pipe.next_due_us().is_some())
    }

    fn write(&self, now: Instant, packet: &[u8]) {
        if !self.network.is_out(now) {
            _ = self.socket.send_to(packet, self.server);
        }
    }

    // Not `==`, which would also compare IPv6 flow labels.
    fn is_server(&self, from: SocketAddr) -> bool {
        (from.ip(), from.port()) == (self.server.ip(), self.server.port())
    }

    fn micros(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.origin).as_micros() as u64
    }
}

fn bind(server: SocketAddr) -> io::Result<UdpSocket> {
    let local: IpAddr = match (server, server.ip().is_loopback()) {
        (SocketAddr::V4(_), true) => Ipv4Addr::LOCALHOST.into(),
        (SocketAddr::V4(_), false) => Ipv4Addr::UNSPECIFIED.into(),
        (SocketAddr::V6(_), true) => Ipv6Addr::LOCALHOST.into(),
        (SocketAddr::V6(_), false) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((local, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
