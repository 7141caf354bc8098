//! A session's job, and the extranonces, target and version bits that it is mined with.

use super::{Session, Stage};
use crate::mining::{
    algorithm,
    pool::Failure,
    pow::{
        Algorithm, Header, Target, Template,
        dialect::{Extranonces, Notify},
        field,
    },
    work::{Share, Work},
};
use serde_json::Value;
use std::{sync::Arc, time::Instant};

pub struct CurrentJob {
    pub notify: Notify,
    pub target: Target,
    received: Instant,
}

impl Session<'_> {
    pub(super) fn read_extranonces(&self, first: &Value, size: &Value) -> Result<Extranonces, Failure> {
        let needs_size = |other: Algorithm| other.dialect.read_extranonces(other, &Value::Null, &Value::Null).is_err();
        if size.is_null() && first.is_string() && needs_size(self.algorithm) {
            let theirs = algorithm::names_where(|other| other.dialect.has_subscription() && !needs_size(other));
            let problem = format!("it gives no extranonce2 size, which suggests a pool for {theirs}; check algorithm");
            return Err(Failure::Refused(problem));
        }
        self.algorithm.dialect.read_extranonces(self.algorithm, first, size).map_err(Failure::Refused)
    }

    pub(super) fn set_extranonces(&mut self, new: Extranonces, now: Instant) {
        if !self.algorithm.dialect.applies_extranonce_at_once() || self.extranonces.is_none() {
            self.next_extranonces = Some(new);
        } else if self.extranonces.replace(new) != self.extranonces {
            self.next_extranonces = None;
            self.link.pool.info(" has changed the nonce's prefix; mining goes on with its next job");
            self.link.void_jobs();
            if self.has_work() {
                self.drop_job(now);
            }
        }
    }

    fn drop_job(&mut self, now: Instant) {
        if self.job.take().is_some() && self.stage == Stage::LoggedIn {
            self.waiting_since = now;
        }
    }

    /// A job that does not fit the algorithm is tried with the others, to tell the user which one the pool mines.
    pub(super) fn handle_notify(&mut self, params: &Value, now: Instant) -> Result<(), Failure> {
        let read = |algorithm: Algorithm| algorithm.dialect.read_job(algorithm, params);
        match read(self.algorithm) {
            Ok(notify) => {
                if let Some((kind, text)) = &notify.warning
                    && self.link.pool.is_first_warning(kind)
                {
                    let theirs = algorithm::names_where(|other| read(other).is_ok_and(|job| job.warning.is_none()));
                    let advice = if theirs.is_empty() { "" } else { ", but it looks like algorithm = " };
                    self.link.pool.warn(&format!("{text}{advice}{theirs}"));
                }
                self.new_job(notify, now);
            }
            Err(_) if self.job.is_none() && algorithm::all().any(|other| read(other).is_ok()) => {
                let (ours, theirs) = (self.algorithm, algorithm::names_where(|other| read(other).is_ok()));
                return Err(Failure::Refused(format!("its jobs are not for {ours}; set algorithm = {theirs}")));
            }
            Err(problem) if self.algorithm.dialect.drops_old_jobs() => {
                self.link.suspend(format!("its job cannot be mined: {problem}"));
                self.drop_job(now);
            }
            Err(problem) => self.link.pool.warn(&format!("ignoring a malformed job: {problem}")),
        }
        Ok(())
    }

    fn new_job(&mut self, mut notify: Notify, received: Instant) {
        self.next_target = self.own_target(&notify).or(self.next_target);
        self.next_extranonces = notify.extranonces.take().or(self.next_extranonces.take());
        let (old, new) = (self.job.as_ref().map(|job| job.notify.template.header), notify.template.header);
        let is_new_height = |old: Header| self.algorithm.dialect.drops_old_jobs() && old.height() != new.height();
        let is_new_block = old.is_some_and(|old| old.previous_block() != new.previous_block() || is_new_height(old));
        let new_extranonces = self.next_extranonces.take_if(|_| self.stage != Stage::Subscribing);
        let new_extranonces = new_extranonces.filter(|new| self.extranonces.as_ref() != Some(new));
        let is_reissued = notify.clean
            && new_extranonces.is_none()
            && old.is_some_and(|old| self.algorithm.dialect.is_reissue(&old, &new));
        if (notify.clean && !is_reissued) || is_new_block || new_extranonces.is_some() {
            self.link.void_jobs();
        }
        self.extranonces = new_extranonces.or(self.extranonces.take());
        self.job =
            Some(CurrentJob { notify, target: self.next_target.unwrap_or(self.algorithm.unit_target()), received });
        self.publish();
        if is_reissued {
            self.reissued = self.link.pool.work.lock().job.clone();
        }
    }

    /// A find from before a job was reissued counts for the new job, if it is good for that. Otherwise it is stale.
    pub(super) fn under_valid_id(&self, mut share: Share) -> Option<Share> {
        let Some(job) = self.reissued.as_ref().filter(|job| share.work.job.received < job.received) else {
            return Some(share);
        };
        let is_same_work = self.algorithm.dialect.is_reissue(&share.work.header, &job.template.header);
        if !is_same_work || !share.proof.hash.meets(job.target) {
            share.settle_as_stale();
            return None;
        }
        share.work =
            Arc::new(Work { job: job.clone(), header: share.work.header, extranonce: share.work.extranonce.clone() });
        Some(share)
    }

    pub(super) fn set_target(&mut self, target: Target) {
        // A job that came before the first difficulty was never meant to be mined at the default.
        if let (None, Some(job)) = (self.next_target.replace(target), &mut self.job) {
            job.target = target;
            self.publish();
        }
    }

    fn own_target(&self, notify: &Notify) -> Option<Target> {
        let Some(factor) = self.target_factor else { return notify.target };
        let scaled = self.algorithm.dialect.scale_target(notify.target?, factor);
        if scaled.is_none() && self.link.pool.is_first_warning("factor") {
            self.link.pool.warn("its difficulty would make nearly every hash a share; using each job's own target");
        }
        scaled.or(notify.target)
    }

    /// As with a target, the first one also applies to a job that came before it.
    pub(super) fn set_target_factor(&mut self, factor: f64) {
        if self.target_factor.replace(factor).is_none()
            && let Some(target) = self.job.as_ref().and_then(|job| self.own_target(&job.notify))
        {
            self.next_target = None;
            self.set_target(target);
        }
    }

    /// A new mask applies at once, so work with a bit that is no longer allowed is void.
    pub(super) fn set_version_mask(&mut self, value: &Value) {
        let granted = field::word(value, "the version mask").inspect_err(|problem| self.link.pool.warn(problem));
        let mask = granted.unwrap_or(0) & if self.asks_to_roll() { Header::ROLLABLE_BITS } else { 0 };
        if mask != self.version_mask {
            if self.version_mask != 0 {
                self.link.void_jobs();
            }
            self.version_mask = mask;
            self.publish();
        }
    }

    pub(super) fn publish(&mut self) {
        if let (Stage::LoggedIn, Some(extranonces), Some(job)) = (self.stage, &self.extranonces, &self.job) {
            let template = job.notify.template.clone().with_extranonces(&extranonces.first, extranonces.second_size);
            let template = Template { version_mask: template.version_mask & self.version_mask, ..template };
            self.link.publish(job.notify.id.clone(), template, job.target, job.received);
        }
    }
}
