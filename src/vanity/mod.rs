//! The search for Bitcoin addresses with a chosen start. `docs/vanity.md` says what it does and how keys are kept safe.
//!
//! `wish` turns prefixes into tables, and `search` walks a device through them. A `worker` on each device brings its
//! finds to the `hunt`, which gives those that are wanted to the `outlet`.

mod address;
mod key_formats;
mod key_writer;
mod keys;
mod owner;
mod prefix;
mod search;
mod split;
mod state;
mod stopwatch;
mod task;
mod worker;
mod workload;

pub use key_writer::Outlet;
pub use keys::forbid_core_dumps;
pub use owner::{AlreadyUsed, Combination, new_owner_key};
pub use prefix::{Goals, MAX_LIST_BYTES, MAX_PREFIXES, Reading};
pub use search::{KNOBS, MEASURE};
pub use split::Owner;
pub use stopwatch::Stopwatch;
pub use task::{Hunt, Tally};
pub use workload::{Benchmark, VanitySearch, bench};
