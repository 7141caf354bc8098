//! What became of the finds: counts by task, device and pool, the lines in the log, and the share log.
//!
//! Each task settles its finds in its [`Account`] of the [`Ledger`]. That updates every `tally`, the `pool`'s counters
//! and the `quota`, and writes to `share_lines` and the CSV `share_log`.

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
