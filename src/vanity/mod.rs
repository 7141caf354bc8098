//! The search for Bitcoin addresses with a chosen start. `docs/vanity.md` says what it does and how keys are kept safe.
//!
//! `wish` turns prefixes into tables, and `search` walks a device through them. A `worker` on each device brings its
//! finds to the `hunt`, which gives those that are wanted to the `outlet`.

mod address;
mod hunt;
mod keys;
mod outlet;
mod owner;
mod search;
mod spelling;
mod split;
mod state;
mod stopwatch;
mod wish;
mod worker;
mod workload;

pub use hunt::{Hunt, Tally};
pub use keys::forbid_core_dumps;
pub use outlet::Outlet;
pub use owner::{AlreadyUsed, Combination, new_owner_key};
pub use search::{KNOBS, MEASURE};
pub use split::Owner;
pub use stopwatch::Stopwatch;
pub use wish::{Goals, MOST_LIST_BYTES, MOST_PREFIXES, Reading};
pub use workload::{Benchmark, VanitySearch, bench};
