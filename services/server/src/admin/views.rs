//! The console's answers, for people and as JSON.

use serde_json::{Value, json};
use zoneweave::Name;
use zoneweave_cluster::AdminTarget;
use zoneweave_proto::{
    Cell, DeadLetterSummary, EntityName, InspectEntityResponse, InstanceSummary, ListZonesResponse,
    Location, NodeSummary, Position, Presence, QuarantinedEntity, ZoneSummary,
};

pub struct View {
    pub text: String,
    pub json: Value,
}

/// One line and one object for each item.
pub fn list(name: &str, if_empty: &str, items: impl IntoIterator<Item = View>) -> View {
    let (lines, objects): (Vec<_>, Vec<_>) =
        items.into_iter().map(|item| (item.text, item.json)).unzip();
    let text = if lines.is_empty() { if_empty.into() } else { lines.join("\n") };
    View { text, json: json!({ name: objects }) }
}

/// A zone's name, in the form that `move` and `record` take.
pub fn name(Cell { column, row, instance, partition }: Cell) -> String {
    match partition {
        Some(number) => format!("n{number}"),
        None if instance > 0 => format!("i{instance}"),
        None => format!("{column},{row}"),
    }
}

/// As [`name`], after the word for what it is.
fn place(cell: Cell) -> String {
    format!("{} {}", if cell.partition.is_some() { "partition" } else { "zone" }, name(cell))
}

/// Adds a cell to an object. A partition has no column or row.
pub fn with_cell(mut object: Value, Cell { column, row, partition, .. }: Cell) -> Value {
    let of_grid = |number: u32| json!(partition.is_none().then_some(number));
    (object["column"], object["row"]) = (of_grid(column), of_grid(row));
    if let Some(number) = partition {
        object["partition"] = number.into();
    }
    object
}

/// An entity's id, after its name if it has one.
fn entity(id: &str, name: Option<&EntityName>) -> String {
    match name {
        Some(EntityName { kind, key }) => {
            format!("{} ({id})", AdminTarget::Name(Name::new(kind, key)))
        }
        None => id.into(),
    }
}

/// Adds a name to an object, if there is one.
fn with_name(mut object: Value, field: &str, name: Option<&EntityName>) -> Value {
    if let Some(EntityName { kind, key }) = name {
        object[field] = json!({"kind": kind, "key": key});
    }
    object
}

pub fn instances(instances: Vec<InstanceSummary>) -> View {
    let view = |InstanceSummary { recipe, zone }| {
        let (recipe, ZoneSummary { zone, node, players, .. }) =
            (recipe.unwrap_or_default(), zone.unwrap_or_default());
        let (instance, node) =
            (zone.unwrap_or_default().instance, Some(node).filter(|node| !node.is_empty()));
        let mode = recipe.mode().as_str_name().trim_start_matches("SYNC_MODE_").to_lowercase();
        let lasting = if recipe.is_persistent { ", persistent" } else { "" };
        let data: Value = serde_json::from_str(&recipe.data_json).unwrap_or_default();
        let (name, capacity, place) =
            (recipe.name, recipe.capacity, node.as_deref().unwrap_or("no node"));
        View {
            text: format!(
                "i{instance} {name:?}: {mode}{lasting}, {players} players, {capacity} slots, on {place}"
            ),
            json: json!({
                "instance": instance, "name": name, "mode": mode, "kind": recipe.kind,
                "capacity": capacity, "players": players, "node": node,
                "persistent": recipe.is_persistent, "data": data,
            }),
        }
    };
    list("instances", "No instance is open.", instances.into_iter().map(view))
}

pub fn nodes(mut nodes: Vec<NodeSummary>) -> View {
    nodes.sort_by(|a, b| a.address.cmp(&b.address));
    let view = |NodeSummary { address, zones, players, draining, partitions }| {
        let also =
            if partitions > 0 { format!("{partitions} partitions, ") } else { String::new() };
        let state = if draining { ", draining" } else { "" };
        View {
            text: format!("{address}: {zones} zones, {also}{players} players{state}"),
            json: json!({
                "address": address, "zones": zones, "partitions": partitions,
                "players": players, "draining": draining,
            }),
        }
    };
    list("nodes", "No node is running.", nodes.into_iter().map(view))
}

pub fn zones(ListZonesResponse { zones, partitions }: ListZonesResponse) -> View {
    let view = |ZoneSummary { zone, node, epoch, players, tick_us, pinned }| {
        let zone = zone.unwrap_or_default();
        let (node, pin) =
            ((!node.is_empty()).then_some(node), if pinned { ", pinned" } else { "" });
        let crowd =
            if zone.partition.is_some() { String::new() } else { format!("{players} players, ") };
        let state = node.as_ref().map_or("not running".into(), |node| {
            format!("on {node}{pin}, {crowd}{tick_us} µs a tick, epoch {epoch}")
        });
        let json = json!({
            "node": node, "epoch": epoch, "players": players, "tick_us": tick_us, "pinned": pinned,
        });
        View { text: format!("{}: {state}", place(zone)), json: with_cell(json, zone) }
    };
    let mut all = list("zones", "The world has no zones.", zones.into_iter().map(view));
    let mut more = list("partitions", "", partitions.into_iter().map(view));
    all.json["partitions"] = more.json["partitions"].take();
    View { text: format!("{}\n{}", all.text, more.text).trim_end().into(), json: all.json }
}

pub fn quarantined(entities: Vec<QuarantinedEntity>) -> View {
    let view = |QuarantinedEntity { entity: id, zone, name }| {
        let (zone, name) = (zone.unwrap_or_default(), name.as_ref());
        View {
            text: format!("{} in {}", entity(&id, name), place(zone)),
            json: with_cell(with_name(json!({"entity": id}), "name", name), zone),
        }
    };
    list("entities", "Nothing is quarantined.", entities.into_iter().map(view))
}

pub fn dead_letters(letters: Vec<DeadLetterSummary>) -> View {
    let view = |DeadLetterSummary { id, from, to, mail_json, from_name, to_name }| {
        let mail: Value = serde_json::from_str(&mail_json).unwrap_or_default();
        let (from_name, to_name) = (from_name.as_ref(), to_name.as_ref());
        let (sender, addressee) = (entity(&from, from_name), entity(&to, to_name));
        let json = json!({"id": id, "from": from, "to": to, "mail": mail});
        View {
            text: format!("{id} from {sender} to {addressee}: {mail}"),
            json: with_name(with_name(json, "from_name", from_name), "to_name", to_name),
        }
    };
    list("letters", "There are no dead letters.", letters.into_iter().map(view))
}

/// A position in metres, in the form that `teleport` takes.
pub fn metres(Position { x_mm, y_mm, z_mm }: Position) -> String {
    [x_mm, y_mm, z_mm].map(|mm| (f64::from(mm) / 1000.0).to_string()).join(",")
}

pub fn location(id: &str, name: Option<&EntityName>, location: Option<Location>) -> View {
    let location = location.unwrap_or_default();
    let presence = match location.presence() {
        Presence::Online => "online",
        Presence::Lingering => "lingering",
        Presence::Resting => "resting",
        Presence::Active => "active",
        Presence::Unspecified => "unknown",
    };
    let (zone, node, pos) = (location.zone.unwrap_or_default(), location.node, location.position);
    let who = id.strip_prefix('p').map_or(entity(id, name), |player| format!("Player {player}"));
    let at = pos.map(|pos| format!(" at {} m,", metres(pos))).unwrap_or_default();
    let json = json!({
        "presence": presence, "node": node,
        "instance": (zone.instance > 0).then_some(zone.instance),
        "x_mm": pos.map(|pos| pos.x_mm), "y_mm": pos.map(|pos| pos.y_mm), "z_mm": pos.map(|pos| pos.z_mm),
    });
    View {
        text: format!("{who} is {presence}{at} in {} on {node}.", place(zone)),
        json: with_cell(json, zone),
    }
}

pub fn inspection(answer: InspectEntityResponse, state: Value) -> View {
    let InspectEntityResponse { entity: id, name, location: place, next_timer_ms, .. } = answer;
    let View { text, json } = location(&id, name.as_ref(), place);
    let timer =
        next_timer_ms.map(|ms| format!(" The next timer is due in {} s.", ms as f64 / 1000.0));
    let json =
        json!({"entity": id, "location": json, "next_timer_ms": next_timer_ms, "state": state});
    View {
        text: format!("{text}{}\n{state:#}", timer.unwrap_or_default()),
        json: with_name(json, "name", name.as_ref()),
    }
}

pub fn reply(reply: Value, repeated: bool) -> View {
    let note =
        if repeated { "\nThe key had been used, so this is the first reply again." } else { "" };
    View { text: format!("{reply}{note}"), json: json!({"reply": reply, "repeated": repeated}) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_entity_is_shown_with_its_partition_and_its_key_as_text() {
        let name = Some(EntityName { kind: "guild".into(), key: "a\n\u{1b}[2J".into() });
        let zone = Some(Cell { partition: Some(0), ..Cell::default() });
        let listed = quarantined(vec![QuarantinedEntity {
            entity: "e9.1.2".into(),
            zone,
            name: name.clone(),
        }]);
        assert_eq!(listed.text, r"guild/'a\n\u{1b}[2J' (e9.1.2) in partition n0");
        let expected = json!({
            "entity": "e9.1.2", "name": {"kind": "guild", "key": "a\n\u{1b}[2J"},
            "column": null, "row": null, "partition": 0,
        });
        assert_eq!(listed.json["entities"][0], expected);

        let place = Location {
            zone,
            node: "node:1".into(),
            position: None,
            presence: Presence::Resting.into(),
        };
        let located = location("e9.1.2", name.as_ref(), Some(place));
        assert!(located.text.ends_with("(e9.1.2) is resting in partition n0 on node:1."));
        assert_eq!((&located.json["x_mm"], &located.json["partition"]), (&Value::Null, &json!(0)));
    }
}
