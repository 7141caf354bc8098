//! Shares that await a verdict. A pool refuses a share at once, but confirms good ones in batches, so no wait is
//! too long for a share.

use crate::mining::{shares::Outcome, work::Share};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const MAX_UNCONFIRMED: usize = 1024;
/// A full list holds new shares back for this long, in case the pool is only behind. It may also never answer.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Unconfirmed {
    /// The oldest first.
    waiting: VecDeque<Sent>,
    last_number: u32,
}

struct Sent {
    number: u32,
    share: Share,
    time: Instant,
}

impl Unconfirmed {
    pub fn longest_wait(&self, now: Instant) -> Duration {
        self.waiting.front().map_or(Duration::ZERO, |oldest| now - oldest.time)
    }

    pub fn has_room(&self, now: Instant) -> bool {
        self.waiting.len() < MAX_UNCONFIRMED || self.longest_wait(now) >= GRACE
    }

    /// Returns the share's sequence number.
    pub fn add(&mut self, mut share: Share, now: Instant) -> u32 {
        if self.waiting.len() >= MAX_UNCONFIRMED
            && let Some(oldest) = self.waiting.pop_front()
        {
            oldest.share.settle(Outcome::Lost, Some(format!("no verdict came within {MAX_UNCONFIRMED} later shares")));
        }
        share.mark_sent();
        self.last_number = self.last_number.wrapping_add(1);
        self.waiting.push_back(Sent { number: self.last_number, share, time: now });
        self.last_number
    }

    pub fn has(&self, number: u32) -> bool {
        self.waiting.iter().any(|sent| sent.number == number)
    }

    pub fn take(&mut self, number: u32) -> Option<Share> {
        let place = self.waiting.iter().position(|sent| sent.number == number)?;
        self.waiting.remove(place).map(|sent| sent.share)
    }

    /// The `count` latest shares up to the number `last`. Any before them may yet be refused, so they wait on.
    pub fn take_batch(&mut self, last: u32, count: u32) -> Vec<Share> {
        let end = self.waiting.iter().take_while(|sent| last.wrapping_sub(sent.number) <= u32::MAX / 2).count();
        self.waiting.drain(end.saturating_sub(count as usize)..end).map(|sent| sent.share).collect()
    }
}
