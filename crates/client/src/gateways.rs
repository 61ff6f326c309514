//! The addresses of a native client's gateways, in the order in which it dials them.
//!
//! Each client starts at a random place in the list, so that a crowd spreads out. Names are looked up
//! again whenever it dials, on a thread that ends with the lookup, so no frame waits for DNS.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};
use std::{io, thread};

/// The least time between two lookups of one name.
const MIN_LOOKUP_GAP: Duration = Duration::from_secs(2);
/// How long the first dial waits for the other names, if it has an address already.
const SLOW_LOOKUP: Duration = Duration::from_millis(200);

type Lookup = io::Result<Vec<SocketAddr>>;
/// A finished lookup, with the index of its gateway.
type Answer = (usize, Lookup);
/// Looks up a `host:port`. It may block.
pub type Resolver = Arc<dyn Fn(&str) -> Lookup + Send + Sync>;

pub fn system_resolver() -> Resolver {
    Arc::new(|gateway| Ok(gateway.to_socket_addrs()?.collect()))
}

/// Each protocol takes the addresses in its own turn, so that each reaches them all.
#[derive(Clone, Copy)]
pub enum Protocol {
    Quic,
    WebSocket,
}

struct Gateway {
    /// As it was given: `host:port`.
    name: String,
    /// From the last lookup that succeeded.
    addresses: Vec<SocketAddr>,
    /// When the next lookup may start. `None` for an IP address, and while a lookup is under way.
    lookup_due: Option<Instant>,
}

pub struct Gateways {
    list: Vec<Gateway>,
    resolver: Resolver,
    lookups: (Sender<Answer>, Receiver<Answer>),
    lookups_under_way: usize,
    last_error: Option<String>,
    /// Chooses the first gateway, and the first of a name's addresses.
    offset: usize,
    dialled: [usize; 2],
}

impl Gateways {
    /// Blocks until it has an address. Fails if an entry is malformed, or if no name resolves.
    pub fn new(names: &[String], offset: usize, resolver: Resolver) -> Result<Gateways, String> {
        let start = Instant::now();
        let gateway = |name: &String| {
            let port = name.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
            port.ok_or_else(|| format!("gateway {name:?}: expected host:port"))?;
            let addresses = Vec::from_iter(name.parse().ok());
            let lookup_due = addresses.is_empty().then_some(start);
            Ok(Gateway { name: name.clone(), addresses, lookup_due })
        };
        let mut list = names.iter().map(gateway).collect::<Result<Vec<_>, String>>()?;
        let first = offset.checked_rem(list.len()).ok_or("no gateway address was given")?;
        list.rotate_left(first);
        let mut gateways = Gateways {
            offset: offset / list.len(),
            list,
            resolver,
            lookups: channel(),
            lookups_under_way: 0,
            last_error: None,
            dialled: [0; 2],
        };
        gateways.start_lookups(start);
        while gateways.lookups_under_way > 0 {
            let answer = match gateways.count() {
                0 => gateways.lookups.1.recv().ok(),
                _ => gateways
                    .lookups
                    .1
                    .recv_timeout(SLOW_LOOKUP.saturating_sub(start.elapsed()))
                    .ok(),
            };
            let Some(answer) = answer else { break };
            gateways.handle_lookup(Instant::now(), answer);
        }
        match gateways.last_error.take() {
            Some(error) if gateways.count() == 0 => Err(error),
            _ => Ok(gateways),
        }
    }

    /// How many addresses it knows.
    pub fn count(&self) -> usize {
        self.list.iter().map(|gateway| gateway.addresses.len()).sum()
    }

    /// Every address with its host: each gateway's first, then each one's second, and so on.
    pub fn addresses(&self) -> impl Iterator<Item = (SocketAddr, &str)> {
        let most = self.list.iter().map(|gateway| gateway.addresses.len()).max().unwrap_or(0);
        (0..most).flat_map(move |index| {
            self.list.iter().filter_map(move |Gateway { name, addresses, .. }| {
                let (host, _) = name.rsplit_once(':')?;
                Some((*addresses.get(index)?, host.trim_matches(['[', ']'])))
            })
        })
    }

    /// The address to dial now, and its host. The lookups that this call starts serve only later
    /// calls.
    pub fn next(&mut self, now: Instant, protocol: Protocol) -> Option<(SocketAddr, &str)> {
        self.poll(now);
        self.start_lookups(now);
        let turn = self.dialled[protocol as usize].checked_rem(self.count())?;
        self.dialled[protocol as usize] = turn + 1;
        self.addresses().nth(turn)
    }

    /// Takes in the lookups that have finished.
    pub fn poll(&mut self, now: Instant) {
        while self.lookups_under_way > 0
            && let Ok(answer) = self.lookups.1.try_recv()
        {
            self.handle_lookup(now, answer);
        }
    }

    fn start_lookups(&mut self, now: Instant) {
        for (index, gateway) in self.list.iter_mut().enumerate() {
            if gateway.lookup_due.take_if(|due| *due <= now).is_none() {
                continue;
            }
            let (name, resolver) = (gateway.name.clone(), self.resolver.clone());
            let answers = self.lookups.0.clone();
            // The send fails only if the client has been dropped meanwhile.
            let lookup = move || _ = answers.send((index, resolver(&name)));
            if let Err(error) = thread::Builder::new().name("zoneweave-dns".into()).spawn(lookup) {
                _ = self.lookups.0.send((index, Err(error)));
            }
            self.lookups_under_way += 1;
        }
    }

    fn handle_lookup(&mut self, now: Instant, (index, lookup): Answer) {
        self.lookups_under_way -= 1;
        let gateway = &mut self.list[index];
        gateway.lookup_due = Some(now + MIN_LOOKUP_GAP);
        match lookup {
            Ok(mut addresses) if !addresses.is_empty() => {
                // The system puts the IP family that works best first. Within it, a fixed order keeps
                // a DNS server that shuffles its answers from making the client skip an address.
                let ipv4 = addresses[0].is_ipv4();
                addresses.sort_by_key(|address| (address.is_ipv4() != ipv4, *address));
                let preferred = addresses.partition_point(|address| address.is_ipv4() == ipv4);
                addresses[..preferred].rotate_left(self.offset % preferred);
                gateway.addresses = addresses;
            }
            failed => {
                let why = failed.err().map_or("it has no address".into(), |e| e.to_string());
                self.last_error = Some(format!("gateway {:?}: {why}", gateway.name));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use super::*;

    fn open(names: &[&str], offset: usize, resolver: Resolver) -> Result<Gateways, String> {
        Gateways::new(&Vec::from_iter(names.iter().map(|name| name.to_string())), offset, resolver)
    }

    fn found(addresses: &[&str]) -> Lookup {
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    fn fixed() -> Resolver {
        Arc::new(|name| match name {
            "pool.test:1" => found(&["127.0.0.3:1", "[::1]:1", "127.0.0.2:1"]),
            _ => Err(io::Error::other("no such host")),
        })
    }

    fn next(gateways: &mut Gateways, now: Instant) -> String {
        gateways.next(now, Protocol::Quic).unwrap().0.to_string()
    }

    #[test]
    fn clients_start_at_different_gateways_and_each_tries_every_address() {
        let mut firsts = BTreeSet::new();
        for offset in 0..4 {
            let mut gateways = open(&["127.0.0.1:1", "pool.test:1"], offset, fixed()).unwrap();
            let round = [(); 4].map(|()| next(&mut gateways, Instant::now()));
            assert_eq!(BTreeSet::from_iter(&round).len(), 4, "{round:?}");
            firsts.insert(round[0].clone());
        }
        assert_eq!(Vec::from_iter(firsts), ["127.0.0.1:1", "127.0.0.2:1", "127.0.0.3:1"]);
    }

    #[test]
    fn a_name_that_does_not_resolve_fails_the_login_only_if_no_other_does() {
        let mut gateways = open(&["gone.test:1", "127.0.0.1:1"], 0, fixed()).unwrap();
        assert_eq!(next(&mut gateways, Instant::now()), "127.0.0.1:1");
        let error = |names| open(names, 0, fixed()).err().unwrap();
        assert_eq!(error(&["gone.test:1"]), "gateway \"gone.test:1\": no such host");
        assert_eq!(
            error(&["127.0.0.1:1", "pool.test"]),
            "gateway \"pool.test\": expected host:port"
        );
        assert_eq!(error(&[]), "no gateway address was given");
    }

    #[test]
    fn a_name_is_looked_up_again_without_blocking_and_keeps_its_address_if_that_fails() {
        let (answer, answers) = channel();
        let answers = Mutex::new(answers);
        let resolver =
            Arc::new(move |_: &str| answers.lock().unwrap().recv().map_err(io::Error::other)?);
        answer.send(found(&["127.0.0.1:1"])).unwrap();
        let mut gateways = open(&["play.test:1"], 0, resolver).unwrap();
        let mut now = Instant::now();
        for (lookup, then) in [
            (Err(io::Error::other("down")), "127.0.0.1:1"),
            (found(&["127.0.0.2:1"]), "127.0.0.2:1"),
        ] {
            now += MIN_LOOKUP_GAP;
            // The resolver is blocked until the answer is sent.
            assert_eq!(next(&mut gateways, now), "127.0.0.1:1");
            answer.send(lookup).unwrap();
            while gateways.lookups_under_way > 0 {
                gateways.poll(now);
                thread::yield_now();
            }
            assert_eq!(next(&mut gateways, now), then);
        }
    }
}
