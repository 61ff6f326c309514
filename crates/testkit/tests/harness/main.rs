//! The hook harness: each part of it, and that it agrees with a cluster. Also what `load` is given, and its time.

mod agreement;
mod game;
mod loading;
mod named;
mod parts;
