//! The builds of the game that nodes and clients can run.

use std::ops::{Index, IndexMut};

use crate::BuildId;
use crate::game::AnyGame;

pub struct Builds {
    games: Vec<Box<dyn AnyGame>>,
    /// What the fault simulator starts nodes and clients of.
    deployed: BuildId,
}

impl Builds {
    pub fn new(first: Box<dyn AnyGame>) -> Builds {
        Builds { games: vec![first], deployed: BuildId(0) }
    }

    pub fn add(&mut self, game: Box<dyn AnyGame>) -> BuildId {
        self.games.push(game);
        BuildId(self.games.len() - 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (BuildId, &dyn AnyGame)> {
        self.games.iter().enumerate().map(|(index, game)| (BuildId(index), &**game))
    }

    pub fn deployed(&self) -> BuildId {
        self.deployed
    }

    pub fn deploy(&mut self, build: BuildId) {
        self.deployed = build;
    }
}

impl Index<BuildId> for Builds {
    type Output = dyn AnyGame;

    fn index(&self, build: BuildId) -> &Self::Output {
        &*self.games[build.0]
    }
}

impl IndexMut<BuildId> for Builds {
    fn index_mut(&mut self, build: BuildId) -> &mut Self::Output {
        &mut *self.games[build.0]
    }
}
