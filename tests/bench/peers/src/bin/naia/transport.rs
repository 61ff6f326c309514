//! naia's socket traits over queues in memory. Packets move only when the caller delivers them.

use std::collections::VecDeque;
use std::mem::take;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use naia_client::transport as client;
use naia_server::transport as server;
use naia_shared::IdentityToken;

/// A payload, with the viewer that sent it or is to get it.
pub type Packet = (usize, Vec<u8>);

/// How many packets a client can read between two acks without any being taken for lost.
pub const ACK_WINDOW: usize = 32;

/// naia tells clients apart by address. These are only labels, and no socket is opened.
fn address_of(viewer: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(viewer as u32), 1).into()
}

pub fn viewer_at(address: &SocketAddr) -> usize {
    let SocketAddr::V4(address) = address else { unreachable!("every label is IPv4") };
    address.ip().to_bits() as usize
}

const SERVER: client::ServerAddr =
    client::ServerAddr::Found(SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0));

#[derive(Default)]
struct Queues {
    /// Viewers that have asked for a token, and the tokens that they have yet to collect.
    applicants: VecDeque<usize>,
    tokens: Vec<Option<IdentityToken>>,
    from_server: Vec<Packet>,
    from_clients: Vec<Packet>,
    to_server: VecDeque<Packet>,
    to_clients: Vec<VecDeque<Vec<u8>>>,
}

/// A handle to all the queues, which is also the server's socket.
#[derive(Clone)]
pub struct Network {
    queues: Arc<Mutex<Queues>>,
    /// The packet that this handle last lent to naia.
    lent: Vec<u8>,
}

impl Network {
    pub fn new(viewers: usize) -> Self {
        let (tokens, to_clients) = (vec![None; viewers], vec![VecDeque::new(); viewers]);
        let queues = Queues { tokens, to_clients, ..Queues::default() };
        Self { queues: Arc::new(Mutex::new(queues)), lent: Vec::new() }
    }

    pub fn link(&self, viewer: usize) -> Link {
        Link { network: self.clone(), viewer, burst: 0 }
    }

    /// Delivers all that the server has sent, and returns its size in bytes.
    pub fn deliver_to_clients(&self) -> usize {
        let queues = &mut *self.queues();
        let mut bytes = 0;
        for (viewer, payload) in queues.from_server.drain(..) {
            bytes += payload.len();
            queues.to_clients[viewer].push_back(payload);
        }
        bytes
    }

    pub fn take_from_clients(&self) -> Vec<Packet> {
        take(&mut self.queues().from_clients)
    }

    pub fn deliver_to_server(&self, packets: Vec<Packet>) {
        self.queues().to_server.extend(packets);
    }

    fn queues(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().expect("there is only one thread")
    }
}

impl server::Socket for Network {
    fn listen(self: Box<Self>) -> server::ListenResult {
        (self.clone(), self.clone(), self.clone(), self)
    }
}

impl server::AuthReceiver for Network {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        Ok(self.queues().applicants.pop_front().map(|viewer| (address_of(viewer), &[][..])))
    }
}

impl server::AuthSender for Network {
    fn accept(&self, address: &SocketAddr, token: &IdentityToken) -> Result<(), server::SendError> {
        self.queues().tokens[viewer_at(address)] = Some(token.clone());
        Ok(())
    }

    fn reject(&self, _: &SocketAddr) -> Result<(), server::SendError> {
        Ok(())
    }
}

impl server::PacketSender for Network {
    fn send(&self, address: &SocketAddr, payload: &[u8]) -> Result<(), server::SendError> {
        self.queues().from_server.push((viewer_at(address), payload.to_vec()));
        Ok(())
    }
}

impl server::PacketReceiver for Network {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        let Some((viewer, payload)) = self.queues().to_server.pop_front() else { return Ok(None) };
        self.lent = payload;
        Ok(Some((address_of(viewer), &self.lent)))
    }
}

/// One viewer's socket.
#[derive(Clone)]
pub struct Link {
    network: Network,
    viewer: usize,
    /// Packets handed to naia since it last found none waiting.
    burst: usize,
}

impl Link {
    pub fn push(&self, payload: &[u8]) {
        self.network.queues().from_clients.push((self.viewer, payload.to_vec()));
    }

    pub fn has_packets(&self) -> bool {
        !self.network.queues().to_clients[self.viewer].is_empty()
    }

    pub fn pop(&self) -> Option<Vec<u8>> {
        self.network.queues().to_clients[self.viewer].pop_front()
    }
}

type Connected = (
    Box<dyn client::IdentityReceiver>,
    Box<dyn client::PacketSender>,
    Box<dyn client::PacketReceiver>,
);

impl client::Socket for Link {
    fn connect(self: Box<Self>) -> Connected {
        self.network.queues().applicants.push_back(self.viewer);
        (self.clone(), self.clone(), self)
    }

    fn connect_with_auth(self: Box<Self>, _: Vec<u8>) -> Connected {
        self.connect()
    }

    fn connect_with_auth_headers(self: Box<Self>, _: Vec<(String, String)>) -> Connected {
        self.connect()
    }

    fn connect_with_auth_and_headers(
        self: Box<Self>,
        _: Vec<u8>,
        _: Vec<(String, String)>,
    ) -> Connected {
        self.connect()
    }
}

impl client::IdentityReceiver for Link {
    fn receive(&mut self) -> client::IdentityReceiverResult {
        match self.network.queues().tokens[self.viewer].take() {
            Some(token) => client::IdentityReceiverResult::Success(token),
            None => client::IdentityReceiverResult::Waiting,
        }
    }
}

impl client::PacketSender for Link {
    fn send(&self, payload: &[u8]) -> Result<(), client::SendError> {
        self.push(payload);
        Ok(())
    }

    fn server_addr(&self) -> client::ServerAddr {
        SERVER
    }
}

impl client::PacketReceiver for Link {
    fn receive(&mut self) -> Result<Option<&[u8]>, client::RecvError> {
        // A pause after each window makes the client ack, even in the burst of a crowd's spawns.
        let next = if self.burst < ACK_WINDOW { self.pop() } else { None };
        let Some(payload) = next else {
            self.burst = 0;
            return Ok(None);
        };
        self.burst += 1;
        self.network.lent = payload;
        Ok(Some(&self.network.lent))
    }

    fn server_addr(&self) -> client::ServerAddr {
        SERVER
    }
}
