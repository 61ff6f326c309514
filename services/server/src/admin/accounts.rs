//! The answers of `players`, `ban` and `command --hold`, for people and as JSON.

use serde_json::json;
use zoneweave_proto::{BanPlayerResponse, ListPlayersResponse, PlayerSummary};

use super::views::{self, View};

pub fn players(ListPlayersResponse { players, next }: ListPlayersResponse) -> View {
    let view = |summary: PlayerSummary| {
        let status = summary.status().as_str_name().trim_start_matches("STATUS_").to_lowercase();
        let PlayerSummary { player, zone, banned, banned_until_unix_ms, .. } = summary;
        let (zone, ban) = (zone.unwrap_or_default(), if banned { ", banned" } else { "" });
        let json = json!({
            "player": player, "status": status, "instance": (zone.instance > 0).then_some(zone.instance),
            "banned": banned, "banned_until_unix_ms": banned_until_unix_ms,
        });
        View {
            text: format!("Player {player}: {status} in zone {}{ban}", views::name(zone)),
            json: views::with_cell(json, zone),
        }
    };
    let mut page =
        views::list("players", "There are no players on this page.", players.into_iter().map(view));
    if !next.is_empty() {
        page.text += &format!("\nFor the next page, give --page {next}");
    }
    page.json["next"] = json!((!next.is_empty()).then_some(next));
    page
}

pub fn ban(player: u64, seconds: Option<u64>, answer: BanPlayerResponse) -> View {
    let term = seconds.map_or("good".into(), |seconds| format!("{seconds} s"));
    View {
        text: format!("Player {player} is banned for {term}."),
        json: json!({"until_unix_ms": answer.until_unix_ms}),
    }
}

pub fn held(repeated: bool) -> View {
    let already = if repeated { " already" } else { "" };
    View {
        text: format!("The command is{already} held, and will run at the player's next login."),
        json: json!({"reply": null, "repeated": repeated, "held": true}),
    }
}
