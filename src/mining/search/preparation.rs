//! Readies a searcher for a dataset in short steps, so that hangs, pauses and heat are handled in between.

use super::{BuildStage, Searcher};
use crate::{mining::pow::DatasetKey, opencl, rig::DeviceContext, util::text};
use anyhow::{Result, ensure};
use std::{thread, time::Duration};

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const BRIDGING_LAUNCH: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// The device has done a part of the work, such as a slice of the DAG.
    Advancing,
    /// Another thread is building something, or a launch must end first.
    Waiting,
}

impl Readiness {
    /// Sleeps for a moment while waiting, so that callers can poll in a loop.
    pub(super) fn is_ready_or_sleep(self) -> bool {
        if self == Self::Waiting {
            thread::sleep(POLL_INTERVAL);
        }
        self == Self::Ready
    }
}

/// A DAG or a table does not fit. This is no fault of the device, which may have room for another chain's DAG.
#[derive(Debug, thiserror::Error)]
#[error(
    "the {} needs {}{}, and the device has {}{}",
    dataset.name(),
    text::bytes(*needed),
    if dataset.is_table() { "" } else { " with its cache" },
    text::bytes(*memory),
    refusal.as_ref().map_or(", of which its driver needs a part".into(), |cause| format!(", but too little is free ({cause})"))
)]
pub struct NoRoom {
    pub dataset: DatasetKey,
    pub needed: u64,
    pub memory: u64,
    /// Why an allocation failed. `None` if the DAG would not fit even on an empty device.
    pub refusal: Option<String>,
}

impl NoRoom {
    /// Whether freeing other buffers may cure this error.
    pub fn may_be_transient(error: &anyhow::Error) -> bool {
        opencl::is_out_of_memory(error) || error.downcast_ref().is_some_and(|no_room: &Self| no_room.refusal.is_some())
    }
}

#[derive(Default)]
pub struct Preparation {
    /// Counted in polls, so that a suspended process is not mistaken for a hung compiler.
    waited: Duration,
}

impl Preparation {
    /// Takes one step, and returns whether the searcher is ready.
    pub fn step(&mut self, ctx: &DeviceContext, searcher: &mut dyn Searcher, dataset: DatasetKey) -> Result<bool> {
        let time_limit = ctx.settings().build_timeout();
        let readiness = ctx.timed(time_limit, || searcher.prepare(dataset))?;
        self.waited = if readiness == Readiness::Waiting { self.waited + POLL_INTERVAL } else { Duration::ZERO };
        ensure!(
            self.waited < time_limit,
            "its build is hung: the driver has not answered for {} s",
            time_limit.as_secs()
        );
        Ok(readiness.is_ready_or_sleep())
    }

    /// Takes every step, and waits between them while the device is paused or hot.
    pub fn complete(ctx: &DeviceContext, searcher: &mut dyn Searcher, dataset: DatasetKey) -> Result<()> {
        let mut preparation = Self::default();
        while !preparation.step(ctx, searcher, dataset)? {
            ctx.wait_while_idle();
        }
        Ok(())
    }
}

/// The longer launch time that is needed while a kernel compiles, if any. NVIDIA's driver takes no command during the
/// last part of a build, which lasts 160 ms on a server's core, so the card must have that much work queued.
pub fn bridging_launch(ctx: &DeviceContext, searcher: &dyn Searcher) -> Option<Duration> {
    let is_nvidia = ctx.device().opencl().is_some_and(|info| info.takes_ptx);
    let is_compiling = searcher.background_build() == Some(BuildStage::Compiling) || ctx.is_compiling();
    (is_compiling && is_nvidia && !ctx.is_throttled()).then_some(BRIDGING_LAUNCH)
}
