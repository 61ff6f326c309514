//! What server and client agree on: one replicated component, in naia's compact integers.
//!
//! naia tracks changes by field, so nothing is gained by splitting the component.

use naia_shared::{
    Property, Protocol, Replicate, Serde, SignedVariableInteger, UnsignedVariableInteger,
};
use zoneweave_peers::TICK;
use zoneweave_peers::trace::Player;

/// 20 bits up to 524 m, and more beyond.
type Coordinate = UnsignedVariableInteger<19>;
/// 10 bits up to 255 mm a tick, and more beyond.
type Speed = SignedVariableInteger<8>;

#[derive(Replicate)]
pub struct Avatar {
    x: Property<Coordinate>,
    y: Property<Coordinate>,
    vx: Property<Speed>,
    vy: Property<Speed>,
    facing: Property<u8>,
    hp: Property<u8>,
    action: Property<u8>,
}

impl Avatar {
    pub fn new(&Player { x, y, vx, vy, facing, hp, action }: &Player) -> Self {
        let (x, y) = (Coordinate::new(x), Coordinate::new(y));
        Self::new_complete(x, y, Speed::new(vx), Speed::new(vy), facing, hp, action)
    }

    /// Marks only the fields that differ.
    pub fn set(&mut self, player: &Player) {
        set_if_changed(&mut self.x, Coordinate::new(player.x));
        set_if_changed(&mut self.y, Coordinate::new(player.y));
        set_if_changed(&mut self.vx, Speed::new(player.vx));
        set_if_changed(&mut self.vy, Speed::new(player.vy));
        set_if_changed(&mut self.facing, player.facing);
        set_if_changed(&mut self.hp, player.hp);
        set_if_changed(&mut self.action, player.action);
    }

    pub fn get(&self) -> Player {
        Player {
            x: self.x.get() as i32,
            y: self.y.get() as i32,
            vx: self.vx.get() as i16,
            vy: self.vy.get() as i16,
            facing: *self.facing,
            hp: *self.hp,
            action: *self.action,
        }
    }
}

fn set_if_changed<T: Serde>(property: &mut Property<T>, value: T) {
    if **property != value {
        **property = value;
    }
}

pub fn protocol() -> Protocol {
    Protocol::builder().tick_interval(TICK).add_component::<Avatar>().build()
}
