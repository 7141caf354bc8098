//! The number-theoretic transform's part of the programs, its twiddles and its weights. All are exact.

pub mod field;

use super::{
    config::TransformConfig,
    points::Points,
    roots::{Root, frac_numerator, middle_roots},
};
use crate::opencl::{Source, cl_file};
use field::{Element, Field, M31, M61, Roots};

/// The planes that one program works on.
pub struct Planes(&'static [Field]);

pub const BOTH_PLANES: Planes = Planes(&[M61, M31]);
pub const M61_PLANE: Planes = Planes(&[M61]);
pub const M31_PLANE: Planes = Planes(&[M31]);

/// A constant in the form that `m61.cl` or `m31.cl` multiplies by.
fn factor(field: Field, constant: u64) -> impl Iterator<Item = i32> {
    let limbs = |bits: u32| {
        let value = field.balanced(field.mul(constant, 1 << bits));
        let low = value << 33 >> 33;
        [low as i32, ((value - low) >> 31) as i32]
    };
    let m61 = (field == M61).then(|| [limbs(60), limbs(31)]);
    m61.into_iter().flatten().flatten().chain((field == M31).then(|| 2 * field.balanced(constant) as i32))
}

/// The table that `butterfly.cl` expects, as source text.
fn ninth_roots() -> String {
    let listed = |field: Field, k| {
        let power = field.pow([field.ninth_root(), 0], k)[0];
        Vec::from_iter(factor(field, power).map(|limb| limb.to_string())).join(", ")
    };
    let rows = Vec::from_iter((0..9).map(|k| format!("{{(int4)({}), {}}}", listed(M61, k), listed(M31, k))));
    format!("constant Factor NINTH_ROOTS[9] = {{{}}};\n", rows.join(",\n"))
}

/// The inverse transform multiplies by the number of points. In the M61 plane, the kernels' products are also doubled,
/// and the Chinese remainder theorem needs a division by M31.
fn normalisation(field: Field, points: usize) -> u64 {
    field.inverse(field.mul(points as u64, if field == M61 { 2 * M31.modulus() } else { 1 }))
}

impl Planes {
    /// Each root comes with whether it includes the normalisation for so many points.
    fn table(&self, roots: impl Iterator<Item = (Root, bool)>, points: usize) -> Vec<u8> {
        let planes = self.0.iter().map(|&field| (field, Roots::new(field), [normalisation(field, points), 0]));
        let planes: Vec<(Field, Roots, Element)> = planes.collect();
        // The compiler pads a twiddle to the alignment of its largest member.
        let alignment = if self.0.contains(&M61) { 16 } else { 8 };
        let mut bytes = Vec::new();
        for ((k, n), is_normalised) in roots {
            for &(field, ref roots, scale) in &planes {
                let root = if is_normalised { field.complex_mul(roots.get(k, n), scale) } else { roots.get(k, n) };
                bytes.extend(root.into_iter().flat_map(|part| factor(field, part)).flat_map(i32::to_le_bytes));
            }
            bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        }
        bytes
    }
}

impl Points for Planes {
    fn define(&self, source: Source, config: &TransformConfig) -> Source {
        source
            .define("HAS_M61", self.0.contains(&M61))
            .define("HAS_M31", self.0.contains(&M31))
            .define("PLANE_POINTS", config.buffer_points())
            .with(&[cl_file!("common/products.cl"), cl_file!("prp/ntt/wide.cl")])
            .with(&[cl_file!("prp/ntt/m31.cl"), cl_file!("prp/ntt/m61.cl")])
            .with(&[cl_file!("prp/ntt/complex.cl"), cl_file!("prp/ntt/planes.cl")])
            .with(&[&ninth_roots(), cl_file!("prp/ntt/butterfly.cl")])
    }

    fn carry_file(&self) -> &'static str {
        cl_file!("prp/ntt/carry.cl")
    }

    fn row_lines(&self) -> usize {
        if self.0.contains(&M61) { 1 } else { 2 }
    }

    fn rows_file(&self) -> &'static str {
        cl_file!("prp/ntt/rows.cl")
    }

    fn twiddles(&self, roots: &mut dyn Iterator<Item = Root>) -> Vec<u8> {
        self.table(roots.map(|root| (root, false)), 1)
    }

    fn row_twiddles(&self, config: &TransformConfig) -> Vec<u8> {
        let (row, points) = (config.row, config.length() / 2);
        let first_stage = move |frequency: usize, is_inverse: bool| {
            let column = move |i: usize| i / row.inner * (row.points() / row.radices[0]) + i % row.inner;
            (0..row.first_twiddles()).map(move |i| ((frequency * column(i), points), is_inverse))
        };
        let roots = (0..config.row_groups()).flat_map(|frequency| {
            let middle = middle_roots(&row, frequency, config.rows()).map(|root| (root, false));
            middle.chain(first_stage(frequency, true)).chain(first_stage(frequency, false))
        });
        self.table(roots, points)
    }

    fn weights(&self, config: &TransformConfig, exponent: u32) -> Vec<u8> {
        let (length, row_words) = (config.length(), 2 * config.width());
        let planes = [M61, M31].map(|field| (field.bits as usize, field.root_of_two(length)));
        let powers = (0..config.height()).map(|row| row * row_words).chain(0..row_words).flat_map(|word| {
            // The kernels want the powers from 1 to `bits`.
            planes.map(|(bits, root)| (root * frac_numerator(exponent, word, length) + bits - 1) % bits + 1)
        });
        powers.flat_map(|power| (power as u32).to_le_bytes()).collect()
    }
}
