//! Shows the daemon's snapshot. `tables` turns it into rows, and `table` fits those to a width. `page` prints them for
//! `status`, and `screen` draws them for `top`.

pub mod page;
pub mod screen;
mod table;
mod tables;
#[cfg(test)]
mod tests;
