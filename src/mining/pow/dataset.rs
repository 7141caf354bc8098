//! Epochs and periods, for the algorithms whose data and program change as their chain grows.

use super::Algorithm;

/// No chain has so short a DAG. Any device builds it in a moment.
const TRIAL_ROWS: u32 = 1021;

pub struct Schedule {
    pub blocks_per_period: u32,
    pub epoch_at: fn(height: u32) -> u32,
    pub rows_in: fn(epoch: u32) -> u32,
    /// Of the algorithm's main chain, in December 2026.
    pub todays_height: u32,
    /// A job from a later epoch is taken to be absurd.
    pub last_epoch: u32,
    pub row_bytes: u64,
    /// Whether the rows change with each period, and only their number with each epoch. They are then called a table.
    pub has_table_per_period: bool,
}

/// All that a device must have ready for a header. An algorithm without a [`Schedule`] has only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DatasetKey {
    pub algorithm: Algorithm,
    pub epoch: u32,
    pub period: u32,
    /// The length of the DAG or the table.
    pub rows: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("height {height} is {reason}")]
pub struct TooHigh {
    height: u32,
    reason: String,
}

impl Schedule {
    /// Where an epoch starts, as the chain's users would say it. The epoch must not be 0.
    pub fn start_of(&self, epoch: u32) -> String {
        match self.has_table_per_period {
            true => format!("height {}", self.last_height_in(epoch - 1) + 1),
            false => format!("epoch {epoch}"),
        }
    }

    /// By bisection, for a chain whose epochs only rise.
    fn last_height_in(&self, epoch: u32) -> u64 {
        let with_bit =
            |found: u32, bit: u32| if (self.epoch_at)(found | 1 << bit) <= epoch { found | 1 << bit } else { found };
        (0..32).rev().fold(0, with_bit).into()
    }
}

impl DatasetKey {
    pub fn at(algorithm: Algorithm, height: u32) -> Result<Self, TooHigh> {
        let Some(schedule) = &algorithm.schedule else { return Ok(Self::trial(algorithm)) };
        let (epoch, last) = ((schedule.epoch_at)(height), schedule.last_epoch);
        let reason = match schedule.has_table_per_period {
            _ if epoch <= last => return Ok(Self::in_epoch(algorithm, height, epoch)),
            true => format!("too high for {algorithm}, and reaperd stops at height {}", schedule.last_height_in(last)),
            false => format!("in epoch {epoch} of {algorithm}, and reaperd stops at epoch {last}"),
        };
        Err(TooHigh { height, reason })
    }

    /// For a job that names its epoch, which need not be the one that the schedule gives.
    pub fn in_epoch(algorithm: Algorithm, height: u32, epoch: u32) -> Self {
        let Some(schedule) = &algorithm.schedule else { return Self::trial(algorithm) };
        Self { algorithm, epoch, period: height / schedule.blocks_per_period, rows: (schedule.rows_in)(epoch) }
    }

    /// The key with which a device is tested before any job has come.
    pub fn trial(algorithm: Algorithm) -> Self {
        Self { algorithm, epoch: 0, period: 0, rows: if algorithm.schedule.is_some() { TRIAL_ROWS } else { 0 } }
    }

    pub fn is_trial(self) -> bool {
        self == Self::trial(self.algorithm)
    }

    pub fn today(algorithm: Algorithm) -> Self {
        let height = algorithm.schedule.as_ref().map_or(0, |schedule| schedule.todays_height);
        Self::at(algorithm, height).unwrap_or(Self::trial(algorithm))
    }

    pub fn first_height(self) -> u32 {
        self.period * self.algorithm.schedule.as_ref().map_or(0, |schedule| schedule.blocks_per_period)
    }

    /// The key this many periods on. A chain that has left the schedule is expected to stay in its epoch.
    pub fn later(self, periods: u32) -> Self {
        let Some(schedule) = &self.algorithm.schedule else { return self };
        let height = self.first_height().saturating_add(periods.saturating_mul(schedule.blocks_per_period));
        let epoch = (schedule.epoch_at)(height);
        match epoch != self.epoch
            && epoch <= schedule.last_epoch
            && (schedule.epoch_at)(self.first_height()) == self.epoch
        {
            true => Self::in_epoch(self.algorithm, height, epoch),
            false => Self { period: height / schedule.blocks_per_period, ..self },
        }
    }

    pub fn dag_bytes(self) -> u64 {
        u64::from(self.rows) * self.algorithm.schedule.as_ref().map_or(0, |schedule| schedule.row_bytes)
    }

    pub fn is_table(self) -> bool {
        self.algorithm.schedule.as_ref().is_some_and(|schedule| schedule.has_table_per_period)
    }

    pub fn has_size_of(self, other: Self) -> bool {
        (self.epoch, self.rows) == (other.epoch, other.rows)
    }

    /// Whether the two have the same rows.
    pub fn has_dag_of(self, other: Self) -> bool {
        self.has_size_of(other) && (self.period == other.period || !self.is_table())
    }

    /// "DAG of epoch 7", or "table of height 7".
    pub fn name(self) -> String {
        match self.is_table() {
            true => format!("table of height {}", self.first_height()),
            false => format!("DAG of epoch {}", self.epoch),
        }
    }
}

impl From<Algorithm> for DatasetKey {
    fn from(algorithm: Algorithm) -> Self {
        Self::trial(algorithm)
    }
}
