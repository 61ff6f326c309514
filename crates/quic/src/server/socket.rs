//! The server's UDP socket, read and written in batches. It never blocks: a packet that the system
//! will not take is dropped and counted, and QUIC treats it as lost.
//!
//! On Linux, a socket on a wildcard address answers each client from the local address that the
//! client dialled. Otherwise the routing table would choose the source address, and clients and
//! NATs drop packets from an address that they did not dial.

use std::{
    io,
    net::{IpAddr, SocketAddr, UdpSocket},
};

use quinn_proto::Transmit;
use socket2::{Domain, Type};

use super::ServerCounters;
use super::buffers::{self, Buffers, WANTED_BUFFER_BYTES};
use crate::framed::tuning::PACKET_BUFFER_BYTES;

/// The most packets in one system call.
const BATCH: usize = 64;

type Buffer = [u8; PACKET_BUFFER_BYTES];

/// The remote and local addresses of a packet.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub remote: SocketAddr,
    /// Which of this machine's addresses the client dialled, if the socket has several.
    pub local: Option<IpAddr>,
}

impl Route {
    pub fn of(transmit: &Transmit) -> Route {
        Route { remote: transmit.destination, local: transmit.src_ip }
    }
}

pub(super) fn bind(address: SocketAddr) -> io::Result<(UdpSocket, Buffers)> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    let buffers = buffers::resize((&socket).into(), WANTED_BUFFER_BYTES)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    let socket = UdpSocket::from(socket);
    #[cfg(target_os = "linux")]
    if address.ip().is_unspecified() {
        system::ask_for_local_addresses(&socket, address)?;
    }
    Ok((socket, buffers))
}

/// The packets of one read.
pub(super) struct Inbox {
    buffers: Vec<Buffer>,
    /// The length and route of each filled buffer.
    filled: Vec<(usize, Option<Route>)>,
}

impl Inbox {
    pub fn new() -> Self {
        Self { buffers: vec![[0; PACKET_BUFFER_BYTES]; BATCH], filled: Vec::with_capacity(BATCH) }
    }

    /// Replaces the contents, and says whether that emptied the socket.
    pub fn read(&mut self, socket: &UdpSocket, counters: &mut ServerCounters) -> bool {
        self.filled.clear();
        match system::receive(socket, &mut self.buffers, &mut self.filled) {
            Ok(()) => self.filled.len() < BATCH,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => true,
            // Windows reports here that an earlier packet drew an ICMP error, or that a packet was
            // too long.
            Err(error) => {
                tracing::debug!(%error, "cannot read a UDP packet");
                counters.receive_errors += 1;
                false
            }
        }
    }

    pub fn get(&self, index: usize) -> Option<(&[u8], Option<Route>)> {
        let (size_bytes, from) = *self.filled.get(index)?;
        Some((&self.buffers[index][..size_bytes], from))
    }
}

/// The packets of one write. It is sent as soon as it is full.
pub(super) struct Outbox {
    packets: Vec<Vec<u8>>,
    routes: Vec<Route>,
}

impl Outbox {
    pub fn new() -> Self {
        Self { packets: vec![Vec::new(); BATCH], routes: Vec::with_capacity(BATCH) }
    }

    /// An empty buffer for the next packet, which `commit` then queues.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        let buffer = &mut self.packets[self.routes.len()];
        buffer.clear();
        buffer
    }

    /// What has been put in `buffer`.
    pub fn written(&self) -> &[u8] {
        &self.packets[self.routes.len()]
    }

    pub fn commit(&mut self, to: Route, socket: &UdpSocket, counters: &mut ServerCounters) {
        self.routes.push(to);
        if self.routes.len() == BATCH {
            self.send(socket, counters);
        }
    }

    pub fn send(&mut self, socket: &UdpSocket, counters: &mut ServerCounters) {
        let (mut next, end) = (0, self.routes.len());
        self.group_by_local_address();
        while next < end {
            let packets = &self.packets[next..end];
            match system::send(socket, packets, &self.routes[next..]) {
                Ok(sent @ 1..) => {
                    counters.packets_sent += sent as u64;
                    counters.bytes_sent +=
                        packets[..sent].iter().map(Vec::len).sum::<usize>() as u64;
                    next += sent;
                }
                // An error concerns only the first packet. Skip that one, so that other clients
                // still get theirs.
                _ => {
                    counters.packets_unsent += 1;
                    next += 1;
                }
            }
        }
        self.routes.clear();
    }

    /// Sorts the packets by local address, because each local address needs a system call of its
    /// own. The sort is stable, so each client's packets stay in order.
    fn group_by_local_address(&mut self) {
        if self.routes.is_sorted_by_key(|route| route.local) {
            return;
        }
        let packets = self.packets.iter_mut().map(std::mem::take);
        let mut queued: Vec<_> = self.routes.drain(..).zip(packets).collect();
        queued.sort_by_key(|(route, _)| route.local);
        for ((route, packet), slot) in queued.into_iter().zip(&mut self.packets) {
            self.routes.push(route);
            *slot = packet;
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{
        io::{self, IoSlice, IoSliceMut},
        net::{IpAddr, SocketAddr, UdpSocket},
        os::fd::AsRawFd,
    };

    use nix::cmsg_space;
    use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
    use nix::sys::socket::{
        ControlMessage, ControlMessageOwned, MsgFlags, MultiHeaders, SockaddrStorage, recvmmsg,
        sendmmsg, setsockopt, sockopt,
    };

    use super::Route;

    // The headers are made for each call: they hold pointers, so keeping them would stop the
    // server from moving between threads.
    pub fn receive(
        socket: &UdpSocket,
        buffers: &mut [super::Buffer],
        filled: &mut Vec<(usize, Option<Route>)>,
    ) -> io::Result<()> {
        let control = cmsg_space!(in6_pktinfo);
        let mut headers =
            MultiHeaders::<SockaddrStorage>::preallocate(buffers.len(), Some(control));
        let mut slices: Vec<_> = buffers.iter_mut().map(|b| [IoSliceMut::new(b)]).collect();
        let fd = socket.as_raw_fd();
        let packets = recvmmsg(fd, &mut headers, &mut slices, MsgFlags::MSG_DONTWAIT, None)?;
        filled.extend(packets.map(|packet| {
            let local =
                packet.cmsgs().ok().and_then(|mut messages| messages.find_map(local_address));
            (packet.bytes, packet.address.and_then(to_std).map(|remote| Route { remote, local }))
        }));
        Ok(())
    }

    /// Sends the leading packets that share a local address, as one call takes one control message.
    pub fn send(socket: &UdpSocket, packets: &[Vec<u8>], to: &[Route]) -> io::Result<usize> {
        let local = to[0].local;
        let to = to.iter().take_while(|route| route.local == local);
        let to: Vec<_> = to.map(|route| Some(SockaddrStorage::from(route.remote))).collect();
        let slices: Vec<_> =
            packets[..to.len()].iter().map(|packet| [IoSlice::new(packet)]).collect();
        // No interface is named, so the routing table still chooses the way out.
        let (v4, v6);
        let (message, control) = match local {
            None => (None, None),
            Some(IpAddr::V4(ip)) => {
                let ipi_spec_dst = in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
                v4 = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr: in_addr { s_addr: 0 } };
                (Some(ControlMessage::Ipv4PacketInfo(&v4)), Some(cmsg_space!(in_pktinfo)))
            }
            Some(IpAddr::V6(ip)) => {
                v6 = in6_pktinfo { ipi6_addr: in6_addr { s6_addr: ip.octets() }, ipi6_ifindex: 0 };
                (Some(ControlMessage::Ipv6PacketInfo(&v6)), Some(cmsg_space!(in6_pktinfo)))
            }
        };
        let mut headers = MultiHeaders::<SockaddrStorage>::preallocate(to.len(), control);
        let (fd, messages) = (socket.as_raw_fd(), message.as_slice());
        Ok(sendmmsg(fd, &mut headers, &slices, &to, messages, MsgFlags::MSG_DONTWAIT)?.count())
    }

    /// Turns on `PKTINFO`. A dual-stack socket reports IPv4 addresses in their IPv6-mapped form,
    /// and accepts that form when sending.
    pub fn ask_for_local_addresses(socket: &UdpSocket, address: SocketAddr) -> io::Result<()> {
        Ok(match address {
            SocketAddr::V4(_) => setsockopt(socket, sockopt::Ipv4PacketInfo, &true),
            SocketAddr::V6(_) => setsockopt(socket, sockopt::Ipv6RecvPacketInfo, &true),
        }?)
    }

    fn local_address(message: ControlMessageOwned) -> Option<IpAddr> {
        match message {
            ControlMessageOwned::Ipv4PacketInfo(info) => {
                Some(info.ipi_addr.s_addr.to_ne_bytes().into())
            }
            ControlMessageOwned::Ipv6PacketInfo(info) => Some(info.ipi6_addr.s6_addr.into()),
            _ => None,
        }
    }

    fn to_std(address: SockaddrStorage) -> Option<SocketAddr> {
        let v4 = address.as_sockaddr_in().map(|v4| SocketAddr::V4((*v4).into()));
        v4.or_else(|| address.as_sockaddr_in6().map(|v6| SocketAddr::V6((*v6).into())))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{io, net::UdpSocket};

    use super::Route;

    pub fn receive(
        socket: &UdpSocket,
        buffers: &mut [super::Buffer],
        filled: &mut Vec<(usize, Option<Route>)>,
    ) -> io::Result<()> {
        for buffer in buffers {
            let (size_bytes, remote) = socket.recv_from(buffer)?;
            filled.push((size_bytes, Some(Route { remote, local: None })));
        }
        Ok(())
    }

    pub fn send(socket: &UdpSocket, packets: &[Vec<u8>], to: &[Route]) -> io::Result<usize> {
        socket.send_to(&packets[0], to[0].remote).map(|_| 1)
    }
}
