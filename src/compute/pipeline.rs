//! Keeps a device's queue full, whatever the job.
//!
//! A job starts launches while [`Pipeline::has_room`], and then waits for the oldest. The pipeline sizes launches
//! by time, watches each driver call for a hang, and leaves the gaps that `max_load_percent` asks for. It reads
//! the device's settings at each call, so a reload takes effect at once.

use super::launch_sizer::LaunchSizer;
use crate::{
    rig::{DeviceContext, POLL_INTERVAL, RunState},
    status::Rate,
};
use anyhow::Result;
use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    thread,
    time::{Duration, Instant},
};

/// One launch runs, and the next is queued behind it, so the device never waits for the host.
pub const IN_FLIGHT: usize = 2;

/// `L` is what the job needs to know about a launch in order to finish it.
pub struct Pipeline<L> {
    depth: usize,
    sizer: LaunchSizer,
    /// The oldest comes first.
    in_flight: VecDeque<InFlight<L>>,
    /// When a throttled device may work again.
    idle_until: Instant,
    /// Drivers hold up launches while they compile, so a call may then take as long as a build.
    pub driver_may_compile: bool,
}

struct InFlight<L> {
    launch: L,
    slot: usize,
    queued: Instant,
}

impl<L> Pipeline<L> {
    /// At most `depth` launches are in flight. `sizes` is in the job's own unit of work.
    pub fn new(depth: usize, sizes: RangeInclusive<u32>) -> Self {
        let (sizer, in_flight) = (LaunchSizer::new(sizes), VecDeque::new());
        Self { depth, sizer, in_flight, idle_until: Instant::now(), driver_may_compile: false }
    }

    pub fn rate(&self) -> Rate {
        self.sizer.rate()
    }

    /// The size of a launch that takes `launch_ms`.
    pub fn next_size(&self, ctx: &DeviceContext) -> u32 {
        self.size_lasting(ctx, Duration::ZERO)
    }

    /// The size of a launch that takes `span`, or `launch_ms` if that is longer.
    pub fn size_lasting(&self, ctx: &DeviceContext, span: Duration) -> u32 {
        self.sizer.size_for(span.max(ctx.settings().launch))
    }

    /// For a job with one set of buffers per launch in flight: the set that the next launch can use.
    pub fn next_slot(&self) -> usize {
        self.in_flight.back().map_or(0, |last| (last.slot + 1) % self.depth)
    }

    /// Whether another launch may start. On a throttled device, it first sleeps through the gap after the last one.
    pub fn has_room(&self, ctx: &DeviceContext) -> bool {
        if !ctx.is_throttled() {
            return self.in_flight.len() < self.depth;
        }
        while let Some(left) = self.idle_until.checked_duration_since(Instant::now())
            && self.in_flight.is_empty()
            && ctx.run_state() == RunState::Run
        {
            thread::sleep(left.min(POLL_INTERVAL));
        }
        self.in_flight.is_empty()
    }

    /// The launch counts as in flight even if `enqueue` fails, so that [`Self::abandon`] returns its work.
    pub fn start(
        &mut self,
        ctx: &DeviceContext,
        mut launch: L,
        enqueue: impl FnOnce(&mut L) -> Result<()>,
    ) -> Result<()> {
        let (slot, queued) = (self.next_slot(), Instant::now());
        let enqueued = self.timed(ctx, || enqueue(&mut launch));
        self.in_flight.push_back(InFlight { launch, slot, queued });
        enqueued
    }

    pub fn oldest(&self) -> Option<&L> {
        self.in_flight.front().map(|oldest| &oldest.launch)
    }

    pub fn newest(&self) -> Option<&L> {
        self.in_flight.back().map(|newest| &newest.launch)
    }

    /// Adds work to the newest launch, if there is one.
    pub fn extend(&mut self, ctx: &DeviceContext, enqueue: impl FnOnce(&mut L) -> Result<()>) -> Result<()> {
        let Some(mut newest) = self.in_flight.pop_back() else { return Ok(()) };
        let enqueued = self.timed(ctx, || enqueue(&mut newest.launch));
        self.in_flight.push_back(newest);
        enqueued
    }

    /// Waits for the oldest launch, if there is one. `wait` returns its output and its size. A size of 0 keeps a
    /// launch that was cut short or is untypical out of the measured rate.
    pub fn finish<T>(
        &mut self,
        ctx: &DeviceContext,
        wait: impl FnOnce(&L) -> Result<(T, u32)>,
    ) -> Result<Option<(L, T)>> {
        let Some(&InFlight { ref launch, queued, .. }) = self.in_flight.front() else { return Ok(None) };
        let (output, size) = self.timed(ctx, || wait(launch))?;
        let (now, load) = (Instant::now(), ctx.settings().max_load_percent);
        if size > 0 {
            self.sizer.finished(size, queued, now);
        }
        self.idle_until = now + (now - queued) * (100 - load) / load;
        Ok(self.in_flight.pop_front().map(|finished| (finished.launch, output)))
    }

    /// Takes out the launches in flight after an error.
    pub fn abandon(&mut self) -> impl Iterator<Item = L> {
        self.in_flight.drain(..).map(|abandoned| abandoned.launch)
    }

    /// Runs another driver call under the same time limit as a launch.
    pub fn timed<T>(&self, ctx: &DeviceContext, call: impl FnOnce() -> T) -> T {
        ctx.timed(ctx.settings().call_timeout(self.driver_may_compile || ctx.is_compiling()), call)
    }
}
