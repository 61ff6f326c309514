//! The console's answers, for people and as JSON.

use serde_json::{Value, json};
use zoneweave_proto::{
    Cell, DeadLetterSummary, InstanceSummary, Location, NodeSummary, Position, Presence,
    QuarantinedEntity, ZoneSummary,
};

pub struct View {
    pub text: String,
    pub json: Value,
}

/// One line and one object for each item.
fn list(name: &str, if_empty: &str, items: impl IntoIterator<Item = View>) -> View {
    let (lines, objects): (Vec<_>, Vec<_>) =
        items.into_iter().map(|item| (item.text, item.json)).unzip();
    let text = if lines.is_empty() { if_empty.into() } else { lines.join("\n") };
    View { text, json: json!({ name: objects }) }
}

/// A zone's name, in the form that `move` and `record` take.
pub fn name(Cell { column, row, instance }: Cell) -> String {
    if instance > 0 { format!("i{instance}") } else { format!("{column},{row}") }
}

pub fn instances(instances: Vec<InstanceSummary>) -> View {
    let view = |InstanceSummary { recipe, zone }| {
        let (recipe, ZoneSummary { zone, node, players, .. }) =
            (recipe.unwrap_or_default(), zone.unwrap_or_default());
        let (instance, node) =
            (zone.unwrap_or_default().instance, Some(node).filter(|node| !node.is_empty()));
        let mode = recipe.mode().as_str_name().trim_start_matches("SYNC_MODE_").to_lowercase();
        let (name, capacity, place) =
            (recipe.name, recipe.capacity, node.as_deref().unwrap_or("no node"));
        View {
            text: format!(
                "i{instance} {name:?}: {mode}, {players} players, {capacity} slots, on {place}"
            ),
            json: json!({
                "instance": instance, "name": name, "mode": mode, "kind": recipe.kind,
                "capacity": capacity, "players": players, "node": node,
            }),
        }
    };
    list("instances", "No instance is open.", instances.into_iter().map(view))
}

pub fn nodes(mut nodes: Vec<NodeSummary>) -> View {
    nodes.sort_by(|a, b| a.address.cmp(&b.address));
    let view = |NodeSummary { address, zones, players, draining }| {
        let state = if draining { ", draining" } else { "" };
        View {
            text: format!("{address}: {zones} zones, {players} players{state}"),
            json: json!({"address": address, "zones": zones, "players": players, "draining": draining}),
        }
    };
    list("nodes", "No node is running.", nodes.into_iter().map(view))
}

pub fn zones(zones: Vec<ZoneSummary>) -> View {
    let view = |ZoneSummary { zone, node, epoch, players, tick_us, pinned }| {
        let Cell { column, row, .. } = zone.unwrap_or_default();
        let (node, pin) =
            ((!node.is_empty()).then_some(node), if pinned { ", pinned" } else { "" });
        let state = node.as_ref().map_or("not running".into(), |node| {
            format!("on {node}{pin}, {players} players, {tick_us} µs a tick, epoch {epoch}")
        });
        let json = json!({
            "column": column, "row": row, "node": node, "epoch": epoch,
            "players": players, "tick_us": tick_us, "pinned": pinned,
        });
        View { text: format!("zone {column},{row}: {state}"), json }
    };
    list("zones", "The world has no zones.", zones.into_iter().map(view))
}

pub fn quarantined(entities: Vec<QuarantinedEntity>) -> View {
    let view = |QuarantinedEntity { entity, zone }| {
        let Cell { column, row, .. } = zone.unwrap_or_default();
        View {
            text: format!("{entity} in zone {column},{row}"),
            json: json!({"entity": entity, "column": column, "row": row}),
        }
    };
    list("entities", "Nothing is quarantined.", entities.into_iter().map(view))
}

pub fn dead_letters(letters: Vec<DeadLetterSummary>) -> View {
    let view = |DeadLetterSummary { id, from, to, mail_json }| {
        let mail: Value = serde_json::from_str(&mail_json).unwrap_or_default();
        View {
            text: format!("{id} from {from} to {to}: {mail}"),
            json: json!({"id": id, "from": from, "to": to, "mail": mail}),
        }
    };
    list("letters", "There are no dead letters.", letters.into_iter().map(view))
}

/// A position in metres, in the form that `teleport` takes.
pub fn metres(Position { x_mm, y_mm, z_mm }: Position) -> String {
    [x_mm, y_mm, z_mm].map(|mm| (f64::from(mm) / 1000.0).to_string()).join(",")
}

pub fn location(player: u64, location: Option<Location>) -> View {
    let location = location.unwrap_or_default();
    let presence = match location.presence() {
        Presence::Online => "online",
        Presence::Lingering => "lingering",
        Presence::Resting => "resting",
        Presence::Unspecified => "unknown",
    };
    let zone @ Cell { column, row, instance } = location.zone.unwrap_or_default();
    let (node, position) = (location.node, location.position.unwrap_or_default());
    let (place, zone, instance) =
        (metres(position), name(zone), (instance > 0).then_some(instance));
    View {
        text: format!("Player {player} is {presence} at {place} m, in zone {zone} on {node}."),
        json: json!({
            "presence": presence, "column": column, "row": row, "node": node,
            "instance": instance,
            "x_mm": position.x_mm, "y_mm": position.y_mm, "z_mm": position.z_mm,
        }),
    }
}

pub fn inspection(player: u64, place: Option<Location>, state: Value) -> View {
    let View { text, json } = location(player, place);
    View { text: format!("{text}\n{state:#}"), json: json!({"location": json, "state": state}) }
}

pub fn reply(reply: Value, repeated: bool) -> View {
    let note =
        if repeated { "\nThe key had been used, so this is the first reply again." } else { "" };
    View { text: format!("{reply}{note}"), json: json!({"reply": reply, "repeated": repeated}) }
}
