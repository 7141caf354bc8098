//! Runs one closure on one device, with the hang detection and heat limits that the daemon's tasks have.

use super::{Device, DeviceContext, Ended, Fault, Rig, Selection, Task, TaskDevices, Worker, settings::RigSettings};
use crate::status::{DeviceState, TaskStatus};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

type OneOffWork = Box<dyn FnOnce(&DeviceContext) + Send>;

struct OneOff {
    status: Arc<TaskStatus>,
    call: Mutex<Option<OneOffWork>>,
}

impl Task for OneOff {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        true
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(self.call.lock().take())
    }
}

impl Worker for Option<OneOffWork> {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().set_state(DeviceState::Working);
        self.take().into_iter().for_each(|call| call(ctx));
        Ok(Ended::Finished)
    }
}

/// If the device hangs, this returns and leaves its thread behind.
pub fn run_once<T: Send + 'static>(
    device: &Device,
    settings: &RigSettings,
    work: impl FnOnce(&DeviceContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (answer, answered) = mpsc::channel();
    let call: OneOffWork = Box::new(move |ctx| drop(answer.send(work(ctx))));
    let task = Arc::new(OneOff { status: TaskStatus::new("trial".into(), "trial"), call: Mutex::new(Some(call)) });
    let task_devices = TaskDevices { task, devices: vec![device.selector()] };
    let mut rig = Rig::new();
    let selection = Selection::of(device.clone());
    let settings = settings.for_single_device(&selection.devices[0]);
    rig.configure(Some(selection), settings, vec![task_devices])?;
    loop {
        match answered.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return result,
            Err(mpsc::RecvTimeoutError::Timeout) if rig.supervise() => {}
            Err(_) => bail!("{device} has stopped answering"),
        }
    }
}
