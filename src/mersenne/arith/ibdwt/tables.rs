//! The FFT's twiddles and the IBDWT's weights. Their last bits decide how large an exponent can be.

use super::config::{Line, TransformConfig};
use std::f64::consts::{FRAC_PI_4, LN_2};

type Complex = [f64; 2];

/// What is left of pi / 4 after the nearest double.
const QUARTER_PI_REST: f64 = 3.061616997868383e-17;

/// The nearest double to a fraction, and what is left.
fn quotient(numerator: usize, denominator: usize) -> (f64, f64) {
    let (numerator, denominator) = (numerator as f64, denominator as f64);
    let nearest = numerator / denominator;
    (nearest, (-nearest).mul_add(denominator, numerator) / denominator)
}

/// e^(-2 pi i k / n). The angle is brought into the first octant while it is still exact.
fn root(k: usize, n: usize) -> Complex {
    let (octant, within) = (8 * (k % n) / n, 8 * (k % n) % n);
    let (share, share_rest) = quotient(if octant % 2 == 0 { within } else { n - within }, n);
    let angle = share * FRAC_PI_4;
    let rest = share.mul_add(FRAC_PI_4, -angle) + share * QUARTER_PI_REST + share_rest * FRAC_PI_4;
    let (sin, cos) = angle.sin_cos();
    let (sin, cos) = (rest.mul_add(cos, sin), rest.mul_add(-sin, cos));
    let (x, y) = if matches!(octant, 1 | 2 | 5 | 6) { (sin, cos) } else { (cos, sin) };
    [if (2..6).contains(&octant) { -x } else { x }, if octant < 4 { -y } else { y }]
}

/// The root minus 1, which keeps more digits of a small angle.
fn root_minus_one(k: usize, n: usize) -> Complex {
    [-2.0 * root(k, 2 * n)[1].powi(2), root(k, n)[1]]
}

/// The table that `butterfly.cl` expects, as source text.
pub fn unit_roots() -> String {
    let listed = |n: usize| Vec::from_iter((0..n).map(|k| root(k, n)).map(|[x, y]| format!("(Complex)({x:?}, {y:?})")));
    let rows = Vec::from_iter((0..=16).map(|n: usize| format!("{{{}}}", listed(n.max(1)).join(", "))));
    format!("constant Complex UNIT_ROOTS[17][16] = {{{}}};\n", rows.join(",\n"))
}

/// The twiddles of a line's outer stages. `frequency` is the line's own from the column FFT, out of `rows`.
fn outer_twiddles(line: &Line, frequency: usize, rows: usize) -> impl Iterator<Item = Complex> {
    line.stages().flat_map(move |(radix, stride)| {
        (0..stride * radix).map(move |i| root((frequency + rows * (i / radix)) * (i % radix), rows * stride * radix))
    })
}

/// The twiddles of one stage, in the order in which neighbouring work-items read them.
pub fn stage_twiddles(radix: usize, stride: usize) -> Vec<Complex> {
    Vec::from_iter((0..radix * stride).map(|i| root(i / stride * (i % stride), radix * stride)))
}

pub fn column_twiddles(config: &TransformConfig) -> Vec<Complex> {
    Vec::from_iter(
        outer_twiddles(&config.column, 0, 1).chain(stage_twiddles(config.column.inner, config.column.tiles())),
    )
}

pub fn row_twiddles(config: &TransformConfig) -> Vec<Complex> {
    Vec::from_iter((0..config.row_groups()).flat_map(|frequency| {
        let inner = (0..config.row.inner).map(move |i| root_minus_one(frequency * i, config.length() / 2));
        outer_twiddles(&config.row, frequency, config.height() * config.pieces()).chain(inner)
    }))
}

/// The IBDWT weights, each with its inverse: first a factor for each row, and then one for each word of a row. The
/// inverses of the latter also normalise the FFT.
pub fn weights(config: &TransformConfig, exponent: u32) -> Vec<[f64; 2]> {
    let (length, row_words) = (config.length(), 4 * config.pairs());
    let pair = |word: usize, growth: usize| {
        let (frac, rest) = quotient((length - word * exponent as usize % length) % length, length);
        let power = |sign: f64| (sign * frac).exp2().mul_add(sign * rest * LN_2, (sign * frac).exp2());
        [power(1.0), power(-1.0) / growth as f64]
    };
    let rows = (0..config.height()).map(|row| pair(row * row_words, 1));
    Vec::from_iter(rows.chain((0..row_words).map(|place| pair(place, length / 2))))
}

/// The fields of `Exponent` in `carry.cl`. They are a kernel argument, so all exponents of a length share their
/// kernels.
pub fn exponent_fields(length: usize, exponent: u32) -> [u32; 4] {
    let (length, spare) = (length as u128, u128::from(exponent) % length as u128);
    let frac_step = ((length - spare) << 64).div_ceil(length);
    [frac_step, frac_step >> 32, (spare << 32) / length, u128::from(exponent) / length].map(|field| field as u32)
}
