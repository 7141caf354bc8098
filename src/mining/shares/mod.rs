//! What became of the finds: counts by task, device and pool, the lines in the log, and the share log.

mod latency;
mod ledger;
mod pool;
mod quota;
mod share_lines;
mod share_log;
mod tally;

pub use latency::LatencySummary;
pub use ledger::{Account, Ledger};
pub use pool::{ChainTip, PoolSnapshot, PoolState, PoolStats};
pub use quota::Quota;
pub use tally::{FoundBlock, Outcome, ShareRecord, Tally};
