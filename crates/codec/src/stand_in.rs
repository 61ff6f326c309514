//! [`State`](crate::State) for a type that cannot derive it, because not all values of its fields are valid.

/// Implements `State` for a small type by way of a plain one that derives it.
///
/// `$to` takes a reference and gives the plain value. `$from` gives `None` for a plain value that is not
/// valid, which is then refused as an invalid `$name`.
#[macro_export]
macro_rules! state_by_stand_in {
    ($ty:ty as $plain:ty, $name:literal, zero: $zero:expr, to: $to:expr, from: $from:expr $(,)?) => {
        const _: () = {
            use $crate::{BitReader, BitWriter, DecodeError, Decoded, Loaded, Loader, State};

            const TO: fn(&$ty) -> $plain = $to;
            const FROM: fn($plain) -> Option<$ty> = $from;

            impl State for $ty {
                $crate::flat_by_stand_in! {
                    $plain,
                    to: TO,
                    from: |plain| FROM(plain).ok_or(DecodeError::Invalid($name)),
                }

                fn zero() -> Self {
                    $zero
                }

                fn describe(schema: &mut $crate::Schema) {
                    <$plain>::describe(schema);
                }

                fn encode(&self, out: &mut BitWriter) {
                    TO(self).encode(out);
                }

                fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
                    FROM(<$plain>::decode(input)?).ok_or(DecodeError::Invalid($name))
                }

                fn save(&self, out: &mut $crate::Saver) {
                    TO(self).save(out);
                }

                fn load(input: &mut Loader<'_>) -> Loaded<Self> {
                    let invalid = || $crate::SaveError(concat!("invalid ", $name).into());
                    FROM(<$plain>::load(input)?).ok_or_else(invalid)
                }
            }
        };
    };
}
