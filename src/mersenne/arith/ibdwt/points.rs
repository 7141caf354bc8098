//! What the programs and their tables need of an arithmetic.

use super::{config::TransformConfig, roots::Root};
use crate::opencl::Source;

/// The numbers that one program computes with. Tables are the bytes of the types that its kernels declare.
pub trait Points {
    /// Adds the definitions that `group.cl` lists.
    fn define(&self, source: Source, config: &TransformConfig) -> Source;

    fn carry_file(&self) -> &'static str;

    /// How many of a row and its mirror row are in local memory at once.
    fn row_lines(&self) -> usize;

    fn rows_file(&self) -> &'static str;

    fn twiddles(&self, roots: &mut dyn Iterator<Item = Root>) -> Vec<u8>;

    /// The table of each work-group of the rows.
    fn row_twiddles(&self, config: &TransformConfig) -> Vec<u8>;

    /// A weight for the start of each row, and then one for each offset in a row.
    fn weights(&self, config: &TransformConfig, exponent: u32) -> Vec<u8>;
}
