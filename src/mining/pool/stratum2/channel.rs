//! An open channel: which messages are its own, what they do to its jobs, and what becomes of its shares.

use super::{
    frame::{standard_share, to_text},
    jobs::{Jobs, PendingJob},
    unconfirmed::Unconfirmed,
};
use crate::mining::{
    pool::{ChannelKind, Failure, FollowUp, Link, Verdict},
    pow::Target,
    work::Share,
};
use binary_sv2::U256Owned;
use mining_sv2::{SubmitSharesErrorOwned, SubmitSharesExtendedOwned, SubmitSharesSuccess};
use parsers_sv2::MiningOwned as Mining;
use std::time::Instant;

pub struct Channel {
    pub id: u32,
    /// A pool may address jobs to this instead. Shares always carry the channel's own id.
    pub group: Option<u32>,
    pub kind: ChannelKind,
    pub jobs: Jobs,
    pub unconfirmed: Unconfirmed,
}

impl Channel {
    pub fn receive(&mut self, message: Mining, link: &mut Link, now: Instant) -> Result<(), Failure> {
        if let Some(other) = channel_of(&message).filter(|&to| to != self.id && Some(to) != self.group) {
            link.pool.warn(&format!("ignoring a message for channel {other}, which is not ours"));
            return Ok(());
        }
        match message {
            Mining::NewMiningJob(_) if self.kind == ChannelKind::Extended => {
                link.pool.warn("ignoring a standard job on an extended channel")
            }
            Mining::NewMiningJob(job) => self.add(self.jobs.standard(job), link, now),
            Mining::NewExtendedMiningJob(job) => self.add(self.jobs.extended(job), link, now),
            Mining::SetNewPrevHash(tip) => {
                self.jobs.set_prev_hash(tip, now);
                link.void_jobs();
                self.publish(link);
            }
            Mining::SetTarget(change) => match read_target(&change.maximum_target) {
                Some(target) => self.jobs.target = target,
                None => link.pool.warn("ignoring a target of zero"),
            },
            Mining::SetExtranoncePrefix(change) => self.jobs.prefix = change.extranonce_prefix.into_bytes(),
            Mining::SetGroupChannel(new) if new.channel_ids.as_slice().contains(&self.id) => {
                self.group = Some(new.group_channel_id)
            }
            Mining::SetGroupChannel(new) => self.group = self.group.filter(|&group| group != new.group_channel_id),
            Mining::SubmitSharesSuccess(batch) => self.confirmed(batch, link, now)?,
            Mining::SubmitSharesError(refusal) => self.refused(refusal, link, now)?,
            Mining::UpdateChannelError(refusal) => {
                link.pool.warn(&format!("it refused our hash rate: {}", to_text(&refusal.error_code)))
            }
            Mining::CloseChannel(closing) => {
                return Err(Failure::Broken(format!("it closed the channel: {}", to_text(&closing.reason_code))));
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, job: PendingJob, link: &mut Link, now: Instant) {
        if self.jobs.add(job, now) {
            self.publish(link);
        }
    }

    fn publish(&self, link: &mut Link) {
        if let Some(job) = &self.jobs.running {
            link.publish(job.id.to_string(), job.template.clone(), job.target, job.started);
        }
    }

    /// The share's message, unless its job has ended.
    pub fn submit(&mut self, share: Share, now: Instant) -> Option<Mining> {
        let share = share.unless_stale()?;
        let (channel_id, job_id, nonce) = (self.id, share.work.job.id.parse().ok()?, share.nonce);
        let (ntime, version) = (share.work.header.time() as u32, share.work.header.version());
        let extranonce = share.work.extranonce.clone().try_into().ok()?;
        let sequence_number = self.unconfirmed.add(share, now);
        let share =
            SubmitSharesExtendedOwned { channel_id, sequence_number, job_id, nonce, ntime, version, extranonce };
        Some(match self.kind {
            ChannelKind::Extended => Mining::SubmitSharesExtended(share),
            ChannelKind::Standard => Mining::SubmitSharesStandard(standard_share(&share)),
        })
    }

    fn confirmed(&mut self, batch: SubmitSharesSuccess, link: &mut Link, now: Instant) -> Result<(), Failure> {
        for share in self.unconfirmed.take_batch(batch.last_sequence_number, batch.new_submits_accepted_count) {
            Verdict::ACCEPTED.settle(share);
            link.count_verdict(&Verdict::ACCEPTED, now)?;
        }
        Ok(())
    }

    fn refused(&mut self, refusal: SubmitSharesErrorOwned, link: &mut Link, now: Instant) -> Result<(), Failure> {
        let (code, number) = (to_text(&refusal.error_code), refusal.sequence_number);
        let verdict = Verdict::refused(Some(code.clone()));
        let Some(share) = self.unconfirmed.take_refused(number) else {
            link.pool.warn(&format!("it refuses share {number}, which awaits no verdict: {code}"));
            return link.count_verdict(&verdict, now);
        };
        match verdict.settle_under(share, Some(self.jobs.target), self.jobs.running.as_mut().map(|job| &mut job.target))
        {
            FollowUp::CountVerdict => {
                // The previous share was not refused, so this refusal starts a new run.
                if self.unconfirmed.awaits_confirmation(number.wrapping_sub(1)) {
                    link.count_verdict(&Verdict::ACCEPTED, now)?;
                }
                link.count_verdict(&verdict, now)?
            }
            FollowUp::Republish => self.publish(link),
            FollowUp::Nothing => {}
        }
        Ok(())
    }
}

/// The channel or group that a message is for.
fn channel_of(message: &Mining) -> Option<u32> {
    Some(match message {
        Mining::CloseChannel(message) => message.channel_id,
        Mining::NewExtendedMiningJob(message) => message.channel_id,
        Mining::NewMiningJob(message) => message.channel_id,
        Mining::SetExtranoncePrefix(message) => message.channel_id,
        Mining::SetNewPrevHash(message) => message.channel_id,
        Mining::SetTarget(message) => message.channel_id,
        Mining::SubmitSharesError(message) => message.channel_id,
        Mining::SubmitSharesSuccess(message) => message.channel_id,
        _ => return None,
    })
}

/// No hash would meet a target of zero.
pub fn read_target(bytes: &U256Owned) -> Option<Target> {
    Some(bytes.to_array()).filter(|bytes| *bytes != [0; 32]).map(Target::from_le_bytes)
}
