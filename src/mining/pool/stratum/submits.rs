//! Shares that await a verdict.

use crate::mining::{pool::Failure, shares::Outcome, work::Share};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

const MAX_IN_FLIGHT: usize = 1024;

#[derive(Default)]
pub struct Submits {
    /// By request id, and so oldest first.
    waiting: BTreeMap<u64, (Share, Instant)>,
    last_verdict: Option<Instant>,
    unanswered_in_a_row: u32,
}

impl Submits {
    pub fn has_room(&self) -> bool {
        self.waiting.len() < MAX_IN_FLIGHT
    }

    pub fn sent(&mut self, id: u64, mut share: Share, now: Instant) {
        share.mark_sent();
        self.waiting.insert(id, (share, now));
    }

    pub fn answered(&mut self, id: u64, now: Instant) -> Option<Share> {
        let (share, _) = self.waiting.remove(&id)?;
        (self.last_verdict, self.unanswered_in_a_row) = (Some(now), 0);
        Some(share)
    }

    /// One share without a verdict is lost. Two, with none for any later share, end the connection.
    pub fn expire(&mut self, timeout: Duration, now: Instant) -> Result<(), Failure> {
        while let Some(oldest) = self.waiting.first_entry().filter(|oldest| now - oldest.get().1 >= timeout) {
            let (share, sent) = oldest.remove();
            share.settle(Outcome::Lost, Some(format!("no verdict came within {} s", timeout.as_secs())));
            self.unanswered_in_a_row += u32::from(self.last_verdict.is_none_or(|verdict| verdict <= sent));
        }
        match self.unanswered_in_a_row {
            ..2 => Ok(()),
            _ => Err(Failure::Broken("it does not answer submits".into())),
        }
    }
}
