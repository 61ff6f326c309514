//! `delete`, and the answers of `players`, `ban` and `command --hold`, for people and as JSON.

use serde_json::json;
use tonic::transport::Channel;
use tonic::{Code, Status};
use zoneweave_console::Credential;
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::{BanPlayerResponse, DeletePlayerRequest, ListPlayersResponse, PlayerSummary};

use super::views::{self, View};

/// The console goes on with an erasure past the call's deadline, and a repeat waits for that one.
pub async fn delete(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    request: DeletePlayerRequest,
) -> Result<(), Status> {
    loop {
        match console.delete_player(credential.request(request)).await {
            Err(status) if status.code() == Code::DeadlineExceeded => {
                tracing::warn!("the erasure is still under way");
            }
            answer => return answer.map(drop),
        }
    }
}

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
