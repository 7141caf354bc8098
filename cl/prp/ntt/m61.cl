// GF(M61^2), where M61 = 2^61 - 1. An element is x + iy, with i^2 = -1.
//
// Parts are signed, and their sizes are given in units of 2^60. A reduced part is at most 1, give or take 2^45. Sums
// are not reduced, and a lazy part may be up to 7. A sum of 8 reduced parts could overflow.

#define M61 0x1fffffffffffffffL

// Divides by 2^bits, for bits from 0 to 61. Since 2^61 = 1, the bits that are shifted out come back at the top. The
// result is at most 1 + |a| / 2^bits.
INLINE long m61_rotate(long a, uint bits) {
    int2 wrapped = as_int2(a << (61 - bits));
    wrapped.y = sign_extend(wrapped.y, 29);
    return as_long(wrapped) + (a >> bits) + ((uint)wrapped.y >> 31);
}

// The same for bits from 1 to 31, in fewer instructions.
INLINE long m61_short_rotate(long a, uint bits) {
    uint wrapped = multiply_add((uint)a, 1u << (32 - bits), 0);
    return as_long((int2)(funnel_right(wrapped << 28, wrapped, 31), (int)wrapped >> 3)) + (a >> bits);
}

INLINE long m61_reduce(long a) {
    int2 halves = as_int2(a);
    int top = sign_extend(halves.y, 29), quotient = (halves.y >> 29) + ((uint)top >> 31);
    return as_long((int2)(halves.x, top)) + quotient;
}

// A sum of products has the form low + 2^31 high. Given a `high` that includes low >> 31, this returns twice the sum,
// reduced. The factor of 2 lines the terms up with the registers.
INLINE long m61_fold(long low, long high) {
    int top = sign_extend((int)high, 29);
    return as_long((int2)(funnel_right((uint)low, top, 31), top)) + (high >> 29);
}

// Returns the limbs of a lazy part, which is x + 2^32 y.
INLINE int2 m61_split(long a) {
    int2 halves = as_int2(a);
    return (int2)(halves.x, halves.y + ((uint)halves.x >> 31));
}

// The factor for a constant c holds c / 2 as x + 2^31 y, and 2^31 c as z + 2^31 w. These limbs are at most 2^30, so
// four products with the limbs of lazy parts add up without a carry.
typedef int4 M61Factor;

// Returns the sum of two products of limbs.
INLINE long m61_dot(int2 a, int2 b) {
    return mad_wide(a.y, b.y, signed_product(a.x, b.x));
}

// The same, plus c.
INLINE long m61_dot_add(int2 a, int2 b, long c) {
    return mad_wide(a.y, b.y, mad_wide(a.x, b.x, c));
}

// The same, minus c.
INLINE long m61_dot_sub(int2 a, int2 b, long c) {
    return mad_wide(a.y, b.y, msub_wide(a.x, b.x, c));
}

// Returns a c, reduced.
GPU_INLINE long m61_mul_factor(long a, M61Factor c) {
    int2 limbs = m61_split(a);
    long low = m61_dot(limbs, c.even);
    return m61_fold(low, m61_dot_add(limbs, c.odd, low >> 31));
}

// Multiplies lazy parts by the factors of c + id, and gives reduced parts.
GPU_INLINE long2 m61_mul_factors(long2 a, M61Factor c, M61Factor d) {
    int2 x = m61_split(a.x), y = m61_split(a.y);
    long real = m61_dot_sub(x, c.even, m61_dot(y, d.even)), imaginary = m61_dot_add(x, d.even, m61_dot(y, c.even));
    return (long2)(m61_fold(real, m61_dot_sub(x, c.odd, m61_dot_sub(y, d.odd, real >> 31))),
                   m61_fold(imaginary, m61_dot_add(x, d.odd, m61_dot_add(y, c.odd, imaginary >> 31))));
}

// Returns the limbs of a reduced part, which is x + 2^31 y. They leave room for the sum or difference of two parts.
INLINE int2 m61_limbs(long reduced) {
    int low = sign_extend((int)reduced, 31);
    return (int2)(low, (int)(reduced >> 31) + ((uint)low >> 31));
}

// Returns the factor for a reduced constant.
INLINE M61Factor m61_factor(long c) {
    return (M61Factor)(m61_limbs(m61_reduce(m61_short_rotate(c, 1))), m61_limbs(m61_short_rotate(c, 30)));
}

// Returns 2 (a b - c), reduced, for a c of at most 1.5. It uses 2^62 = 2.
INLINE long m61_mul_limbs(int2 a, int2 b, long c) {
    long low = mad_wide(a.x, b.x, (signed_product(a.y, b.y) << 1) - c);
    return m61_fold(low, m61_dot_add(a, b.yx, low >> 31));
}

// Returns 2 (a^2 - c) for a reduced a.
GPU_INLINE long2 m61_square(long2 a, long2 c) {
    int2 x = m61_limbs(a.x), y = m61_limbs(a.y);
    return (long2)(m61_mul_limbs(x + y, x - y, c.x), m61_mul_limbs(x + x, y, c.y));
}

// Returns 2 (a b - c) for reduced a and b.
GPU_INLINE long2 m61_mul(long2 a, long2 b, long2 c) {
    long2 lazy = 2 * (m61_mul_factors(a, m61_factor(b.x), m61_factor(b.y)) - c);
    return (long2)(m61_reduce(lazy.x), m61_reduce(lazy.y));
}
