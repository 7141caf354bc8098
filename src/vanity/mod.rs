//! The search for Bitcoin addresses with a chosen start. `docs/vanity.md` says what it does and how keys are kept safe.
//!
//! `prefix` turns prefixes into tables, and `search` looks for keys in them on one device. A `worker` on each device
//! brings its finds to the `task`, which gives the wanted ones to the `key_writer`. `split` and `owner` implement split
//! keys. `workload` serves `bench`, `tune` and `selftest`, and `problem` is what they and the tuner time.

mod address;
mod key_formats;
mod key_writer;
mod keys;
mod owner;
mod prefix;
mod problem;
mod rate_timer;
mod search;
mod split;
mod state;
mod task;
mod worker;
mod workload;

pub use key_writer::KeyWriter;
pub use keys::forbid_core_dumps;
pub use owner::{AlreadyUsed, Combination, new_owner_key};
pub use prefix::{MAX_LIST_BYTES, PrefixOptions, Targets};
pub use rate_timer::RateTimer;
pub use search::{MEASURE, VanitySearch};
pub use split::Owner;
pub use task::{Tally, VanityTask};
