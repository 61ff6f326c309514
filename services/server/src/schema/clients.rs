//! What a build breaks for the clients of an earlier release.
//!
//! Fingerprints decide, as they do on a link. The types are compared only to name the cause.

use std::collections::BTreeSet;

use super::findings::Findings;
use super::release::{Member, Release, Tree, Type};

pub fn compare(old: &Release, new: &Release, findings: &mut Findings) {
    let (released, spoken) = (old.versions(), new.versions());
    let (last, oldest) = (old.client_version, *spoken.start());
    if new.client_version < last {
        findings.breaks(format!("CLIENT_VERSION is below {last}, which is released."));
    } else if oldest > last {
        findings.breaks(format!(
            "Every released client gets `update_required`. Set OLDEST_CLIENT_VERSION to {last} or less."
        ));
    } else if oldest > *released.start() {
        findings.note(format!("Clients below version {oldest} now get `update_required`."));
    }
    let differs = |n: &u32| released.contains(n) && old.fingerprint(*n) != new.fingerprint(*n);
    if let Some(version) = spoken.clone().rfind(differs) {
        let next = new.client_version.max(last.saturating_add(1));
        let mut layouts =
            Layouts { old, new, version, next, seen: BTreeSet::new(), causes: Vec::new() };
        for (role, before) in &old.client.roles {
            if let Some(after) = new.client.roles.get(role) {
                layouts.compare(&format!("The {role} type"), before, after);
            }
        }
        if layouts.causes.is_empty() {
            layouts.causes.push("A type is sent in another form.".into());
        }
        for cause in layouts.causes {
            findings.breaks(format!("Clients of version {version} are refused. {cause}"));
        }
    }
    compare_zeros(&old.client, &new.client, findings);
    // The saved types are preferred, as they have the backend's variants too.
    let saved = new.saved.as_ref().map(|saved| &saved.tree);
    for role in new.client.roles.keys() {
        let tree = saved.filter(|saved| saved.roles.contains_key(role)).unwrap_or(&new.client);
        if let Some(outcome) = Outcome::of_role(role) {
            Absences { tree, new, findings, seen: BTreeSet::new() }
                .find(&tree.roles[role], outcome);
        }
    }
}

/// Finds the enums whose first variant is another, on which the two builds' idle inputs and defaults differ.
fn compare_zeros(old: &Tree, new: &Tree, findings: &mut Findings) {
    for (name, declared) in &new.types {
        let before = old.types.get(name).and_then(|before| before.variants().first());
        if let Some((before, now)) = before.zip(declared.variants().first())
            && before.member.saved_name() != now.member.saved_name()
        {
            findings.note(format!(
                "The zero of `{name}`, which is its first variant, was `{}` and is `{}`.",
                before.member.name, now.member.name
            ));
        }
    }
}

/// Finds where two releases differ at one client version.
struct Layouts<'a> {
    old: &'a Release,
    new: &'a Release,
    version: u32,
    /// The version that is to have the changes.
    next: u32,
    seen: BTreeSet<(&'a str, &'a str)>,
    causes: Vec<String>,
}

impl<'a> Layouts<'a> {
    fn compare(&mut self, place: &str, old: &'a Type, new: &'a Type) {
        match (old, new) {
            (Type::List { list: old }, Type::List { list: new })
            | (Type::Set { set: old }, Type::Set { set: new })
            | (Type::Option { option: old }, Type::Option { option: new }) => {
                self.compare(place, old, new);
            }
            (Type::Array { array: old, length }, Type::Array { array: new, length: now })
                if length == now =>
            {
                self.compare(place, old, new);
            }
            (Type::Map { map: old, key }, Type::Map { map: new, key: new_key }) => {
                self.compare(place, key, new_key);
                self.compare(place, old, new);
            }
            (Type::Declared { .. }, Type::Declared { .. }) => self.compare_declared(old, new),
            _ if old == new => {}
            _ => self.causes.push(format!(
                "{place} was `{old}` and is `{new}`. Keep the old with `until = {0}`, and add the new with `since = {0}`.",
                self.next
            )),
        }
    }

    fn compare_declared(&mut self, old: &'a Type, new: &'a Type) {
        let declared = self.old.client.declared(old).zip(self.new.client.declared(new));
        let Some(((old_name, old), (name, new))) = declared else { return };
        if !self.seen.insert((old_name, name)) {
            return;
        }
        for (old, new) in
            self.pair(&format!("{name}::"), old.variants(), new.variants(), |v| &v.member)
        {
            let prefix = new.path(name) + ".";
            for (old, new) in self.pair(&prefix, &old.fields, &new.fields, |field| &field.member) {
                self.compare(&format!("`{prefix}{}`", new.member.name), &old.r#type, &new.r#type);
            }
        }
    }

    /// Pairs the fields or the variants that the version has, and reports those that do not pair in order.
    fn pair<T>(
        &mut self,
        prefix: &str,
        old: &'a [T],
        new: &'a [T],
        member: fn(&T) -> &Member,
    ) -> Vec<(&'a T, &'a T)> {
        let (version, next) = (self.version, self.next);
        let [old, new] = [old, new]
            .map(|all| Vec::from_iter(all.iter().filter(|one| member(one).is_in(version))));
        let position = |among: &[&T], one: &T| {
            among.iter().position(|other| member(other).saved_name() == member(one).saved_name())
        };
        for added in new.iter().filter(|one| position(&old, one).is_none()) {
            self.causes.push(format!(
                "`{prefix}{}` is new. Mark it `#[state(since = {next})]`, with CLIENT_VERSION at {next}.",
                member(added).name
            ));
        }
        let (mut pairs, mut positions) = (Vec::new(), Vec::new());
        for one in old {
            match position(&new, one) {
                Some(at) => {
                    pairs.push((one, new[at]));
                    positions.push(at);
                }
                None => self.causes.push(format!(
                    "`{prefix}{}` is gone. Keep it with `#[state(until = {next})]`, or if it was renamed, \
                     keep its name with `#[state(name = {:?})]`.",
                    member(one).name,
                    member(one).saved_name()
                )),
            }
        }
        if !positions.is_sorted() {
            let owner = prefix.trim_end_matches([':', '.']);
            self.causes.push(format!("`{owner}` is in another order. Put it back as it was."));
        }
        pairs
    }
}

/// What a client gets in place of a variant that it lacks, and that has no stand-in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Disconnected,
    Hidden,
    FailedCommand,
    ShorterList,
    /// Nothing that would surprise the studio.
    LeftOut,
}

impl Outcome {
    /// `None` for what only clients send.
    fn of_role(role: &str) -> Option<Outcome> {
        match role {
            "private" | "predicted" => Some(Outcome::Disconnected),
            "public" => Some(Outcome::Hidden),
            "reply" => Some(Outcome::FailedCommand),
            "event" => Some(Outcome::LeftOut),
            _ => None,
        }
    }
}

/// Finds the variants that some client is not shown.
struct Absences<'a> {
    tree: &'a Tree,
    new: &'a Release,
    findings: &'a mut Findings,
    seen: BTreeSet<(&'a str, Outcome, Vec<u32>)>,
}

impl<'a> Absences<'a> {
    fn find(&mut self, of: &'a Type, outcome: Outcome) {
        self.find_in(of, outcome, &Vec::from_iter(self.new.versions()));
    }

    /// `versions` are those whose clients are sent this type here.
    fn find_in(&mut self, of: &'a Type, outcome: Outcome, versions: &[u32]) {
        match of {
            Type::List { list } => self.find_in(list, Outcome::ShorterList, versions),
            Type::Set { set: item } | Type::Option { option: item } => {
                self.find_in(item, Outcome::LeftOut, versions);
            }
            Type::Map { map, key } => {
                self.find_in(key, Outcome::LeftOut, versions);
                self.find_in(map, Outcome::LeftOut, versions);
            }
            Type::Array { array, .. } => self.find_in(array, outcome, versions),
            Type::Scalar(_) | Type::Declared { .. } => {}
        }
        let Some((name, declared)) = self.tree.declared(of) else { return };
        if !self.seen.insert((name, outcome, versions.to_vec())) {
            return;
        }
        for variant in declared.variants() {
            let lacking = versions.iter().rfind(|version| !variant.member.is_in(**version));
            if let Some(version) = lacking.filter(|_| !variant.stand_in) {
                self.report(&variant.path(name), *version, outcome);
            }
            for field in &variant.fields {
                let has =
                    |version: &u32| variant.member.is_in(*version) && field.member.is_in(*version);
                self.find_in(
                    &field.r#type,
                    outcome,
                    &Vec::from_iter(versions.iter().copied().filter(has)),
                );
            }
        }
    }

    fn report(&mut self, variant: &str, version: u32, outcome: Outcome) {
        let cause = format!("`{variant}` has no stand-in, so a client of version {version}");
        match outcome {
            Outcome::Disconnected => self.findings.breaks(format!(
                "{cause} gets `update_required` when its own state holds one. Give it a `stand_in`."
            )),
            Outcome::Hidden => self.findings.note(format!(
                "{cause} does not see an entity that holds one, and gets `update_required` if its own does."
            )),
            Outcome::FailedCommand => {
                self.findings.note(format!("{cause} gets a failure for a reply that holds one."));
            }
            Outcome::ShorterList => self.findings.note(format!(
                "{cause} gets a list without it. If a command gives a position in that list, give it a `stand_in`."
            )),
            Outcome::LeftOut => {}
        }
    }
}
