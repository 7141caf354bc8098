// GF(M31^2), where M31 = 2^31 - 1. An element is x + iy, with i^2 = -1.
//
// A part is either reduced, from 0 to M31, or lazy, from -M31 to M31.

#define M31 0x7fffffff

INLINE int m31_reduce(int lazy) {
    return min((uint)lazy, (uint)lazy + M31);
}

// The sum of two reduced parts, which is lazy.
INLINE int m31_add(int a, int b) {
    return a - M31 + b;
}

// Divides a reduced part by 2^bits, for bits from 0 to 31. Since 2^31 = 1, that is a rotation.
INLINE int m31_rotate(int a, uint bits) {
    return a >> bits | (a << (31 - bits) & M31);
}

// Reduces a word of up to 44 bits. The multiple of M31 makes it positive.
INLINE int m31_from_word(long word) {
    long positive = word + ((long)M31 << 14);
    return m31_reduce(m31_add((int)positive & M31, (int)(positive >> 31)));
}

// Returns half of an even sum of two products, reduced. With the factor of 2, its high word is the quotient by 2^31.
INLINE int m31_fold(long doubled) {
    return m31_reduce(m31_add(m31_reduce((int)(doubled >> 32)), (uint)doubled >> 1));
}

// A factor is twice the representative that is nearest to zero.
INLINE int m31_factor(int reduced) {
    return (reduced << 1) + (reduced >> 30 << 1);
}

// Multiplies lazy parts by two factors, and gives reduced parts.
GPU_INLINE int2 m31_mul_factors(int2 a, int2 factors) {
    return (int2)(m31_fold(msub_wide(a.x, factors.x, signed_product(a.y, factors.y))),
                  m31_fold(mad_wide(a.y, factors.x, signed_product(a.x, factors.y))));
}

// The product of reduced elements.
INLINE int2 m31_mul(int2 a, int2 b) {
    return m31_mul_factors(a, (int2)(m31_factor(b.x), m31_factor(b.y)));
}
