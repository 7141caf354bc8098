//! What every launch must pass, besides that each find is derived again. These checks look for hits that were missed.

use super::walk::{FIND_CAPACITY, Hit, Launch, Report};
use crate::rig::FailedCheck;
use anyhow::{Result, ensure};

/// Chance falls short by this many standard deviations less than once in 10^11 tries.
const DEVIATIONS: f64 = 7.0;
/// A long good record must not hide a fault that starts late.
const FINDS_REMEMBERED: f64 = 10_000.0;

pub fn check_report(launch: &Launch, keys_per_lane: u32, witness: Hit, report: &Report) -> Result<()> {
    let Report { hits, find_count, lanes_done } = report;
    ensure!(
        *lanes_done == launch.lanes,
        FailedCheck(format!("it finished {lanes_done} of a launch's {} lanes", launch.lanes))
    );
    ensure!(
        hits.iter().all(|hit| hit.lane < launch.lanes && hit.place < keys_per_lane),
        FailedCheck("it reported a find outside its launch".into())
    );
    ensure!(
        *find_count as usize > FIND_CAPACITY || hits.contains(&witness),
        FailedCheck("it missed a key that it was set to find".into())
    );
    Ok(())
}

/// Compares the number of finds in the table with what chance gives.
#[derive(Default)]
pub struct Audit {
    expected: f64,
    seen: f64,
}

impl Audit {
    pub fn add(&mut self, expected: f64, seen: u32) -> Result<()> {
        let (expected, seen) = (self.expected + expected, self.seen + f64::from(seen));
        *self = if expected < FINDS_REMEMBERED { Self { expected, seen } } else { Self::default() };
        ensure!(
            seen >= expected - DEVIATIONS * expected.sqrt(),
            FailedCheck(format!("it found {seen} keys where chance gives {expected:.0}"))
        );
        Ok(())
    }
}
