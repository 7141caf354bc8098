//! How a transform is cut into columns, rows and stages on one device.

use super::TransformOptions;
use crate::{mersenne::arith::ibdwt::lengths, opencl::DeviceInfo, util::text};
use anyhow::{Context, Result};
use std::{cmp::Reverse, fmt};

/// Radix 8 throughout, with twice the work-items, makes an iteration 28% longer on an H100.
const MAX_RADIX: usize = 16;
/// With small tiles, two groups share the 64 KiB of a GCN compute unit, and each has under 128 registers.
const SMALL_TILES_MEMORY: usize = 32 << 10;
const COMPLEX_BYTES: usize = 16;
/// A compute unit has the registers for about this many items.
const ITEMS_PER_UNIT: usize = 512;
const MIN_GPU_GROUP: usize = 32;

/// The FFT that a work-group does on two rows or two columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    /// The radices of the outer stages. 1 stands for none.
    pub radices: [usize; 3],
    /// The radix of the inner stage, in which a work-item holds the same points of two lines.
    pub inner: usize,
    pub group: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransformConfig {
    pub column: Line,
    pub row: Line,
    /// The radices of the stages through global memory that cut a row down to a line. 1 stands for none.
    pub passes: [usize; 2],
    /// How many pairs of columns a group takes, one after the other.
    pub run: usize,
    /// Whether `carry_fused` also does the carry fix-up at the boundaries between runs.
    pub fuses_fixup: bool,
}

impl Line {
    /// The first radix is a power of two if it can be, since that stage then keeps every item busy with memory. Radix
    /// 15 before radix 16 in the columns makes an iteration 10% longer on an H100.
    fn new(info: &DeviceInfo, tiles: usize, inner: usize) -> Self {
        // An outer stage then has as many points in registers as the inner stage, unless a prime factor is larger.
        let largest = 2 * inner;
        let first = if tiles <= MAX_RADIX { tiles } else { largest.min(1 << tiles.trailing_zeros()) };
        let mut preferred = (2..=largest).rev().chain(largest..=MAX_RADIX);
        let second = preferred.find(|radix| (tiles / first).is_multiple_of(*radix)).unwrap_or(1);
        let group = tiles.next_power_of_two().max(if info.is_gpu { MIN_GPU_GROUP } else { 1 });
        Self { radices: [first, second, tiles / first / second], inner, group }
    }

    /// The items at work in the inner stage.
    pub fn tiles(&self) -> usize {
        self.radices.iter().product()
    }

    pub fn points(&self) -> usize {
        self.tiles() * self.inner
    }

    /// Each outer stage's radix and stride, which is the product of the earlier radices.
    pub fn stages(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        with_strides(self.radices)
    }

    fn local_bytes(&self) -> usize {
        let twiddles: usize = self.stages().map(|(radix, stride)| radix * stride).sum();
        (self.tiles() * (2 * self.inner + 1) + twiddles + self.inner) * COMPLEX_BYTES
    }

    fn fits(&self, info: &DeviceInfo, options: &TransformOptions) -> bool {
        (2 * self.inner..=options.longest_line).contains(&self.points())
            && self.radices[2] <= MAX_RADIX
            && self.group <= info.max_group_size.min(ITEMS_PER_UNIT)
            && self.local_bytes() <= options.local_memory(info)
            && (self.local_bytes() <= SMALL_TILES_MEMORY || !options.has_small_tiles)
    }
}

fn with_strides<const N: usize>(radices: [usize; N]) -> impl Iterator<Item = (usize, usize)> {
    let stages = (0..N).map(move |stage| (radices[stage], radices[..stage].iter().product()));
    stages.filter(|&(radix, _)| radix > 1)
}

impl TransformConfig {
    /// The fewest passes through global memory matter most, then the fewest stages, and then short lines.
    pub fn new(info: &DeviceInfo, options: &TransformOptions, length: usize) -> Result<Self> {
        let inner = if options.has_small_tiles { 4 } else { 8 };
        let tiles_squared = length / (2 * inner * inner);
        let with_pieces = |pieces: usize| {
            let tile_counts = (2..=ITEMS_PER_UNIT).filter(|tiles| tiles_squared.is_multiple_of(tiles * pieces));
            let lines = tile_counts
                .map(|tiles| [tiles, tiles_squared / pieces / tiles].map(|tiles| Line::new(info, tiles, inner)));
            let fitting = lines.filter(|lines| lines.iter().all(|line| line.fits(info, options)));
            let [column, row] = fitting.min_by_key(|[column, row]| {
                let (stages, longest) = (column.stages().chain(row.stages()).count(), column.tiles().max(row.tiles()));
                (stages, longest, Reverse((column.tiles() > row.tiles()) == options.is_tall))
            })?;
            let first = pieces.min(MAX_RADIX);
            Some(Self { column, row, passes: [first, pieces / first], run: 1, fuses_fixup: options.is_fast })
        };
        let (line, memory) = (options.longest_line, text::bytes(options.local_memory(info) as u64));
        let words = lengths::name(length);
        let mut config =
            (0..=2 * MAX_RADIX.ilog2()).find_map(|doublings| with_pieces(1 << doublings)).with_context(|| {
                format!("no transform of {words} words fits prp_line = {line} and {memory} of local memory")
            })?;
        let resident =
            (ITEMS_PER_UNIT / config.column.group).min(options.local_memory(info) / config.column.local_bytes());
        let groups = options.groups_per_unit.unwrap_or(if info.is_gpu { resident } else { 2 });
        config.run = config.pairs().div_ceil(groups * info.compute_units.max(1));
        Ok(config)
    }

    pub fn height(&self) -> usize {
        self.column.points()
    }

    pub fn pieces(&self) -> usize {
        self.passes.iter().product()
    }

    pub fn pairs(&self) -> usize {
        self.row.points() * self.pieces() / 2
    }

    pub fn runs(&self) -> usize {
        self.pairs().div_ceil(self.run)
    }

    /// In words, of which each complex point has two.
    pub fn length(&self) -> usize {
        4 * self.pairs() * self.height()
    }

    /// Each row has a group together with its mirror row. Two rows are their own mirrors.
    pub fn row_groups(&self) -> usize {
        self.height() * self.pieces() / 2 + 1
    }

    /// Each pass's radix, and the pieces that a row is in before it.
    pub fn passes(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        with_strides(self.passes)
    }
}

impl fmt::Display for TransformConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} words in {} x ", lengths::name(self.length()), self.height())?;
        self.passes().try_for_each(|(radix, _)| write!(f, "{radix} x "))?;
        write!(f, "{} complex points, and carries in {} parts", self.row.points(), self.runs())
    }
}
