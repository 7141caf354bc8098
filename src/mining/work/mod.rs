//! What pools and devices exchange: a [`Job`] yields [`Work`], which is leased out in nonce ranges
//! and comes back as [`Share`]s.

mod allocator;
mod cursor;
mod job;
mod share;
mod template;

pub use allocator::{Lease, NonceAllocator};
pub use job::{Generation, Job, Outlet, Work};
pub use share::Share;
pub use template::{Coinbase, Extranonce, Template, TimeRule};
