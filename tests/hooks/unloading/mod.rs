//! Zones that load on demand and unload when idle.

mod approach;
mod away;
mod storm;
mod wilds;
