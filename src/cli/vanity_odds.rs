//! What `reaperd vanity` says about odds and times, and the searches that it refuses for them.

use super::{
    output::{say, say_json},
    pool_flags::WrongUsage,
};
use crate::{
    status::Rate,
    util::text,
    vanity::{MEASURE, Tally, Targets},
};
use anyhow::Result;
use indicatif::HumanFloatCount;
use serde_json::json;
use std::f64::consts::LN_2;
use tracing::warn;

const CENTURY: f64 = 100.0 * 31_557_600.0;
/// About a thousand of the fastest cards. A search that is too slow at this rate is refused without measuring.
const MAX_PLAUSIBLE_RATE: Rate = Rate(1e13);
/// With better odds, a lane often has several hits in one launch, of which only one becomes a result.
const MIN_COMPARABLE_DIFFICULTY: f64 = 1e6;

/// A difficulty is the number of keys that a result takes on average.
fn odds(difficulty: f64) -> String {
    match difficulty {
        ..1e13 => format!("1 in {:.2}", HumanFloatCount(difficulty)),
        _ => format!("1 in {difficulty:.4e}"),
    }
}

fn seconds_to_even_odds(difficulty: f64, rate: Rate) -> f64 {
    LN_2 * difficulty / rate.0
}

/// The odds of the prefixes at the start of the search.
pub struct Odds {
    prefixes: usize,
    difficulty: f64,
    hardest: (String, f64),
}

impl Odds {
    pub fn of(targets: &Targets) -> Self {
        Self {
            prefixes: targets.open(),
            difficulty: targets.difficulty(),
            hardest: targets.hardest().unwrap_or_default(),
        }
    }

    pub fn describe(&self) -> String {
        let (hardest, own_odds) = (&self.hardest.0, odds(self.hardest.1));
        match self.prefixes {
            1 => format!("{hardest} has odds of {own_odds}"),
            count => format!(
                "a match for any of the {count} prefixes has odds of {}, and the hardest, {hardest}, has {own_odds}",
                odds(self.difficulty)
            ),
        }
    }

    /// Whether the number of results can be compared with the odds, while `open` prefixes still lack a result.
    pub fn is_comparable(&self, open: usize) -> bool {
        open == self.prefixes && self.difficulty > MIN_COMPARABLE_DIFFICULTY
    }

    pub fn refuse_if_infeasible(&self) -> Result<(), WrongUsage> {
        let (ref hardest, difficulty) = self.hardest;
        if seconds_to_even_odds(difficulty, MAX_PLAUSIBLE_RATE) <= CENTURY {
            return Ok(());
        }
        Err(WrongUsage(format!(
            "{hardest} has odds of {}, and would take any machine over a century; shorten it",
            odds(difficulty)
        )))
    }

    /// Refuses to wait a century for the next result.
    pub fn refuse_if_too_slow(&self, tally: &Tally, rate: Rate) -> Result<(), WrongUsage> {
        let seconds = seconds_to_even_odds(tally.difficulty, rate);
        if seconds <= CENTURY || tally.open == 0 {
            return Ok(());
        }
        let (subject, remedy) = match tally.open {
            1 => (&*self.hardest.0, "it".into()),
            _ => ("the next result", format!("the prefixes that are left, such as {}", self.hardest.0)),
        };
        Err(WrongUsage(format!(
            "{subject} has odds of {}, so at {} even odds would take {}, which is over a century; shorten {remedy}",
            odds(tally.difficulty),
            rate.show(MEASURE.unit),
            text::seconds(seconds)
        )))
    }

    pub fn warn_if_hardest_is_infeasible(&self, rate: Rate) {
        let seconds = seconds_to_even_odds(self.hardest.1, rate);
        if seconds > CENTURY {
            let (hardest, time) = (&self.hardest.0, text::seconds(seconds));
            warn!(
                "an even chance of finding {hardest} takes {time}; the search ends when the next result would take over a century"
            );
        }
    }

    pub fn print_estimate(&self, rate: Rate, is_json: bool) -> Result<()> {
        let [next, hardest] =
            [self.difficulty, self.hardest.1].map(|difficulty| seconds_to_even_odds(difficulty, rate));
        if is_json {
            return say_json(&json!({
                "prefixes": self.prefixes,
                "difficulty": self.difficulty,
                "keys_per_second": rate,
                "seconds_to_even_odds": next,
                "hardest": {"prefix": self.hardest.0, "difficulty": self.hardest.1, "seconds_to_even_odds": hardest},
            }));
        }
        say!("rate  {}", rate.show(MEASURE.unit))?;
        let chances = [50.0, 90.0, 99.0]
            .map(|percent: f64| format!("{percent}% within {}", text::seconds(-next * (1.0 - percent / 100.0).log2())));
        say!("time  for the first result, {}", chances.join(", "))?;
        if self.prefixes > 1 {
            say!("      for the hardest by itself, 50% within {}", text::seconds(hardest))?;
        }
        Ok(())
    }
}

/// The chance of a result by now, and the progress message.
pub fn progress(tally: &Tally, rate: Rate) -> (f64, String) {
    let chance = -(-tally.expected_since_result).exp_m1();
    let even_odds = match (LN_2 - tally.expected_since_result) * tally.difficulty / rate.0 {
        ..0.0 => ", past even odds".into(),
        seconds if seconds.is_finite() => format!(", even odds in {}", text::seconds(seconds)),
        _ => String::new(),
    };
    let (rate, percent) = (rate.show(MEASURE.unit), (10_000.0 * chance).floor() / 100.0);
    (chance, format!("{rate}, {percent:.2}% chance so far{even_odds}, {} found", tally.results))
}
