//! Fixed-point geometry. It uses integers alone, so it gives the same bits on every platform, and
//! it saturates rather than overflows.

use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use crate::State;

/// A position or an offset in millimetres, or a velocity in millimetres a tick.
///
/// `x` and `y` span the ground, which zones divide. `z` is up.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "fixed point")]
pub struct Vec3 {
    /// East.
    pub x: i32,
    /// North.
    pub y: i32,
    /// Up.
    pub z: i32,
}

impl Vec3 {
    /// The origin, or no movement.
    pub const ZERO: Vec3 = Vec3::new(0, 0, 0);

    /// From its three parts.
    pub const fn new(x: i32, y: i32, z: i32) -> Vec3 {
        Vec3 { x, y, z }
    }

    /// The dot product.
    #[inline]
    pub fn dot(self, other: Vec3) -> i64 {
        let product = |a: i32, b: i32| i64::from(a) * i64::from(b);
        product(self.x, other.x)
            .saturating_add(product(self.y, other.y))
            .saturating_add(product(self.z, other.z))
    }

    /// Its length, rounded down.
    pub fn length(self) -> i32 {
        saturate(self.dot(self).isqrt())
    }

    /// The same over the ground, with no height.
    #[inline]
    pub fn flat(self) -> Vec3 {
        Vec3 { z: 0, ..self }
    }

    /// Whether `other` is at most `radius_mm` away over the ground, whatever its height.
    #[inline]
    pub fn within(self, radius_mm: i32, other: Vec3) -> bool {
        let offset = (self - other).flat();
        radius_mm >= 0 && offset.dot(offset) <= i64::from(radius_mm).pow(2)
    }

    /// Times `numerator / denominator`, rounded towards zero. Zero if `denominator` is.
    pub fn scaled(self, numerator: i32, denominator: i32) -> Vec3 {
        let scale = |part: i32| {
            let product = i64::from(part) * i64::from(numerator);
            saturate(product.checked_div(denominator.into()).unwrap_or(0))
        };
        Vec3::new(scale(self.x), scale(self.y), scale(self.z))
    }

    /// The same direction with another length, each part rounded towards zero. Zero stays zero.
    pub fn with_length(self, length: i32) -> Vec3 {
        // In whole millimetres, the length of a pair of arrow keys would be 1 and not 1.41.
        let square = |part: i32| i128::from(part).pow(2) << (2 * FRACTION_BITS);
        let fine_length = (square(self.x) + square(self.y) + square(self.z)).isqrt().max(1);
        let scale = |part: i32| {
            let product = (i128::from(part) * i128::from(length)) << FRACTION_BITS;
            saturate((product / fine_length) as i64)
        };
        Vec3::new(scale(self.x), scale(self.y), scale(self.z))
    }

    #[inline]
    fn zip(self, other: Vec3, combine: impl Fn(i32, i32) -> i32) -> Vec3 {
        Vec3::new(combine(self.x, other.x), combine(self.y, other.y), combine(self.z, other.z))
    }
}

fn saturate(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

impl Add for Vec3 {
    type Output = Vec3;

    #[inline]
    fn add(self, other: Vec3) -> Vec3 {
        self.zip(other, i32::saturating_add)
    }
}

impl Sub for Vec3 {
    type Output = Vec3;

    #[inline]
    fn sub(self, other: Vec3) -> Vec3 {
        self.zip(other, i32::saturating_sub)
    }
}

impl Mul<i32> for Vec3 {
    type Output = Vec3;

    #[inline]
    fn mul(self, factor: i32) -> Vec3 {
        self.zip(Vec3::new(factor, factor, factor), i32::saturating_mul)
    }
}

impl Neg for Vec3 {
    type Output = Vec3;

    fn neg(self) -> Vec3 {
        Vec3::ZERO - self
    }
}

impl AddAssign for Vec3 {
    fn add_assign(&mut self, other: Vec3) {
        *self = *self + other;
    }
}

impl SubAssign for Vec3 {
    fn sub_assign(&mut self, other: Vec3) {
        *self = *self - other;
    }
}

/// A direction on the ground, in 65,536ths of a turn from east towards north.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Angle(pub u16);

const QUARTER_TURN: u16 = 1 << 14;
const FRACTION_BITS: u32 = 30;

impl Angle {
    /// The direction of an offset over the ground. East, for no offset.
    pub fn of(offset: Vec3) -> Angle {
        let (x, y) = (i64::from(offset.x).abs(), i64::from(offset.y).abs());
        let (mut low, mut high) = (0, QUARTER_TURN);
        while low < high {
            let middle = (low + high) / 2;
            if sine(middle) * x < sine(middle + QUARTER_TURN) * y {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let upper = if offset.x < 0 { 2 * QUARTER_TURN - low } else { low };
        Angle(if offset.y < 0 { upper.wrapping_neg() } else { upper })
    }

    /// The offset of this length in this direction, to the nearest millimetre.
    pub fn offset(self, length_mm: i32) -> Vec3 {
        let part = |angle| {
            let half = 1 << (FRACTION_BITS - 1);
            saturate((sine(angle) * i64::from(length_mm) + half) >> FRACTION_BITS)
        };
        Vec3::new(part(self.0.wrapping_add(QUARTER_TURN)), part(self.0), 0)
    }

    /// Turns an offset by this angle about the vertical, to the nearest millimetre.
    pub(crate) fn rotate(self, offset: Vec3) -> Vec3 {
        let (sin, cos) = (sine(self.0), sine(self.0.wrapping_add(QUARTER_TURN)));
        let (x, y) = (i64::from(offset.x), i64::from(offset.y));
        let round = |fine: i64| saturate((fine + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS);
        Vec3::new(round(x * cos - y * sin), round(x * sin + y * cos), offset.z)
    }
}

/// The Taylor series to the 13th power, in units of 2^-30.
fn sine(angle: u16) -> i64 {
    const ONE: i64 = 1 << FRACTION_BITS;
    const HALF_PI: i64 = 1_686_629_713;
    let in_half = angle % (2 * QUARTER_TURN);
    let folded = in_half.min(2 * QUARTER_TURN - in_half);
    let x = i64::from(folded) * HALF_PI / i64::from(QUARTER_TURN);
    let square = (x * x) >> FRACTION_BITS;
    let series = [156, 110, 72, 42, 20, 6]
        .into_iter()
        .fold(ONE, |rest, divisor| ONE - ((square * rest) >> FRACTION_BITS) / divisor);
    let value = (x * series) >> FRACTION_BITS;
    if angle == in_half { value } else { -value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn angles_agree_with_floating_point_and_with_their_inverse() {
        for step in (0..=u16::MAX).step_by(7).chain([16_384, 32_768, 49_152]) {
            let offset = Angle(step).offset(1_000_000);
            let radians = f64::from(step) / 65_536.0 * std::f64::consts::TAU;
            assert!((f64::from(offset.x) - radians.cos() * 1e6).abs() < 0.6, "{step}");
            assert!((f64::from(offset.y) - radians.sin() * 1e6).abs() < 0.6, "{step}");
            assert!((Angle::of(offset).0.wrapping_sub(step) as i16).abs() <= 1, "{step}");
        }
    }

    #[test]
    fn a_short_diagonal_takes_a_new_length_as_a_long_one_does() {
        for part in [1, 1000, i32::MAX] {
            assert_eq!(Vec3::new(part, -part, 0).with_length(1000), Vec3::new(707, -707, 0));
            assert_eq!(Vec3::new(0, 0, part).with_length(1000), Vec3::new(0, 0, 1000));
        }
    }

    #[test]
    fn extremes_saturate() {
        let far = Vec3::new(i32::MIN, i32::MIN, i32::MIN);
        assert_eq!(far.length(), i32::MAX);
        assert_eq!(far + far, far);
        assert_eq!(far.with_length(-1000), Vec3::new(577, 577, 577));
        assert_eq!(Vec3::ZERO.with_length(5), Vec3::ZERO);
        assert!(!far.within(i32::MAX, -far));
    }
}
