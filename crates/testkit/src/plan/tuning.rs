//! The server's tuning flags, each under its flag's name and with its default.

use std::time::Duration;

use super::Plan;

fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).expect("a valid plan")
}

impl Plan {
    /// `--linger`: how long a body stays in the world after its client has gone.
    pub fn linger(mut self, linger: Duration) -> Plan {
        self.tuning.linger_ms = millis(linger);
        self
    }

    /// `--lease-ms`: how long a node that stops answering keeps its zones.
    pub fn lease_ms(mut self, lease_ms: u32) -> Plan {
        self.tuning.lease_ms = lease_ms;
        self
    }

    /// `--commit-ms`: how often movement is saved.
    pub fn commit_ms(mut self, commit_ms: u64) -> Plan {
        self.tuning.commit_ms = commit_ms;
        self
    }

    /// `--view-radius`: how far a player sees.
    pub fn view_radius(mut self, metres: u32) -> Plan {
        assert!((1..=1000).contains(&metres), "the view radius is from 1 to 1,000 metres");
        self.tuning.view_radius_mm = metres as i32 * 1000;
        self
    }

    /// `--budget-bytes`: the most that one client is sent in one tick.
    pub fn budget_bytes(mut self, bytes: u32) -> Plan {
        self.tuning.budget_bytes = bytes;
        self
    }

    /// `--rewind-ms`: the furthest that lag compensation rewinds.
    pub fn rewind_ms(mut self, rewind_ms: u64) -> Plan {
        self.tuning.rewind_ms = rewind_ms;
        self
    }

    /// `--zone-players`: the number of players in a zone at which logins to it must wait.
    pub fn zone_players(mut self, players: usize) -> Plan {
        self.tuning.zone_players = players;
        self
    }

    /// `--gateway-sessions`: the number of sessions on a gateway at which logins must wait.
    pub fn gateway_sessions(mut self, sessions: usize) -> Plan {
        self.tuning.gateway_sessions = sessions;
        self
    }

    /// `--login-queue`: the most logins that may wait at one gateway.
    pub fn login_queue(mut self, logins: usize) -> Plan {
        self.tuning.login_queue = logins;
        self
    }

    /// `--outbox-letters`: the number of undelivered letters in a zone at which each entity is limited to four.
    pub fn outbox_letters(mut self, letters: usize) -> Plan {
        self.tuning.outbox_letters = letters;
        self
    }

    /// `--zone-spawns`: the most entities that hooks may have spawned in one zone.
    pub fn zone_spawns(mut self, entities: usize) -> Plan {
        self.tuning.zone_spawns = entities;
        self
    }

    /// `--ledger-hours`: how long the ledger keeps an entry.
    pub fn ledger_hours(mut self, hours: u32) -> Plan {
        self.tuning.ledger.age_ms = u64::from(hours) * 3_600_000;
        self
    }

    /// `--ledger-mib`: the most that the ledger holds.
    pub fn ledger_mib(mut self, mib: u32) -> Plan {
        self.tuning.ledger.bytes = u64::from(mib) << 20;
        self
    }

    /// `--always-loaded`: a world of at most so many zones keeps them all loaded. With 0, even the
    /// smallest loads its zones on demand.
    pub fn always_loaded(mut self, zones: u32) -> Plan {
        self.tuning.always_loaded = zones;
        self
    }

    /// `--unload-after`: how long a zone that is loaded on demand stays loaded once it is idle.
    pub fn unload_after(mut self, idle: Duration) -> Plan {
        self.tuning.unload_after_ms = millis(idle);
        self
    }
}
