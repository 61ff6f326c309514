//! Fragmentation: a long reliable message is sent in pieces, so that it does not hold up shorter
//! ones.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::MAX_RELIABLE_BYTES;
use crate::reliable::kind;

/// The most bytes that a client keeps of unfinished messages. A zone holds less than this for one
/// view.
const MAX_UNFINISHED_BYTES: usize = 16 << 20;
/// The overhead that each unfinished message is charged, beside its bytes.
const ENTRY_BYTES: usize = 64;

/// A piece's position in its message.
#[derive(Clone, Copy)]
pub enum Part {
    /// Begins a message.
    First,
    /// Continues it.
    Middle,
    /// Completes it.
    Last,
    /// An empty piece, which says that the rest of the message will not come.
    Cancel,
}

/// The header of a piece. `transfer` identifies its message among the view's unfinished ones.
pub fn header(part: Part, transfer: u32) -> [u8; 5] {
    let [a, b, c, d] = transfer.to_le_bytes();
    [kind::PIECE + part as u8, a, b, c, d]
}

/// Reassembles the pieces of one view.
#[derive(Default)]
pub struct Assembler {
    unfinished: BTreeMap<u32, Vec<u8>>,
    bytes: usize,
}

impl Assembler {
    /// Takes the view's next message or piece, and returns the message that is now complete, if
    /// any.
    pub fn push(&mut self, body: Bytes) -> Option<Bytes> {
        const PARTS: [Part; 4] = [Part::First, Part::Middle, Part::Last, Part::Cancel];
        let part = body.first().and_then(|kind| PARTS.get(kind.checked_sub(kind::PIECE)? as usize));
        let Some(part) = part else { return Some(body) };
        let (transfer, bytes) = body[1..].split_first_chunk()?;
        let transfer = u32::from_le_bytes(*transfer);
        let begun = self.unfinished.remove(&transfer);
        self.bytes -= begun.as_ref().map_or(0, |begun| begun.len() + ENTRY_BYTES);
        let mut reliable = match part {
            Part::First => Vec::new(),
            Part::Middle | Part::Last => begun?,
            Part::Cancel => return None,
        };
        reliable.extend_from_slice(bytes);
        if matches!(part, Part::Last) {
            return Some(reliable.into());
        }
        if reliable.len() <= MAX_RELIABLE_BYTES && self.bytes < MAX_UNFINISHED_BYTES {
            self.bytes += reliable.len() + ENTRY_BYTES;
            self.unfinished.insert(transfer, reliable);
        }
        None
    }
}
