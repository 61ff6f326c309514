//! Every type that crosses between the client library and an engine: the game's own, and Zoneweave's
//! [`values`]. Internal to Zoneweave, with no stable API.
//!
//! The library and the generators of bindings both start from a [`GameSchema`]. Its stamp shows that they
//! started from the same one.

mod names;
mod saved;
pub mod values;

pub use saved::SavedSchema;
use zoneweave::codec::{Declaration, Shape, Types};
use zoneweave::{Game, State};

/// Raise it when the C functions, their structs or the flat form change.
const ABI_VERSION: u32 = 2;

/// What a client of one game sends and receives. The game's hidden state and mail are no part of it.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "most fields are the associated types of `Game`")]
pub struct GameSchema {
    pub game: &'static str,
    pub client_version: u32,
    /// What [`Shape::Declared`] indexes. Zoneweave's own come first, and are the same in every game.
    pub types: Vec<Declaration>,
    /// For each of `types`, a name in upper camel case. No two are equal, even in lower case. Zoneweave's
    /// own types always have their plain names.
    pub names: Vec<String>,
    /// How many of `types` are the same in every game.
    pub fixed_types: usize,
    pub input: Shape,
    pub predicted: Shape,
    pub public: Shape,
    pub private: Shape,
    pub command: Shape,
    pub reply: Shape,
    pub event: Shape,
    /// [`values::ClientEvent`], with the game's event and reply.
    pub client_event: Shape,
    /// In the order of the numbers by which they are called.
    pub lookups: Vec<LookupSchema>,
}

/// One of [`Game::lookups`].
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub struct LookupSchema {
    pub name: &'static str,
    pub argument: Shape,
    pub result: Shape,
}

impl GameSchema {
    /// Gathers the types of a game.
    pub fn of<G: Game>() -> GameSchema {
        let mut gathered = Types::default();
        let types = &mut gathered;
        values::declare_fixed(types);
        let client_event = values::ClientEvent::<G::Event, G::Reply>::shape(types);
        let mut schema = GameSchema {
            game: G::NAME,
            client_version: G::CLIENT_VERSION,
            types: Vec::new(),
            names: Vec::new(),
            fixed_types: 0,
            input: G::Input::shape(types),
            predicted: G::Predicted::shape(types),
            public: G::Public::shape(types),
            private: G::Private::shape(types),
            command: G::Command::shape(types),
            reply: G::Reply::shape(types),
            event: G::Event::shape(types),
            client_event,
            lookups: Vec::new(),
        };
        for lookup in zoneweave::internal::lookups::<G>() {
            let (argument, result) = ((lookup.argument)(types), (lookup.result)(types));
            schema.lookups.push(LookupSchema { name: lookup.name, argument, result });
        }
        schema.finish(gathered.finish())
    }

    fn finish(self, mut types: Vec<Declaration>) -> GameSchema {
        let Shape::Declared(fixed_types) = self.client_event else { unreachable!("it is an enum") };
        // A game has only one `ClientEvent`, so its name needs no arguments.
        types[fixed_types].arguments.clear();
        GameSchema { names: names::unique(&types), types, fixed_types, ..self }
    }

    /// The game's types that a client meets, each with the name of its role.
    pub fn roles(&self) -> [(&'static str, &Shape); 7] {
        [
            ("input", &self.input),
            ("predicted", &self.predicted),
            ("public", &self.public),
            ("private", &self.private),
            ("command", &self.command),
            ("reply", &self.reply),
            ("event", &self.event),
        ]
    }

    /// A shape as an identifier in upper camel case, such as `ListU8`, for naming what is generated for it.
    pub fn name_of(&self, shape: &Shape) -> String {
        names::of_shape(shape, &mut |index| self.names[index].clone())
    }

    /// A hash of all that generated code depends on. Doc comments do not count.
    pub fn stamp(&self) -> u64 {
        // A declared type is marked, since a game may have one named `U8`.
        let describe = |shape: &Shape| names::of_shape(shape, &mut |index| format!("<{index}>"));
        let mut words = vec![format!("{ABI_VERSION} {} {}", self.game, self.client_version)];
        for (declaration, name) in self.types.iter().zip(&self.names) {
            words.push(format!("{name} {:?}", declaration.sort));
            for variant in &declaration.variants {
                words.push(format!("| {}", variant.name));
                let fields = variant.fields.iter();
                words.extend(
                    fields.map(|field| format!("{}: {}", field.name, describe(&field.shape))),
                );
            }
        }
        words.extend(self.roles().map(|(_, shape)| describe(shape)));
        for LookupSchema { name, argument, result } in &self.lookups {
            words.push(format!("{name}({}) {}", describe(argument), describe(result)));
        }
        xxhash_rust::xxh3::xxh3_64(words.join("\n").as_bytes())
    }
}
