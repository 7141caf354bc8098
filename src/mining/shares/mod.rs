//! What became of the finds: counts by task, device and pool, the lines in the log, and the share log.

mod latency;
mod ledger;
mod pool;
mod quota;
mod share_lines;
mod share_log;
mod tally;

pub use latency::LatencySummary;
pub use ledger::Account;
pub use ledger::Ledger;
pub use pool::ChainTip;
pub use pool::PoolSnapshot;
pub use pool::PoolState;
pub use pool::PoolStats;
pub use quota::Quota;
pub use tally::FoundBlock;
pub use tally::Outcome;
pub use tally::ShareRecord;
pub use tally::Tally;
