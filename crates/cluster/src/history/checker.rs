//! A process that has joined its world, and the confirmed writes that its state depends on.

use std::collections::BTreeMap;

use zoneweave_store::{Answer, Era, Guard, Request, Response, Stamp, StoreError};

/// Says which guard an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuardToken(u64);

/// Guards one process's requests for one era.
///
/// A store loses only its latest writes. So if it still has the process's own last write, it also
/// has every write that the guard on that write named. A guard therefore names only the process's
/// own last write, and the stamps of others that it has heard since.
#[derive(Clone, Debug)]
pub struct HistoryChecker {
    era: Era,
    own: Stamp,
    /// For each other writer: the latest serial heard from it, and the value of `guards` at that
    /// time.
    heard: BTreeMap<u64, (u64, u64)>,
    guards: u64,
    diverged: bool,
}

impl HistoryChecker {
    pub(super) fn new(era: Era, writer: u64) -> HistoryChecker {
        let own = Stamp { writer, serial: 0 };
        HistoryChecker { era, own, heard: BTreeMap::new(), guards: 0, diverged: false }
    }

    /// The process's era. Messages from a process in any other era must be dropped.
    pub fn era(&self) -> Era {
        self.era
    }

    /// The stamp to send with every message to another process.
    pub fn stamp(&self) -> Stamp {
        self.own
    }

    /// Takes the stamp of another process's message. Call it before the message is handled.
    pub fn hear(&mut self, Stamp { writer, serial }: Stamp) {
        let known = self.heard.get(&writer).map_or(0, |(serial, _)| *serial);
        if serial > known && writer != self.own.writer {
            self.heard.insert(writer, (serial, self.guards));
        }
    }

    /// Whether a guard has failed. All that the process has in memory must then be dropped.
    pub fn has_diverged(&self) -> bool {
        self.diverged
    }

    /// Puts a guard on a request, if it needs one.
    pub fn guard(&mut self, request: Request) -> (Request, GuardToken) {
        if !request.needs_guard() {
            return (request, GuardToken(0));
        }
        self.guards += 1;
        let heard = self.heard.iter().map(|(&writer, &(serial, _))| Stamp { writer, serial });
        let after = heard.chain([self.own]).collect();
        let guard = Guard { era: self.era, writer: self.own.writer, after };
        (Request::Guarded(guard, Box::new(request)), GuardToken(self.guards))
    }

    /// Takes the store's answer to a request from [`guard`](Self::guard), and returns the answer to
    /// the original request.
    pub fn handle_store(&mut self, GuardToken(guard): GuardToken, answer: Answer) -> Answer {
        self.diverged |= answer == Ok(Response::Diverged);
        match answer {
            _ if self.diverged => Err(StoreError::Unavailable("it is not as it was".into())),
            Ok(Response::Guarded(serial, response)) => {
                if let Some(serial) = serial {
                    self.own.serial = self.own.serial.max(serial);
                    self.heard.retain(|_, (_, guards_then)| *guards_then >= guard);
                }
                Ok(*response)
            }
            answer => answer,
        }
    }
}
