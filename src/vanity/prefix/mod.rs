//! What the user wishes for: prefixes, their exact odds, and the tables in which a device looks for them.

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
