//! Quantities that must not be mixed up.

use crate::util::text;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const HASHRATE_UNIT: &str = "H/s";
/// GIMPS credit per day. The unit already has a metric prefix, so none is added.
pub const CREDIT_UNIT: &str = "GHz-d/day";

/// What a rate counts. Two rates add up only if they have the same measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    /// The algorithm, such as "scrypt".
    pub name: &'static str,
    /// The rate's unit, such as "H/s".
    pub unit: &'static str,
}

/// Units of work per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Rate(pub f64);

impl Rate {
    pub fn show(self, unit: &str) -> String {
        match unit {
            CREDIT_UNIT => format!("{:.*} {unit}", usize::from(self.0 < 100.0), self.0),
            _ => text::metric(self.0, unit),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Celsius(pub f64);

impl fmt::Display for Celsius {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.0} °C", self.0)
    }
}
