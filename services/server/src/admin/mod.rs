//! The `admin` command: each verb is one call of the admin API.

mod accounts;
mod dial;
mod entity;
mod ledger;
mod record;
mod terminal;
mod views;

use anyhow::Result;
use serde_json::json;
use tonic::transport::Channel;
use zoneweave_console::{Credential, sync_mode};
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::*;

use self::views::View;
use crate::addresses::{CONSOLE_PORT, require_loopback};
use crate::keys::AdminKeys;
use crate::output;
use crate::settings::{Admin, Grid, Verb};

pub async fn run(settings: Admin, insecure_dev: bool) -> Result<()> {
    let AdminKeys { credential, ca_pem } = if insecure_dev {
        require_loopback("--console", [settings.console.clone()])?;
        AdminKeys::well_known()?
    } else {
        AdminKeys::load(&settings)?
    };
    let address = settings.console.with_port(CONSOLE_PORT);
    let console = dial::connect(&address, ca_pem).await?;
    if let Verb::Ledger { from, follow } = settings.verb {
        let printed = ledger::run(console, &credential, from, follow, settings.json).await;
        return printed.map_err(|error| dial::explain(error, &address, insecure_dev));
    }
    let view = call(console, &credential, settings.verb).await;
    let View { text, json } = view.map_err(|error| dial::explain(error, &address, insecure_dev))?;
    output::line(terminal::inert(&if settings.json { json.to_string() } else { text }))
}

async fn call(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    verb: Verb,
) -> Result<View> {
    let done = |text| View { text, json: json!({}) };
    Ok(match verb {
        Verb::Nodes => {
            let answer = console.list_nodes(credential.request(ListNodesRequest {})).await?;
            views::nodes(answer.into_inner().nodes)
        }
        Verb::Zones => {
            let answer = console.list_zones(credential.request(ListZonesRequest {})).await?;
            views::zones(answer.into_inner())
        }
        Verb::Locate(given) => entity::locate(console, credential, given.entity).await?,
        Verb::Inspect(given) => entity::inspect(console, credential, given.entity).await?,
        Verb::Kick { player } => {
            console.kick_player(credential.request(KickPlayerRequest { player })).await?;
            done(format!("Player {player} is kicked."))
        }
        Verb::Players { page, limit } => {
            let request = ListPlayersRequest { page: page.unwrap_or_default(), limit };
            accounts::players(console.list_players(credential.request(request)).await?.into_inner())
        }
        Verb::Ban { player, seconds } => {
            let request = credential.request(BanPlayerRequest { player, seconds });
            accounts::ban(player, seconds, console.ban_player(request).await?.into_inner())
        }
        Verb::Unban { player } => {
            console.unban_player(credential.request(UnbanPlayerRequest { player })).await?;
            done(format!("Player {player} is not banned."))
        }
        Verb::Delete { player, force } => {
            accounts::delete(console, credential, DeletePlayerRequest { player, force }).await?;
            done(format!("Player {player} is erased."))
        }
        Verb::Teleport { player, position } => {
            let request = TeleportPlayerRequest { player, position: Some(position) };
            console.teleport_player(credential.request(request)).await?;
            done(format!("Player {player} is teleported to {}.", views::metres(position)))
        }
        Verb::Drain { node } => {
            console.drain_node(credential.request(DrainNodeRequest { node: node.clone() })).await?;
            done(format!("{node} is draining, and will exit."))
        }
        Verb::Move { zone, node } => {
            let request = MoveZoneRequest { zone: Some(zone), node: node.clone() };
            console.move_zone(credential.request(request)).await?;
            let what = if zone.partition.is_some() { "Partition" } else { "Zone" };
            done(format!("{what} {} runs on {node}.", views::name(zone)))
        }
        Verb::Grow { zones: Grid(columns, rows) } => {
            console.grow_world(credential.request(GrowWorldRequest { columns, rows })).await?;
            done(format!("The world has {columns}x{rows} zones."))
        }
        Verb::Quarantined => {
            let request = credential.request(ListQuarantinedRequest {});
            views::quarantined(console.list_quarantined(request).await?.into_inner().entities)
        }
        Verb::Release(given) => {
            let (entity, request) =
                (entity::shown(&given.entity), ReleaseEntityRequest { entity: given.entity });
            console.release_entity(credential.request(request)).await?;
            done(format!("{entity} is released."))
        }
        Verb::DeadLetters => {
            let (mut letters, mut page) = (Vec::new(), String::new());
            loop {
                let request = credential.request(ListDeadLettersRequest { page });
                let answer = console.list_dead_letters(request).await?.into_inner();
                letters.extend(answer.letters);
                page = answer.next;
                if page.is_empty() {
                    break views::dead_letters(letters);
                }
            }
        }
        Verb::Deliver { letter, to } => {
            let name = to.as_deref().filter(|to| to.contains('/')).map(entity::shown);
            let request =
                DeliverDeadLetterRequest { id: letter.clone(), to: to.unwrap_or_default() };
            let to =
                console.deliver_dead_letter(credential.request(request)).await?.into_inner().to;
            let text = format!("{letter} is in the mail to {}.", name.as_ref().unwrap_or(&to));
            View { text, json: json!({"to": to}) }
        }
        Verb::Drop { letter } => {
            let request = DropDeadLetterRequest { id: letter.clone() };
            console.drop_dead_letter(credential.request(request)).await?;
            done(format!("{letter} is dropped."))
        }
        Verb::Repair { player } => {
            console.repair_player(credential.request(RepairPlayerRequest { player })).await?;
            done(format!("Player {player} gets a new body at their next login, or from `import`."))
        }
        Verb::Command { to, command, key, hold } => {
            entity::command(console, credential, to.entity, key, command, hold).await?
        }
        Verb::Ledger { .. } => unreachable!("it has no view, and prints as it goes"),
        Verb::Instances => {
            let request = credential.request(ListInstancesRequest {});
            views::instances(console.list_instances(request).await?.into_inner().instances)
        }
        Verb::Open(given) => {
            let recipe = InstanceRecipe {
                name: given.name,
                capacity: given.capacity,
                kind: given.kind,
                seed: given.seed,
                size_m: given.size.max(1),
                mode: sync_mode(given.mode).into(),
                is_match: given.is_match,
                timeout_ms: given.timeout.as_millis().max(1) as u64,
                is_persistent: given.is_persistent,
                data_json: given.instance_data.unwrap_or_default(),
            };
            let request = credential.request(OpenInstanceRequest { recipe: Some(recipe) });
            let instance = console
                .open_instance(request)
                .await?
                .into_inner()
                .zone
                .unwrap_or_default()
                .instance;
            View {
                text: format!("Instance i{instance} is open."),
                json: json!({"instance": instance}),
            }
        }
        Verb::Enter { player, name, spectator } => {
            let text = format!("Player {player} is on their way to {name:?}.");
            console
                .enter_instance(credential.request(EnterInstanceRequest {
                    player,
                    name,
                    spectator,
                }))
                .await?;
            done(text)
        }
        Verb::Record { zone, file, seconds } => {
            record::run(console, credential, zone, &file, seconds).await?
        }
    })
}
