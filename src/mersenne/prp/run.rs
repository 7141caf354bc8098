//! One assignment on one device, from its last checkpoint to its outcome.
//!
//! The device's own thread writes the checkpoints and residues. They are large and rare, and a slow disk must hold the
//! device back. If a checkpoint cannot be written, the work goes on in memory, and each check tries again.

use super::{
    Kind, ResidueType,
    active::ActivePrp,
    context::{Stuck, WorkerContext},
    finalize::Refuted,
    gerbicz::{Observer, State},
    lucas_lehmer,
    problem::PrpProblem,
    proof_residues::ProofResidues,
    repair,
    squarer::{CheckedSquarer, plan_for},
};
use crate::{
    compute::{self, Autotuner, FailedCheck},
    log,
    mersenne::arith::{Transform, gmp::Jacobi, ibdwt::Plan, residue::HostMemoryError},
    platform::storage,
    rig::RunState,
    util::text,
};
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};
use tracing::{error, info};

pub struct PrpRun<'a> {
    pub worker: WorkerContext<'a>,
    pub active: &'a mut ActivePrp,
    pub squarer: CheckedSquarer,
    pub residues: ProofResidues,
    /// Why the last checkpoint is not on disk.
    unsaved: Option<anyhow::Error>,
}

/// Shows the progress, and ends the interval early when a stop or tuning is due.
struct RunObserver<'a> {
    worker: WorkerContext<'a>,
    is_tuning_due: &'a mut dyn FnMut() -> bool,
}

impl Observer for RunObserver<'_> {
    fn has_reached(&mut self, iteration: u32) -> bool {
        self.worker.with_progress(|progress| progress.iteration = iteration);
        self.worker.has_reached(iteration) && !(self.is_tuning_due)()
    }
}

/// Also stores the residues for the proof.
struct ProofObserver<'a> {
    inner: &'a mut dyn Observer,
    worker: WorkerContext<'a>,
    residues: &'a mut ProofResidues,
}

impl Observer for ProofObserver<'_> {
    fn next_proof_point(&self, after: u32) -> Option<u32> {
        self.residues.next_proof_point(after)
    }

    fn keep(&mut self, state: &State) -> Result<()> {
        repair::keep(self.worker, self.residues, state)
    }

    fn has_reached(&mut self, iteration: u32) -> bool {
        self.worker.with_progress(|progress| progress.bytes_pending = self.residues.bytes_pending(iteration));
        self.inner.has_reached(iteration)
    }
}

/// The task's other devices write to the same disk, so the room that they still need counts as taken.
fn fit_to_disk(WorkerContext { shared, slot, .. }: WorkerContext, active: &ActivePrp, residues: &mut ProofResidues) {
    let (_budget, iteration) = (shared.disk_budget.lock(), active.state.iteration);
    let promised = shared.slots().iter().filter_map(|slot| slot.with_progress(|progress| progress.bytes_pending)).sum();
    let free_bytes = || storage::free_bytes(&active.folder).unwrap_or(u64::MAX).saturating_sub(promised);
    residues.fit_to_disk(iteration, active.record.kept_power(), free_bytes);
    slot.with_progress(|progress| progress.bytes_pending = residues.bytes_pending(iteration));
}

impl<'a> PrpRun<'a> {
    /// Allocates all the device memory that the proof will need, so that a lack shows now and not days later.
    pub fn prepare(worker: WorkerContext<'a>, active: &'a mut ActivePrp) -> Result<Self> {
        let (ctx, assignment, record) = (worker.ctx, &active.assignment, &active.record);
        (assignment.kind == Kind::LucasLehmer).then(Jacobi::load).transpose()?;
        let mut residues = ProofResidues::new(active.folder.clone(), assignment.exponent, record.proof_power);
        active.prpll_folder().inspect(|folder| residues.link_from(folder));
        fit_to_disk(worker, active, &mut residues);
        let plan = plan_for(ctx, assignment.exponent, record.min_lengths(), residues.power as usize)?;
        let mut squarer = CheckedSquarer::new(plan, record.errors);
        info!("{}{} is building and testing the kernels for {assignment}", worker.log_prefix(), ctx.status().id);
        squarer.arith(ctx)?;
        Ok(Self { worker, active, squarer, residues, unsaved: None })
    }

    /// Runs until the outcome is on disk. After an error, all that has passed a check is saved, if the disk allows it.
    pub fn execute(mut self) -> Result<()> {
        let ended = self.resume().and_then(|()| self.finish());
        self.squarer.release(self.worker.ctx);
        match &ended {
            // The dispatcher saves a stuck assignment.
            Err(cause) if cause.is::<Stuck>() => self.active.record.set_kept_power(self.residues.power),
            Err(cause) if !cause.is::<HostMemoryError>() => self.suspend(),
            _ => {}
        }
        ended
    }

    /// Residues that are newer than the checkpoint may never have passed a check, so they get one now.
    fn resume(&mut self) -> Result<()> {
        if let Some(folder) = self.active.prpll_folder() {
            self.take_over(&folder)?;
        }
        let (worker, assignment, saved) = (self.worker, self.active.assignment.clone(), self.active.state.iteration);
        let (prefix, device, last_stored) = (worker.log_prefix(), &worker.ctx.status().id, self.residues.last_stored());
        if self.active.record.are_residues_in_doubt {
            info!("{prefix}checking the stored residues of {assignment}");
            self.replace_wrong_residues()?;
        } else if last_stored > saved {
            let place = match saved {
                0 => "no checkpoint, but".into(),
                _ => format!("a checkpoint at iteration {saved}, and"),
            };
            info!("{prefix}{assignment} has {place} residues up to iteration {last_stored}; checking them");
            let right = self.last_correct_state(&self.active.state.clone(), None)?;
            self.resume_from(right);
        }
        let (iteration, power, config) =
            (self.active.state.iteration, self.residues.power, self.squarer.arith(worker.ctx)?.describe());
        let start = match iteration {
            0 => format!("starting {assignment}"),
            _ => format!("resuming {assignment} at iteration {iteration}"),
        };
        let method = match self.active.record.shift {
            Some(shift) => format!(", with the shift {shift}"),
            None if power > 0 => format!(", for a proof of power {power}"),
            None => String::new(),
        };
        info!("{prefix}{start} on {device}{method}; it passed the prp self-test with {config}");
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if self.active.assignment.kind == Kind::LucasLehmer {
            return lucas_lehmer::finish(self);
        }
        loop {
            let last = self.active.assignment.last_iteration();
            if self.active.assignment.kind == Kind::Prp(ResidueType::Four) && self.active.state.iteration < last {
                self.square(last - 1)?;
                self.active.record.type_4_residue = Some(self.active.state.residue.hex(2048));
            }
            self.square(last)?;
            match self.finalize() {
                Err(cause) if cause.is::<Refuted>() => {
                    self.worker.retry(|| self.active.update_record(|record| record.are_residues_in_doubt = true))?;
                    let failure = FailedCheck("it makes a wrong proof from residues that are right".into());
                    ensure!(self.replace_wrong_residues()?, failure);
                }
                ended => return ended,
            }
        }
    }

    pub fn resume_from(&mut self, state: State) {
        self.worker.with_progress(|progress| progress.jump_to(state.iteration));
        self.active.state = state;
        self.save();
    }

    fn square(&mut self, end: u32) -> Result<()> {
        self.iterate_to(end, |run, inner| {
            let mut observer = ProofObserver { inner, worker: run.worker, residues: &mut run.residues };
            run.squarer.advance(run.worker.ctx, &mut run.active.state, end, Duration::MAX, &mut observer)
        })
    }

    /// `advance` runs one interval, and returns whether a check has passed. Between two, the state is saved, and the
    /// kernels follow the config and the tuner.
    pub fn iterate_to(
        &mut self,
        end: u32,
        mut advance: impl FnMut(&mut Self, &mut dyn Observer) -> Result<bool>,
    ) -> Result<()> {
        let ctx = self.worker.ctx;
        let configured = || compute::configured(&Transform, &ctx.settings());
        let (mut last_logged, mut choices, first_lengths) = (Instant::now(), configured(), self.squarer.plan.lengths);
        let (mut tuner, began) = (Autotuner::default(), Instant::now());
        while self.active.state.iteration < end {
            self.worker.check_stop()?;
            let (mut problem, in_use) = (PrpProblem(self.squarer.plan), self.squarer.plan.options.choices());
            let is_due = tuner.is_due(ctx, &problem, &in_use);
            if is_due || choices != configured() {
                choices = configured();
                self.squarer.release(ctx);
                if is_due {
                    tuner.run(ctx, &mut problem);
                }
                let Plan { exponent, lengths, registers, .. } = self.squarer.plan;
                self.squarer.plan = plan_for(ctx, exponent, lengths, registers)?;
                self.squarer.arith(ctx)?;
                continue;
            }
            self.worker.with_progress(|progress| progress.length = Some(self.squarer.length()));
            let is_tuning_due = &mut || tuner.is_due(ctx, &problem, &in_use);
            let has_passed = advance(self, &mut RunObserver { worker: self.worker, is_tuning_due })?;
            if has_passed {
                self.active.record.keep_longer(first_lengths, self.squarer.plan.lengths);
            }
            self.save();
            if has_passed && last_logged.elapsed() >= log::report_gap_after(began.elapsed()) {
                last_logged = Instant::now();
                self.log_check();
            }
        }
        Ok(())
    }

    pub fn show_checked(&self, iteration: u32, res64: String) {
        self.worker.with_progress(|progress| progress.checked = (iteration, res64));
    }

    pub fn save(&mut self) {
        if self.active.assignment.kind != Kind::LucasLehmer {
            self.show_checked(self.active.state.iteration, self.active.state.residue.hex(64));
        }
        let ActivePrp { state, record, .. } = self.active;
        record.errors = self.squarer.errors;
        record.set_kept_power(self.residues.power);
        self.worker.with_progress(|progress| (progress.iteration, progress.errors) = (state.iteration, record.errors));
        self.unsaved = self.active.save().err();
        self.worker.report_problem(self.unsaved.as_ref(), "the work goes on, and each check tries again");
    }

    fn log_check(&self) {
        let ActivePrp { assignment, state, .. } = &*self.active;
        let (iteration, res64) = self.worker.with_progress(|progress| progress.checked.clone()).unwrap_or_default();
        let (task, device, exponent) = (self.worker.task(), &self.worker.ctx.status().id, assignment.exponent);
        let (errors, pace) = (self.squarer.errors, self.squarer.seconds_per_iteration);
        let left = text::seconds(f64::from(assignment.last_iteration() - state.iteration) * pace);
        info!(
            event = "prp_check",
            task,
            device,
            exponent,
            step = iteration,
            res64,
            errors,
            "{}{assignment} passed its check at iteration {iteration} on {device}: res64 {res64}, errors {errors}, {:.1} µs per iteration, {left} left",
            self.worker.log_prefix(),
            1e6 * pace
        );
    }

    fn suspend(&mut self) {
        let record = &self.active.record;
        if self.unsaved.is_some() || record.errors != self.squarer.errors || record.kept_power() > self.residues.power {
            self.save();
        }
        let (prefix, assignment, iteration) =
            (self.worker.log_prefix(), &self.active.assignment, self.active.state.iteration);
        match self.unsaved.take().map(|problem| problem.context(format!("the latest work on {assignment} is lost"))) {
            Some(loss) if self.worker.ctx.run_state() == RunState::Stop => {
                *self.worker.shared.unsaved.lock() = Some(loss)
            }
            Some(loss) => error!("{prefix}{loss:#}"),
            None if self.worker.with_progress(|progress| progress.is_withdrawn) == Some(true) => {
                info!(
                    "{prefix}{assignment} is put aside at iteration {iteration}, because its line was removed or changed"
                );
            }
            None => info!("{prefix}{assignment} is saved at iteration {iteration}"),
        }
    }
}
