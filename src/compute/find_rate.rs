//! Notices a device that finds less than chance gives.

use super::FailedCheck;
use std::mem;

pub struct FindRateCheck {
    deviations: f64,
    /// The count starts anew once this many finds were due, so that a long good record cannot hide a late fault.
    window: f64,
    expected: f64,
    found: f64,
}

impl FindRateCheck {
    /// The finds may fall this many standard `deviations` short.
    pub fn new(deviations: f64, window: f64) -> Self {
        Self { deviations, window, expected: 0.0, found: 0.0 }
    }

    /// Returns whether a whole window has just passed.
    pub fn add(&mut self, expected: f64, found: f64) -> Result<bool, FailedCheck> {
        let (expected, found) = (mem::take(&mut self.expected) + expected, mem::take(&mut self.found) + found);
        if found < expected - self.deviations * expected.sqrt() {
            let counts = format!("it reported {found} finds where about {expected:.0} were expected");
            return Err(FailedCheck(format!("it finds too little: {counts}")));
        } else if expected < self.window {
            (self.expected, self.found) = (expected, found);
        }
        Ok(expected >= self.window)
    }
}
