//! Reads the ledger's entries at one instant, past every fault.

use zoneweave_cluster::ledger::{Entry, Origin, Reader};
use zoneweave_cluster::records;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Request, Response};

use super::Sim;

impl Sim {
    /// Every entry that the ledger keeps.
    pub fn ledger(&mut self) -> Vec<Entry> {
        let (mut reader, mut entries) = (Reader::new(Origin::Oldest), Vec::new());
        loop {
            let requests = reader.requests().into_iter();
            let answers = requests.map(|request| self.env.ask_store(request)).collect();
            let round = reader.handle_answers(answers).expect("a readable ledger");
            entries.extend(round.entries.into_iter().map(|(entry, _)| entry));
            if round.caught_up {
                return entries;
            }
        }
    }

    /// The entries that zones have committed and have yet to delete. Some may be in the ledger too.
    pub fn unsent_entries(&mut self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for zone in self.stored_zones() {
            let Ok(Response::Loaded(snapshot)) = self.env.ask_store(Request::Load(zone)) else {
                panic!("the store has no zone {zone}");
            };
            let home = snapshot.home.unwrap_or(zone);
            for (_, bytes) in &snapshot.records {
                if let Ok(Kind::Ledger(batch)) = records::decode(bytes) {
                    let numbered = (batch.first..).zip(batch.entries);
                    entries
                        .extend(numbered.map(|(number, data)| Entry::decode(home, number, data)));
                }
            }
        }
        entries
    }
}
