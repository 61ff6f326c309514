//! Export, import and repair. Internal to Zoneweave, with no stable API.
//!
//! A file is read twice: [`check`] reads all of it with no store at hand, and only what that
//! returns can be imported. docs/backup.md describes the format and the promises.

mod ask;
mod check;
mod decode;
mod export;
mod folder;
mod format;
mod import;
mod player;
mod read;
mod repair;
mod search;
mod sort;
mod staged;
#[cfg(test)]
mod tests;
mod wants;

pub use check::{Build, Checked, check};
pub use export::{OpenCut, Tally, export_as_of, export_world};
pub use folder::{Folder, exports_in};
pub use format::FILE_FORMAT;
pub use import::import_world;
pub use player::{Existing, ImportedPlayer, export_player, import_player};
pub use read::read_for_audit;
pub use repair::{Dropped, Finding, FindingKind, RepairReport, repair};
pub use staged::StagedFile;
