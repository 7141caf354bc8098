//! The NTT's roots of unity, and its kernels' arithmetic at the very ends of the ranges that they allow. Random numbers
//! never come there, but powers of two do.

use super::{Arithmetic, run_probe};
use crate::{
    mersenne::arith::ibdwt::ntt::field::{Element, Field, M31, M61, Roots},
    testing::seeded,
};
use proptest::prelude::*;
use std::{array, sync::LazyLock};

const FIELDS: [Field; 2] = [M61, M31];
static ROOTS: LazyLock<[Roots; 2]> = LazyLock::new(|| FIELDS.map(Roots::new));
const CASES: usize = 4000;
/// As in `m61.cl`: the size of a reduced part, and what it may exceed that by.
const UNIT: i64 = 1 << 60;
const SLACK: i64 = 1 << 45;

/// Both parts in the M61 plane, and then both in the M31 plane.
type Point = [i64; 4];

/// Each work-item has 9 points.
const ACCESS: &str = "
#define OWN(i) data[9 * get_global_id(0) + (i)]
#define GET(i) planes(OWN(i).xy, convert_int2(OWN(i).zw))
#define SET(i, a) { Complex set = a; OWN(i) = (long4)(m61_of(set), convert_long2(m31_of(set))); }
";

const BUTTERFLIES: &str = "
kernel void probe(global long4 *data) {
#define TRY(n) if (get_global_id(0) % 10 == n) { Complex x[n]; EACH(i, n) x[i] = GET(i); dft(n, x); EACH(i, n) SET(i, x[i]) }
    TRY(2) TRY(3) TRY(4) TRY(6) TRY(8) TRY(9)
}";

const PRODUCTS: &str = "
kernel void probe(global long4 *data) {
    Complex lazy = GET(0), a = GET(1), b = GET(2);
    long2 x = m61_of(a);
    int2 y = m31_of(a);
    Twiddle twiddle = {m61_factor(x.x), m61_factor(x.y), (int2)(m31_factor(y.x), m31_factor(y.y))};
    SET(3, mul_twiddle(lazy, twiddle, false))
    SET(4, reduce(lazy))
    SET(5, div_sqrt2(lazy))
    SET(6, planes(m61_square(m61_of(a), m61_of(b)), m31_mul(m31_of(a), m31_of(a))))
    SET(7, planes(m61_mul(m61_of(a), m61_of(b), m61_of(b)), m31_mul(m31_of(a), m31_of(b))))
}";

/// Most parts lie at an end of their range, or where a limb does.
fn extreme_point(random: &mut fastrand::Rng, is_lazy: bool) -> Point {
    let (m61, m31) = (if is_lazy { 7 } else { 1 } * (UNIT + SLACK), M31.modulus() as i64);
    array::from_fn(|part| {
        let (low, high) = if part < 2 { (-m61, m61) } else { (if is_lazy { -m31 } else { 0 }, m31) };
        let end = if random.bool() { low } else { high };
        let limb = [1 << 30, (1 << 30) - 1, 1 << 31, (1 << 31) - 1][random.usize(..4)];
        [end, end, end, (end >> 32 << 32) + limb, random.i64(low..=high), 0][random.usize(..6)].clamp(low, high)
    })
}

fn element(point: Point, plane: usize) -> Element {
    [0, 1].map(|part| point[2 * plane + part].rem_euclid(FIELDS[plane].modulus() as i64) as u64)
}

fn is_within(point: Point, is_lazy: bool) -> bool {
    let (m61, m31) = (if is_lazy { 7 } else { 1 } * (UNIT + SLACK), M31.modulus() as i64);
    point[..2].iter().all(|part| part.abs() <= m61)
        && point[2..].iter().all(|part| part.abs() <= m31 && (is_lazy || *part >= 0))
}

fn sum(field: Field, terms: impl Iterator<Item = Element>) -> Element {
    terms.fold([0, 0], |sum, term| [0, 1].map(|part| (sum[part] + term[part]) % field.modulus()))
}

fn probe(kernel: &str, cases: &[[Point; 9]]) -> Vec<[Point; 9]> {
    let bytes: Vec<u8> =
        run_probe(Arithmetic::Integers, &[ACCESS, kernel].concat(), cases.len(), bytemuck::cast_slice(cases));
    bytes.chunks(size_of::<[Point; 9]>()).map(bytemuck::pod_read_unaligned).collect()
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_root_is_undone_by_its_conjugate_and_its_odd_power_is_a_plain_root(
        plane in 0..2usize, k in 0..1usize << 40, odd in prop::sample::select(vec![1usize, 3, 9]), doublings in 1..=25u32
    ) {
        let (field, roots) = (FIELDS[plane], &ROOTS[plane]);
        let [x, y] = roots.get(k, odd << doublings);
        prop_assert_eq!(field.complex_mul([x, y], [x, (field.modulus() - y) % field.modulus()]), [1, 0]);
        prop_assert_eq!(field.pow([x, y], odd as u64), field.pow(roots.get(1, 1 << doublings), k as u64));
        prop_assert_eq!(field.pow(roots.get(1, 1 << doublings), 1 << (doublings - 1)), [field.modulus() - 1, 0]);
    }
}

#[test]
fn each_butterfly_is_the_plain_sum_and_stays_in_range() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut given: Vec<[Point; 9]> =
        (0..CASES).map(|_| array::from_fn(|_| extreme_point(&mut random, false))).collect();
    // Equal points give the largest sums.
    given.iter_mut().take(CASES / 4).for_each(|points| *points = [points[0]; 9]);
    for (case, (before, after)) in given.iter().zip(probe(BUTTERFLIES, &given)).enumerate() {
        let n = [2, 3, 4, 6, 8, 9].into_iter().find(|&n| n == case % 10).unwrap_or(0);
        for (k, plane) in (0..n).flat_map(|k| [(k, 0), (k, 1)]) {
            let (field, even) = (FIELDS[plane], 1 << n.trailing_zeros());
            let root =
                field.complex_mul(ROOTS[plane].get(1, even), field.pow([field.ninth_root(), 0], (9 * even / n) as u64));
            let terms = (0..n).map(|j| field.complex_mul(element(before[j], plane), field.pow(root, (j * k) as u64)));
            assert!(
                element(after[k], plane) == sum(field, terms) && is_within(after[k], true),
                "{k} of {n}: {before:?}"
            );
        }
    }
}

#[test]
fn each_product_is_exact_and_reduced() {
    let mut random = fastrand::Rng::with_seed(1);
    let given: Vec<[Point; 9]> = (0..CASES).map(|_| array::from_fn(|i| extreme_point(&mut random, i == 0))).collect();
    for (points, (plane, field)) in
        probe(PRODUCTS, &given).into_iter().flat_map(|points| [(points, (0, M61)), (points, (1, M31))])
    {
        let [lazy, a, b, results @ ..] = points.map(|point| element(point, plane));
        let doubled_less_b = |product| match plane {
            0 => field
                .complex_mul(sum(field, [product, field.complex_mul(b, [field.modulus() - 1, 0])].into_iter()), [2, 0]),
            _ => product,
        };
        let expected = [
            field.complex_mul(lazy, a),
            lazy,
            field.complex_mul(lazy, [1 << (field.bits / 2), 0]),
            doubled_less_b(field.complex_mul(a, a)),
            doubled_less_b(field.complex_mul(a, b)),
        ];
        assert!(results[..5] == expected && points[3..8].iter().all(|&point| is_within(point, false)), "{points:?}");
    }
}
