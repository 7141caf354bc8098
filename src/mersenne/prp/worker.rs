//! One task's probable-prime tests on one device, one assignment after the other.

use super::{
    MEASURE,
    active::Dossier,
    context::{Post, Stuck},
    run::Exam,
    shared::{Desk, Occupation, Report, Seat},
};
use crate::{
    compute::FailedCheck,
    mersenne::arith::{
        fft::{Stopped, fp64_device},
        residue::Decayed,
    },
    opencl,
    rig::{Ended, Fault, Guard, Order, POLL_INTERVAL, Worker},
};
use anyhow::anyhow;
use std::{mem, sync::Arc, thread};
use tracing::error;

pub struct PrpWorker(pub Arc<Desk>);

impl Worker for PrpWorker {
    fn run(&mut self, guard: &Guard) -> Result<Ended, Fault> {
        fp64_device(guard).map_err(Fault::Unsuited)?;
        guard.status().meter.lock().expect(MEASURE);
        let seat = self.0.sit_down(guard.status().clone());
        while guard.order() != Order::Stop {
            if let Some(dossier) = self.take_offer(guard, &seat)? {
                self.work(guard, &seat, dossier)?;
                *seat.occupation.lock() = Occupation::Resting;
            } else {
                guard.status().set_state(guard.idle_state());
                thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(Ended::Stopped)
    }
}

impl PrpWorker {
    /// A device that rests asks for nothing, so that another can have it.
    fn take_offer(&self, guard: &Guard, seat: &Seat) -> Result<Option<Dossier>, Fault> {
        let (free, passed_over) = (self.0.free.lock().clone(), seat.passed_over.lock().clone());
        let mut occupation = seat.occupation.lock();
        match mem::replace(&mut *occupation, Occupation::Resting) {
            Occupation::Offered(dossier) => {
                *occupation = Occupation::Working(Report::of(&dossier));
                return Ok(Some(*dossier));
            }
            _ if guard.reason_to_rest().is_some() => {}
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

    fn work(&self, guard: &Guard, seat: &Seat, mut dossier: Dossier) -> Result<(), Fault> {
        let assignment = dossier.assignment;
        let ended = match Exam::prepare(Post { guard, desk: &self.0, seat }, &mut dossier) {
            Ok(exam) => exam.hold(),
            Err(cause) if cause.is::<Stopped>() => Err(cause),
            Err(cause) if cause.is::<FailedCheck>() || is_the_drivers(&cause) => return Err(Fault::Unsuited(cause)),
            Err(cause) => {
                error!("{} cannot take {assignment}: {cause:#}", guard.device());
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
