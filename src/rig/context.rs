//! A worker's interface to the rig: its device, its settings, and whether it may run.

use super::{
    Device, ExpectedRate, Worker,
    device_shared::DeviceShared,
    in_use::{InUseLock, is_in_use},
    scheduler::ScheduledTask,
    settings::DeviceSettings,
};
use crate::{
    opencl::{self, DeviceInfo},
    platform::storage,
    status::{DeviceState, DeviceStatus, Measure, Rate},
};
use anyhow::Result;
use std::{
    cell::{Cell, RefCell},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// How long an idle thread sleeps between checks of its state.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunState {
    Run,
    /// The device is paused or hot. Start no launch, and keep asking.
    Idle,
    /// The daemon is stopping, or the device is moving to another task. Save any state, and return.
    Stop,
}

/// The workers of the device's other tasks.
pub type SuspendedWorkers = RefCell<Vec<(Arc<ScheduledTask>, Box<dyn Worker>)>>;

pub struct DeviceContext<'a> {
    pub(super) shared: &'a DeviceShared,
    pub(super) task: &'a Arc<ScheduledTask>,
    pub(super) suspended: &'a SuspendedWorkers,
    in_use: &'a InUseLock,
    idle_time: Cell<Duration>,
    /// Stands in for the device's status during a trial.
    trial_status: Option<Arc<DeviceStatus>>,
    pub(super) next_opencl_context: Cell<Option<opencl::Context>>,
}

impl<'a> DeviceContext<'a> {
    pub(super) fn new(
        shared: &'a DeviceShared,
        task: &'a Arc<ScheduledTask>,
        suspended: &'a SuspendedWorkers,
        in_use: &'a InUseLock,
    ) -> Self {
        let (idle_time, next_opencl_context) = Default::default();
        Self { shared, task, suspended, in_use, idle_time, trial_status: None, next_opencl_context }
    }

    /// Runs work that only measures the device. Its states, checks and units do not show in any status.
    pub fn trial<T>(&self, work: impl FnOnce(&DeviceContext) -> T) -> T {
        let own = Self::new(self.shared, self.task, self.suspended, self.in_use);
        let own = Self { trial_status: Some(self.device().new_status()), ..own };
        let result = work(&own);
        self.idle_time.update(|time| time + own.idle_time.get());
        result
    }

    pub fn device(&self) -> &Device {
        &self.shared.device
    }

    pub fn status(&self) -> &Arc<DeviceStatus> {
        self.trial_status.as_ref().unwrap_or(&self.shared.status)
    }

    /// Returns the same `Arc` until a reload changes the settings.
    pub fn settings(&self) -> Arc<DeviceSettings> {
        self.shared.settings.lock().clone()
    }

    /// Check this before each launch. It also frees the suspended workers of tasks that can no longer run.
    pub fn run_state(&self) -> RunState {
        self.in_use.set(!self.is_paused());
        let scheduler = self.shared.scheduler.lock();
        let is_current = scheduler.current().is_some_and(|current| Arc::ptr_eq(&current, self.task));
        let obsolete =
            Vec::from_iter(self.suspended.borrow_mut().extract_if(.., |(task, _)| !scheduler.is_runnable(task)));
        drop(scheduler);
        self.release(obsolete);
        match self.reason_to_idle() {
            _ if !is_current || self.shared.is_stopping.load(Relaxed) => RunState::Stop,
            Some(_) => RunState::Idle,
            None => RunState::Run,
        }
    }

    fn is_paused(&self) -> bool {
        self.shared.is_paused() || self.task.is_paused.load(Relaxed)
    }

    pub fn reason_to_idle(&self) -> Option<DeviceState> {
        let paused = self.is_paused().then_some(DeviceState::Paused);
        paused.or(self.shared.is_too_hot.load(Relaxed).then_some(DeviceState::Cooling))
    }

    /// What to show while the worker has nothing to do.
    pub fn idle_state(&self) -> DeviceState {
        let has_failed_a_task = self.shared.scheduler.lock().has_deferred_tasks();
        self.reason_to_idle().unwrap_or(if has_failed_a_task { DeviceState::Unsuited } else { DeviceState::Waiting })
    }

    /// Waits for as long as the device is paused or hot, and shows that in its state.
    pub fn wait_while_idle(&self) {
        let (began, before) = (Instant::now(), self.shared.status.state());
        if self.run_state() != RunState::Idle {
            return;
        }
        while self.run_state() == RunState::Idle {
            self.shared.status.set_state(self.idle_state());
            thread::sleep(POLL_INTERVAL);
        }
        self.shared.status.set_state(before);
        self.idle_time.update(|time| time + began.elapsed());
    }

    /// A clock for measuring speed, which stands still during [`Self::wait_while_idle`].
    pub fn now(&self) -> Instant {
        Instant::now() - self.idle_time.get()
    }

    /// Runs a call into the driver, which counts as hung once it has taken `time_limit`.
    pub fn timed<T>(&self, time_limit: Duration, call: impl FnOnce() -> T) -> T {
        self.shared.timed(time_limit, call)
    }

    /// Counts work towards the rates of the device and of the task.
    pub fn count(&self, measure: Measure, units: u64) {
        for meter in
            [&self.shared.status.meter, &self.task.status().meter].iter().filter(|_| self.trial_status.is_none())
        {
            meter.lock().add(measure, units, Instant::now());
        }
    }

    /// The log warns if the device works far below this rate, for as long as the result is kept.
    pub fn expect_rate(&self, rate: Rate) -> ExpectedRate {
        ExpectedRate::new(self.shared, rate)
    }

    /// Whether another reaperd is using the device too.
    pub fn is_shared(&self) -> bool {
        self.in_use.set(false);
        let is_shared = is_in_use(self.device());
        self.in_use.set(!self.is_paused());
        is_shared
    }

    /// Some drivers hold up launches while they compile. A thread that compiles for the device keeps this meanwhile.
    pub fn compiling(&self) -> Arc<()> {
        self.shared.compilers.clone()
    }

    pub fn is_compiling(&self) -> bool {
        Arc::strong_count(&self.shared.compilers) > 1
    }

    /// The OpenCL context for a set of kernels. It is a new one, so that one job's fault cannot spoil another's, unless
    /// [`Self::build_next_in`] has named one.
    pub fn opencl_context(&self, info: &DeviceInfo) -> opencl::Result<opencl::Context> {
        self.next_opencl_context.take().map_or_else(|| opencl::Context::new(info, storage::cache_folder()), Ok)
    }

    pub fn build_next_in(&self, context: opencl::Context) {
        self.next_opencl_context.set(Some(context));
    }

    /// Whether `max_load_percent` asks for gaps between launches.
    pub fn is_throttled(&self) -> bool {
        self.settings().max_load_percent < 100
    }

    /// Builds kernels and their buffers under the time limit for a build. If memory is short, the device's other
    /// tasks give up theirs.
    pub fn build<T>(&self, build: impl Fn() -> Result<T>) -> Result<T> {
        let attempt = || self.timed(self.settings().build_timeout(), &build);
        match attempt() {
            Err(cause) if opencl::is_out_of_memory(&cause) && self.make_room() => attempt(),
            built => built,
        }
    }

    /// Frees what the device's other tasks hold. Returns whether an allocation is now worth another try.
    pub fn make_room(&self) -> bool {
        let suspended = self.suspended.take();
        let had_others = !suspended.is_empty();
        self.release(suspended);
        had_others
    }

    /// Drops a value under a time limit, because freeing device memory calls the driver and may hang.
    pub fn release(&self, held: impl Sized) {
        self.timed(self.settings().build_timeout(), || drop(held));
    }
}
