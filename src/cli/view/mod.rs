//! A snapshot as lines of text, for `status` and `top`.

pub mod page;
pub mod screen;
mod table;
mod tables;
#[cfg(test)]
mod tests;
