//! One assignment on one device, from its last checkpoint to its proof.
//!
//! The device's own thread writes these files. They are large and rare, and a disk that falls behind must hold the
//! device back. If it refuses a checkpoint, the work goes on in memory, and each check tries again.

use super::active::Dossier;
use super::context::Post;
use super::context::Stuck;
use super::finalize::Refuted;
use super::finalize::conclude;
use super::gerbicz::State;
use super::gerbicz::Witness;
use super::proof_residues::Store;
use super::repair::Repair;
use super::repair::{self};
use super::squarer::Tester;
use crate::compute::FailedCheck;
use crate::mersenne::arith::fft::Plan;
use crate::mersenne::arith::fft::tuning_for;
use crate::mersenne::arith::residue::Decayed;
use crate::platform::storage;
use crate::rig::RunState;
use crate::rig::params::Choices;
use crate::util::text;
use anyhow::Result;
use anyhow::ensure;
use std::time::Duration;
use std::time::Instant;
use tracing::error;
use tracing::info;
use tracing::warn;

/// The first checks follow each other too closely to have a line each.
const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Exam<'a> {
    post: Post<'a>,
    dossier: &'a mut Dossier,
    tester: Tester,
    store: Store,
    /// Why the last checkpoint is not on disk.
    unsaved: Option<anyhow::Error>,
}

struct Follower<'a> {
    post: Post<'a>,
    store: &'a mut Store,
}

impl Witness for Follower<'_> {
    fn next_mark(&self, after: u32) -> Option<u32> {
        self.store.next_mark(after)
    }

    fn keep(&mut self, state: &State) -> Result<()> {
        repair::keep(self.post, self.store, state)
    }

    fn has_reached(&mut self, step: u32) -> bool {
        self.post
            .seat
            .with_report(|report| (report.step, report.bytes_to_come) = (step, self.store.bytes_to_come(step)));
        self.post.seat.is_wanted()
    }
}

/// The task's other devices write to the same disk, so the room that they still need counts as taken.
fn take_stock(Post { desk, seat, .. }: Post, dossier: &Dossier) -> Store {
    let (_alone, step) = (desk.stocktaking.lock(), dossier.state.step);
    let promised = desk.seats().iter().filter_map(|seat| seat.with_report(|report| report.bytes_to_come)).sum();
    let mut store = Store::new(dossier.folder.clone(), dossier.assignment.exponent, dossier.record.proof_power);
    let free_bytes = || storage::free_bytes(&dossier.folder).unwrap_or(u64::MAX).saturating_sub(promised);
    store.take_stock(step, dossier.record.kept_power(), free_bytes);
    seat.with_report(|report| report.bytes_to_come = store.bytes_to_come(step));
    store
}

impl<'a> Exam<'a> {
    /// Takes all the device's memory that the proof will need, so that a lack shows now and not in some days.
    pub fn prepare(post: Post<'a>, dossier: &'a mut Dossier) -> Result<Self> {
        let (ctx, assignment, record) = (post.ctx, dossier.assignment, &dossier.record);
        let store = take_stock(post, dossier);
        let tuning = tuning_for(ctx, &Choices::default())?;
        let plan = Plan::new(assignment.exponent, record.min_length, store.power as usize, tuning)?;
        let mut tester = Tester::new(plan, record.errors);
        info!("{}{} is building and testing the kernels for {assignment}", post.log_prefix(), ctx.status().id);
        tester.multiplier(ctx)?;
        Ok(Self { post, dossier, tester, store, unsaved: None })
    }

    /// Until the outcome is on disk. Otherwise all that has passed a check is saved, if the disk allows it.
    pub fn hold(mut self) -> Result<()> {
        let ended = self.resume().and_then(|()| self.finish());
        self.tester.release(self.post.ctx);
        match &ended {
            // The clerk saves it.
            Err(cause) if cause.is::<Stuck>() => self.dossier.record.set_kept_power(self.store.power),
            Err(cause) if !cause.is::<Decayed>() => self.put_aside(),
            _ => {}
        }
        ended
    }

    /// Residues that are newer than the checkpoint may never have passed a check, so they get one now.
    fn resume(&mut self) -> Result<()> {
        let (post, assignment, saved_step) = (self.post, self.dossier.assignment, self.dossier.state.step);
        let (log_prefix, device) = (post.log_prefix(), &post.ctx.status().id);
        if self.dossier.record.refuted {
            self.replace_wrong_residues()?;
        } else if self.store.last_stored() > saved_step {
            let place = if saved_step == 0 {
                "no checkpoint, but".into()
            } else {
                format!("a checkpoint at step {saved_step}, and")
            };
            info!(
                "{log_prefix}{assignment} has {place} residues up to step {}; checking them",
                self.store.last_stored()
            );
            let mut repair = Repair { post, tester: &mut self.tester, store: &mut self.store };
            let right = repair.furthest_right(&self.dossier.state, None)?;
            self.go_on_from(right);
        }
        let (step, power, shape) = (self.dossier.state.step, self.store.power, self.tester.multiplier(post.ctx)?.shape);
        let start =
            if step == 0 { format!("starting {assignment}") } else { format!("resuming {assignment} at step {step}") };
        let proof = if power > 0 { format!(", for a proof of power {power}") } else { String::new() };
        info!("{log_prefix}{start} on {device}{proof}; it passed the prp self-test with {shape}");
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        loop {
            self.square()?;
            match conclude(self.post, self.dossier, &mut self.tester, &mut self.store) {
                Err(cause) if cause.is::<Refuted>() => {
                    self.post.persist(|| self.dossier.amend(|record| record.refuted = true))?;
                    let blame = FailedCheck("it makes a wrong proof from residues that are right".into());
                    ensure!(self.replace_wrong_residues()?, blame);
                }
                ended => return ended,
            }
        }
    }

    /// Returns whether there was any. The test goes back to the last one that is right, if its result is not.
    fn replace_wrong_residues(&mut self) -> Result<bool> {
        let mut repair = Repair { post: self.post, tester: &mut self.tester, store: &mut self.store };
        let (was_wrong, right) =
            repair.replace_wrong(&State::first(self.dossier.assignment.exponent), &self.dossier.state)?;
        if right.step < self.dossier.state.step {
            warn!(
                "{}{} goes back to step {}, the last that is right",
                self.post.log_prefix(),
                self.dossier.assignment,
                right.step
            );
        }
        self.dossier.record.refuted = false;
        self.go_on_from(right);
        Ok(was_wrong)
    }

    fn go_on_from(&mut self, state: State) {
        self.post.seat.with_report(|report| report.jump_to(state.step));
        self.dossier.state = state;
        self.save();
    }

    fn square(&mut self) -> Result<()> {
        let (ctx, end) = (self.post.ctx, self.dossier.assignment.last_step());
        let (mut last_line, mut choices, first_length) =
            (Instant::now(), ctx.settings().choices.clone(), self.tester.plan.length);
        while self.dossier.state.step < end {
            self.post.check_stop()?;
            if choices != ctx.settings().choices {
                choices = ctx.settings().choices.clone();
                self.tester.release(ctx);
                self.tester.plan.tuning = tuning_for(ctx, &choices)?;
            }
            let mut follower = Follower { post: self.post, store: &mut self.store };
            let has_passed = self.tester.advance(ctx, &mut self.dossier.state, end, Duration::MAX, &mut follower)?;
            if has_passed && self.tester.plan.length > first_length {
                self.dossier.record.min_length = self.tester.plan.length;
            }
            self.save();
            if has_passed && last_line.elapsed() >= LINE_EVERY {
                last_line = Instant::now();
                self.log_check();
            }
        }
        Ok(())
    }

    fn save(&mut self) {
        let Dossier { state, record, .. } = self.dossier;
        record.errors = self.tester.errors;
        record.set_kept_power(self.store.power);
        self.post.seat.with_report(|report| {
            (report.step, report.checked, report.errors) =
                (state.step, (state.step, state.residue.hex(64)), record.errors);
        });
        self.unsaved = self.dossier.save().err();
        self.post.note_problem(self.unsaved.as_ref(), "the work goes on, and each check tries again");
    }

    fn log_check(&self) {
        let Dossier { assignment, state: State { step, residue }, .. } = &*self.dossier;
        let (task, device, exponent) = (self.post.task(), &self.post.ctx.status().id, assignment.exponent);
        let (res64, errors, pace) = (residue.hex(64), self.tester.errors, self.tester.seconds_per_step);
        let left = text::seconds(f64::from(assignment.last_step() - step) * pace);
        info!(
            event = "prp_check",
            task,
            device,
            exponent,
            step,
            res64,
            errors,
            "{}{assignment} passed its check at step {step} on {device}: res64 {res64}, errors {errors}, {:.1} µs per step, {left} left",
            self.post.log_prefix(),
            1e6 * pace
        );
    }

    fn put_aside(&mut self) {
        let record = &self.dossier.record;
        if self.unsaved.is_some() || record.errors != self.tester.errors || record.kept_power() > self.store.power {
            self.save();
        }
        let (log_prefix, assignment, step) = (self.post.log_prefix(), self.dossier.assignment, self.dossier.state.step);
        match self.unsaved.take().map(|problem| problem.context(format!("the latest work on {assignment} is lost"))) {
            Some(loss) if self.post.ctx.run_state() == RunState::Stop => *self.post.desk.unsaved.lock() = Some(loss),
            Some(loss) => error!("{log_prefix}{loss:#}"),
            None if self.post.seat.with_report(|report| report.is_withdrawn) == Some(true) => {
                info!("{log_prefix}{assignment} is put aside at step {step}, because its line was removed");
            }
            None => info!("{log_prefix}{assignment} is saved at step {step}"),
        }
    }
}
