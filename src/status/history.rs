//! What the rig has done over hours: the cards' energy, and each task's rate in each minute. It is kept across a restart.

use super::{Measure, Rate};
use serde::{Deserialize, Serialize};
use std::{collections::VecDeque, time::Duration};

pub const STEP_SECONDS: u64 = 60;
/// Six hours.
const MAX_STEPS: usize = 360;
/// A shorter part of a step holds too few launches to give a rate.
const MIN_PARTIAL_STEP_SECONDS: f64 = 5.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// The time since the first start.
    pub age: Duration,
    pub joules: f64,
    /// How often the daemon has restarted itself.
    pub restarts: u32,
    series: Vec<Series>,
}

/// One task's work of one measure.
#[derive(Clone, Serialize, Deserialize)]
struct Series {
    task: String,
    algorithm: String,
    unit: String,
    /// The units of work in each step. The last is the step that is under way.
    work: VecDeque<u64>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct RateSeries {
    pub task: String,
    pub algorithm: String,
    pub unit: String,
    /// The average of each step, with the newest last.
    pub rates: Vec<Rate>,
}

impl History {
    fn step(&self) -> u64 {
        self.age.as_secs() / STEP_SECONDS
    }

    /// Lets time pass, in which the cards drew so many watts.
    pub fn advance(&mut self, span: Duration, watts: f64) {
        let before = self.step();
        self.age += span;
        self.joules += watts * span.as_secs_f64();
        for _ in (before..self.step()).take(MAX_STEPS) {
            self.series.retain_mut(|Series { work, .. }| {
                work.push_back(0);
                work.drain(..work.len().saturating_sub(MAX_STEPS));
                work.iter().any(|&units| units > 0)
            });
        }
    }

    pub fn add(&mut self, task: &str, Measure { name, unit }: Measure, units: u64) {
        match self.series.iter_mut().find(|series| series.task == task && series.algorithm == name) {
            Some(series) => series.work.back_mut().into_iter().for_each(|work| *work += units),
            None => self.series.push(Series {
                task: task.into(),
                algorithm: name.into(),
                unit: unit.into(),
                work: [units].into(),
            }),
        }
    }

    pub fn rates(&self) -> Vec<RateSeries> {
        let partial = self.age.as_secs_f64() % STEP_SECONDS as f64;
        let of_series = |Series { task, algorithm, unit, work }: Series| {
            let whole = work.iter().take(work.len().saturating_sub(1)).map(|&units| units as f64 / STEP_SECONDS as f64);
            let last = work.back().filter(|_| partial >= MIN_PARTIAL_STEP_SECONDS).map(|&units| units as f64 / partial);
            RateSeries { task, algorithm, unit, rates: whole.chain(last).map(Rate).collect() }
        };
        self.series.iter().cloned().map(of_series).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APPLES: Measure = Measure { name: "apples", unit: "A/s" };
    const PEARS: Measure = Measure { name: "pears", unit: "P/s" };

    fn work(history: &mut History, seconds: u32, measure: Measure, rate: u64) {
        for _ in 0..seconds {
            history.add("main", measure, rate);
            history.advance(Duration::from_secs(1), 100.0);
        }
    }

    #[test]
    fn idle_time_lowers_a_minute_and_measures_stay_apart() {
        let mut history = History::default();
        work(&mut history, 90, APPLES, 10);
        history.advance(Duration::from_secs(90), 0.0);
        work(&mut history, 20, PEARS, 7);
        let rates = Vec::from_iter(history.rates().into_iter().map(|series| series.rates));
        assert_eq!(rates, [[10.0, 5.0, 0.0, 0.0].map(Rate).to_vec(), vec![Rate(7.0)]]);
        assert_eq!(history.joules, 11_000.0);
    }

    #[test]
    fn it_forgets_what_is_over_six_hours_old() {
        let mut history = History::default();
        work(&mut history, 60, APPLES, 10);
        work(&mut history, 7 * 3600 + 30, PEARS, 7);
        let only = RateSeries {
            task: "main".into(),
            algorithm: "pears".into(),
            unit: "P/s".into(),
            rates: vec![Rate(7.0); 360],
        };
        assert_eq!(history.rates(), [only]);
    }
}
