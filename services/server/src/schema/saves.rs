//! What a build cannot read of what an earlier release saved.

use std::collections::BTreeSet;

use super::findings::Findings;
use super::release::{Saved, Type, Variant};

pub fn compare(old: &Saved, new: &Saved, findings: &mut Findings) {
    for kind in old.named_kinds.iter().filter(|kind| !new.named_kinds.contains(kind)) {
        findings.breaks(format!("NAMED_KINDS lacks {kind:?}, of which entities may be stored."));
    }
    if new.version < old.version {
        findings.breaks(format!("SAVE_VERSION is below {}, which is released.", old.version));
    } else if (new.version, new.size) > (old.version, old.size) {
        findings.note("The saved types have changed, so this build cannot be rolled back.".into());
    }
    let mut walk = Walk { old, new, findings, seen: BTreeSet::new(), has_loss: false };
    for (role, before) in &old.tree.roles {
        if let Some(after) = new.tree.roles.get(role) {
            walk.compare(&format!("The {role} type"), before, after);
        }
    }
    if !walk.has_loss && new.version == old.version && new.size < old.size {
        findings.breaks("Zones do not start, as this build saves less. Raise SAVE_VERSION.".into());
    }
}

struct Walk<'a> {
    old: &'a Saved,
    new: &'a Saved,
    findings: &'a mut Findings,
    seen: BTreeSet<(&'a str, &'a str)>,
    has_loss: bool,
}

impl<'a> Walk<'a> {
    /// Reports a change that only `migrate` can bridge. Whether it does is for the game's tests to show.
    fn needs_migration(&mut self, change: String) {
        self.has_loss = true;
        if self.new.version > self.old.version {
            self.findings.note(format!("{change}, so `migrate` must convert old saves."));
        } else {
            self.findings.breaks(format!(
                "Saves are refused. {change}. Raise SAVE_VERSION, and convert it in `migrate`."
            ));
        }
    }

    fn compare(&mut self, place: &str, old: &'a Type, new: &'a Type) {
        match (old, new) {
            (
                Type::List { list: old } | Type::Set { set: old } | Type::Option { option: old },
                Type::List { list: new },
            )
            | (Type::Set { set: old }, Type::Set { set: new })
            | (Type::Option { option: old }, Type::Option { option: new }) => {
                self.compare(place, old, new);
            }
            (Type::List { list: old }, Type::Set { set: new }) => {
                self.findings.note(format!(
                    "{place} is now a set, and refuses a save that has an item twice."
                ));
                self.compare(place, old, new);
            }
            (Type::Array { array: old, length }, Type::Array { array: new, length: now })
                if length <= now =>
            {
                self.compare(place, old, new);
            }
            (Type::Map { map: old, key }, Type::Map { map: new, key: new_key }) => {
                self.compare(place, key, new_key);
                self.compare(place, old, new);
            }
            (Type::Scalar(old), Type::Scalar(new)) if holds(new, old) => {}
            _ if self.compare_declared(old, new) => {}
            _ => self.needs_migration(format!("{place} was `{old}` and is `{new}`")),
        }
    }

    /// Returns whether the two are declared types of one kind.
    fn compare_declared(&mut self, old: &'a Type, new: &'a Type) -> bool {
        let declared = self.old.tree.declared(old).zip(self.new.tree.declared(new));
        let Some(((old_name, old), (name, new))) = declared else { return false };
        let members = |variants: &[Variant]| variants.first().map(|body| body.fields.len());
        if old.kind != new.kind
            || (old.kind == "tuple" && members(old.variants()) != members(new.variants()))
        {
            return false;
        }
        if self.seen.insert((old_name, name)) {
            for before in old.variants() {
                let is_same =
                    |after: &&Variant| after.member.saved_name() == before.member.saved_name();
                match new.variants().iter().find(is_same) {
                    Some(after) => self.compare_fields(&after.path(name), before, after),
                    None => self.needs_migration(format!("`{}` is gone", before.path(name))),
                }
            }
        }
        true
    }

    fn compare_fields(&mut self, owner: &str, old: &'a Variant, new: &'a Variant) {
        let is_kept = |name: &str| new.removed.iter().any(|removed| removed == name);
        for before in &old.fields {
            let (name, place) =
                (before.member.saved_name(), format!("`{owner}.{}`", before.member.name));
            match new.fields.iter().find(|after| after.member.saved_name() == name) {
                Some(after) => self.compare(&place, &before.r#type, &after.r#type),
                None if !is_kept(name) => {
                    self.needs_migration(format!("{place} is gone, and is not listed as `removed`"))
                }
                None if self.new.version > self.old.version => {}
                None => {
                    self.has_loss = true;
                    self.findings.breaks(format!("{place} is removed, so raise SAVE_VERSION."));
                }
            }
        }
        let is_back = |name: &str| new.fields.iter().any(|field| field.member.saved_name() == name);
        for name in old.removed.iter().filter(|name| !is_kept(name) && !is_back(name)) {
            self.findings.breaks(format!(
                "Saves are refused if they are old enough to have `{owner}.{name}`. Keep it listed as `removed`."
            ));
        }
    }
}

/// Whether one scalar can hold every value of another.
fn holds(new: &str, old: &str) -> bool {
    let integer = |name: &str| {
        let bits: u32 = name.strip_prefix(['u', 'i'])?.parse().ok()?;
        Some((name.starts_with('i'), bits))
    };
    match (integer(new), integer(old)) {
        (Some((is_signed, bits)), Some((was_signed, old_bits))) => {
            new == old || (bits > old_bits && is_signed >= was_signed)
        }
        _ => new == old || (old, new) == ("char", "string"),
    }
}
