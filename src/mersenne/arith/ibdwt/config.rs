//! How a transform is cut into columns, rows and stages on one device.

use super::{Arithmetic, TransformOptions, lengths};
use crate::{opencl::DeviceInfo, util::text};
use anyhow::{Context, Result};
use std::{cmp::Reverse, fmt};

/// With small tiles, two groups share the 64 KiB of a GCN compute unit, and each has under 128 registers.
const SMALL_TILES_MEMORY: usize = 32 << 10;
/// The NTT takes no more than every GeForce card reports, so that a card with more runs the same kernels.
const NTT_MEMORY: usize = 48 << 10;
/// A point of the FFT, or of the NTT's larger plane.
const PLANE_BYTES: usize = 16;
const M61_TWIDDLE_BYTES: usize = 32;
/// With both planes, and padding.
pub const NTT_TWIDDLE_BYTES: usize = 48;
/// Local memory for the flags of the carry fix-up, and for what a driver adds.
const SPARE_BYTES: usize = 64;
/// A compute unit has the registers for about this many items.
const ITEMS_PER_UNIT: usize = 512;
const MIN_GPU_GROUP: usize = 32;
/// Up to this many words for each compute unit, a kernel is so short that launching it keeps the host busy. With four
/// times as many, groups run in several waves, and their waits make an iteration of the NTT a fifth longer on an H200.
const MAX_FUSED_WORDS: usize = 4 << 10;

/// The transform that a work-group does on rows or on columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    /// The radices of the outer stages. 1 stands for none.
    pub radices: [usize; 3],
    /// The radix of the inner stage, after which a work-item holds its points in registers.
    pub inner: usize,
    pub group: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransformConfig {
    pub arithmetic: Arithmetic,
    pub column: Line,
    pub row: Line,
    /// The radices of the stages through global memory that cut a row down to a line. 1 stands for none.
    pub passes: [usize; 2],
    /// How many pairs of columns a group takes, one after the other.
    pub run: usize,
    /// Whether `carry_fused` also does the carry fix-up at the boundaries between runs, and the NTT uses PTX.
    pub is_fast: bool,
    /// Whether one launch does many squarings. The rows and the columns then have the same size of group.
    pub fuses_iterations: bool,
    /// The share of the points that the L2 cache is not told to evict first. A fused transform fits there whole.
    pub cached_percent: usize,
}

impl Line {
    /// The first radix is a power of two if it can be, since that stage then keeps every item busy with memory. Radix
    /// 15 before radix 16 in the columns makes an iteration of the FFT 10% longer on an H100.
    fn new(info: &DeviceInfo, options: &TransformOptions, tiles: usize, inner: usize, is_row: bool) -> Self {
        let max_radix = options.arithmetic.max_radix();
        // An outer stage then has as many points in registers as the inner stage, unless a prime factor is larger.
        let largest = if options.has_small_tiles { max_radix / 2 } else { max_radix };
        let first = if tiles <= max_radix { tiles } else { largest.min(1 << tiles.trailing_zeros()) };
        let mut preferred = (2..=largest).rev().chain(largest..=max_radix);
        let second = preferred.find(|radix| (tiles / first).is_multiple_of(*radix)).unwrap_or(1);
        // In the NTT, a stage of radix 8 has no more butterflies than tiles, so further items would only wait.
        let is_padded = info.is_gpu && options.arithmetic == Arithmetic::Doubles;
        let group = tiles.next_power_of_two().max(if is_padded { MIN_GPU_GROUP } else { 1 });
        let radices = match (options.arithmetic, [first, second, tiles / first / second]) {
            (Arithmetic::Integers, [4, 4, 16]) => [4, 8, 8],
            // Each of these two shortens an iteration by 2 or 3% on an H200.
            (Arithmetic::Integers, [8, 8, 2]) => [8, 4, 4],
            (Arithmetic::Integers, [8, 8, 4]) if is_row => [4, 8, 8],
            (_, radices) => radices,
        };
        Self { radices, inner, group }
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

    pub fn middle_twiddles(&self) -> usize {
        self.tiles() - self.radices[0]
    }

    /// In the NTT's rows, the first stage has twiddles for each place in a tile.
    pub fn first_twiddles(&self) -> usize {
        self.radices[0] * self.inner
    }

    /// The tiles and the twiddles. The NTT's rows need the most in the M61 plane, where they have one line at a time.
    fn local_bytes(&self, arithmetic: Arithmetic, is_row: bool) -> usize {
        let (lines, twiddle_bytes) = match arithmetic {
            Arithmetic::Doubles => (2, (self.tiles() + self.inner) * PLANE_BYTES),
            Arithmetic::Integers if is_row => (1, (self.middle_twiddles() + self.first_twiddles()) * M61_TWIDDLE_BYTES),
            Arithmetic::Integers => (2, (self.middle_twiddles() + 1) * NTT_TWIDDLE_BYTES),
        };
        self.tiles() * ((lines * self.inner) | 1) * PLANE_BYTES + twiddle_bytes + SPARE_BYTES
    }

    fn fits(&self, info: &DeviceInfo, options: &TransformOptions, is_row: bool) -> bool {
        let bytes = self.local_bytes(options.arithmetic, is_row);
        (2 * self.inner..=options.longest_line).contains(&self.points())
            && self.radices[2] <= options.arithmetic.max_radix()
            && self.group <= info.max_group_size.min(ITEMS_PER_UNIT)
            && bytes <= options.local_memory(info)
            && (bytes <= SMALL_TILES_MEMORY || !options.has_small_tiles)
            && (bytes <= NTT_MEMORY || options.arithmetic == Arithmetic::Doubles)
    }
}

fn with_strides<const N: usize>(radices: [usize; N]) -> impl Iterator<Item = (usize, usize)> {
    let stages = (0..N).map(move |stage| (radices[stage], radices[..stage].iter().product()));
    stages.filter(|&(radix, _)| radix > 1)
}

/// For the columns and for the rows. The NTT's columns have both planes in registers, and so half the points. Only its
/// rows can have a factor of 3 or 9.
fn inner_radices(options: &TransformOptions, length: usize) -> [usize; 2] {
    let inner = if options.has_small_tiles { 4 } else { 8 };
    match (options.arithmetic, length >> length.trailing_zeros()) {
        (Arithmetic::Doubles, _) => [inner, inner],
        (Arithmetic::Integers, 3) => [inner / 2, inner / 4 * 3],
        (Arithmetic::Integers, 9) => [inner / 2, 9],
        (Arithmetic::Integers, _) => [inner / 2, inner],
    }
}

impl TransformConfig {
    /// The fewest passes through global memory matter most, then the fewest stages, and then short lines.
    pub fn new(info: &DeviceInfo, options: &TransformOptions, length: usize) -> Result<Self> {
        let (arithmetic, inners) = (options.arithmetic, inner_radices(options, length));
        let (tiles_squared, max_radix) = (length / (2 * inners[0] * inners[1]), arithmetic.max_radix());
        let with_pieces = |pieces: usize| {
            let tile_counts = (2..=ITEMS_PER_UNIT).filter(|tiles| tiles_squared.is_multiple_of(tiles * pieces));
            let lines = tile_counts.map(|tiles| {
                let row_tiles = tiles_squared / pieces / tiles;
                [
                    Line::new(info, options, tiles, inners[0], false),
                    Line::new(info, options, row_tiles, inners[1], true),
                ]
            });
            let fitting =
                lines.filter(|[column, row]| column.fits(info, options, false) && row.fits(info, options, true));
            let [column, row] = fitting.min_by_key(|[column, row]| {
                let (stages, longest) = (column.stages().chain(row.stages()).count(), column.tiles().max(row.tiles()));
                (stages, longest, Reverse((column.tiles() > row.tiles()) == options.is_tall))
            })?;
            let first = pieces.min(max_radix);
            let (passes, is_fast) = ([first, pieces / first], options.is_fast);
            let fuses_iterations = is_fast && pieces == 1 && length <= MAX_FUSED_WORDS * info.compute_units;
            let group = |own: usize| if fuses_iterations { column.group.max(row.group) } else { own };
            let [column, row] = [column, row].map(|line| Line { group: group(line.group), ..line });
            let cached_percent = options.cached_percent.filter(|_| !fuses_iterations).unwrap_or(100);
            Some(Self { arithmetic, column, row, passes, run: 1, is_fast, fuses_iterations, cached_percent })
        };
        // A pass waits for memory, so the NTT gives it as much of the arithmetic as it can.
        let pieces: &[usize] = match arithmetic {
            Arithmetic::Doubles => &[1, 2, 4, 8, 16, 32, 64, 128, 256],
            Arithmetic::Integers => &[1, 8, 4, 2, 64, 32, 16],
        };
        let (line, memory) = (options.longest_line, text::bytes(options.local_memory(info) as u64));
        let words = lengths::name(length);
        let mut config = pieces.iter().copied().find_map(with_pieces).with_context(|| {
            format!("no transform of {words} words fits prp_line = {line} and {memory} of local memory")
        })?;
        let groups = options.groups_per_unit.unwrap_or_else(|| config.default_groups(info, options));
        config.run = config.pairs().div_ceil(groups * info.compute_units.max(1));
        Ok(config)
    }

    /// As many groups of columns as a compute unit holds at once. A unit of a recent consumer card has room for
    /// two of the NTT's, although its driver reports only what a single group may take.
    fn default_groups(&self, info: &DeviceInfo, options: &TransformOptions) -> usize {
        let by_memory = options.local_memory(info) / self.column.local_bytes(self.arithmetic, false);
        let at_least = if self.arithmetic == Arithmetic::Integers { 2 } else { 1 };
        if info.is_gpu { (ITEMS_PER_UNIT / self.column.group).min(by_memory.max(at_least)) } else { 2 }
    }

    /// The most that a group of the rows or of the columns needs.
    pub fn local_bytes(&self) -> usize {
        self.column.local_bytes(self.arithmetic, false).max(self.row.local_bytes(self.arithmetic, true)) - SPARE_BYTES
    }

    pub fn height(&self) -> usize {
        self.column.points()
    }

    pub fn width(&self) -> usize {
        self.row.points() * self.pieces()
    }

    pub fn pieces(&self) -> usize {
        self.passes.iter().product()
    }

    /// A piece counts as a row of its own.
    pub fn rows(&self) -> usize {
        self.height() * self.pieces()
    }

    /// The pairs of adjacent columns.
    pub fn pairs(&self) -> usize {
        self.width() / 2
    }

    pub fn runs(&self) -> usize {
        self.pairs().div_ceil(self.run)
    }

    /// In words, of which each complex point has two.
    pub fn length(&self) -> usize {
        2 * self.width() * self.height()
    }

    /// Each row has a group together with its mirror row. Two rows are their own mirrors.
    pub fn row_groups(&self) -> usize {
        self.rows() / 2 + 1
    }

    /// The room in a buffer of transformed points. A multiplier needs it all, since each group keeps two rows there.
    pub fn buffer_points(&self) -> usize {
        2 * self.row_groups() * self.row.points()
    }

    /// Each pass's radix, and the pieces that a row is in before it.
    pub fn passes(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        with_strides(self.passes)
    }
}

impl fmt::Display for TransformConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (length, numbers) = (lengths::name(self.length()), self.arithmetic.word());
        write!(f, "{length} words in {} x ", self.height())?;
        self.passes().try_for_each(|(radix, _)| write!(f, "{radix} x "))?;
        write!(f, "{} complex points of {numbers}, and carries in {} parts", self.row.points(), self.runs())
    }
}
