//! How hard a target is, as a multiple of the one that its algorithm calls difficulty 1.

use crate::util::text;
use serde::{Deserialize, Serialize};
use std::{fmt, ops::AddAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Difficulty(pub f64);

impl Difficulty {
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl AddAssign for Difficulty {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl fmt::Display for Difficulty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&match self.0 {
            ..0.001 => format!("{:.2e}", self.0),
            ..1.0 => format!("{:.4}", self.0),
            _ => text::metric(self.0, "").replace(' ', ""),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_short_at_any_size() {
        assert_eq!([1024.0, 1e-8].map(|value| Difficulty(value).to_string()), ["1.024k", "1.00e-8"]);
    }
}
