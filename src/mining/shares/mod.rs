//! What became of the finds.

pub mod latency;
pub mod pool;
pub mod share_lines;
pub mod share_log;
pub mod tally;
