//! Share accounting. Every find is counted once when it is made, and once when its outcome is known.

use super::{
    Outcome, PoolSnapshot, PoolStats, Quota, ShareRecord, Tally, latency::Latencies, quota::OpenFinds,
    share_lines::ShareLines, share_log::ShareLog, tally::MixedTally,
};
use crate::status::TaskStatus;
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

const RECENT_SHARES: usize = 32;

/// The counts of all mining tasks together.
#[derive(Default)]
pub struct Ledger {
    pub accounts: Mutex<Vec<Arc<Account>>>,
    pub totals: Mutex<Totals>,
    quota: Quota,
    /// By task. Not in the accounts, because a task that a reload has removed may have counts left to report.
    lines: Mutex<BTreeMap<String, ShareLines>>,
    share_log: Mutex<Option<ShareLog>>,
}

/// Kept apart from tasks, devices and pools, which a reload may remove.
#[derive(Default)]
pub struct Totals {
    pub found: u64,
    pub shares: MixedTally,
    pub by_device: HashMap<String, MixedTally>,
    /// By device: the pool that accepted its last share.
    pub last_pools: HashMap<String, String>,
    /// The newest first.
    pub recent: VecDeque<ShareRecord>,
    /// The times from a new block's arrival until a device was hashing it.
    pub block_switch: Latencies,
}

/// One task's counts.
#[derive(Default)]
pub struct Account {
    pub ledger: Arc<Ledger>,
    pub task: Arc<TaskStatus>,
    pub pools: Mutex<Vec<Arc<PoolStats>>>,
    /// The index of the pool that the operator has put first.
    pub switched_to: Mutex<Option<usize>>,
    shares: Mutex<MixedTally>,
    /// By device. Each task judges a device by its own finds alone.
    hardware_errors: Mutex<HashMap<String, u64>>,
}

impl Ledger {
    pub fn new(quota: Quota) -> Arc<Self> {
        Arc::new(Self { quota, ..Self::default() })
    }

    pub fn open_account(self: &Arc<Self>, task: &str) -> Arc<Account> {
        Arc::new(Account { ledger: self.clone(), task: TaskStatus::new(task.into(), "mine"), ..Account::default() })
    }

    /// Whether the quota has room for another find at this pool.
    pub fn admits(&self, pool: &PoolStats, is_block: bool) -> bool {
        let totals = self.totals.lock();
        let open = if pool.confirms_in_batches { OpenFinds::default() } else { *pool.open.lock() };
        self.quota.has_room(&totals, open, is_block)
    }

    pub fn enter_find(&self, pool: &PoolStats, is_block: bool) {
        self.totals.lock().found += 1;
        let mut open = pool.open.lock();
        open.all += 1;
        open.blocks += u64::from(is_block);
    }

    /// From 0 to 1, if there is a quota.
    pub fn part_of_quota(&self) -> Option<f64> {
        self.quota.part_done(&self.totals.lock())
    }

    pub fn has_met_quota(&self) -> bool {
        self.part_of_quota() == Some(1.0)
    }

    /// Whether every find has ended in a counter.
    pub fn is_settled(&self) -> bool {
        let totals = self.totals.lock();
        totals.found == totals.shares.all.total()
    }

    pub fn report_folded_shares(&self) {
        let accounts = self.accounts.lock().clone();
        let mut lines = self.lines.lock();
        lines.values_mut().for_each(|lines| lines.report_folded(Instant::now()));
        lines.retain(|task, _| accounts.iter().any(|account| account.task.name == *task));
    }

    pub fn set_share_log(&self, path: Option<PathBuf>) {
        *self.share_log.lock() = path.and_then(ShareLog::start);
    }

    pub fn flush_share_log(&self) {
        if let Some(log) = &*self.share_log.lock() {
            log.flush();
        }
    }
}

impl Account {
    pub fn pool_snapshots(&self) -> Vec<PoolSnapshot> {
        let throughput = self.task.meter.lock().read(Instant::now());
        let with_task_fields = |(priority, pool): (usize, &Arc<PoolStats>)| {
            let pool = pool.snapshot();
            let is_measured =
                pool.is_solo() && throughput.measure.is_some_and(|measure| measure.name == pool.algorithm);
            let rate = Some(throughput.rates.last_1m.0).filter(|&rate| is_measured && rate > 0.0);
            let seconds_per_block =
                pool.chain.as_ref().zip(rate).and_then(|(chain, rate)| Some(chain.hashes_per_block? / rate));
            let switched_to = *self.switched_to.lock() == Some(priority);
            PoolSnapshot { task: self.task.name.clone(), priority, switched_to, seconds_per_block, ..pool }
        };
        self.pools.lock().iter().enumerate().map(with_task_fields).collect()
    }

    pub fn tally(&self, algorithm: Option<&str>) -> Tally {
        self.shares.lock().for_algorithm(algorithm)
    }

    pub fn hardware_errors(&self, device: &str) -> u64 {
        self.hardware_errors.lock().get(device).copied().unwrap_or(0)
    }

    /// Records a find's outcome. Every find passes through here exactly once.
    pub fn settle(&self, pool: &PoolStats, record: ShareRecord) {
        if record.outcome == Outcome::HardwareError {
            *self.hardware_errors.lock().entry(record.device.clone()).or_default() += 1;
        }
        pool.count_share(&record);
        self.shares.lock().count(&record);
        self.log(pool, &record);
        if let Some(log) = &*self.ledger.share_log.lock() {
            log.append(record.clone());
        }
        let mut totals = self.ledger.totals.lock();
        totals.shares.count(&record);
        totals.by_device.entry(record.device.clone()).or_default().count(&record);
        if record.outcome == Outcome::Accepted {
            totals.last_pools.insert(record.device.clone(), record.pool.clone());
        }
        totals.recent.truncate(RECENT_SHARES - 1);
        let is_block = record.block;
        totals.recent.push_front(record);
        // Under the same lock, so that the quota never sees it as neither open nor counted.
        let mut open = pool.open.lock();
        open.all -= 1;
        open.blocks -= u64::from(is_block);
    }

    fn log(&self, pool: &PoolStats, record: &ShareRecord) {
        let mut lines = self.ledger.lines.lock();
        let now = Instant::now();
        let own = lines.entry(self.task.name.clone()).or_insert_with(|| ShareLines::new(self.task.clone(), now));
        own.report(pool, record, now);
    }
}
