//! One assignment on one device, from its last checkpoint to its proof.
//!
//! The device's own thread writes these files. They are large and rare, and a disk that falls behind must hold the
//! device back. One that refuses them does not: the work goes on in memory, and each check tries again.

use super::{
    Proof,
    checkpoint::Outcome,
    desk::{Desk, Seat},
    device::{Plan, Stopped, tuning_for},
    dossier::Dossier,
    gerbicz::{State, Witness},
    proof,
    store::Store,
    tester::{MOST_FAILURES_IN_A_ROW, Tester},
};
use crate::{
    gimps::RETRY_EVERY,
    plumbing::{storage, text},
    rig::{FailedCheck, Guard, NAP, Order, knobs::Choices},
};
use anyhow::{Result, bail, ensure};
use std::{
    mem, thread,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

/// The first checks follow each other too closely to have a line each.
const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Exam<'a> {
    guard: &'a Guard<'a>,
    desk: &'a Desk,
    seat: &'a Seat,
    dossier: &'a mut Dossier,
    tester: Tester,
    store: Store,
    /// Why the last checkpoint is not on disk.
    unsaved: Option<anyhow::Error>,
}

struct Follower<'a> {
    seat: &'a Seat,
    store: &'a mut Store,
}

impl Witness for Follower<'_> {
    fn next_mark(&self, after: u32) -> Option<u32> {
        self.store.next_mark(after)
    }

    fn keep(&mut self, state: &State) {
        self.store.keep(state);
    }

    fn has_reached(&mut self, step: u32) -> bool {
        self.seat.with_report(|report| report.step = step);
        self.seat.is_wanted()
    }
}

impl<'a> Exam<'a> {
    /// Takes all the device's memory that the proof will need, so that a lack shows now and not in some days.
    pub fn prepare(guard: &'a Guard<'a>, desk: &'a Desk, seat: &'a Seat, dossier: &'a mut Dossier) -> Result<Self> {
        let (assignment, record, step) = (dossier.assignment, &dossier.record, dossier.state.step);
        let mut store = Store::new(dossier.folder.clone(), assignment.exponent, record.proof_power);
        store.take_stock(step, || storage::free_bytes(&dossier.folder).unwrap_or(u64::MAX));
        let tuning = tuning_for(guard, &Choices::default())?;
        let mut tester = Tester::new(
            Plan::new(assignment.exponent, record.least_length, store.power as usize, tuning)?,
            record.errors,
        );
        let shape = tester.multiplier(guard)?.shape;
        let (heading, device) = (desk.office.status.heading(), &guard.status().id);
        let start =
            if step == 0 { format!("starting {assignment}") } else { format!("resuming {assignment} at step {step}") };
        let proof = if store.power > 0 { format!(", for a proof of power {}", store.power) } else { String::new() };
        info!("{heading}{start} on {device}{proof}; it passed the prp self-test with {shape}");
        Ok(Self { guard, desk, seat, dossier, tester, store, unsaved: None })
    }

    /// Until the outcome is on disk. Otherwise all that has passed a check is saved, if the disk allows it.
    pub fn hold(mut self) -> Result<()> {
        let ended = self.square().and_then(|()| self.finish());
        self.tester.release(self.guard);
        if ended.is_err() {
            self.put_aside();
        }
        ended
    }

    fn heading(&self) -> String {
        self.desk.office.status.heading()
    }

    fn heed(&self) -> Result<()> {
        ensure!(self.guard.order() != Order::Stop && self.seat.is_wanted(), Stopped);
        Ok(())
    }

    fn square(&mut self) -> Result<()> {
        let (guard, end) = (self.guard, self.dossier.assignment.last_step());
        let (mut last_line, mut choices, first_length) =
            (Instant::now(), guard.settings().choices.clone(), self.tester.plan.length);
        while self.dossier.state.step < end {
            self.heed()?;
            if choices != guard.settings().choices {
                choices = guard.settings().choices.clone();
                self.tester.release(guard);
                self.tester.plan.tuning = tuning_for(guard, &choices)?;
            }
            let mut follower = Follower { seat: self.seat, store: &mut self.store };
            let has_passed = self.tester.advance(guard, &mut self.dossier.state, end, Duration::MAX, &mut follower)?;
            if has_passed && self.tester.plan.length > first_length {
                self.dossier.record.least_length = self.tester.plan.length;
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
        (record.errors, record.proof_power) = (self.tester.errors, self.store.power);
        self.seat.with_report(|report| {
            (report.step, report.checked, report.errors) =
                (state.step, (state.step, state.residue.hex(64)), record.errors);
        });
        let saved = self.dossier.save();
        self.unsaved = self.note_problem(saved, "the work goes on, and each check tries again").err();
    }

    /// Logs each problem once, and shows it in the status for as long as it lasts.
    fn note_problem(&self, written: Result<()>, remedy: &str) -> Result<()> {
        let problem = written.as_ref().err().map(|problem| format!("{problem:#}"));
        if self.seat.with_report(|report| mem::replace(&mut report.problem, problem.clone())).flatten() != problem {
            match problem {
                Some(problem) => error!("{}{problem}; {remedy}", self.heading()),
                None => info!("{}the files of {} can be written again", self.heading(), self.dossier.assignment),
            }
        }
        written
    }

    fn log_check(&self) {
        let Dossier { assignment, state: State { step, residue }, .. } = &*self.dossier;
        let (task, device, exponent) = (&self.desk.office.status.name, &self.guard.status().id, assignment.exponent);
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
            self.heading(),
            1e6 * pace
        );
    }

    fn put_aside(&mut self) {
        if self.unsaved.is_some() || self.dossier.record.errors != self.tester.errors {
            self.save();
        }
        let (heading, assignment, step) = (self.heading(), self.dossier.assignment, self.dossier.state.step);
        match self.unsaved.take() {
            Some(problem) => {
                *self.desk.unsaved.lock() = Some(problem.context(format!("the latest work on {assignment} is lost")))
            }
            None if self.seat.with_report(|report| report.is_withdrawn) == Some(true) => {
                info!("{heading}{assignment} is put aside at step {step}, because its line was removed");
            }
            None => info!("{heading}{assignment} is saved at step {step}"),
        }
    }

    fn finish(&mut self) -> Result<()> {
        if self.dossier.is_probable_prime() {
            self.announce();
        }
        let length = self.tester.plan.length;
        let proof = self.prove()?;
        let outcome = Outcome { length, proof_md5: proof.as_ref().map(Proof::md5) };
        (self.dossier.record.errors, self.dossier.record.proof_power) = (self.tester.errors, self.store.power);
        loop {
            let released = proof.as_ref().map_or(Ok(()), |proof| self.dossier.release(proof));
            let written = released.and_then(|()| self.dossier.amend(|record| record.outcome = Some(outcome.clone())));
            if self.note_problem(written, &format!("trying again every {} s", RETRY_EVERY.as_secs())).is_ok() {
                return Ok(());
            }
            let failed = Instant::now();
            while failed.elapsed() < RETRY_EVERY {
                self.heed()?;
                thread::sleep(NAP);
            }
        }
    }

    fn announce(&self) {
        let (task, exponent, rule) = (&self.desk.office.status.name, self.dossier.assignment.exponent, "*".repeat(72));
        warn!("{rule}");
        warn!(event = "probable_prime", task, exponent, "{}M{exponent} IS A PROBABLE PRIME!", self.heading());
        warn!("If it is not among the known Mersenne primes, tell GIMPS before anybody else, and keep all its files.");
        warn!("{rule}");
    }

    /// A proof that has been verified, unless the power has come down to 0.
    fn prove(&mut self) -> Result<Option<Proof>> {
        let (guard, assignment, mut wrong) = (self.guard, self.dossier.assignment, Vec::new());
        while self.store.power > 0 {
            let power = self.store.power;
            self.heed()?;
            self.seat.with_report(|report| report.is_proving = true);
            info!("{}making the proof of power {power} for {assignment}", self.heading());
            let (multiplier, last) = (self.tester.multiplier(guard)?, &self.dossier.state.residue);
            let proof = match proof::prove(multiplier, guard, last, power, &mut |step| self.store.load(step)) {
                Err(_) if self.store.power < power => continue,
                made => made?,
            };
            if proof::holds(&mut self.tester, guard, &proof, &mut ())? {
                return Ok(Some(proof));
            }
            self.tester.errors = self.tester.errors.saturating_add(1);
            guard.status().count_check(false);
            error!("{} made a proof of {assignment} that does not hold, and it is thrown away", guard.device());
            let md5 = proof.md5();
            if wrong.contains(&md5) {
                self.store.lower("the very same wrong proof came twice");
                wrong.clear();
            } else if wrong.len() + 1 >= MOST_FAILURES_IN_A_ROW as usize {
                bail!(FailedCheck(format!("it has made {MOST_FAILURES_IN_A_ROW} wrong proofs in a row")));
            } else {
                wrong.push(md5);
            }
        }
        Ok(None)
    }
}
