use std::collections::BTreeSet;

use zoneweave::{PlayerId, Rng};

use super::*;

const RADIUS_MM: i32 = 40_000;
const SLOTS: usize = 24;

fn id(slot: Slot) -> EntityId {
    PlayerId(slot as u64).into()
}

/// Each viewer has the number of its slot.
fn note(pairs: &mut BTreeSet<(ViewerId, Slot)>, viewer: ViewerId, slot: Slot, sees: bool) {
    let is_news = if sees { pairs.insert((viewer, slot)) } else { pairs.remove(&(viewer, slot)) };
    assert!(is_news, "{viewer} is told twice of {slot}");
}

#[test]
fn each_viewer_has_exactly_the_entities_whose_ranges_reach_it() {
    let (mut rng, mut aoi, mut pairs) = (Rng::new(1), Aoi::new(RADIUS_MM), BTreeSet::new());
    let mut sights = [RADIUS_MM; SLOTS];
    for _ in 0..6000 {
        let slot = rng.below(SLOTS as u32) as Slot;
        let (anchor, is_viewer) = (aoi.anchor(slot), aoi.viewer_at(slot).is_some());
        match (rng.below(12), anchor) {
            (0, _) => {
                let longest_mm = 1000 << rng.below(9);
                sights[slot] =
                    if rng.chance(1, 3) { RADIUS_MM } else { rng.between(0, longest_mm) };
                aoi.set_sight(slot, sights[slot], |viewer, sees| {
                    note(&mut pairs, viewer, slot, sees)
                });
            }
            (1, Some(_)) if is_viewer => {
                aoi.remove_viewer(slot);
                pairs.retain(|(viewer, _)| *viewer != slot);
            }
            (1, Some(_)) => aoi.add_viewer(slot, slot, |other| note(&mut pairs, slot, other, true)),
            (2, Some(_)) if !is_viewer => {
                aoi.remove(slot, |viewer| note(&mut pairs, viewer, slot, false));
                sights[slot] = RADIUS_MM;
            }
            (roll, _) => {
                let mut offset = |mm: i32| Vec3::new(rng.between(-mm, mm), rng.between(-mm, mm), 0);
                let pos = match anchor {
                    Some(anchor) if roll > 3 => anchor + offset(4000),
                    _ => offset(70_000),
                };
                aoi.move_anchor(slot, id(slot), pos, |v, slot, sees| {
                    note(&mut pairs, v, slot, sees)
                });
            }
        }
        let sees = |&(viewer, slot): &(ViewerId, Slot)| {
            let anchors = aoi.viewer_at(viewer).and(aoi.anchor(viewer)).zip(aoi.anchor(slot));
            anchors.is_some_and(|(from, to)| from.within(sights[slot] + 2 * SLACK_MM, to))
        };
        let all = (0..SLOTS).flat_map(|viewer| (0..SLOTS).map(move |slot| (viewer, slot)));
        assert_eq!(pairs, all.filter(sees).collect());
    }
}

#[test]
fn looking_far_costs_nothing_for_the_ordinary_entities_in_between() {
    let work_of_a_walk = |ordinary: i32| {
        let mut aoi = Aoi::new(RADIUS_MM);
        aoi.set_sight(1, 2_000_000, |_, _| {});
        aoi.move_anchor(1, id(1), Vec3::new(1_900_000, 0, 0), |_, _, _| {});
        for n in 0..ordinary {
            let pos = Vec3::new(200_000 + n % 100 * 10_000, n / 100 * 10_000, 0);
            aoi.move_anchor(2 + n as Slot, id(2), pos, |_, _, _| {});
        }
        let mut seen = Vec::new();
        aoi.move_anchor(0, id(0), Vec3::ZERO, |_, _, _| {});
        aoi.add_viewer(0, 0, |slot| seen.push(slot));
        for step in 0..20 {
            aoi.move_anchor(0, id(0), Vec3::new(step * 2000, 0, 0), |_, slot, _| seen.push(slot));
        }
        assert_eq!(seen, [0, 1]);
        aoi.work()
    };
    assert_eq!(work_of_a_walk(5000), work_of_a_walk(0));
}
