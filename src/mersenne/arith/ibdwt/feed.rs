//! Sends a transform's many short kernels to the device in batches. Each batch is one launch of the pipeline.

use super::subtrahend::Subtrahend;
use crate::{
    compute::{IN_FLIGHT, Pipeline},
    opencl::{self, Call, Event, Queue},
    rig::{DeviceContext, RunState},
};
use anyhow::{Context, Result, ensure};
use std::{
    iter::{self, Peekable},
    ptr,
    time::{Duration, Instant},
};

/// NVIDIA's driver keeps a core busy when about 1,000 kernels wait, and two batches are in flight at once.
const MAX_KERNELS: u32 = 256;
/// Launches that repeat a call share one kernel, so a batch may have more launches than kernels.
const MAX_LAUNCHES: u32 = 16 * MAX_KERNELS;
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
    /// Whether the kernel, given n times its work-items, does what n launches of it do.
    pub can_repeat: bool,
}

impl Launch<'_> {
    fn bound(&self) -> opencl::Result<&Call> {
        self.subtrahend.map_or(Ok(()), |subtrahend| self.call.rebind_last(&subtrahend.args())).map(|()| self.call)
    }
}

#[derive(Default)]
pub struct Batch {
    launches: u32,
    kernels: u32,
    end: Option<Event>,
}

impl Batch {
    fn has_room(&self, size: u32) -> bool {
        self.launches < size && self.kernels < MAX_KERNELS
    }

    /// # Safety
    ///
    /// As for [`Queue::enqueue_call`].
    unsafe fn fill<'a>(
        &mut self,
        queue: &Queue,
        size: u32,
        launches: &mut Peekable<impl Iterator<Item = Launch<'a>>>,
    ) -> Result<()> {
        while let Some(launch) = launches.next() {
            let is_repeat = |next: &Launch| launch.can_repeat && ptr::eq(next.call, launch.call);
            let repeats = iter::from_fn(|| launches.next_if(is_repeat)).take((size - self.launches - 1) as usize);
            let times = 1 + repeats.count();
            self.launches += times as u32;
            self.kernels += 1;
            // SAFETY: the caller's promise is the same.
            unsafe {
                if !self.has_room(size) || launches.peek().is_none() {
                    self.end = Some(queue.launch_call(launch.bound()?, times)?);
                    break;
                }
                queue.enqueue_call(launch.bound()?, times)?;
            }
        }
        Ok(())
    }
}

pub struct Feed {
    queue: Queue,
    pub pipeline: Pipeline<Batch>,
    stop_seen: Option<Instant>,
}

impl Feed {
    pub fn new(queue: Queue) -> Self {
        let mut pipeline = Pipeline::new(IN_FLIGHT, 1..=MAX_LAUNCHES);
        // Some drivers compile a kernel at its first launch.
        pipeline.driver_may_compile = true;
        Self { queue, pipeline, stop_seen: None }
    }

    /// A few launches join the last batch. In a batch of their own, they would end before the next is sent.
    ///
    /// # Safety
    ///
    /// As for [`Queue::enqueue_call`].
    pub unsafe fn send<'a>(&mut self, ctx: &DeviceContext, launches: impl Iterator<Item = Launch<'a>>) -> Result<()> {
        let mut launches = launches.peekable();
        while launches.peek().is_some() {
            let size = self.pipeline.next_size(ctx);
            if !self.pipeline.newest().is_some_and(|batch| batch.has_room(size)) {
                while !self.pipeline.has_room(ctx) {
                    self.finish_oldest(ctx)?;
                }
                self.check_pause_and_stop(ctx)?;
                self.pipeline.start(ctx, Batch::default(), |_| Ok(()))?;
            }
            // SAFETY: the caller's promise is the same.
            self.pipeline.extend(ctx, |batch| unsafe { batch.fill(&self.queue, size, &mut launches) })?;
        }
        Ok(())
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
        let wait = |batch: &Batch| Ok((batch.end.as_ref().context("a batch was not sent")?.wait()?, batch.launches));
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
