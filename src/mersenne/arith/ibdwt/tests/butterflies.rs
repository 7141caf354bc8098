//! The FFT's butterflies, against the definition.

use super::{Arithmetic, run_probe};
use std::f64::consts::TAU;

const PROBE: &str = "
kernel void probe(global Complex *rows) {
#define TRY(n) { Complex x[n]; EACH(i, n) x[i] = rows[16 * n + i]; dft(n, x); EACH(i, n) rows[16 * n + i] = x[i]; }
    TRY(2) TRY(3) TRY(4) TRY(5) TRY(6) TRY(7) TRY(8) TRY(9) TRY(10) TRY(11) TRY(12) TRY(13) TRY(14) TRY(15) TRY(16)
}";

#[test]
fn each_small_transform_is_the_plain_sum() {
    let mut random = fastrand::Rng::with_seed(1);
    let given = Vec::from_iter((0..17 * 32).map(|_| random.f64() - 0.5));
    let transformed = run_probe(Arithmetic::Doubles, PROBE, 1, &given);
    for (n, k) in (2..=16).flat_map(|n| (0..n).map(move |k| (n, k))) {
        let sum = (0..n).fold([0.0; 2], |[x, y], j| {
            let ((sin, cos), point) = ((-TAU * (j * k) as f64 / n as f64).sin_cos(), &given[32 * n + 2 * j..]);
            [x + point[0] * cos - point[1] * sin, y + point[0] * sin + point[1] * cos]
        });
        assert!((0..2).all(|part| (transformed[32 * n + 2 * k + part] - sum[part]).abs() < 1e-13), "{k} of {n}");
    }
}
