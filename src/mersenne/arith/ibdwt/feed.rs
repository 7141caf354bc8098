//! Sends a transform's many short kernels to the device in batches. Each batch is one launch of the pipeline.

use super::subtrahend::Subtrahend;
use crate::{
    compute::{IN_FLIGHT, Pipeline},
    opencl::{self, Call, Event, Queue},
    rig::{DeviceContext, RunState},
};
use anyhow::{Context, Result, ensure};
use std::time::{Duration, Instant};

/// NVIDIA's driver keeps a core busy when about 1,000 kernels wait, and two batches are in flight at once.
const MAX_BATCH: u32 = 256;
/// After a request to stop, the caller has this long to reach a check.
const STOP_TIMEOUT: Duration = Duration::from_millis(2500);

/// The rig has taken the device away. The work since the last check is dropped.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

pub struct Launch<'a> {
    pub call: &'a Call,
    /// Only for `carry_fused`, if it is to subtract something else than at its last launch.
    pub subtrahend: Option<Subtrahend>,
}

impl Launch<'_> {
    fn bound(&self) -> opencl::Result<&Call> {
        self.subtrahend.map_or(Ok(()), |subtrahend| self.call.rebind_last(&subtrahend.args())).map(|()| self.call)
    }
}

pub struct Batch {
    kernels: u32,
    end: Option<Event>,
}

pub struct Feed {
    queue: Queue,
    pub pipeline: Pipeline<Batch>,
    stop_seen: Option<Instant>,
}

impl Feed {
    pub fn new(queue: Queue) -> Self {
        let mut pipeline = Pipeline::new(IN_FLIGHT, 1..=MAX_BATCH);
        // Some drivers compile a kernel at its first launch.
        pipeline.driver_may_compile = true;
        Self { queue, pipeline, stop_seen: None }
    }

    /// # Safety
    ///
    /// As for [`Queue::enqueue_call`].
    pub unsafe fn send<'a>(
        &mut self,
        ctx: &DeviceContext,
        mut launches: impl Iterator<Item = Launch<'a>>,
    ) -> Result<()> {
        loop {
            let batch = Vec::from_iter(launches.by_ref().take(self.pipeline.next_size(ctx) as usize));
            let Some((last, others)) = batch.split_last() else { return Ok(()) };
            while !self.pipeline.has_room(ctx) {
                self.finish_oldest(ctx)?;
            }
            self.check_pause_and_stop(ctx)?;
            // SAFETY: the caller's promise is the same.
            self.pipeline.start(ctx, Batch { kernels: batch.len() as u32, end: None }, |batch| unsafe {
                others.iter().try_for_each(|launch| self.queue.enqueue_call(launch.bound()?))?;
                batch.end = Some(self.queue.launch_call(last.bound()?)?);
                Ok(())
            })?;
        }
    }

    /// Waits for every batch, and then runs a transfer.
    pub fn when_idle<T>(
        &mut self,
        ctx: &DeviceContext,
        transfer: impl FnOnce(&Queue) -> opencl::Result<T>,
    ) -> Result<T> {
        while self.finish_oldest(ctx)? {}
        Ok(self.pipeline.timed(ctx, || transfer(&self.queue))?)
    }

    /// Returns whether a batch was in flight.
    fn finish_oldest(&mut self, ctx: &DeviceContext) -> Result<bool> {
        let wait = |batch: &Batch| Ok((batch.end.as_ref().context("a batch was not sent")?.wait()?, batch.kernels));
        Ok(self.pipeline.finish(ctx, wait)?.is_some())
    }

    /// The next Gerbicz check may be minutes away, so pauses and stops take effect between batches.
    fn check_pause_and_stop(&mut self, ctx: &DeviceContext) -> Result<()> {
        if ctx.run_state() == RunState::Idle {
            while self.finish_oldest(ctx)? {}
            ctx.wait_while_idle();
        }
        self.stop_seen = (ctx.run_state() == RunState::Stop).then(|| self.stop_seen.unwrap_or_else(Instant::now));
        ensure!(self.stop_seen.is_none_or(|seen| seen.elapsed() < STOP_TIMEOUT), Stopped);
        Ok(())
    }
}
