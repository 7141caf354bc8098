//! The rig with a job that is not mining.

use super::{settings::RigSettings, *};
use crate::status::{DeviceState, HASHRATE_UNIT, Measure, TaskState, TaskStatus};
use anyhow::anyhow;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

/// Counts up to its goal. A worker has the count to itself, and saves it only when it returns.
struct Counting {
    status: Arc<TaskStatus>,
    goal: AtomicU64,
    saved: AtomicU64,
    has_work: AtomicBool,
}

impl Task for Counting {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        self.has_work.load(Relaxed)
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(self)
    }
}

impl Worker for Arc<Counting> {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        if self.status.name == "broken" {
            return Err(Fault::Device(anyhow!("it is broken")));
        }
        ctx.status().set_state(DeviceState::Working);
        let mut count = self.saved.load(Relaxed);
        while ctx.run_state() != RunState::Stop && count < self.goal.load(Relaxed) {
            ctx.count(Measure { name: "counting", unit: HASHRATE_UNIT }, 1);
            count += 1;
            thread::sleep(Duration::from_millis(1));
        }
        self.saved.store(count, Relaxed);
        Ok(if count < self.goal.load(Relaxed) { Ended::Stopped } else { Ended::Finished })
    }
}

impl Counting {
    fn steps(&self) -> u64 {
        self.status.meter.lock().read(Instant::now()).units
    }
}

fn start<const N: usize>(names: [&str; N]) -> (Rig, [Arc<Counting>; N]) {
    let tasks = names.map(|name| {
        let status = TaskStatus::new(name.into(), "count");
        Arc::new(Counting { status, goal: u64::MAX.into(), saved: 0.into(), has_work: true.into() })
    });
    let task_devices = tasks.iter().map(|task| TaskDevices { task: task.clone(), devices: vec![DeviceSelector::Cpu] });
    let mut rig = Rig::new();
    rig.configure(Some(Selection::of(Device::cpu(Threads::default()))), RigSettings::default(), task_devices.collect())
        .unwrap();
    (rig, tasks)
}

#[track_caller]
fn supervise_until(rig: &mut Rig, holds: impl Fn(&mut Rig) -> bool) {
    let began = Instant::now();
    while !holds(rig) {
        assert!(began.elapsed() < Duration::from_secs(60));
        rig.supervise();
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_task_saves_when_it_loses_its_device_and_at_a_stop() {
    let (mut rig, [first, second]) = start(["first", "second"]);
    supervise_until(&mut rig, |_| first.steps() > 0);
    let lost_work = Instant::now();
    rig.supervise();
    first.has_work.store(false, Relaxed);
    supervise_until(&mut rig, |_| second.steps() > 0);
    assert!(lost_work.elapsed() >= Duration::from_secs(2), "a short gap moves nothing");
    let saved = first.saved.load(Relaxed);
    assert_eq!(saved, first.steps());

    first.has_work.store(true, Relaxed);
    supervise_until(&mut rig, |_| first.steps() > saved);
    rig.stop();
    supervise_until(&mut rig, |rig| rig.has_stopped());
    assert_eq!([&first, &second].map(|task| task.saved.load(Relaxed)), [first.steps(), second.steps()]);
}

#[test]
fn a_task_that_finishes_leaves_its_device_to_the_next() {
    let (mut rig, [first, second]) = start(["first", "second"]);
    first.goal.store(20, Relaxed);
    supervise_until(&mut rig, |_| *second.status.state.lock() == TaskState::Working);
    assert!(*first.status.state.lock() == TaskState::Finished && !rig.is_finished());
    second.goal.store(1, Relaxed);
    supervise_until(&mut rig, |rig| rig.is_finished());
}

#[test]
fn a_device_that_is_at_fault_works_for_no_other_task() {
    let (mut rig, [_, other]) = start(["broken", "other"]);
    supervise_until(&mut rig, |rig| !rig.supervise());
    assert_eq!((rig.status.devices.lock()[0].state(), other.steps()), (DeviceState::Quarantined, 0));
}

#[test]
fn one_off_work_idles_while_its_card_is_hot() {
    let has_cooled = run_once(&Device::cpu(Threads::default()), &RigSettings::default(), |ctx| {
        let is_too_hot = &ctx.shared.is_too_hot;
        is_too_hot.store(true, Relaxed);
        assert_eq!(ctx.run_state(), RunState::Idle);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(50));
                is_too_hot.store(false, Relaxed);
            });
            ctx.wait_while_idle();
            Ok(!is_too_hot.load(Relaxed))
        })
    });
    assert!(has_cooled.unwrap());
}
