//! The hook harness: each part of it, and that it agrees with a cluster. Also what `load` is given, and its time.

mod accounts;
mod agreement;
mod content;
mod game;
mod growth;
mod loading;
mod named;
mod parts;
mod realm;
mod reports;
mod survey;
