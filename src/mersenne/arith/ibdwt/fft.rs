//! The FFT's part of the programs, its twiddles and its weights. Their last bits decide how large an exponent can be.

use super::{
    config::TransformConfig,
    points::Points,
    roots::{Root, frac_numerator, middle_roots},
};
use crate::opencl::{Source, cl_file};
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
fn unit_roots() -> String {
    let listed = |n: usize| Vec::from_iter((0..n).map(|k| root(k, n)).map(|[x, y]| format!("(Complex)({x:?}, {y:?})")));
    let rows = Vec::from_iter((0..=16).map(|n: usize| format!("{{{}}}", listed(n.max(1)).join(", "))));
    format!("constant Complex UNIT_ROOTS[17][16] = {{{}}};\n", rows.join(",\n"))
}

fn bytes(table: impl Iterator<Item = Complex>) -> Vec<u8> {
    table.flatten().flat_map(f64::to_le_bytes).collect()
}

pub struct Doubles;

impl Points for Doubles {
    fn define(&self, source: Source, _: &TransformConfig) -> Source {
        source.with(&[cl_file!("prp/fft/complex.cl"), &unit_roots(), cl_file!("prp/fft/butterfly.cl")])
    }

    fn carry_file(&self) -> &'static str {
        cl_file!("prp/fft/carry.cl")
    }

    fn row_lines(&self) -> usize {
        2
    }

    fn rows_file(&self) -> &'static str {
        cl_file!("prp/fft/rows.cl")
    }

    fn twiddles(&self, roots: &mut dyn Iterator<Item = Root>) -> Vec<u8> {
        bytes(roots.map(|(k, n)| root(k, n)))
    }

    fn row_twiddles(&self, config: &TransformConfig) -> Vec<u8> {
        bytes((0..config.row_groups()).flat_map(|frequency| {
            let inner = (0..config.row.inner).map(move |i| root_minus_one(frequency * i, config.length() / 2));
            let radix = config.row.radices[0];
            let first = (0..radix).map(move |i| (frequency * i, config.rows() * radix));
            middle_roots(&config.row, frequency, config.rows()).chain(first).map(|(k, n)| root(k, n)).chain(inner)
        }))
    }

    /// Each weight comes with its inverse. Those of the offsets also normalise the FFT.
    fn weights(&self, config: &TransformConfig, exponent: u32) -> Vec<u8> {
        let (length, row_words) = (config.length(), 2 * config.width());
        let pair = |word: usize, growth: usize| {
            let (frac, rest) = quotient(frac_numerator(exponent, word, length), length);
            let power = |sign: f64| (sign * frac).exp2().mul_add(sign * rest * LN_2, (sign * frac).exp2());
            [power(1.0), power(-1.0) / growth as f64]
        };
        let rows = (0..config.height()).map(|row| pair(row * row_words, 1));
        bytes(rows.chain((0..row_words).map(|place| pair(place, length / 2))))
    }
}
