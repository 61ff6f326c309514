//! What [`Game::migrate`] sees of a save that an older release of the game wrote.

use std::any::type_name;

#[cfg(doc)]
use crate::Game;
use crate::internal::{Raw, read_whole};
use crate::{LoadError, State, codec};

/// One of the game's types in a save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// [`Game::Predicted`].
    Predicted,
    /// [`Game::Public`].
    Public,
    /// [`Game::Private`].
    Private,
    /// [`Game::Hidden`].
    Hidden,
    /// [`Game::Mail`]: a letter, a call, or each of an entity's timers.
    Mail,
}

/// An entity or a piece of mail as an older [`Game::SAVE_VERSION`] saved it.
///
/// Read its parts into types of their old shape.
#[derive(Debug)]
pub struct OldSave<'a> {
    pub(crate) version: u32,
    pub(crate) parts: Vec<(Part, &'a mut Raw)>,
}

impl OldSave<'_> {
    /// The version that saved it.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Reads a part, or gives `None` if it has no such part, as a letter has none but its mail.
    /// `Old` needs only the fields that you want.
    pub fn read<Old: State>(&self, part: Part) -> Result<Option<Old>, LoadError> {
        let found = self.parts.iter().find(|(other, _)| *other == part);
        Ok(found.map(|(_, raw)| codec::from_save(&raw.0)).transpose()?)
    }

    /// Replaces a part, wherever it has one. `New` may be today's type, or that of a version between.
    ///
    /// It fails if the part has a field that `Old` neither has nor lists as removed, since `convert`
    /// would never see that field and it would be lost.
    pub fn convert<Old: State, New: State>(
        &mut self,
        part: Part,
        mut convert: impl FnMut(Old) -> New,
    ) -> Result<(), LoadError> {
        for (_, raw) in self.parts.iter_mut().filter(|(other, _)| *other == part) {
            let old = read_whole(&raw.0)
                .map_err(|why| format!("{part:?} does not fit {}: {why}", type_name::<Old>()))?;
            raw.0 = codec::to_save(&convert(old));
        }
        Ok(())
    }
}
