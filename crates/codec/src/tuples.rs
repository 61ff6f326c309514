//! [`State`] for tuples of 1 to 12 members. Each is saved as a list.

use super::{
    BitReader, BitWriter, ClientVersion, Declaration, Decoded, Detached, FlatReader, Loaded,
    Loader, SaveError, Saver, Schema, Shape, State, Types,
};

macro_rules! tuple {
    ($len:literal, $word:literal: $($member:ident $index:tt)+) => {
        impl<$($member: State),+> State for ($($member,)+) {
            fn zero() -> Self {
                ($($member::zero(),)+)
            }

            #[inline]
            fn state_eq(&self, other: &Self) -> bool {
                $(self.$index.state_eq(&other.$index))&&+
            }

            fn copy_from(&mut self, other: &Self) {
                $(self.$index.copy_from(&other.$index);)+
            }

            fn nests_within(&self, levels: u32) -> bool {
                $(self.$index.nests_within(levels))&&+
            }

            fn detach(&mut self, into: &mut Detached) {
                $(self.$index.detach(into);)+
            }

            fn downgrade(&mut self, version: ClientVersion) -> bool {
                $(self.$index.downgrade(version))&&+
            }

            fn describe(schema: &mut Schema) {
                schema.word($word);
                $($member::describe(schema);)+
            }

            fn encode(&self, out: &mut BitWriter) {
                $(self.$index.encode(out);)+
            }

            fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
                Ok(($($member::decode(input)?,)+))
            }

            fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
                $(self.$index.encode_change(&base.$index, out);)+
            }

            fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
                Ok(($($member::decode_change(&base.$index, input)?,)+))
            }

            fn save(&self, out: &mut Saver) {
                out.list($len);
                $(self.$index.save(out);)+
            }

            fn load(input: &mut Loader<'_>) -> Loaded<Self> {
                read_len($len, input)?;
                Ok(($($member::load(input)?,)+))
            }

            fn shape(types: &mut Types) -> Shape {
                let id = std::any::TypeId::of::<Self>();
                types.declare(id, |types| Declaration::tuple(vec![$($member::shape(types)),+]))
            }

            fn flatten(&self, out: &mut Vec<u8>) {
                $(self.$index.flatten(out);)+
            }

            fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
                Ok(($($member::unflatten(input)?,)+))
            }
        }
    };
}

fn read_len(len: u64, input: &mut Loader<'_>) -> Loaded<()> {
    match input.list()? {
        saved if saved == len => Ok(()),
        saved => Err(SaveError(format!("expected a tuple of {len}, and found {saved} members"))),
    }
}

tuple!(1, "tuple1": A 0);
tuple!(2, "pair": A 0 B 1);
tuple!(3, "tuple3": A 0 B 1 C 2);
tuple!(4, "tuple4": A 0 B 1 C 2 D 3);
tuple!(5, "tuple5": A 0 B 1 C 2 D 3 E 4);
tuple!(6, "tuple6": A 0 B 1 C 2 D 3 E 4 F 5);
tuple!(7, "tuple7": A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(8, "tuple8": A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
tuple!(9, "tuple9": A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8);
tuple!(10, "tuple10": A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);
tuple!(11, "tuple11": A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10);
tuple!(12, "tuple12": A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
