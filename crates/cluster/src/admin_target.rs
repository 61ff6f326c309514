//! How an operator names an entity, and how that is shown back to them.
//!
//! Players choose the keys of names, so a key is never shown raw. It could hold a terminal's escape
//! sequences, a line that looks like the log's own, or a command for the shell that it is pasted into.

use std::fmt;
use std::str::FromStr;

use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, Name, PlayerId, ZoneId};

/// How much of a kind or a key is shown. Only one that is not valid can be longer.
const MAX_SHOWN_CHARS: usize = Name::MAX_KEY_BYTES;

/// The entity of an admin request. It is parsed from `7`, `p7`, `e0.1.42` or `KIND/KEY`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AdminTarget {
    /// An entity that must exist.
    Id(EntityId),
    /// A named entity, which a command may make.
    Name(Name),
}

impl AdminTarget {
    /// The id that the entity has, or would have.
    pub fn id(&self) -> EntityId {
        match self {
            AdminTarget::Id(id) => *id,
            AdminTarget::Name(name) => name.id(),
        }
    }
}

impl FromStr for AdminTarget {
    type Err = String;

    /// Only a node knows the game's kinds, so any kind is accepted here.
    fn from_str(text: &str) -> Result<AdminTarget, String> {
        let Some((kind, key)) = text.split_once('/') else {
            let why = "an entity is named like p7, KIND/KEY or e0.1.42";
            return parse_id(text).map(AdminTarget::Id).ok_or_else(|| why.into());
        };
        let (bytes, limit) = (key.len(), Name::MAX_KEY_BYTES);
        if !(1..=limit).contains(&bytes) {
            return Err(format!("the key of a name has 1 to {limit} bytes, and this has {bytes}"));
        }
        Ok(AdminTarget::Name(Name::new(kind, key)))
    }
}

fn parse_id(text: &str) -> Option<EntityId> {
    let text = text.trim().to_ascii_lowercase();
    let Some(parts) = text.strip_prefix('e') else {
        return Some(PlayerId(text.strip_prefix('p').unwrap_or(&text).parse().ok()?).into());
    };
    let [zone, epoch, counter] = parts.split('.').collect::<Vec<_>>()[..] else { return None };
    let epoch = epoch.parse().ok().filter(|epoch| *epoch > 0)?;
    Some(EntityId::from_parts(ZoneId(zone.parse().ok()?), Epoch(epoch), counter.parse().ok()?))
}

impl fmt::Display for AdminTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AdminTarget::Id(id) => write!(f, "{id}"),
            AdminTarget::Name(name) => write!(f, "{}/{}", quote(name.kind()), quote(name.key())),
        }
    }
}

/// Gives a word as it is, and other text in single quotes, inside which a shell expands nothing. A quote
/// is written by its number, because a backslash would not keep it from ending the shell's quoting.
pub(crate) fn quote(text: &str) -> String {
    let shown: String = text.chars().take(MAX_SHOWN_CHARS).collect();
    let escaped = shown.escape_debug().to_string();
    let is_plain = |c: char| c.is_alphanumeric() || "_-.:/@".contains(c);
    if !text.is_empty() && escaped == text && text.chars().all(is_plain) {
        return escaped;
    }
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("'{}'{more}", escaped.replace(r"\'", r"\u{27}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn guild(key: &str) -> AdminTarget {
        AdminTarget::Name(Name::new("guild", key))
    }

    #[test]
    fn an_id_is_read_as_it_is_displayed() {
        let of_a_zone = EntityId::from_parts(ZoneId(4097), Epoch(2), 3);
        for id in [PlayerId(u64::MAX).into(), of_a_zone, guild("Ann").id()] {
            assert_eq!(id.to_string().parse(), Ok(AdminTarget::Id(id)));
        }
        assert_eq!(" 7\r\n".parse(), Ok(AdminTarget::Id(PlayerId(7).into())));
        for text in ["", "p", "e1.2", "e1.0.3", "e1.2.3.4", "guild", "-1"] {
            assert!(text.parse::<AdminTarget>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_key_is_all_that_follows_the_first_slash() {
        for key in ["a/b", "/", " a ", "e0.1.42", "42", "Ann", "\0\n", &"é".repeat(128)] {
            assert_eq!(format!("guild/{key}").parse(), Ok(guild(key)));
        }
        for key in [String::new(), "é".repeat(128) + "x"] {
            let why = format!("guild/{key}").parse::<AdminTarget>().unwrap_err();
            assert!(why.contains("1 to 256 bytes"), "{why}");
        }
    }

    #[test]
    fn keys_are_shown_apart_and_as_inert_text() {
        let shown = ["Ann", "行会", "a/b", "a b", "{world}", "it's", "\u{1b}[2J\n", "\u{202e}x"]
            .map(|key| guild(key).to_string());
        let expected = [
            "guild/Ann",
            "guild/行会",
            "guild/a/b",
            "guild/'a b'",
            "guild/'{world}'",
            r"guild/'it\u{27}s'",
            r"guild/'\u{1b}[2J\n'",
            r"guild/'\u{202e}x'",
        ];
        assert_eq!(shown, expected);

        let parts = ["", "'", "\\", "\n", "n", "u{27}", "\u{9b}", "$"];
        let pairs = parts.iter().flat_map(|a| parts.map(|b| format!("{a}{b}")));
        let keys = BTreeSet::from_iter(pairs.flat_map(|ab| parts.map(|c| format!("{ab}{c}"))));
        let quoted = BTreeSet::from_iter(keys.iter().map(|key| quote(key)));
        assert_eq!(quoted.len(), keys.len());
        for text in quoted {
            let inner = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
            assert!(!inner.unwrap_or(&text).contains(|c: char| c == '\'' || c.is_control()));
        }
    }
}
