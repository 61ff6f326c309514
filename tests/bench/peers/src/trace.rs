//! Reads the trace: every player's state on every tick. README.md gives the format.

use std::io::Read;

use crate::Result;

/// One player on one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Player {
    pub x: i32,
    pub y: i32,
    pub vx: i16,
    pub vy: i16,
    pub facing: u8,
    pub hp: u8,
    pub action: u8,
}

impl Player {
    /// The squared distance to `other`, in mm².
    pub fn distance_squared(&self, other: &Self) -> i64 {
        i64::from(self.x - other.x).pow(2) + i64::from(self.y - other.y).pow(2)
    }

    fn read(input: &mut impl Read) -> Result<Self> {
        let x = i32::from_le_bytes(take(input)?);
        let y = i32::from_le_bytes(take(input)?);
        let vx = i16::from_le_bytes(take(input)?);
        let vy = i16::from_le_bytes(take(input)?);
        let [facing, hp, action, _padding] = take(input)?;
        if x < 0 || y < 0 {
            return Err("the trace has a negative position".into());
        }
        Ok(Self { x, y, vx, vy, facing, hp, action })
    }
}

/// A whole run, held in memory so that reading it is not timed.
pub struct Trace {
    pub players: usize,
    /// How many of `ticks` come before the measured ones.
    pub warm_up: usize,
    pub ticks: Vec<Vec<Player>>,
}

impl Trace {
    /// Reads as much as the header declares, without waiting for the input to close.
    pub fn read(mut input: impl Read) -> Result<Self> {
        let mut count = || take(&mut input).map(|bytes| u32::from_le_bytes(bytes) as usize);
        let (players, warm_up, measured) = (count()?, count()?, count()?);
        if players == 0 || measured == 0 {
            return Err("the trace needs a player and a measured tick".into());
        }
        let ticks = (0..warm_up + measured)
            .map(|_| (0..players).map(|_| Player::read(&mut input)).collect())
            .collect::<Result<_>>()?;
        Ok(Self { players, warm_up, ticks })
    }
}

fn take<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map_err(|error| format!("cannot read the trace: {error}"))?;
    Ok(bytes)
}
