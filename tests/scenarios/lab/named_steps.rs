//! Names, acts and looks inside, for a cluster that runs the [named lab](super::named).

use zoneweave::{Entity, EntityId, Name, PlayerId, ZoneId};
use zoneweave_cluster::Partitions;
use zoneweave_testkit::{ClientId, Cluster};

use super::named::{Act, Hidden, NamedLab, Private, Public, Reply, To};

pub fn guild(key: impl Into<String>) -> Name {
    Name::new("guild", key)
}

/// The partition of a name, with the default plan's number of them.
pub fn partition_of(name: &Name) -> ZoneId {
    Partitions::new(4).unwrap().of(name.id())
}

/// Other guilds of the same partition.
pub fn neighbours(name: &Name) -> impl Iterator<Item = Name> + use<> {
    let partition = partition_of(name);
    (0..).map(|n| guild(format!("neighbour {n}"))).filter(move |n| partition_of(n) == partition)
}

impl From<&Name> for To {
    fn from(name: &Name) -> To {
        To::Name(name.clone())
    }
}

impl From<EntityId> for To {
    fn from(id: EntityId) -> To {
        To::Id(id)
    }
}

impl From<PlayerId> for To {
    fn from(player: PlayerId) -> To {
        To::Id(player.into())
    }
}

pub fn send(to: impl Into<To>, act: Act) -> Act {
    Act::Send(to.into(), act.into())
}

pub fn post(to: impl Into<To>, act: Act) -> Act {
    Act::Post(to.into(), act.into())
}

pub fn tell_far(to: impl Into<To>, act: Act) -> Act {
    Act::TellFar(to.into(), act.into())
}

pub fn ask(to: impl Into<To>, act: Act) -> Act {
    Act::Ask(to.into(), act.into())
}

/// Has an entity do something, and runs until its reply has come, and so its effects are stored.
#[track_caller]
pub fn have(
    cluster: &mut Cluster<NamedLab>,
    client: ClientId,
    who: impl Into<To>,
    act: Act,
) -> Reply {
    cluster.command(client, &ask(who, act))
}

/// An entity's state.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub public: Public,
    pub private: Private,
    pub hidden: Hidden,
}

impl Saved {
    pub fn of(entity: &Entity<NamedLab>) -> Saved {
        let (public, private) = (entity.public().clone(), entity.private().clone());
        Saved { public, private, hidden: entity.hidden().clone() }
    }
}

/// An entity as the store has it, whether it is awake, resting or offline.
pub fn stored(cluster: &mut Cluster<NamedLab>, id: impl Into<EntityId>) -> Option<Saved> {
    let (id, mut found) = (id.into(), None);
    cluster.audit_with(|entity| {
        if entity.id() == id {
            found = Some(Saved::of(entity));
        }
    });
    found
}

/// Requires a clean audit, with so many coins in the store.
#[track_caller]
pub fn assert_coins(cluster: &mut Cluster<NamedLab>, coins: i64) {
    let audit = cluster.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!(audit.totals().get("coins"), coins, "{audit:?}");
}
