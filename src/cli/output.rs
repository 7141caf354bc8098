//! Printing results, and reading the numbers that several subcommands take.

use anyhow::Result;
use serde::Serialize;
use std::time::Duration;

/// `println!` that returns an error where that would panic, as when the reader has gone.
macro_rules! say {
    ($($format:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($format)*) + "\n").as_bytes()).map_err(anyhow::Error::from)
    };
}
pub(super) use say;

pub fn say_json(value: &impl Serialize) -> Result<()> {
    say!("{}", serde_json::to_string(value)?)
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0).ok_or("expected a number above zero")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    Duration::try_from_secs_f64(positive(text)?).map_err(|_| "it is too large")
}
