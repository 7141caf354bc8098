//! Shares that await a verdict. A pool refuses a share at once, but confirms good ones in batches, so no wait is
//! too long for one share.

use crate::mining::{
    pool::{Failure, Pool},
    shares::Outcome,
    work::Share,
};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const MAX_UNCONFIRMED: usize = 1024;
/// A full list holds new shares back for this long, in case the pool is only behind. It may also never answer.
const GRACE: Duration = Duration::from_secs(2);
/// A batch is seldom this large.
const SUSPICIOUS_SHARES: usize = 200;
/// A pool that lets a full list of shares go unanswered for this long is accepting none.
const NO_VERDICT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Unconfirmed {
    /// The oldest first.
    waiting: VecDeque<Sent>,
    last_number: u32,
    /// How many shares were sent after the latest verdict, and when the first of them was.
    unanswered: Option<(usize, Instant)>,
    has_explained: bool,
    has_warned: bool,
}

struct Sent {
    number: u32,
    share: Share,
    time: Instant,
    /// A confirmation covered its number, but counted too few shares to include it.
    is_left_over: bool,
}

impl Unconfirmed {
    pub fn has_room(&self, now: Instant) -> bool {
        self.waiting.len() < MAX_UNCONFIRMED || now - self.waiting[0].time >= GRACE
    }

    /// Returns the share's sequence number.
    pub fn add(&mut self, mut share: Share, now: Instant) -> u32 {
        if self.waiting.len() >= MAX_UNCONFIRMED
            && let Some(oldest) = self.waiting.pop_front()
        {
            oldest.share.settle(Outcome::Lost, Some(format!("no verdict came within {MAX_UNCONFIRMED} later shares")));
        }
        share.mark_sent();
        self.unanswered.get_or_insert((0, now)).0 += 1;
        self.last_number = self.last_number.wrapping_add(1);
        self.waiting.push_back(Sent { number: self.last_number, share, time: now, is_left_over: false });
        self.last_number
    }

    /// Whether the pool has said nothing about this share, which so far means that it is good.
    pub fn awaits_confirmation(&self, number: u32) -> bool {
        self.waiting.iter().any(|sent| sent.number == number && !sent.is_left_over)
    }

    /// A late refusal may name a share that was counted with its batch. The left-over share is refused in its place.
    pub fn take_refused(&mut self, number: u32) -> Option<Share> {
        let named = self.waiting.iter().position(|sent| sent.number == number);
        let place = named.or_else(|| self.waiting.iter().rposition(|sent| sent.is_left_over))?;
        self.unanswered = None;
        self.waiting.remove(place).map(|sent| sent.share)
    }

    /// The `count` latest shares up to the number `last`. Any before them may yet be refused, so they wait on.
    pub fn take_batch(&mut self, last: u32, count: u32) -> Vec<Share> {
        let end = self.waiting.iter().take_while(|sent| last.wrapping_sub(sent.number) <= u32::MAX / 2).count();
        let start = end.saturating_sub(count as usize);
        self.waiting.range_mut(..start).for_each(|sent| sent.is_left_over = true);
        self.unanswered.take_if(|_| start < end);
        self.waiting.drain(start..end).map(|sent| sent.share).collect()
    }

    /// Logs that verdicts are overdue, and fails only once batching cannot explain it.
    pub fn check_missing_verdicts(&mut self, pool: &Pool, now: Instant) -> Result<(), Failure> {
        let overdue = self.unanswered.filter(|&(_, since)| now - since >= pool.config.submit_timeout);
        let Some((shares, since)) = overdue else { return Ok(()) };
        let problem = || format!("it has given no verdict on {shares} shares in {} s", (now - since).as_secs());
        if shares >= MAX_UNCONFIRMED && now - since >= NO_VERDICT_TIMEOUT {
            return Err(Failure::Refused(problem()));
        } else if shares >= SUSPICIOUS_SHARES && !self.has_warned {
            self.has_warned = true;
            pool.warn(&format!("{}; check on its website that it credits them", problem()));
        } else if !self.has_explained {
            let seconds = pool.config.submit_timeout.as_secs();
            pool.info(&format!(" has not confirmed a share from {seconds} s ago; it may wait for a batch of them"));
        }
        self.has_explained = true;
        Ok(())
    }
}
