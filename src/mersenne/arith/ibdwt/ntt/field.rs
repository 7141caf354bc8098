//! GF(q^2) for a Mersenne prime q, and its roots of unity.

use std::iter;

/// x + iy, with i^2 = -1.
pub type Element = [u64; 2];

/// Roots of unity go up to the order 2 to this power, which is more points than the longest transform has.
const ORDER_BITS: u32 = 26;
const TABLE_BITS: u32 = ORDER_BITS / 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// q is 2 to this power, less 1.
    pub bits: u32,
    /// An element of the order 2^(bits + 1).
    generator: Element,
}

pub const M31: Field = Field { bits: 31, generator: [7735, 748_621] };
pub const M61: Field = Field { bits: 61, generator: [264_036_120_304_204, 4_677_669_021_635_377] };

impl Field {
    pub fn modulus(self) -> u64 {
        (1 << self.bits) - 1
    }

    pub fn mul(self, a: u64, b: u64) -> u64 {
        let product = u128::from(a) * u128::from(b);
        self.add(product as u64 & self.modulus(), (product >> self.bits) as u64)
    }

    fn add(self, a: u64, b: u64) -> u64 {
        (a + b).checked_sub(self.modulus()).unwrap_or(a + b)
    }

    pub fn complex_mul(self, [a, b]: Element, [c, d]: Element) -> Element {
        [self.add(self.mul(a, c), self.mul(self.modulus() - b, d)), self.add(self.mul(a, d), self.mul(b, c))]
    }

    pub fn pow(self, base: Element, power: u64) -> Element {
        (0..u64::BITS).rev().fold([1, 0], |result, bit| {
            let square = self.complex_mul(result, result);
            if power >> bit & 1 == 1 { self.complex_mul(square, base) } else { square }
        })
    }

    pub fn inverse(self, a: u64) -> u64 {
        self.pow([a, 0], self.modulus() - 2)[0]
    }

    /// The representative that is nearest to zero.
    pub fn balanced(self, a: u64) -> i64 {
        a as i64 - if a > self.modulus() / 2 { self.modulus() as i64 } else { 0 }
    }

    /// A real root of the order 9. Five is not a cube modulo either prime.
    pub fn ninth_root(self) -> u64 {
        self.pow([5, 0], (self.modulus() - 1) / 9)[0]
    }

    /// Two has the order `bits`, so its `length`-th root is 2 to this power.
    pub fn root_of_two(self, length: usize) -> usize {
        let bits = self.bits as usize;
        (1..bits).find(|power| power * length % bits == 1).unwrap_or(0)
    }
}

/// The roots of unity whose order is a power of two. Their conjugates are their inverses.
pub struct Roots {
    field: Field,
    /// The powers for the low and for the high half of an index.
    tables: [Vec<Element>; 2],
}

impl Roots {
    pub fn new(field: Field) -> Self {
        let powers = |step| iter::successors(Some([1, 0]), move |&power| Some(field.complex_mul(power, step)));
        let any = field.pow(field.generator, 1 << (field.bits + 1 - ORDER_BITS));
        // The kernels take (1 - i) / sqrt(2) for the eighth root, so one of the odd powers is picked to match.
        let half_sqrt2 = 1 << (field.bits / 2);
        let has_that_eighth =
            |&root: &Element| field.pow(root, 1 << (ORDER_BITS - 3)) == [half_sqrt2, field.modulus() - half_sqrt2];
        let root = powers(any).take(8).find(has_that_eighth).unwrap_or(any);
        let tables = [root, field.pow(root, 1 << TABLE_BITS)].map(|step| powers(step).take(1 << TABLE_BITS).collect());
        Self { field, tables }
    }

    /// For n = m 2^j with m odd, this is the one m-th root of `get(k, 2^j)` whose order is a power of two.
    pub fn get(&self, k: usize, n: usize) -> Element {
        let (doublings, odd) = (n.trailing_zeros(), (n >> n.trailing_zeros()) as u32);
        // Each step of Newton's method doubles the correct bits of the inverse, which are three at first.
        let inverse = (0..4).fold(odd, |guess, _| guess.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(guess))));
        let index = ((k as u32).wrapping_mul(inverse) << (ORDER_BITS - doublings)) as usize % (1 << ORDER_BITS);
        self.field.complex_mul(self.tables[0][index % (1 << TABLE_BITS)], self.tables[1][index >> TABLE_BITS])
    }
}
