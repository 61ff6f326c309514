use zoneweave::{PlayerId, codec};
use zoneweave_proto::Letter;

use super::{AnyWorld, Offer};
use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, WEST, letter};

#[test]
fn a_letter_is_taken_only_if_it_can_be_read_and_its_entity_is_here() {
    let mut bench = Bench::new(WEST);
    bench.add_player(ANN, &mut Residents::default());
    let for_ann = letter(ANN.into(), ANN.into(), 3);
    let garbled = Letter { mail: codec::to_save(&"three".to_owned()).into(), ..for_ann.clone() };
    let for_another = letter(PlayerId(8).into(), ANN.into(), 3);

    let offers = [for_ann, garbled, for_another].map(|letter| bench.world.deliver(&letter));

    assert_eq!(offers, [Offer::Taken, Offer::Unreadable, Offer::Declined]);
    assert_eq!(bench.total(ANN), 3);
}
