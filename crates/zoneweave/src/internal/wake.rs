//! What an entity's next wake waits for.
//!
//! A wake that waits for no player has the wire form and the saved form of its `Option<Tick>`, which
//! is what recordings, their hashes and saves hold.

use crate::codec::{self, BitReader, BitWriter, Decoded, Loaded, Loader, Saver, Schema};
use crate::{State, Tick};

/// On the wire, this tick says that both parts of the wake follow. No world reaches it.
const ESCAPE: Option<Tick> = Some(Tick(0x7a77_6e65_6172));

/// The wake comes once, by whichever part is met first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wake {
    /// See [`Entity::wake_at`](crate::Entity::wake_at).
    pub at: Option<Tick>,
    /// See [`Entity::wake_when_near`](crate::Entity::wake_when_near).
    pub near_mm: Option<i32>,
}

/// The long form. The field names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
struct Parts {
    at: Option<Tick>,
    near_mm: Option<i32>,
}

impl From<&Wake> for Parts {
    fn from(&Wake { at, near_mm }: &Wake) -> Parts {
        Parts { at, near_mm }
    }
}

impl From<Parts> for Wake {
    fn from(Parts { at, near_mm }: Parts) -> Wake {
        Wake { at, near_mm }
    }
}

impl Wake {
    /// What the wire form starts with.
    fn head(&self) -> Option<Tick> {
        if self.near_mm.is_some() { ESCAPE } else { self.at }
    }

    fn encode_tail(&self, out: &mut BitWriter) {
        if self.head() == ESCAPE {
            Parts::from(self).encode(out);
        }
    }

    fn decode_tail(head: Option<Tick>, input: &mut BitReader<'_>) -> Decoded<Wake> {
        if head == ESCAPE {
            return Ok(Parts::decode(input)?.into());
        }
        Ok(Wake { at: head, near_mm: None })
    }
}

impl State for Wake {
    codec::flat_by_stand_in!(Parts, to: |wake| wake.into(), from: |parts: Parts| Ok(parts.into()));

    fn zero() -> Wake {
        Wake::default()
    }

    fn describe(schema: &mut Schema) {
        Parts::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        self.head().encode(out);
        self.encode_tail(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Wake> {
        Wake::decode_tail(State::decode(input)?, input)
    }

    fn encode_delta(&self, base: &Wake, out: &mut BitWriter) {
        self.head().encode_delta(&base.head(), out);
        self.encode_tail(out);
    }

    fn decode_delta(base: &Wake, input: &mut BitReader<'_>) -> Decoded<Wake> {
        Wake::decode_tail(State::decode_delta(&base.head(), input)?, input)
    }

    fn save(&self, out: &mut Saver) {
        match self.near_mm {
            Some(_) => Parts::from(self).save(out),
            None => self.at.save(out),
        }
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Wake> {
        let saved = input.raw()?;
        if Loader::new(saved, true).list().is_ok() {
            return Ok(Wake { at: codec::from_whole_save(saved)?, near_mm: None });
        }
        Ok(codec::from_whole_save::<Parts>(saved)?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICKS: [Option<Tick>; 4] = [None, Some(Tick(7)), Some(Tick(u64::MAX)), ESCAPE];

    fn change<T: State>(value: &T, base: &T) -> Vec<u8> {
        let mut out = BitWriter::default();
        codec::encode_change(value, base, &mut out);
        out.bytes().to_vec()
    }

    #[test]
    fn every_wake_comes_back_whole_and_as_a_change_from_any_other() {
        let with_radii = |at| [None, Some(0), Some(9000)].map(|near_mm| Wake { at, near_mm });
        let wakes = TICKS.map(with_radii).concat();
        for wake in &wakes {
            assert_eq!(codec::from_wire(&codec::to_wire(wake)), Ok(*wake));
            assert_eq!(codec::from_whole_save(&codec::to_save(wake)), Ok(*wake));
            for base in &wakes {
                let bytes = change(wake, base);
                assert_eq!(codec::decode_change(base, &mut BitReader::new(&bytes)), Ok(*wake));
            }
        }
    }

    #[test]
    fn a_wake_that_waits_for_no_player_has_the_forms_of_its_tick() {
        let wake = |at: &Option<Tick>| Wake { at: *at, near_mm: None };
        for at in &TICKS[..3] {
            assert_eq!(codec::to_wire(&wake(at)), codec::to_wire(at));
            assert_eq!(codec::to_save(&wake(at)), codec::to_save(at));
            for base in &TICKS[..3] {
                assert_eq!(change(&wake(at), &wake(base)), change(at, base));
            }
        }
    }
}
