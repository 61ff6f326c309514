//! The `schema` command: describes a release, or says what this build breaks of an earlier one.

mod clients;
mod findings;
mod release;
mod saves;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use zoneweave::codec::{ClientVersion, VersionRange};
use zoneweave::{Content, Game};
use zoneweave_engine::{ClientVersions, SaveRank};
use zoneweave_schema::{GameSchema, SavedSchema};

use self::findings::Findings;
use self::release::{FORMAT, Map, Release};
use crate::settings::{Grid, Schema, Shape};
use crate::{output, world};

pub fn run<G: Game>(settings: &Schema, content: &Content) -> Result<()> {
    let Some(path) = &settings.check else {
        let mut described = describe::<G>();
        if settings.shape.seed.is_some() {
            described["map"] = json!(load::<G>(&settings.shape, content)?.0);
        }
        return output::line(format!("{described:#}"));
    };
    let read = || Release::parse(&fs::read(path)?);
    let old = read().with_context(|| format!("cannot read the schema in {}", path.display()))?;
    let findings = check::<G>(&old, content)?;
    output::line(&findings)?;
    ensure!(!findings.has_breaks(), "this build breaks the release in {}", path.display());
    Ok(())
}

fn describe<G: Game>() -> Value {
    let (versions, rank) = (ClientVersions::of::<G>(), SaveRank::of::<G>());
    let fingerprint = |n| Some(format!("{:016x}", versions.fingerprint(ClientVersion(n))?));
    let older = (G::OLDEST_CLIENT_VERSION..G::CLIENT_VERSION).map(|n| (n, fingerprint(n)));
    let mut saved = describe_saved(&SavedSchema::of::<G>());
    saved["version"] = rank.version.into();
    saved["size"] = rank.size.into();
    saved["named_kinds"] = G::NAMED_KINDS.into();
    let mut described = zoneweave_bindings::json(&GameSchema::of::<G>());
    described["format"] = FORMAT.into();
    described["content_version"] = G::CONTENT_VERSION.into();
    described["fingerprint"] = fingerprint(G::CLIENT_VERSION).into();
    described["older_fingerprints"] = json!(BTreeMap::from_iter(older));
    described["saved"] = saved;
    described
}

/// Only the saved types have the backend's variants, which are marked here.
fn describe_saved(schema: &SavedSchema) -> Value {
    let mut saved = zoneweave_bindings::saved_json(schema);
    for (name, declared) in schema.names.iter().zip(&schema.types) {
        for (index, variant) in declared.variants.iter().enumerate() {
            if variant.versions == VersionRange::BACKEND {
                saved["types"][name]["variants"][index]["backend"] = true.into();
            }
        }
    }
    saved
}

fn load<G: Game>(shape: &Shape, content: &Content) -> Result<(Map, G)> {
    let spec = world::propose(G::NAME, shape, Grid(4, 4))?;
    let (game, layout) = (world::load::<G>(&spec, content)?, spec.info.layout());
    let map = Map {
        seed: spec.info.seed(),
        zones: [layout.columns(), layout.rows()],
        zone_size: layout.zone_size_mm() as u32 / 1000,
        tick_rate: spec.info.tick_rate_hz(),
        hash: format!("{:016x}", game.map_hash()),
    };
    Ok((map, game))
}

fn check<G: Game>(old: &Release, content: &Content) -> Result<Findings> {
    ensure!(old.game == G::NAME, "that is the schema of {:?}, not of {:?}", old.game, G::NAME);
    let (new, mut findings) = (serde_json::from_value(describe::<G>())?, Findings::default());
    clients::compare(old, &new, &mut findings);
    if G::CONTENT_VERSION < old.content_version {
        findings.breaks(format!(
            "CONTENT_VERSION is below {}, which is released. Zones never run a version twice.",
            old.content_version
        ));
    }
    match (&old.saved, &new.saved) {
        (Some(old), Some(new)) => saves::compare(old, new, &mut findings),
        _ => findings.note("Saves are not checked, as the file has no saved types.".into()),
    }
    match &old.map {
        Some(map) => check_map::<G>(map, content, &mut findings)?,
        None => {
            findings.note("The map is not checked, as the file was made without --seed.".into())
        }
    }
    Ok(findings)
}

fn check_map<G: Game>(old: &Map, content: &Content, findings: &mut Findings) -> Result<()> {
    let shape = Shape {
        zones: Some(Grid(old.zones[0], old.zones[1])),
        zone_size: Some(old.zone_size),
        tick_rate: Some(old.tick_rate),
        seed: Some(old.seed),
        partitions: None,
    };
    let hash = u64::from_str_radix(&old.hash, 16).context("the map's hash is not hexadecimal")?;
    let (_, game) = load::<G>(&shape, content)?;
    if game.map_hash() != hash && !game.accepts_map(hash) {
        findings.breaks(format!(
            "The map has changed, so its clients get `map_mismatch`. Have `accepts_map` accept {hash:#018x}."
        ));
    }
    Ok(())
}
