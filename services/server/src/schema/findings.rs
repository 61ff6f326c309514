//! What a check has found.

use std::collections::BTreeSet;
use std::fmt;

/// Each finding is kept once, however many types or versions lead to it.
#[derive(Debug, Default)]
pub struct Findings {
    breaks: BTreeSet<String>,
    notes: BTreeSet<String>,
}

impl Findings {
    /// Adds something that would disconnect a player or refuse a save.
    pub fn breaks(&mut self, text: String) {
        self.breaks.insert(text);
    }

    /// Adds something that works, and that the studio should know before it ships.
    pub fn note(&mut self, text: String) {
        self.notes.insert(text);
    }

    pub fn has_breaks(&self) -> bool {
        !self.breaks.is_empty()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, texts) in [("note", &self.notes), ("breaks", &self.breaks)] {
            texts.iter().try_for_each(|text| writeln!(f, "{label}: {text}"))?;
        }
        match self.breaks.len() {
            0 => write!(f, "Nothing breaks."),
            1 => write!(f, "1 thing breaks."),
            count => write!(f, "{count} things break."),
        }
    }
}
