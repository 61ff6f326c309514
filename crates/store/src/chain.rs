//! How a large record is stored: its last whole version, a header, and the diffs since.
//!
//! All are fields of the record's tier, so they are loaded and lost together. The header has the
//! checksum of the latest version. A diff is appended only if it starts from that version, and a
//! read checks its result against it. `commit.lua` and `read_cold.lua` follow the same rules.

use std::collections::BTreeMap;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::table::{damaged, decode_name};
use crate::{LARGE_RECORD_BYTES, StoreError, diff};

/// The most diffs that a record has. The next write is whole, and removes them.
pub(crate) const MAX_DIFFS: usize = 1000;
/// A record is also written whole once its diffs would be this many times its size, or it has grown
/// or shrunk by this factor. That bounds the cost of a read, and spreads that of the whole write
/// over diffs of at least its size.
pub(crate) const MAX_RATIO: usize = 2;

/// Begins the fields of headers and diffs. No UTF-8 name has this byte.
const MARK: u8 = 0xff;

type Result<T> = std::result::Result<T, StoreError>;

/// The field of a record's header, for number 0, or of one of its diffs.
pub(crate) fn field(name: &str, number: usize) -> Vec<u8> {
    [&[MARK], format!("{number}:{name}").as_bytes()].concat()
}

/// The name of the record whose first diff has this field.
pub(crate) fn name_of_first_diff(field: &[u8]) -> Option<&[u8]> {
    field.strip_prefix(&[MARK, b'1', b':'])
}

/// The name of the record whose last whole version has this field.
pub(crate) fn name_of_whole(field: &[u8]) -> Option<&[u8]> {
    Some(field).filter(|field| !field.starts_with(&[MARK]))
}

/// Stored as three decimal numbers, with spaces between.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub diffs: usize,
    diff_bytes: usize,
    checksum: u64,
}

impl Header {
    /// The header of a record that is written whole, if it is large enough to have one.
    pub(crate) fn of_whole(record: &[u8]) -> Option<Header> {
        (record.len() >= LARGE_RECORD_BYTES).then(|| Header {
            diffs: 0,
            diff_bytes: 0,
            checksum: xxh3_64(record),
        })
    }

    /// The header of the same latest version, once that has been written whole.
    #[cfg(feature = "redis")]
    pub(crate) fn folded(self) -> Header {
        Header { diffs: 0, diff_bytes: 0, ..self }
    }

    pub(crate) fn encode(self) -> Bytes {
        format!("{} {} {}", self.diffs, self.diff_bytes, self.checksum).into()
    }

    pub(crate) fn decode(text: &[u8]) -> Option<Header> {
        let mut words = str::from_utf8(text).ok()?.splitn(3, ' ');
        Some(Header {
            diffs: words.next()?.parse().ok().filter(|diffs| *diffs <= MAX_DIFFS)?,
            diff_bytes: words.next()?.parse().ok()?,
            checksum: words.next()?.parse().ok()?,
        })
    }
}

/// A write of a record as a diff.
pub(crate) struct Append {
    pub old_checksum: u64,
    pub new_checksum: u64,
    pub new_len: usize,
    pub diff: Bytes,
}

impl Append {
    /// Gives `None` if the record is better written whole.
    pub(crate) fn between(old: &[u8], new: &[u8]) -> Option<Append> {
        let (from, to) = (Header::of_whole(old)?, Header::of_whole(new)?);
        let diff = Bytes::from(diff::between(old, new));
        (diff.len() <= new.len() / 2).then_some(Append {
            old_checksum: from.checksum,
            new_checksum: to.checksum,
            new_len: new.len(),
            diff,
        })
    }

    /// The header after this diff, if a chain with this header and whole version can take it.
    pub(crate) fn extend(&self, header: Header, whole_len: usize) -> Option<Header> {
        let diff_bytes = header.diff_bytes.saturating_add(self.diff.len());
        let fits = header.checksum == self.old_checksum
            && header.diffs < MAX_DIFFS
            && diff_bytes.max(whole_len) <= MAX_RATIO * self.new_len
            && self.new_len <= MAX_RATIO * whole_len;
        fits.then_some(Header { diffs: header.diffs + 1, diff_bytes, checksum: self.new_checksum })
    }
}

/// Reads a record's latest version, given a way to read the fields of its tier.
pub(crate) fn read(
    name: &str,
    get: impl Fn(&[u8]) -> Result<Option<Bytes>>,
) -> Result<Option<Bytes>> {
    let broken = || damaged(&format!("the diffs of the record {name:?} are damaged or incomplete"));
    let whole = get(name.as_bytes())?;
    let Some(header) = get(&field(name, 0))? else {
        return if get(&field(name, 1))?.is_some() { Err(broken()) } else { Ok(whole) };
    };
    let header = Header::decode(&header).ok_or_else(broken)?;
    // Without diffs it is a record like any other, and whoever decodes it deals with any damage.
    if header.diffs == 0 && get(&field(name, 1))?.is_none() {
        return Ok(whole);
    }
    let diffs = (1..=header.diffs).map(|number| get(&field(name, number))?.ok_or_else(broken));
    let (whole, diffs) = (whole.ok_or_else(broken)?, diffs.collect::<Result<Vec<_>>>()?);
    let latest = diff::apply(&whole, &diffs, MAX_RATIO * whole.len());
    let latest = latest.filter(|latest| xxh3_64(latest) == header.checksum).ok_or_else(broken)?;
    Ok(Some(latest.into()))
}

/// Fields that have been read from one tier.
pub(crate) struct Fields(BTreeMap<Bytes, Bytes>);

impl Fields {
    pub(crate) fn new(fields: impl IntoIterator<Item = (Vec<u8>, Bytes)>) -> Fields {
        Fields(fields.into_iter().map(|(field, value)| (field.into(), value)).collect())
    }

    /// The names of the records that any field belongs to, in order.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let name = |field: &Bytes| match field.strip_prefix(&[MARK]) {
            Some(rest) => rest.splitn(2, |byte| *byte == b':').last().unwrap_or_default().to_vec(),
            None => field.to_vec(),
        };
        let mut names = self.0.keys().map(name).map(decode_name).collect::<Result<Vec<_>>>()?;
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub(crate) fn record(&self, name: &str) -> Result<Option<Bytes>> {
        // Most tiers have no chain, and the fields of chains sort last.
        if self.0.last_key_value().is_none_or(|(last, _)| !last.starts_with(&[MARK])) {
            return Ok(self.0.get(name.as_bytes()).cloned());
        }
        read(name, |field| Ok(self.0.get(field).cloned()))
    }

    /// Every record, in order of name.
    pub(crate) fn records(&self) -> Result<Vec<(String, Bytes)>> {
        let mut records = Vec::new();
        for name in self.names()? {
            records.extend(self.record(&name)?.map(|record| (name, record)));
        }
        Ok(records)
    }
}
