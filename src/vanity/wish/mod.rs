//! What the user wishes for: prefixes, their exact odds, and the tables in which a device looks for them.

mod goals;
mod pattern;
mod prefix;
mod space;
mod sweep;
mod table;
#[cfg(test)]
mod tests;

pub use goals::{Goals, MOST_LIST_BYTES, MOST_PREFIXES};
pub use pattern::Pattern;
pub use prefix::Reading;
pub use sweep::{Form, Sweep};
pub use table::{REGION_BUCKETS, Table, leading_bits};
