//! The wire form and the saved form of a recipe.
//!
//! Recordings hold recipes in their wire form, which has no room for another field. But the two bits of the
//! mode have a fourth value, so that value brings in the fields that most recipes lack.

use super::{Instance as Recipe, Mode};
use crate::State;
use crate::codec::{BitReader, BitWriter, Decoded, Loaded, Loader, Saver, Schema};

/// Its names are part of the stored format, and of the fingerprint of a game whose types hold a recipe.
#[derive(State, Clone, Debug, PartialEq)]
struct Instance<M> {
    name: String,
    capacity: u32,
    kind: u32,
    seed: Option<u64>,
    size_m: u32,
    mode: M,
    is_match: bool,
    timeout_ms: u64,
}

#[derive(State, Clone, Debug, PartialEq)]
enum ModeField {
    State,
    Rollback,
    Lockstep,
    Extended { mode: Mode, is_persistent: bool, data: Vec<u8> },
}

fn pack(recipe: &Recipe) -> Instance<ModeField> {
    let Recipe {
        name,
        capacity,
        kind,
        seed,
        size_m,
        mode,
        is_match,
        timeout_ms,
        is_persistent,
        data,
    } = recipe.clone();
    let mode = match mode {
        _ if is_persistent || !data.is_empty() => ModeField::Extended { mode, is_persistent, data },
        Mode::State => ModeField::State,
        Mode::Rollback => ModeField::Rollback,
        Mode::Lockstep => ModeField::Lockstep,
    };
    Instance { name, capacity, kind, seed, size_m, mode, is_match, timeout_ms }
}

fn unpack(packed: Instance<ModeField>) -> Recipe {
    let Instance { name, capacity, kind, seed, size_m, mode, is_match, timeout_ms } = packed;
    let (mode, is_persistent, data) = match mode {
        ModeField::State => (Mode::State, false, Vec::new()),
        ModeField::Rollback => (Mode::Rollback, false, Vec::new()),
        ModeField::Lockstep => (Mode::Lockstep, false, Vec::new()),
        ModeField::Extended { mode, is_persistent, data } => (mode, is_persistent, data),
    };
    Recipe { name, capacity, kind, seed, size_m, mode, is_match, timeout_ms, is_persistent, data }
}

impl State for Recipe {
    crate::codec::flat_by_stand_in!(Instance<ModeField>, to: pack, from: |packed| Ok(unpack(packed)));

    fn zero() -> Recipe {
        unpack(State::zero())
    }

    fn nests_within(&self, levels: u32) -> bool {
        pack(self).nests_within(levels)
    }

    fn describe(schema: &mut Schema) {
        Instance::<Mode>::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        pack(self).encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Recipe> {
        State::decode(input).map(unpack)
    }

    fn encode_delta(&self, base: &Recipe, out: &mut BitWriter) {
        pack(self).encode_delta(&pack(base), out);
    }

    fn decode_delta(base: &Recipe, input: &mut BitReader<'_>) -> Decoded<Recipe> {
        State::decode_delta(&pack(base), input).map(unpack)
    }

    fn save(&self, out: &mut Saver) {
        pack(self).save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Recipe> {
        State::load(input).map(unpack)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec;

    fn recipes() -> [Recipe; 4] {
        let [plain, mut duel, mut house, mut raid] =
            [1, 2, 3, 4].map(|slots| Recipe::new("a", slots));
        (duel.mode, house.is_persistent, raid.mode) = (Mode::Lockstep, true, Mode::Rollback);
        raid.set_data(&String::from("heroic"));
        [plain, duel, house, raid]
    }

    #[test]
    fn every_recipe_survives_each_form_and_a_delta_from_every_other() {
        for recipe in recipes() {
            assert_eq!(codec::from_wire(&codec::to_wire(&recipe)), Ok(recipe.clone()));
            assert_eq!(codec::from_whole_save(&codec::to_save(&recipe)), Ok(recipe.clone()));
            for base in recipes() {
                let mut out = BitWriter::default();
                codec::encode_change(&recipe, &base, &mut out);
                let decoded = codec::decode_change(&base, &mut BitReader::new(out.bytes()));
                assert_eq!(decoded, Ok(recipe.clone()));
            }
        }
    }

    #[test]
    fn a_recipe_with_only_the_first_eight_fields_has_their_forms() {
        let [_, duel, ..] = recipes();
        let eight: Instance<Mode> = codec::from_wire(&codec::to_wire(&duel)).unwrap();
        assert_eq!((eight.mode, eight.timeout_ms), (Mode::Lockstep, 10_000));
        assert_eq!(codec::to_save(&eight), codec::to_save(&duel));
    }
}
