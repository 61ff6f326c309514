//! What a repair changed and could not bring back, for its output and for its file.

use std::io::Write;

use anyhow::Result;
use bytes::Bytes;
use minicbor::Decoder;
use minicbor::data::{IanaTag, Type};
use serde::Serialize;
use serde_json::Value;
use zoneweave::ZoneId;
use zoneweave_cluster::records;
use zoneweave_proto::mail;

use super::working_copy::{contents, entity_of};

/// JSON parsers refuse much deeper nesting, and would then refuse the whole file.
const MAX_DEPTH: u32 = 64;

/// What a repair found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RepairReport {
    /// Why the world was halted. With `None`, it was not, and nothing was written.
    pub halt: Option<String>,
    /// What was changed or is lost, sorted by kind.
    pub findings: Vec<Finding>,
    /// Players who have had a body, of which the store has no copy.
    pub players_without_body: Vec<u64>,
    /// Zones and resting instances with no commit, which the game populates when they next run.
    pub empty_zones: Vec<String>,
    /// The records that were deleted and may hold something of value.
    #[serde(skip)]
    pub dropped: Vec<Dropped>,
}

impl RepairReport {
    /// Writes the whole report as JSON, with the dropped records.
    pub fn write(&self, mut out: impl Write) -> Result<()> {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            report: &'a RepairReport,
            dropped: &'a [Dropped],
        }
        serde_json::to_writer_pretty(&mut out, &File { report: self, dropped: &self.dropped })?;
        writeln!(out)?;
        Ok(out.flush()?)
    }
}

/// One change or loss.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// One line that names the zones and the entity.
    pub text: String,
    /// Whether it is a reason to halt a world that is not halted.
    #[serde(skip)]
    pub(super) violation: bool,
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// A record could not be decoded, and was dropped.
    Damaged,
    /// A zone had lost its head or its commit number, and could not have started.
    Zone,
    /// The list of instances was behind.
    Instances,
    /// A receiver has forgotten mail that its sender no longer has.
    MailLost,
    /// A sender has forgotten mail that was received.
    MailForgotten,
    /// New mail would have been taken for a repeat.
    MailRenumbered,
    /// A second copy of an entity was dropped.
    Duplicate,
    /// An entity is back from a handoff that its sender still had.
    Recovered,
    /// Only the forwarding addresses of an entity were left.
    EntityLost,
    /// A directory entry did not lead to the body.
    Directory,
    /// An entity's forwarding addresses did not lead to it.
    Route,
    /// A partition's due index disagreed with a record.
    DueIndex,
}

/// A record that a repair deleted.
#[derive(Clone, Debug, Serialize)]
pub struct Dropped {
    /// The zone that had it.
    pub zone: String,
    /// Its key there.
    pub key: String,
    /// `duplicate`, `damaged`, or `delivered` for mail that its receiver has counted.
    pub why: &'static str,
    /// The entity's state or the letter's mail, for reading, if JSON can show it.
    pub saved: Option<Value>,
    /// Its bytes.
    #[serde(serialize_with = "in_hex")]
    pub record: Bytes,
}

impl Dropped {
    pub(super) fn new(zone: ZoneId, key: &str, record: &Bytes, why: &'static str) -> Dropped {
        let saved = records::decode(record).ok().and_then(|record| {
            let saved = match contents(&record) {
                Some(mail::Kind::Letter(letter)) => &letter.mail,
                Some(mail::Kind::Call(call)) => &call.request.as_ref()?.mail,
                _ => &entity_of(&record)?.state,
            };
            to_json(&mut Decoder::new(saved), MAX_DEPTH)
        });
        Dropped { zone: zone.to_string(), key: key.into(), why, saved, record: record.clone() }
    }
}

fn in_hex<S: serde::Serializer>(bytes: &Bytes, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&hex::encode(bytes))
}

/// Converts one value of the saved form. minicbor-serde is not used, as it has no limit on nesting.
fn to_json(saved: &mut Decoder<'_>, depth: u32) -> Option<Value> {
    let depth = depth.checked_sub(1)?;
    Some(match saved.datatype().ok()? {
        Type::Null => saved.null().ok().map(|()| Value::Null)?,
        Type::Bool => saved.bool().ok()?.into(),
        Type::String => saved.str().ok()?.into(),
        Type::Bytes => hex::encode(saved.bytes().ok()?).into(),
        Type::U8 | Type::U16 | Type::U32 | Type::U64 => saved.u64().ok()?.into(),
        // A 128-bit number is shown as text, since JSON's numbers cannot hold it.
        Type::Tag => {
            let is_negative = saved.tag().ok()? == IanaTag::NegBignum.tag();
            let bits = u128::from_be_bytes(saved.bytes().ok()?.try_into().ok()?);
            if is_negative { (!bits.cast_signed()).to_string() } else { bits.to_string() }.into()
        }
        Type::Array => {
            let len = saved.array().ok()??;
            Value::Array((0..len).map(|_| to_json(saved, depth)).collect::<Option<_>>()?)
        }
        Type::Map => {
            let len = saved.map().ok()??;
            let field = |_| Some((saved.str().ok()?.to_owned(), to_json(saved, depth)?));
            Value::Object((0..len).map(field).collect::<Option<_>>()?)
        }
        _ => saved.i64().ok()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_that_is_cut_short_or_nests_without_end_is_not_shown() {
        let show = |saved: &[u8]| to_json(&mut Decoder::new(saved), MAX_DEPTH);
        assert_eq!(show(b"\xa1\x61a\x82\x20\xf6"), Some(serde_json::json!({"a": [-1, null]})));
        assert_eq!(show(b"\x9b\xff\xff\xff\xff\xff\xff\xff\xff\x01"), None);
        assert_eq!(show(&vec![0x81; 1 << 20]), None);
    }

    #[test]
    fn wide_numbers_are_shown_as_text() {
        let saved = zoneweave::codec::to_save(&(u128::MAX, i128::MIN));
        let expected = serde_json::json!([u128::MAX.to_string(), i128::MIN.to_string()]);
        assert_eq!(to_json(&mut Decoder::new(&saved), MAX_DEPTH), Some(expected));
    }
}
