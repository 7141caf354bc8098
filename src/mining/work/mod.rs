//! What pools and devices exchange: a [`Job`] yields [`Work`], which is leased out in nonce ranges
//! and comes back as [`Share`]s.

mod allocator;
mod cursor;
mod job;
mod share;

pub use allocator::{Lease, NonceAllocator};
pub use job::{Generation, Job, ShareSink, Work};
pub use share::Share;
