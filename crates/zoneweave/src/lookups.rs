//! The functions of a game that a client in another language may call.

use crate::codec::{self, Decoded, Shape, Types};
use crate::{Game, State};

/// The list that [`Game::lookups`] fills.
pub struct Lookups<G> {
    pub(crate) all: Vec<Lookup<G>>,
}

impl<G: 'static> Lookups<G> {
    /// Adds a function of the loaded map. `name` is an identifier in snake case, and becomes a method of
    /// the generated client. For no argument use `()`, and for several a struct.
    pub fn add<A: State, R: State>(
        &mut self,
        name: &'static str,
        answer: impl Fn(&G, A) -> R + Send + Sync + 'static,
    ) {
        let run = move |game: &G, argument: &[u8], out: &mut Vec<u8>| {
            answer(game, codec::from_flat(argument)?).flatten(out);
            Ok(())
        };
        self.all.push(Lookup { name, argument: A::shape, result: R::shape, run: Box::new(run) });
    }
}

type Run<G> = dyn Fn(&G, &[u8], &mut Vec<u8>) -> Decoded<()> + Send + Sync;

/// One function, with its types erased.
#[expect(missing_docs)]
pub struct Lookup<G> {
    pub name: &'static str,
    pub argument: fn(&mut Types) -> Shape,
    pub result: fn(&mut Types) -> Shape,
    /// Reads the flat argument, and appends the flat result.
    pub run: Box<Run<G>>,
}

/// A game's lookups, in the order in which it adds them.
pub fn lookups<G: Game>() -> Vec<Lookup<G>> {
    let mut lookups = Lookups { all: Vec::new() };
    G::lookups(&mut lookups);
    lookups.all
}
