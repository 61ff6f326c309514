//! What the store holds at one instant, and what must be true of it.

use std::collections::BTreeSet;

use quest::{Claims, Lot, Rank};
use zoneweave::Totals;

use crate::*;

#[derive(Default)]
pub struct Census {
    totals: Totals,
    heroes: i64,
    /// The places that heroes believe they have.
    pub claimed: BTreeSet<(Name, PlayerId)>,
    /// The places that named entities have given.
    pub granted: BTreeSet<(Name, PlayerId)>,
    leaderless: Vec<Name>,
    pub lots: Vec<Lot>,
    /// Named entities with goods in their bag, which no hero can ever get.
    pub stranded: Vec<Name>,
}

impl Census {
    pub fn take(cluster: &mut Cluster) -> Census {
        let mut census = Census::default();
        let audit = cluster.audit_with(|entity| {
            if let Some(hero) = entity.id().player() {
                let Claims { name, guild, .. } = &entity.private().claims;
                census.claimed.extend(name.iter().chain(guild).map(|name| (name.clone(), hero)));
            }
            let Some(name) = entity.name() else { return };
            census.granted.extend(entity.hidden().holders.keys().map(|hero| (name.clone(), *hero)));
            census.lots.extend(entity.hidden().lots.values().cloned());
            if *entity.private() != Bag::default() {
                census.stranded.push(name.clone());
            }
            if let Some(roster) = entity.public().roster()
                && roster.members.values().filter(|it| it.rank == Rank::Leader).count() != 1
            {
                census.leaderless.push(name.clone());
            }
        });
        Census { totals: audit.totals().clone(), heroes: audit.players() as i64, ..census }
    }

    /// What holds at every instant.
    pub fn check(&self) -> Result<(), String> {
        for (name, each) in [("coins", 100), ("sword", 1), ("bread", 1)] {
            let (found, due) = (self.totals.get(name), each * self.heroes);
            if found != due {
                return Err(format!("there are {found} of {name}, not {due}"));
            }
        }
        if let Some(name) = self.stranded.first() {
            return Err(format!("goods are stranded in {name}"));
        }
        for places in [&self.claimed, &self.granted] {
            let mut owned = BTreeSet::new();
            let mut names = places.iter().map(|(name, _)| name).filter(|it| it.kind() == "name");
            if let Some(name) = names.find(|name| !owned.insert(*name)) {
                return Err(format!("{name} has two owners"));
            }
        }
        self.leaderless.first().map_or(Ok(()), |guild| Err(format!("{guild} has not one leader")))
    }

    /// What holds once all mail has arrived, and the last auction's time is up.
    pub fn check_settled(&self) -> Result<(), String> {
        self.check()?;
        if let Some((name, hero)) = self.claimed.symmetric_difference(&self.granted).next() {
            return Err(format!("{name} and player {hero} disagree"));
        }
        self.lots.first().map_or(Ok(()), |lot| Err(format!("{lot:?} has not ended")))
    }
}
