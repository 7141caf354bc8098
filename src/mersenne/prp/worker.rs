//! One task's probable-prime tests on one device, one assignment after the other.

use super::MEASURE;
use super::active::Dossier;
use super::context::Post;
use super::context::Stuck;
use super::run::Exam;
use super::shared::Desk;
use super::shared::Occupation;
use super::shared::Report;
use super::shared::Seat;
use crate::compute::FailedCheck;
use crate::mersenne::arith::fft::Stopped;
use crate::mersenne::arith::fft::fp64_device;
use crate::mersenne::arith::residue::Decayed;
use crate::opencl;
use crate::rig::DeviceContext;
use crate::rig::Ended;
use crate::rig::Fault;
use crate::rig::POLL_INTERVAL;
use crate::rig::RunState;
use crate::rig::Worker;
use anyhow::anyhow;
use std::mem;
use std::sync::Arc;
use std::thread;
use tracing::error;

pub struct PrpWorker(pub Arc<Desk>);

impl Worker for PrpWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        fp64_device(ctx).map_err(Fault::Unsuited)?;
        ctx.status().meter.lock().expect(MEASURE);
        let seat = self.0.sit_down(ctx.status().clone());
        while ctx.run_state() != RunState::Stop {
            if let Some(dossier) = self.take_offer(ctx, &seat)? {
                self.work(ctx, &seat, dossier)?;
                *seat.occupation.lock() = Occupation::Resting;
            } else {
                ctx.status().set_state(ctx.idle_state());
                thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(Ended::Stopped)
    }
}

impl PrpWorker {
    /// A device that rests asks for nothing, so that another can have it.
    fn take_offer(&self, ctx: &DeviceContext, seat: &Seat) -> Result<Option<Dossier>, Fault> {
        let (free, passed_over) = (self.0.free.lock().clone(), seat.passed_over.lock().clone());
        let mut occupation = seat.occupation.lock();
        match mem::replace(&mut *occupation, Occupation::Resting) {
            Occupation::Offered(dossier) => {
                *occupation = Occupation::Working(Report::of(&dossier));
                return Ok(Some(*dossier));
            }
            _ if ctx.reason_to_idle().is_some() => {}
            Occupation::Waiting(true) if !free.is_empty() && free.iter().all(|free| passed_over.contains(free)) => {
                return Err(Fault::Unsuited(anyhow!("it can do none of the assignments that are left")));
            }
            waiting @ Occupation::Waiting(_) => *occupation = waiting,
            _ => {
                *occupation = Occupation::Waiting(false);
                self.0.office.wake_clerk();
            }
        }
        Ok(None)
    }

    fn work(&self, ctx: &DeviceContext, seat: &Seat, mut dossier: Dossier) -> Result<(), Fault> {
        let assignment = dossier.assignment;
        let ended = match Exam::prepare(Post { ctx, desk: &self.0, seat }, &mut dossier) {
            Ok(exam) => exam.hold(),
            Err(cause) if cause.is::<Stopped>() => Err(cause),
            Err(cause) if cause.is::<FailedCheck>() || is_the_drivers(&cause) => return Err(Fault::Unsuited(cause)),
            Err(cause) => {
                error!("{} cannot take {assignment}: {cause:#}", ctx.device());
                seat.passed_over.lock().push(assignment);
                dossier.remove_if_empty();
                return Ok(());
            }
        };
        match ended {
            Ok(()) => self.0.finished.lock().push(dossier),
            Err(cause) if cause.is::<Stopped>() => {}
            Err(cause) if cause.is::<Stuck>() => self.0.stuck.lock().push((dossier, cause)),
            Err(cause) if cause.is::<Decayed>() => error!("{cause}; {assignment} goes back to its last checkpoint"),
            Err(cause) => return Err(Fault::Device(cause)),
        }
        Ok(())
    }
}

/// Such a failure may pass, and says nothing about the assignment.
fn is_the_drivers(cause: &anyhow::Error) -> bool {
    cause.is::<opencl::Error>() && !opencl::is_out_of_memory(cause)
}
