//! The verbs for any entity: `locate`, `inspect` and `command`.

use anyhow::{Context, Result};
use serde_json::Value;
use tonic::transport::Channel;
use zoneweave_cluster::AdminTarget;
use zoneweave_console::Credential;
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::{InspectEntityRequest, LocateEntityRequest, SendEntityCommandRequest};

use super::accounts;
use super::views::{self, View};

/// An entity that the operator has given, as it is safe to show.
pub fn shown(given: &str) -> String {
    given.parse::<AdminTarget>().map_or_else(|_| format!("{given:?}"), |target| target.to_string())
}

pub async fn locate(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    entity: String,
) -> Result<View> {
    let request = credential.request(LocateEntityRequest { entity });
    let answer = console.locate_entity(request).await?.into_inner();
    Ok(views::location(&answer.entity, answer.name.as_ref(), answer.location))
}

pub async fn inspect(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    entity: String,
) -> Result<View> {
    let request = credential.request(InspectEntityRequest { entity });
    let answer = console.inspect_entity(request).await?.into_inner();
    let state = parse(&answer.state_json)?;
    Ok(views::inspection(answer, state))
}

pub async fn command(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    entity: String,
    key: String,
    command_json: String,
    hold: bool,
) -> Result<View> {
    let request = credential.request(SendEntityCommandRequest { entity, key, command_json, hold });
    let answer = console.send_entity_command(request).await?.into_inner();
    if answer.held {
        return Ok(accounts::held(answer.repeated));
    }
    let mut view = views::reply(parse(&answer.reply_json)?, answer.repeated);
    if hold {
        view.json["held"] = false.into();
    }
    Ok(view)
}

fn parse(json: &str) -> Result<Value> {
    serde_json::from_str(json).context("the call succeeded, but its answer cannot be shown")
}
