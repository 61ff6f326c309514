//! `admin ledger`, which prints entries as they come, because the ledger may not fit in memory.

use std::io::{self, ErrorKind, Write, stdout};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tonic::transport::Channel;
use zoneweave_console::Credential;
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::{FollowLedgerRequest, FollowLedgerResponse, LedgerEntry};

use super::terminal::inert;
use super::views;

/// How responses are printed.
struct Printer {
    json: bool,
    follow: bool,
    /// How many entries the JSON object that has begun has so far.
    open: Option<usize>,
}

pub async fn run(
    console: AdminClient<Channel>,
    credential: &Credential,
    from: Option<String>,
    follow: bool,
    json: bool,
) -> Result<()> {
    let request = credential.request(FollowLedgerRequest { cursor: from.unwrap_or_default() });
    // An entry's JSON can be several times its saved size, and no reader can skip it.
    let mut console = console.max_decoding_message_size(usize::MAX);
    let mut responses = console.follow_ledger(request).await?.into_inner();
    let mut printer = Printer { json, follow, open: None };
    loop {
        let response = responses.message().await?.ok_or(anyhow!("the console ended the stream"))?;
        match print(&inert(&printer.text(&response))) {
            // The reader has closed the pipe, as `head` does. That is no error.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write to standard output")?,
        }
        if response.caught_up && !follow {
            return Ok(());
        }
    }
}

fn print(text: &str) -> io::Result<()> {
    stdout().write_all(text.as_bytes())?;
    stdout().flush()
}

impl Printer {
    /// Without `follow`, the responses up to the first that has caught up make one JSON object.
    fn text(&mut self, response: &FollowLedgerResponse) -> String {
        let is_last = response.caught_up && !self.follow;
        if !self.json {
            let end = is_last.then(|| format!("Go on with --from {}\n", response.cursor));
            return response.entries.iter().map(line).chain(end).collect();
        }
        let mut text = String::from(if self.open.is_none() { r#"{"entries":["# } else { "" });
        let printed = self.open.get_or_insert(0);
        for entry in &response.entries {
            text += if *printed > 0 { "," } else { "" };
            text += &object(entry);
            *printed += 1;
        }
        if is_last || self.follow {
            text += &format!("],\"cursor\":{}}}\n", json!(response.cursor));
            self.open = None;
        }
        text
    }
}

fn line(entry: &LedgerEntry) -> String {
    let LedgerEntry { id, entity, entry_json, unix_ms, lost_before, .. } = entry;
    let zone = views::name(entry.zone.unwrap_or_default());
    let by = if entity.is_empty() { String::new() } else { format!(" by {entity}") };
    let line = format!("{id} at {unix_ms}{by} in {zone}: {entry_json}\n");
    match lost_before {
        0 => line,
        lost => format!("The store has lost {lost} entries of {zone} here.\n{line}"),
    }
}

fn object(entry: &LedgerEntry) -> String {
    let rest = json!({
        "id": entry.id,
        "entity": Some(&entry.entity).filter(|id| !id.is_empty()),
        "unix_ms": entry.unix_ms,
        "zone": views::name(entry.zone.unwrap_or_default()),
        "moves": entry.moves,
        "save_version": entry.save_version,
        "lost_before": entry.lost_before,
        "cursor": entry.cursor,
    });
    // The game's value is put in as text, because it may nest deeper than serde_json reads.
    format!("{{\"entry\":{},{}", entry.entry_json, &rest.to_string()[1..])
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Prints three responses, of which the last has no entries and has caught up.
    fn printed(json: bool, follow: bool) -> String {
        let entry = |id: &str, entity: &str, lost_before| LedgerEntry {
            id: id.into(),
            entity: entity.into(),
            entry_json: r#"{"Sold":{}}"#.into(),
            lost_before,
            ..LedgerEntry::default()
        };
        let pages = [vec![entry("a", "p7", 0)], vec![entry("b", "", 2)], vec![]];
        let mut printer = Printer { json, follow, open: None };
        let text = |(entries, index): (Vec<_>, u8)| {
            let (caught_up, cursor) = (entries.is_empty(), format!("c{index}"));
            printer.text(&FollowLedgerResponse { entries, cursor, caught_up })
        };
        pages.into_iter().zip(1..).map(text).collect()
    }

    #[test]
    fn json_is_one_object_or_when_following_one_for_each_response() {
        let whole: Value = serde_json::from_str(&printed(true, false)).unwrap();
        assert_eq!((&whole["cursor"], &whole["entries"][1]["id"]), (&json!("c3"), &json!("b")));
        assert_eq!(whole["entries"][0]["entry"], json!({"Sold": {}}));
        let cursor = |line| serde_json::from_str::<Value>(line).unwrap()["cursor"].take();
        assert_eq!(printed(true, true).lines().map(cursor).collect::<Vec<_>>(), ["c1", "c2", "c3"]);
    }

    #[test]
    fn text_tells_of_lost_entries_and_ends_with_the_cursor() {
        assert_eq!(
            printed(false, false).lines().collect::<Vec<_>>(),
            [
                r#"a at 0 by p7 in 0,0: {"Sold":{}}"#,
                "The store has lost 2 entries of 0,0 here.",
                r#"b at 0 in 0,0: {"Sold":{}}"#,
                "Go on with --from c3",
            ]
        );
    }
}
