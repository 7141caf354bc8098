//! Epochs and periods, for the algorithms whose data and program change as their chain grows.

use super::Algorithm;

/// This epoch's DAG has 17 GiB and its cache 272 MiB. Ravencoin gets there in the 2040s.
pub const LAST_EPOCH: u32 = 2048;
const ROW_BYTES: u64 = 256;
/// No chain has so short a DAG. Any device builds it in a moment.
const TRIAL_ROWS: u32 = 1021;

pub struct Schedule {
    pub blocks_per_period: u32,
    pub epoch_at: fn(height: u32) -> u32,
    pub rows_in: fn(epoch: u32) -> u32,
    /// Of the algorithm's main chain, in December 2026.
    pub todays_height: u32,
}

/// All that a device must have ready for a header. An algorithm without a [`Schedule`] has only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DatasetKey {
    pub algorithm: Algorithm,
    pub epoch: u32,
    pub period: u32,
    /// The length of the DAG.
    pub rows: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("height {height} is in epoch {epoch} of {algorithm}, and reaperd stops at epoch {LAST_EPOCH}")]
pub struct TooHigh {
    algorithm: Algorithm,
    height: u32,
    epoch: u32,
}

impl DatasetKey {
    pub fn at(algorithm: Algorithm, height: u32) -> Result<Self, TooHigh> {
        match algorithm.schedule.as_ref().map_or(0, |schedule| (schedule.epoch_at)(height)) {
            epoch @ ..=LAST_EPOCH => Ok(Self::in_epoch(algorithm, height, epoch)),
            epoch => Err(TooHigh { algorithm, height, epoch }),
        }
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
        match epoch != self.epoch && epoch <= LAST_EPOCH && (schedule.epoch_at)(self.first_height()) == self.epoch {
            true => Self::in_epoch(self.algorithm, height, epoch),
            false => Self { period: height / schedule.blocks_per_period, ..self },
        }
    }

    pub fn dag_bytes(self) -> u64 {
        u64::from(self.rows) * ROW_BYTES
    }

    pub fn has_dag_of(self, other: Self) -> bool {
        (self.epoch, self.rows) == (other.epoch, other.rows)
    }
}

impl From<Algorithm> for DatasetKey {
    fn from(algorithm: Algorithm) -> Self {
        Self::trial(algorithm)
    }
}
