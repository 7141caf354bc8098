//! One task's probable-prime tests on one device, one assignment after the other.

use super::{
    active::ActivePrp,
    context::{Stuck, WorkerContext},
    run::PrpRun,
    shared::{PrpShared, SlotProgress, SlotState, WorkerSlot},
};
use crate::{
    compute::Tunable,
    mersenne::arith::{
        Transform,
        ibdwt::{MEASURE, Stopped, opencl_info},
        residue::HostMemoryError,
    },
    rig::{DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Worker},
};
use anyhow::anyhow;
use std::{mem, sync::Arc, thread};
use tracing::error;

pub struct PrpWorker(pub Arc<PrpShared>);

impl Worker for PrpWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        opencl_info(ctx).map_err(Fault::Unsuited)?;
        ctx.status().meter.lock().expect(MEASURE);
        let slot = self.0.register(ctx.status().clone());
        while ctx.run_state() != RunState::Stop {
            if let Some(active) = self.take_offer(ctx, &slot)? {
                self.work(ctx, &slot, active)?;
                slot.clear();
            } else {
                ctx.status().set_state(ctx.idle_state());
                thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(Ended::Stopped)
    }
}

impl PrpWorker {
    /// A paused device asks for nothing, so that another can take the assignment.
    fn take_offer(&self, ctx: &DeviceContext, slot: &WorkerSlot) -> Result<Option<ActivePrp>, Fault> {
        let (free, skipped) = (self.0.free.lock().clone(), slot.skipped.lock().clone());
        let mut state = slot.state.lock();
        match mem::replace(&mut *state, SlotState::Idle) {
            SlotState::Offered(active) => {
                *state = SlotState::Working(SlotProgress::of(&active));
                return Ok(Some(*active));
            }
            _ if ctx.reason_to_idle().is_some() => {}
            SlotState::Waiting { has_scanned: true }
                if !free.is_empty() && free.iter().all(|free| skipped.contains(free)) =>
            {
                return Err(Fault::Unsuited(anyhow!("it can do none of the assignments that are left")));
            }
            waiting @ SlotState::Waiting { .. } => *state = waiting,
            _ => {
                *state = SlotState::Waiting { has_scanned: false };
                self.0.task.wake_coordinator();
            }
        }
        Ok(None)
    }

    fn work(&self, ctx: &DeviceContext, slot: &WorkerSlot, mut active: ActivePrp) -> Result<(), Fault> {
        let assignment = active.assignment.clone();
        let ended = match PrpRun::prepare(WorkerContext { ctx, shared: &self.0, slot }, &mut active) {
            Ok(run) => run.execute(),
            Err(cause) if cause.is::<Stopped>() => Err(cause),
            // Every variant has failed, which says nothing about the assignment.
            Err(cause) if Transform.may_fall_back(&cause) => return Err(Fault::Unsuited(cause)),
            Err(cause) => {
                error!("{} cannot take {assignment}: {cause:#}", ctx.device());
                slot.skipped.lock().push(assignment);
                active.remove_if_empty();
                return Ok(());
            }
        };
        match ended {
            Ok(()) => self.0.finished.lock().push(active),
            Err(cause) if cause.is::<Stopped>() => {}
            Err(cause) if cause.is::<Stuck>() => self.0.stuck.lock().push((active, cause)),
            Err(cause) if cause.is::<HostMemoryError>() => {
                error!("{cause}; {assignment} goes back to its last checkpoint")
            }
            Err(cause) => return Err(Fault::Device(cause)),
        }
        Ok(())
    }
}
