//! A long parcel is sent in pieces, so that other parcels can go between them.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::MAX_RELIABLE_BYTES;
use crate::reliable::kind;

/// The most that a client keeps of unfinished parcels. A zone holds less than this for one view.
const MAX_UNFINISHED_BYTES: usize = 16 << 20;
/// What each of them counts for, beside its bytes.
const ENTRY_BYTES: usize = 64;

/// Which piece of its parcel one is.
#[derive(Clone, Copy)]
pub enum Part {
    First,
    Middle,
    Last,
    /// It has no bytes, and the rest will not come.
    Cancel,
}

/// What comes before a piece's bytes. `transfer` tells its parcel from the view's others.
pub fn header(part: Part, transfer: u32) -> [u8; 5] {
    let [a, b, c, d] = transfer.to_le_bytes();
    [kind::PIECE + part as u8, a, b, c, d]
}

/// Puts one view's pieces together again.
#[derive(Default)]
pub struct Assembler {
    unfinished: BTreeMap<u32, Vec<u8>>,
    bytes: usize,
}

impl Assembler {
    /// Takes the view's next parcel or piece, and returns the parcel that is now whole, if any.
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
