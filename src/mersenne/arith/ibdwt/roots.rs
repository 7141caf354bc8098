//! Which roots of unity the tables of twiddles hold, and which roots of two the weights are, in any arithmetic.

use super::config::{Line, TransformConfig};

/// The k-th power of the n-th root of unity, as (k, n).
pub type Root = (usize, usize);

/// The twiddles of a line's middle stages, without the first of each butterfly. `frequency` is the line's own from the
/// columns' transform, out of `rows`.
pub fn middle_roots(line: &Line, frequency: usize, rows: usize) -> impl Iterator<Item = Root> + use<> {
    line.stages().skip(1).flat_map(move |(radix, stride)| {
        let butterfly = move |digits| (1..radix).map(move |i| ((frequency + rows * digits) * i, rows * stride * radix));
        (0..stride).flat_map(butterfly)
    })
}

/// The twiddles of one stage, in the order in which neighbouring work-items read them.
pub fn stage_roots(radix: usize, stride: usize) -> impl Iterator<Item = Root> {
    (0..radix * stride).map(move |i| (i / stride * (i % stride), radix * stride))
}

pub fn inner_roots(line: &Line) -> impl Iterator<Item = Root> {
    stage_roots(line.inner, line.tiles())
}

pub fn column_roots(config: &TransformConfig) -> impl Iterator<Item = Root> {
    middle_roots(&config.column, 0, 1).chain(inner_roots(&config.column))
}

/// A word's weight is this power of the `length`-th root of two.
pub fn frac_numerator(exponent: u32, word: usize, length: usize) -> usize {
    (length - word * exponent as usize % length) % length
}

/// The fields of `Exponent` in `words.cl`. They are a kernel argument, so all exponents of a length share their
/// kernels.
pub fn exponent_fields(length: usize, exponent: u32) -> [u32; 4] {
    let (length, spare) = (length as u128, u128::from(exponent) % length as u128);
    let frac_step = ((length - spare) << 64).div_ceil(length);
    [frac_step, frac_step >> 32, (spare << 32) / length, u128::from(exponent) / length].map(|field| field as u32)
}
