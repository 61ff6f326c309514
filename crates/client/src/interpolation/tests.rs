use std::collections::BTreeMap;

use zoneweave::{Body, Layout, LoadError, Login, PlayerId, Rng, Spawn};

use super::*;

struct Counters;

impl Game for Counters {
    const NAME: &'static str = "counters";
    type Input = ();
    type Predicted = ();
    type Public = u32;
    type Private = ();
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Counters)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, 0)
    }

    fn predict(&self, _: Tick, _: &mut Body, (): &mut (), (): &()) {}
}

#[test]
fn a_slot_whose_revision_is_the_same_has_the_same_entity_and_state() {
    let world = WorldInfo::new(0, Layout::new(1, 1, 256).unwrap(), 30).unwrap();
    let (mut others, mut events) = (Interpolator::<Counters>::new(world, 80_000), Events::new());
    let (mut rng, mut tick, mut scratch) = (Rng::new(1), Tick(10), BitWriter::default());
    let (mut known, mut reads, mut repeats) = (BTreeMap::new(), 0, 0);
    for _ in 0..5000 {
        let (net_id, state) = (rng.below(5) as usize, rng.below(3));
        let id = EntityId::from(PlayerId(net_id as u64));
        let state_hash = zoneweave::codec::hash(&state, &mut scratch);
        let record = |since| Record { since, body: Body::default(), state, state_hash };
        match rng.below(20) {
            0 if rng.chance(1, 10) => others.clear(tick, &mut events),
            0..3 => others.remove(net_id, id, tick),
            3..8 => others.update(net_id, id, record(tick + 1), tick + 1),
            // A correction of the tick that is being drawn, as in rollback.
            8..12 => {
                if let Some(key) = others.index.get(id) {
                    let record = record(tick);
                    others.overwrite(key, &record.as_version(0), tick);
                }
            }
            _ => {
                tick = tick + 1;
                others.play(
                    tick.0 * 1000,
                    SubTick::of(tick),
                    None,
                    (&Counters, Vec3::ZERO),
                    &mut events,
                );
            }
        }
        assert_eq!(others.iter_slots().count(), others.visible());
        for (other, slot, revision) in others.iter_slots() {
            assert!(slot < 5);
            let seen = (other.id, *other.public);
            assert_eq!(*known.entry((slot, revision)).or_insert(seen), seen);
            reads += 1;
        }
        repeats = reads - known.len();
    }
    assert!(repeats > reads * 3 / 4, "revisions change without cause");
}
