//! The two arithmetics that a transform can use, and the sizes that follow from each.

use crate::opencl::DeviceInfo;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    /// An FFT in FP64.
    Doubles,
    /// A number-theoretic transform over GF(M61^2) and GF(M31^2).
    Integers,
}

impl Arithmetic {
    pub const ALL: [Self; 2] = [Self::Integers, Self::Doubles];

    /// What a device uses until both have been timed on it. Doubles are 1.6 times as fast on an H200, but by estimate
    /// several times slower where FP64 is weak, so a GPU has to be known for fast FP64.
    pub fn default_for(info: &DeviceInfo) -> Self {
        if info.has_doubles && (!info.is_gpu || info.is_hopper()) { Self::Doubles } else { Self::Integers }
    }

    /// As the config spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Doubles => "doubles",
            Self::Integers => "integers",
        }
    }

    /// The largest radix of an outer stage or a pass. With doubles, radix 8 throughout makes an iteration 28% longer on
    /// an H100. With integers, only roots up to the eighth are rotations.
    pub fn max_radix(self) -> usize {
        match self {
            Self::Doubles => 16,
            Self::Integers => 8,
        }
    }

    pub fn word_bytes(self) -> usize {
        match self {
            Self::Doubles => 4,
            Self::Integers => 8,
        }
    }

    /// With all its planes.
    pub fn point_bytes(self) -> usize {
        match self {
            Self::Doubles => 16,
            Self::Integers => 24,
        }
    }
}
