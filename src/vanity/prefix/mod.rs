//! The prefixes to search for, their exact odds, and the tables in which a device looks for them.
//!
//! `parse` reads a prefix, which becomes ranges of digests through `space` and, if ranges cannot express it, a
//! `pattern`. `targets` is the whole list. It groups the prefixes into a `target_set` for each kernel, with one
//! `table`.

mod parse;
mod pattern;
mod space;
mod table;
mod target_set;
mod targets;
#[cfg(test)]
mod tests;

pub use parse::PrefixOptions;
pub use pattern::Pattern;
pub use table::{REGION_BUCKETS, Table, leading_bits};
pub use target_set::{Form, TargetSet};
pub use targets::{MAX_LIST_BYTES, MAX_PREFIXES, Targets};
