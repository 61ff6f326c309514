//! The held input, and the presses that are laid over it for one tick. All are valid flat forms of `Input`.

use zoneweave::codec::{Declaration, Shape, Sort};

/// A press that no tick has taken in this time is dropped, so that one from an outage does not act after it.
const MAX_PRESS_WAIT_US: u64 = 1_000_000;

pub struct Inputs {
    form: Form,
    held: Vec<u8>,
    /// All the presses since the last tick, if `has_press`.
    pressed: Vec<u8>,
    has_press: bool,
    /// The time of the first poll after the latest press.
    pressed_us: Option<u64>,
    scratch: Vec<u8>,
}

impl Inputs {
    /// `held` is the game's zero input, whose fields may have defaults that are not zero.
    pub fn new(types: Vec<Declaration>, input: Shape, held: Vec<u8>) -> Inputs {
        let fields = members(&types, &input).map(|members| members.cloned().collect());
        let form = Form { fields: fields.unwrap_or(vec![input]), types };
        Inputs {
            form,
            held,
            pressed: Vec::new(),
            has_press: false,
            pressed_us: None,
            scratch: Vec::new(),
        }
    }

    pub fn hold(&mut self, input: &[u8]) {
        input.clone_into(&mut self.held);
    }

    pub fn press(&mut self, input: &[u8]) {
        self.pressed_us = None;
        if std::mem::replace(&mut self.has_press, true) {
            self.form.overlay(&self.pressed, input, &mut self.scratch);
            std::mem::swap(&mut self.pressed, &mut self.scratch);
        } else {
            input.clone_into(&mut self.pressed);
        }
    }

    pub fn forget_presses(&mut self) {
        self.has_press = false;
    }

    /// Call it at the start of each poll.
    pub fn handle_time(&mut self, now_us: u64) {
        if now_us.saturating_sub(*self.pressed_us.get_or_insert(now_us)) > MAX_PRESS_WAIT_US {
            self.forget_presses();
        }
    }

    /// The input of the tick that has come due.
    pub fn take(&mut self) -> &[u8] {
        if !std::mem::take(&mut self.has_press) {
            return &self.held;
        }
        self.form.overlay(&self.held, &self.pressed, &mut self.scratch);
        &self.scratch
    }
}

struct Form {
    types: Vec<Declaration>,
    /// An input that is no struct or tuple is its own one field.
    fields: Vec<Shape>,
}

impl Form {
    /// A field is taken whole, since half of one direction and half of another is neither. Only a group of
    /// buttons is merged.
    fn overlay(&self, mut below: &[u8], mut above: &[u8], out: &mut Vec<u8>) {
        out.clear();
        for field in &self.fields {
            let (lower, upper);
            (lower, below) = below.split_at(self.len(field, below));
            (upper, above) = above.split_at(self.len(field, above));
            if self.is_buttons(field) {
                out.extend(lower.iter().zip(upper).map(|(lower, upper)| lower | upper));
            } else {
                out.extend_from_slice(if upper.iter().all(|&byte| byte == 0) {
                    lower
                } else {
                    upper
                });
            }
        }
    }

    fn is_buttons(&self, shape: &Shape) -> bool {
        match shape {
            Shape::Bool => true,
            Shape::Array(item, len) => *len > 0 && self.is_buttons(item),
            _ => members(&self.types, shape)
                .is_some_and(|mut members| members.all(|member| self.is_buttons(member))),
        }
    }

    /// The length of the value at the start of `bytes`.
    fn len(&self, shape: &Shape, bytes: &[u8]) -> usize {
        let number = || u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize;
        let past = |at: usize, shape: &Shape| at + self.len(shape, &bytes[at..]);
        match shape {
            Shape::Unit => 0,
            Shape::Bool => 1,
            Shape::Char => 4,
            Shape::Int { bits, .. } => *bits as usize / 8,
            Shape::EntityId => 16,
            Shape::Text => 4 + number(),
            Shape::List(item) | Shape::Set(item) => (0..number()).fold(4, |at, _| past(at, item)),
            Shape::Array(item, len) => (0..*len).fold(0, |at, _| past(at, item)),
            Shape::Map(key, value) => (0..number()).fold(4, |at, _| past(past(at, key), value)),
            Shape::Option(_) if bytes[0] == 0 => 1,
            Shape::Option(value) => past(1, value),
            Shape::Declared(index) => {
                let Declaration { sort, variants, .. } = &self.types[*index];
                let (start, variant) = if *sort == Sort::Enum { (4, number()) } else { (0, 0) };
                variants[variant].fields.iter().fold(start, |at, field| past(at, &field.shape))
            }
        }
    }
}

/// The fields of a struct or a tuple.
fn members<'a>(
    types: &'a [Declaration],
    shape: &Shape,
) -> Option<impl Iterator<Item = &'a Shape> + use<'a>> {
    let Shape::Declared(index) = *shape else { return None };
    let Declaration { sort, variants, .. } = &types[index];
    (*sort != Sort::Enum).then(|| variants[0].fields.iter().map(|field| &field.shape))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use zoneweave::codec::{Types, from_flat, to_flat};
    use zoneweave::{State, Vec3};

    use super::Inputs;

    #[derive(State, Clone, Debug, Default, PartialEq)]
    struct Input {
        notes: BTreeMap<String, Vec<Result<char, ()>>>,
        aim: Vec3,
        buttons: (bool, [bool; 2]),
        spell: Option<u8>,
    }

    fn inputs<T: State>() -> Inputs {
        let mut types = Types::default();
        let shape = T::shape(&mut types);
        Inputs::new(types.finish(), shape, to_flat(&T::zero()))
    }

    fn take<T: State>(inputs: &mut Inputs) -> T {
        from_flat(inputs.take()).unwrap()
    }

    #[test]
    fn presses_add_up_and_last_for_one_tick() {
        let (mut inputs, none) = (inputs::<Input>(), Input::default);
        let notes = BTreeMap::from([("a".into(), vec![Ok('b'), Err(())])]);
        let held =
            Input { notes, aim: Vec3::new(1, 0, 0), buttons: (true, [false; 2]), spell: None };
        inputs.hold(&to_flat(&held));
        inputs.press(&to_flat(&Input {
            spell: Some(0),
            buttons: (false, [true, false]),
            ..none()
        }));
        inputs.press(&to_flat(&Input { aim: Vec3::new(0, 5, 0), ..none() }));
        let (aim, buttons) = (Vec3::new(0, 5, 0), (true, [true, false]));
        let both = Input { aim, buttons, spell: Some(0), ..held.clone() };
        assert_eq!([take::<Input>(&mut inputs), take(&mut inputs)], [both, held]);
    }

    #[test]
    fn a_press_outlasts_a_long_frame_but_not_an_outage() {
        let mut inputs = inputs::<bool>();
        let mut is_taken_after = |polls_s: &[u64]| {
            inputs.press(&to_flat(&true));
            polls_s.iter().for_each(|seconds| inputs.handle_time(seconds * 1_000_000));
            take::<bool>(&mut inputs)
        };
        assert!(is_taken_after(&[0, 1]) && is_taken_after(&[9]));
        assert!(!is_taken_after(&[10, 11, 12]));
    }

    #[test]
    fn a_press_before_any_input_keeps_the_defaults() {
        #[derive(State, Clone, Debug, PartialEq)]
        struct Flight {
            #[state(default = 50)]
            throttle: u8,
            fire: bool,
        }
        let mut inputs = inputs::<Flight>();
        inputs.press(&to_flat(&Flight { throttle: 0, fire: true }));
        assert_eq!(take::<Flight>(&mut inputs), Flight { throttle: 50, fire: true });
    }

    #[test]
    fn an_input_that_is_no_struct_is_pressed_whole() {
        let mut inputs = inputs::<Option<u8>>();
        inputs.press(&to_flat(&Some(3u8)));
        inputs.press(&to_flat(&None::<u8>));
        assert_eq!(take::<Option<u8>>(&mut inputs), Some(3));
        assert_eq!(take::<Option<u8>>(&mut inputs), None);
    }
}
