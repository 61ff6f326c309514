//! The hook harness: each part of it, and that it agrees with a cluster.

mod agreement;
mod game;
mod named;
mod parts;
