//! Notices a device that finds less than chance gives.

pub struct FindRateCheck {
    deviations: f64,
    /// The count starts anew once this many finds were due, so that a long good record cannot hide a late fault.
    window: f64,
    expected: f64,
    found: f64,
}

pub enum FindRate {
    Undecided,
    /// A whole window has passed.
    Enough,
    Short {
        expected: f64,
        found: f64,
    },
}

impl FindRateCheck {
    /// The finds may fall this many standard `deviations` short.
    pub fn new(deviations: f64, window: f64) -> Self {
        Self { deviations, window, expected: 0.0, found: 0.0 }
    }

    pub fn add(&mut self, expected: f64, found: f64) -> FindRate {
        let (expected, found) = (self.expected + expected, self.found + found);
        let (verdict, kept) = if found < expected - self.deviations * expected.sqrt() {
            (FindRate::Short { expected, found }, (0.0, 0.0))
        } else if expected >= self.window {
            (FindRate::Enough, (0.0, 0.0))
        } else {
            (FindRate::Undecided, (expected, found))
        };
        (self.expected, self.found) = kept;
        verdict
    }
}
