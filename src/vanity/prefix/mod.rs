//! What the user wishes for: prefixes, their exact odds, and the tables in which a device looks for them.

mod parse;
mod pattern;
mod space;
mod table;
mod target_set;
mod targets;
#[cfg(test)]
mod tests;

pub use parse::Reading;
pub use pattern::Pattern;
pub use table::REGION_BUCKETS;
pub use table::Table;
pub use table::leading_bits;
pub use target_set::Form;
pub use target_set::Sweep;
pub use targets::Goals;
pub use targets::MAX_LIST_BYTES;
pub use targets::MAX_PREFIXES;
