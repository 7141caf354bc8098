//! Keeps a device supplied with short launches, in batches, without letting its driver spin.

use crate::{
    compute::LaunchSizer,
    opencl,
    opencl::{Call, Event, Queue},
    rig::{DeviceContext, POLL_INTERVAL, RunState},
};
use anyhow::{Result, ensure};
use std::{
    mem, thread,
    time::{Duration, Instant},
};

/// Two batches are under way at once. NVIDIA's driver keeps a core busy when about 1,000 launches wait.
const MAX_BATCH: u32 = 256;
/// After the order to stop, this is the time to reach a check.
const GRACE: Duration = Duration::from_millis(2500);

/// The rig has taken the device away. The work since the last check is dropped.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

struct Batch {
    end: Event,
    launches: u32,
    began: Instant,
}

pub struct Feed {
    queue: Queue,
    /// How long the driver may take before the device counts as hung.
    pub time_limit: Duration,
    sizer: LaunchSizer,
    /// The launches of the batch that is being filled, and when it began.
    filling: (u32, Instant),
    sent: Option<Batch>,
    stop_seen: Option<Instant>,
}

impl Feed {
    pub fn new(ctx: &DeviceContext, queue: Queue) -> Self {
        let (settings, filling) = (ctx.settings(), (0, Instant::now()));
        let sizer = LaunchSizer::new(1..=MAX_BATCH, settings.launch);
        Self { queue, time_limit: settings.build_timeout(), sizer, filling, sent: None, stop_seen: None }
    }

    /// # Safety
    ///
    /// As for [`Queue::enqueue_call`].
    pub unsafe fn push(&mut self, ctx: &DeviceContext, call: &Call, ends_batch: bool) -> Result<()> {
        self.filling.0 += 1;
        if self.filling.0 == 1 {
            self.filling.1 = Instant::now();
        }
        if !ends_batch && self.filling.0 < self.sizer.next_count() {
            // SAFETY: the caller's promise is the same.
            return Ok(ctx.timed(self.time_limit, || unsafe { self.queue.enqueue_call(call) })?);
        }
        // SAFETY: the caller's promise is the same.
        let end = ctx.timed(self.time_limit, || unsafe { self.queue.launch_call(call) })?;
        let (launches, began) = (mem::take(&mut self.filling.0), self.filling.1);
        self.wait(ctx)?;
        self.sent = Some(Batch { end, launches, began });
        if ctx.is_throttled() {
            self.wait(ctx)?;
            ctx.throttle(began.elapsed());
        }
        self.check_stop(ctx)
    }

    fn wait(&mut self, ctx: &DeviceContext) -> Result<()> {
        let Some(Batch { end, launches, began }) = self.sent.take() else { return Ok(()) };
        ctx.timed(self.time_limit, || end.wait())?;
        self.sizer.finished(launches, began, Instant::now());
        Ok(())
    }

    fn check_stop(&mut self, ctx: &DeviceContext) -> Result<()> {
        if ctx.run_state() == RunState::Idle {
            self.wait(ctx)?;
            let before = ctx.status().state();
            while ctx.run_state() == RunState::Idle {
                ctx.status().set_state(ctx.idle_state());
                thread::sleep(POLL_INTERVAL);
            }
            ctx.status().set_state(before);
        }
        self.stop_seen = (ctx.run_state() == RunState::Stop).then(|| self.stop_seen.unwrap_or_else(Instant::now));
        ensure!(self.stop_seen.is_none_or(|seen| seen.elapsed() < GRACE), Stopped);
        Ok(())
    }

    /// For a transfer, which follows the end of a batch.
    pub fn when_idle<T>(
        &mut self,
        ctx: &DeviceContext,
        transfer: impl FnOnce(&Queue) -> opencl::Result<T>,
    ) -> Result<T> {
        self.wait(ctx)?;
        Ok(ctx.timed(self.time_limit, || transfer(&self.queue))?)
    }
}
