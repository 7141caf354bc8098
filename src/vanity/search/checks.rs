//! What every launch must pass, besides that each find is derived again. These checks look for hits that were missed.

use super::backend::{FIND_CAPACITY, Hit, Launch, Report};
use crate::compute::{FailedCheck, FindRateCheck};
use anyhow::{Result, ensure};

/// Chance falls short by this many standard deviations less than once in 10^11 tries.
const DEVIATIONS: f64 = 7.0;
const FIND_RATE_WINDOW: f64 = 10_000.0;

pub fn check_report(launch: &Launch, keys_per_lane: u32, canary: Hit, report: &Report) -> Result<()> {
    let Report { hits, find_count, lanes_done } = report;
    ensure!(
        *lanes_done == launch.lanes,
        FailedCheck(format!("it finished {lanes_done} of a launch's {} lanes", launch.lanes))
    );
    ensure!(
        hits.iter().all(|hit| hit.lane < launch.lanes && hit.key_index < keys_per_lane),
        FailedCheck("it reported a find outside its launch".into())
    );
    ensure!(
        *find_count as usize > FIND_CAPACITY || hits.contains(&canary),
        FailedCheck("it missed a key that it was set to find".into())
    );
    Ok(())
}

pub fn new_find_rate() -> FindRateCheck {
    FindRateCheck::new(DEVIATIONS, FIND_RATE_WINDOW)
}
