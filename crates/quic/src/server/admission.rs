//! Decides which clients may start a handshake.
//!
//! Unverified addresses, which may be forged, can hold only the first `retry_after_handshakes`
//! handshakes. The rest are for clients that have proved their address by a Retry. Only proven
//! handshakes count against an address, so a forger cannot use up another address's share.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use quinn_proto::Incoming;

use super::peers::MAX_SLOTS;

/// One address may hold at most `max_handshakes` divided by this.
const HANDSHAKE_PARTS: usize = 4;

/// A server's limits on connections and handshakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most connections, up to 2^20, counting those that are starting or have just closed.
    /// A further client is refused.
    pub max_connections: usize,
    /// The most connections from one IPv4 address or IPv6 /64, not counting those that have closed.
    pub max_per_address: usize,
    /// The most handshakes under way or waiting to start. A further client is ignored, and tries
    /// again by itself.
    pub max_handshakes: usize,
    /// With this many handshakes under way, a client must first prove its address by a Retry. That
    /// costs the client one round trip, and shows it that the server is busy rather than dead. With
    /// zero, every client gets a Retry.
    pub retry_after_handshakes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: 20_000,
            max_per_address: 2_000,
            max_handshakes: 1_024,
            retry_after_handshakes: 256,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Accept,
    Retry,
    Defer,
    Refuse,
    RefuseAddress,
}

/// An IPv4 address or an IPv6 /64: what one customer of an internet provider can send from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Source(IpAddr);

/// The source that a connection came from, and whether that address was proven. It does not change
/// if the connection migrates.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    source: Source,
    proven: bool,
}

impl Origin {
    pub fn of(incoming: &Incoming) -> Origin {
        Origin::new(incoming.remote_address().ip(), incoming.remote_address_validated())
    }

    pub fn new(address: IpAddr, proven: bool) -> Origin {
        let source = match address.to_canonical() {
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        Origin { source: Source(source), proven }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Share {
    handshakes: usize,
    connections: usize,
}

pub(super) struct AdmissionControl {
    limits: Limits,
    handshakes: usize,
    shares: BTreeMap<Source, Share>,
}

impl AdmissionControl {
    pub fn new(limits: Limits) -> AdmissionControl {
        AdmissionControl { limits, handshakes: 0, shares: BTreeMap::new() }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn admit(&self, connections: usize, Origin { source, proven }: Origin) -> Admission {
        let (limits, share) = (self.limits, self.shares.get(&source).copied().unwrap_or_default());
        // Count every handshake under way, because the unproven ones may all turn out to be from
        // this address.
        let near_limit = share.connections + self.handshakes >= limits.max_per_address;
        if connections >= limits.max_connections.min(MAX_SLOTS) {
            Admission::Refuse
        } else if !proven && (near_limit || self.handshakes >= limits.retry_after_handshakes) {
            Admission::Retry
        } else if share.connections + share.handshakes >= limits.max_per_address {
            Admission::RefuseAddress
        } else if self.handshakes >= limits.max_handshakes
            || share.handshakes >= limits.max_handshakes.div_ceil(HANDSHAKE_PARTS)
        {
            Admission::Defer
        } else {
            Admission::Accept
        }
    }

    pub fn handle_accepted(&mut self, origin: Origin) {
        self.handshakes += 1;
        self.change(origin, |share| share.handshakes += usize::from(origin.proven));
    }

    pub fn handle_handshake_ended(&mut self, origin: Origin, connected: bool) {
        self.handshakes -= 1;
        self.change(origin, |share| {
            share.handshakes -= usize::from(origin.proven);
            share.connections += usize::from(connected);
        });
    }

    pub fn handle_closed(&mut self, origin: Origin) {
        self.change(origin, |share| share.connections -= 1);
    }

    fn change(&mut self, origin: Origin, change: impl FnOnce(&mut Share)) {
        let share = self.shares.entry(origin.source).or_default();
        change(share);
        if *share == Share::default() {
            self.shares.remove(&origin.source);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(address: &str, proven: bool) -> Origin {
        Origin::new(address.parse().unwrap(), proven)
    }

    #[test]
    fn an_address_is_one_ipv4_host_in_either_form_or_one_ipv6_network() {
        for (first, same, other) in [
            ("192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"),
            ("2001:db8::1", "2001:db8::ffff:1", "2001:db8:0:1::1"),
        ] {
            let mut admission =
                AdmissionControl::new(Limits { max_per_address: 1, ..Limits::default() });
            admission.handle_accepted(from(first, false));
            admission.handle_handshake_ended(from(first, false), true);
            assert_eq!(admission.admit(1, from(same, true)), Admission::RefuseAddress);
            assert_eq!(admission.admit(1, from(other, false)), Admission::Accept);
            admission.handle_closed(from(first, false));
            assert!(admission.shares.is_empty());
        }
    }

    #[test]
    fn forged_handshakes_do_not_use_up_an_address() {
        let mut admission =
            AdmissionControl::new(Limits { max_per_address: 2, ..Limits::default() });
        (0..2).for_each(|_| admission.handle_accepted(from("192.0.2.1", false)));
        assert_eq!(admission.admit(2, from("192.0.2.1", false)), Admission::Retry);
        assert_eq!(admission.admit(2, from("192.0.2.1", true)), Admission::Accept);
    }

    #[test]
    fn one_address_cannot_hold_every_handshake() {
        let mut admission = AdmissionControl::new(Limits::default());
        (0..256).for_each(|_| admission.handle_accepted(from("192.0.2.1", true)));
        assert_eq!(admission.admit(256, from("192.0.2.1", true)), Admission::Defer);
        assert_eq!(admission.admit(256, from("192.0.2.2", true)), Admission::Accept);
    }
}
