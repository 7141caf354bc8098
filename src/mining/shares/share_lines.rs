//! One log line a share, folded into counts when they come faster than a person reads.

use super::{FoundBlock, Outcome, PoolStats, ShareRecord, Tally};
use crate::status::TaskStatus;
use std::{collections::BTreeMap, mem, sync::Arc, time::Instant};
use tracing::{error, info, warn};

const BURST: f64 = 12.0;
const LINES_PER_SECOND: f64 = 2.0;
const FOLDED_REASONS: usize = 8;

/// A token bucket that, once empty, stays empty until a whole period has been quiet.
struct TokenBucket {
    lines: f64,
    refilled: Instant,
    folding: bool,
    requests: f64,
}

impl TokenBucket {
    fn new(now: Instant) -> Self {
        Self { lines: BURST, refilled: now, folding: false, requests: 0.0 }
    }

    fn take(&mut self, now: Instant) -> bool {
        self.lines = BURST.min(self.lines + (now - self.refilled).as_secs_f64() * LINES_PER_SECOND);
        self.refilled = now;
        self.requests += 1.0;
        self.folding |= self.lines < 1.0;
        self.lines -= f64::from(!self.folding);
        !self.folding
    }

    fn end_period(&mut self, seconds: f64) {
        self.folding &= mem::take(&mut self.requests) > seconds * LINES_PER_SECOND;
    }
}

/// The log lines of one task, so that one task's flood never hides another's shares.
pub struct ShareLines {
    task: Arc<TaskStatus>,
    /// One for each outcome, so that a flood of good shares never hides a bad one.
    buckets: [TokenBucket; 5],
    block_bucket: TokenBucket,
    period_start: Instant,
    folded: Tally,
    folded_blocks: u64,
    reasons: BTreeMap<String, u64>,
}

impl ShareLines {
    pub fn new(task: Arc<TaskStatus>, now: Instant) -> Self {
        Self {
            task,
            buckets: Outcome::ALL.map(|_| TokenBucket::new(now)),
            block_bucket: TokenBucket::new(now),
            period_start: now,
            folded: Tally::default(),
            folded_blocks: 0,
            reasons: BTreeMap::new(),
        }
    }

    pub fn report(&mut self, pool: &PoolStats, record: &ShareRecord, now: Instant) {
        let log_prefix = &self.task.log_prefix();
        match &record.found {
            Some(block) if self.block_bucket.take(now) => log_block(log_prefix, pool, record, block),
            Some(_) => self.folded_blocks += 1,
            None => {}
        }
        if self.buckets[record.outcome as usize].take(now) {
            return log_share(log_prefix, record);
        }
        self.folded.count(record);
        if let Some(reason) = &record.reason
            && (self.reasons.len() < FOLDED_REASONS || self.reasons.contains_key(reason))
        {
            *self.reasons.entry(reason.clone()).or_default() += 1;
        }
    }

    pub fn report_folded(&mut self, now: Instant) {
        let seconds = (now - mem::replace(&mut self.period_start, now)).as_secs_f64();
        for bucket in self.buckets.iter_mut().chain([&mut self.block_bucket]) {
            bucket.end_period(seconds);
        }
        let (folded, blocks) = (mem::take(&mut self.folded), mem::take(&mut self.folded_blocks));
        if folded.total() + blocks == 0 {
            return;
        }
        let mut details = String::new();
        if blocks > 0 {
            details += &format!("; {blocks} met the network target");
        }
        for (reason, count) in mem::take(&mut self.reasons) {
            details += &format!("; {count} x {reason}");
        }
        let Tally { accepted, rejected, stale, lost, hardware_errors, .. } = folded;
        info!(
            event = "shares",
            task = self.task.name,
            accepted,
            rejected,
            stale,
            lost,
            hardware_errors,
            "{}{} more shares in {seconds:.0} s: {folded}{details}",
            self.task.log_prefix(),
            folded.total()
        );
    }
}

fn log_block(log_prefix: &str, stats: &PoolStats, record: &ShareRecord, FoundBlock { block_id, height }: &FoundBlock) {
    let ShareRecord { task, device, pool, hash, reason, .. } = record;
    let server = if stats.snapshot().is_solo() { "the node" } else { "the pool" };
    let verdict = match record.outcome {
        Outcome::Accepted => format!("{server} accepted it"),
        Outcome::Rejected => format!("{server} rejected it"),
        Outcome::Stale => format!("{server} found it stale"),
        Outcome::Lost | Outcome::HardwareError => format!("{server} gave no verdict"),
    } + &reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    let at = height.map_or(String::new(), |height| format!(" at height {height}"));
    info!(
        event = "block",
        task,
        device,
        pool,
        hash,
        block_id,
        height,
        outcome = record.outcome.name(),
        reason,
        "{log_prefix}BLOCK found by {device} on {}: {block_id}{at}; {verdict}",
        stats.label
    );
}

fn log_share(log_prefix: &str, record: &ShareRecord) {
    let ShareRecord { task, device, pool, difficulty, hash_difficulty, latency_ms, reason, .. } = record;
    let outcome = record.outcome.name();
    let latency = latency_ms.map_or(String::new(), |ms| format!(", {ms:.0} ms"));
    let message = match record.outcome {
        Outcome::HardwareError => format!("hardware error on {device}, not submitted"),
        _ => format!("share {outcome} from {device}, difficulty {difficulty} (reached {hash_difficulty}){latency}"),
    } + &reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    macro_rules! log {
        ($level:ident) => {
            $level!(
                event = "share",
                outcome,
                task,
                device,
                pool,
                difficulty = difficulty.0,
                hash_difficulty = hash_difficulty.0,
                latency_ms,
                reason,
                "{log_prefix}{message}"
            )
        };
    }
    match record.outcome {
        Outcome::Accepted | Outcome::Stale => log!(info),
        Outcome::Rejected | Outcome::Lost => log!(warn),
        Outcome::HardwareError => log!(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_flood_is_folded_until_a_quiet_period() {
        let start = Instant::now();
        let mut bucket = TokenBucket::new(start);
        let shown = |bucket: &mut TokenBucket, from: u64, gap: u64| {
            let times = (from..from + 10_000).step_by(gap as usize);
            let shown = times.filter(|&ms| bucket.take(start + Duration::from_millis(ms))).count();
            bucket.end_period(10.0);
            shown
        };
        assert_eq!(shown(&mut bucket, 0, 1000), 10);
        assert_eq!(shown(&mut bucket, 10_000, 1), 12);
        assert_eq!(shown(&mut bucket, 20_000, 1), 0);
        assert_eq!(shown(&mut bucket, 30_000, 1000), 0);
        assert_eq!(shown(&mut bucket, 40_000, 1000), 10);
    }
}
