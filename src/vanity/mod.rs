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
pub use owner::AlreadyUsed;
pub use owner::Combination;
pub use owner::new_owner_key;
pub use prefix::Goals;
pub use prefix::MAX_LIST_BYTES;
pub use prefix::MAX_PREFIXES;
pub use prefix::Reading;
pub use search::MEASURE;
pub use search::PARAMS;
pub use split::Owner;
pub use stopwatch::Stopwatch;
pub use task::Hunt;
pub use task::Tally;
pub use workload::Benchmark;
pub use workload::VanitySearch;
pub use workload::bench;
