//! A period's random program: the 33 steps that each lane runs in each round.

use super::primitives::Kiss99;
use std::array;

pub const REGISTERS: usize = 32;
const CACHE_LOADS: usize = 11;
const MATH_OPS: usize = 18;
const DAG_LOADS: usize = 4;

/// Makes a value, and merges it into the register `into`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub value: Value,
    pub into: usize,
    pub merge: Merge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// The word of the DAG cache that this register indexes.
    CacheLoad(usize),
    /// An operation on two registers.
    Math(Math, usize, usize),
    /// One of the lane's four words of the round's DAG entry.
    DagLoad(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Math {
    Add,
    Mul,
    MulHi,
    Min,
    RotateLeft,
    RotateRight,
    And,
    Or,
    Xor,
    Clz,
    Popcount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    MulAdd,
    XorMul,
    /// To the right, by 1 to 31 bits.
    RotateXor(u32),
}

/// The DAG loads come last.
pub fn program(period: u32) -> Vec<Step> {
    let mut random = Kiss99::new([period, 0, period, 0]);
    let [mut destinations, mut sources] = [array::from_fn::<_, REGISTERS, _>(|register| register); 2];
    for i in (1..REGISTERS).rev() {
        destinations.swap(i, random.draw() as usize % (i + 1));
        sources.swap(i, random.draw() as usize % (i + 1));
    }
    let (mut steps, mut destinations) = (Vec::new(), destinations.into_iter());
    let mut next_destination = || destinations.next().unwrap_or_default();
    for (i, source) in sources.into_iter().enumerate().take(MATH_OPS) {
        if i < CACHE_LOADS {
            let value = Value::CacheLoad(source);
            steps.push(Step { value, into: next_destination(), merge: Merge::of(random.draw()) });
        }
        let pair = random.draw() as usize % (REGISTERS * (REGISTERS - 1));
        let (a, other) = (pair % REGISTERS, pair / REGISTERS);
        let value = Value::Math(Math::of(random.draw()), a, other + usize::from(other >= a));
        steps.push(Step { value, into: next_destination(), merge: Merge::of(random.draw()) });
    }
    for word in 0..DAG_LOADS {
        // Register 0 picks the next entry, which therefore depends on this one.
        let into = if word == 0 { 0 } else { next_destination() };
        steps.push(Step { value: Value::DagLoad(word), into, merge: Merge::of(random.draw()) });
    }
    steps
}

impl Math {
    pub fn of(draw: u32) -> Self {
        use Math::*;
        [Add, Mul, MulHi, Min, RotateLeft, RotateRight, And, Or, Xor, Clz, Popcount][draw as usize % 11]
    }

    pub fn apply(self, x: u32, y: u32) -> u32 {
        match self {
            Self::Add => x.wrapping_add(y),
            Self::Mul => x.wrapping_mul(y),
            Self::MulHi => ((u64::from(x) * u64::from(y)) >> 32) as u32,
            Self::Min => x.min(y),
            Self::RotateLeft => x.rotate_left(y),
            Self::RotateRight => x.rotate_right(y),
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::Clz => x.leading_zeros() + y.leading_zeros(),
            Self::Popcount => x.count_ones() + y.count_ones(),
        }
    }
}

impl Merge {
    pub fn of(draw: u32) -> Self {
        let bits = (draw >> 16) % 31 + 1;
        [Self::MulAdd, Self::XorMul, Self::RotateXor(32 - bits), Self::RotateXor(bits)][draw as usize % 4]
    }

    pub fn apply(self, register: u32, value: u32) -> u32 {
        match self {
            Self::MulAdd => register.wrapping_mul(33).wrapping_add(value),
            Self::XorMul => (register ^ value).wrapping_mul(33),
            Self::RotateXor(bits) => register.rotate_right(bits) ^ value,
        }
    }
}
