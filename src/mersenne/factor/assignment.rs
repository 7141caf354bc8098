//! An exponent and a range of bits, and the credit that GIMPS gives for them.

use crate::{
    mersenne::{
        primes::ensure_prime,
        queue::{Entry, number, typed_exponent},
    },
    status::{CREDIT_UNIT, Measure},
};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::fmt;

pub const MEASURE: Measure = Measure { name: "factor", unit: CREDIT_UNIT };
const MIN_EXPONENT: u32 = 100_000;
const MAX_BITS: u32 = 95;

/// The search for every divisor q of 2^exponent - 1 with 2^bitlo <= q < 2^bithi.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assignment {
    pub exponent: u32,
    pub bitlo: u32,
    pub bithi: u32,
}

impl Assignment {
    pub fn new(exponent: u64, bitlo: u64, bithi: u64) -> Result<Self> {
        let Some(exponent) = u32::try_from(exponent).ok().filter(|&exponent| exponent >= MIN_EXPONENT) else {
            bail!("the exponent {exponent} is out of range: it must be at least {MIN_EXPONENT} and below 2^32");
        };
        ensure_prime(exponent)?;
        ensure!(bitlo < bithi, "the range from {bitlo} to {bithi} bits is empty: the first number must be the lower");
        ensure!(
            bithi <= MAX_BITS.into(),
            "the range from {bitlo} to {bithi} bits is impossible: it must lie between 0 and {MAX_BITS}"
        );
        let min_candidate = 2 * u64::from(exponent) + 1;
        ensure!(
            bithi > min_candidate.ilog2().into(),
            "the range up to {bithi} bits is empty: no factor of M{exponent} is below {min_candidate}"
        );
        Ok(Self { exponent, bitlo: bitlo as u32, bithi: bithi as u32 })
    }

    /// From the three numbers as people type them.
    pub fn parse(exponent: &str, bitlo: &str, bithi: &str) -> Result<Self> {
        Self::new(typed_exponent(exponent)?, number("lower bit level", bitlo)?, number("upper bit level", bithi)?)
    }

    pub fn ghz_days(&self) -> f64 {
        (self.bitlo..self.bithi).map(|bitlo| credit(self.exponent, bitlo)).sum::<f64>() / 86_400.0
    }

    pub fn contains(&self, divisor: u128) -> bool {
        (1 << self.bitlo..1 << self.bithi).contains(&divisor)
    }
}

impl Entry for Assignment {
    const KINDS: &[&str] = &["Factor"];
    const JOB: &str = "trial factoring";

    fn from_fields(_: &str, fields: &[&str]) -> Result<Self> {
        match fields {
            [exponent, bitlo, bithi] => Self::parse(exponent, bitlo, bithi),
            _ => bail!("expected Factor=ID,EXPONENT,LOW,HIGH, where the ID is 32 hex digits, N/A or left out"),
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "M{} from 2^{} to 2^{}", self.exponent, self.bitlo, self.bithi)
    }
}

/// For the level from 2^bitlo to twice that, in GHz-seconds, so that a rate per second is in GHz-days per day.
pub fn credit(exponent: u32, bitlo: u32) -> f64 {
    let weight = match bitlo + 1 {
        ..=62 => 0.011160,
        63 | 64 => 0.017832,
        _ => 0.016968,
    };
    86_400.0 * weight * 2f64.powi(bitlo as i32 + 1 - 48) * 1680.0 / f64::from(exponent)
}
