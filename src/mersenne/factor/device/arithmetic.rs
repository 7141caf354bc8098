//! The kernels' four kinds of modular arithmetic, and the exponentiation that each uses.

use crate::{
    mersenne::primes,
    opencl::{Source, cl_file},
};
use std::{fmt, ops::RangeInclusive};

/// Kernels compare only these bits of a residue. The CPU sorts out the rare candidate that matches by chance.
pub const RESIDUE_MASK: u32 = (1 << 30) - 1;
const LIMB_BITS: i64 = 30;
/// The largest quotient of `doubles.cl`, in bits.
const QUOTIENT_BITS: i64 = 48;
/// `floats.cl` reaches these powers of two by at most four divisions by 2^32, which cost less than one more squaring.
const FLOATS_STARTS: RangeInclusive<i64> = -128..=-33;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    ThreeLimbs,
    FourLimbs,
    /// Integers, with estimates in FP32.
    Floats,
    Doubles,
}

/// The fields of `Launch` in `launch.cl` that describe the exponentiation.
pub struct Steps {
    pub start_power: u32,
    pub doublings: u32,
}

impl Arithmetic {
    #[cfg(test)]
    pub const ALL: [Self; 4] = [Self::ThreeLimbs, Self::FourLimbs, Self::Floats, Self::Doubles];

    /// This arithmetic from 64 to 80 bits, and limbs at other levels. A level's last candidates may lie just past it.
    /// Each kernel's file says why its range is safe.
    pub fn or_limbs_at(self, bitlo: u32) -> Self {
        match bitlo {
            64..80 => self,
            ..86 => Self::ThreeLimbs,
            _ => Self::FourLimbs,
        }
    }

    fn limbs(self) -> Option<usize> {
        match self {
            Self::ThreeLimbs => Some(3),
            Self::FourLimbs => Some(4),
            Self::Floats | Self::Doubles => None,
        }
    }

    /// Adds `powmod.cl` and all that it needs.
    pub fn add_to(self, source: Source) -> Source {
        let own = match self {
            Self::ThreeLimbs | Self::FourLimbs => cl_file!("factor/limbs.cl"),
            Self::Floats => cl_file!("factor/floats.cl"),
            Self::Doubles => cl_file!("factor/doubles.cl"),
        };
        let source = self.limbs().into_iter().fold(source, |source, limbs| source.define("LIMBS", limbs));
        source.define("RESIDUE_MASK", RESIDUE_MASK as usize).with(&[
            cl_file!("factor/launch.cl"),
            cl_file!("common/products.cl"),
            cl_file!("factor/words.cl"),
            own,
            cl_file!("factor/powmod.cl"),
        ])
    }

    /// A step takes 2^e to 2^(2e - shift), or to twice that, so walking back from the goal finds the start. Doubles
    /// go to 2^p from the largest power that one quotient reduces. The others go to 2^-p, whose start needs no division.
    pub fn steps(self, exponent: u32, bitlo: u32) -> Steps {
        let (exponent, up_to_quotient) = (i64::from(exponent), 0..=i64::from(bitlo) + QUOTIENT_BITS);
        let (mut power, shift, starts) = match self.limbs() {
            Some(limbs) => (-exponent, limbs as i64 * LIMB_BITS, up_to_quotient),
            None if self == Self::Floats => (-exponent, 64, FLOATS_STARTS),
            None => (exponent, 32, up_to_quotient),
        };
        let mut doublings = 1;
        while !starts.contains(&power) {
            doublings = doublings << 1 | (power + shift) as u32 & 1;
            power = (power + shift) >> 1;
        }
        Steps { start_power: power.unsigned_abs() as u32, doublings }
    }

    /// The residue that the kernel must get for this candidate. It is 1 for a divisor.
    pub fn residue(self, exponent: u32, candidate: u128) -> u32 {
        let base = if self == Self::Doubles { 2 } else { candidate.div_ceil(2) };
        primes::power(base, exponent.into(), candidate) as u32 & RESIDUE_MASK
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.limbs() {
            Some(limbs) => write!(f, "in {}-bit integers", limbs as i64 * LIMB_BITS),
            None if *self == Self::Floats => f.write_str("in integers and floats"),
            None => f.write_str("in doubles"),
        }
    }
}
