//! All that is sent or saved.

mod entities;
mod goods;
mod mail;
mod map;
mod orders;
mod social;

pub use entities::*;
pub use goods::*;
pub use mail::*;
pub use map::*;
pub use orders::*;
pub use social::*;
