//! What pools and devices exchange: a [`Job`] yields [`Work`], which is leased out in nonce ranges
//! and comes back as [`Share`]s.

mod allocator;
mod cursor;
mod job;
mod share;
mod template;

pub use allocator::Lease;
pub use allocator::NonceAllocator;
pub use job::Generation;
pub use job::Job;
pub use job::Outlet;
pub use job::Work;
pub use share::Share;
pub use template::Coinbase;
pub use template::Extranonce;
pub use template::Template;
pub use template::TimeRule;
