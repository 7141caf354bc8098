// The NTT's points. Each has an element in two planes, GF(M61^2) and GF(M31^2), which are transformed alike.
//
// A point is reduced or lazy, as m61.cl and m31.cl define. Products take lazy points and give reduced ones, and
// butterflies do the opposite.

// A vector makes an iteration 2% shorter on an H200, but Intel's compiler would keep its unused parts in registers.
#if IS_NVIDIA
typedef long3 Complex;

INLINE Complex planes(long2 m61, int2 m31) {
    return (Complex)(m61, as_long(m31));
}

INLINE long2 m61_of(Complex a) {
    return a.xy;
}

INLINE int2 m31_of(Complex a) {
    return as_int2(a.z);
}
#else
typedef struct {
    long m61_x, m61_y;
    int m31_x, m31_y;
} Complex;

INLINE Complex planes(long2 m61, int2 m31) {
    return (Complex){m61.x, m61.y, m31.x, m31.y};
}

INLINE long2 m61_of(Complex a) {
    return (long2)(a.m61_x, a.m61_y);
}

INLINE int2 m31_of(Complex a) {
    return (int2)(a.m31_x, a.m31_y);
}
#endif

// A real constant, in the forms that the two planes multiply by.
typedef struct {
    M61Factor m61;
    int m31;
} Factor;

// The sum of reduced points is lazy.
INLINE Complex add(Complex a, Complex b) {
    return planes(m61_of(a) + m61_of(b), (int2)(m31_add(m31_of(a).x, m31_of(b).x), m31_add(m31_of(a).y, m31_of(b).y)));
}

INLINE Complex sub(Complex a, Complex b) {
    return planes(m61_of(a) - m61_of(b), m31_of(a) - m31_of(b));
}

// Reduces only the M31 plane, which has no room for a second sum.
INLINE Complex reduce_m31(Complex a) {
    return planes(m61_of(a), (int2)(m31_reduce(m31_of(a).x), m31_reduce(m31_of(a).y)));
}

INLINE Complex reduce(Complex a) {
    return planes((long2)(m61_reduce(m61_of(a).x), m61_reduce(m61_of(a).y)), m31_of(reduce_m31(a)));
}

INLINE Complex lazy_conjugate(Complex a) {
    return planes((long2)(m61_of(a).x, -m61_of(a).y), (int2)(m31_of(a).x, -m31_of(a).y));
}

// This and the next three functions need a reduced M31 plane, and keep it so.
INLINE Complex conjugate(Complex a) {
    return planes((long2)(m61_of(a).x, -m61_of(a).y), (int2)(m31_of(a).x, M31 - m31_of(a).y));
}

INLINE Complex swap_parts(Complex a) {
    return planes(m61_of(a).yx, m31_of(a).yx);
}

INLINE Complex mul_minus_i(Complex a) {
    return conjugate(swap_parts(a));
}

// Divides each plane by its own power of two, from 2^1 to 2^31.
INLINE Complex rotate_planes(Complex a, uint m61_bits, uint m31_bits) {
    return planes((long2)(m61_short_rotate(m61_of(a).x, m61_bits), m61_short_rotate(m61_of(a).y, m61_bits)),
                  (int2)(m31_rotate(m31_of(a).x, m31_bits), m31_rotate(m31_of(a).y, m31_bits)));
}

// Divides a lazy point by the square root of 2, which is 2^31 modulo M61 and 2^16 modulo M31, and reduces it.
INLINE Complex div_sqrt2(Complex a) {
    return rotate_planes(reduce_m31(a), 31, 16);
}

INLINE Complex mul_real(Complex a, Factor c) {
    return planes((long2)(m61_mul_factor(m61_of(a).x, c.m61), m61_mul_factor(m61_of(a).y, c.m61)),
                  (int2)(m31_fold(signed_product(m31_of(a).x, c.m31)), m31_fold(signed_product(m31_of(a).y, c.m31))));
}
