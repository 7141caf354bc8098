// How the NTT's points and twiddles lie in memory. The planes take turns, so that local memory holds longer lines. A
// load gives zeros for the other plane and a store ignores it, so the compiler drops that half of the arithmetic.
//
// Set by the host:
//   HAS_M61, HAS_M31  1 for each plane that the program works on
//   PLANE_POINTS      points that each plane of a buffer has room for

enum { M61_PLANE, M31_PLANE };
#define PLANES 2

// The M61 plane comes first, and the M31 plane follows it.
typedef long2 Spectrum;

#if HAS_M61
typedef long2 Packed;
#else
typedef int2 Packed;
#endif

// Returns one plane of `a` with the other plane of `others`.
INLINE Complex with_plane(uint plane, Complex others, Complex a) {
    return plane == M61_PLANE ? planes(m61_of(a), m31_of(others)) : planes(m61_of(others), m31_of(a));
}

ACCESS_WITH_POLICY(long, "b64", "l")
ACCESS_WITH_POLICY(int, "b32", "r")

INLINE Complex load_point(uint plane, global const Spectrum *spectrum, size_t index) {
    if (plane == M61_PLANE) return planes(load_long2(spectrum + index), (int2)0);
    return planes((long2)0, load_int2((global const int2 *)(spectrum + PLANE_POINTS) + index));
}

INLINE void store_point(uint plane, global Spectrum *spectrum, size_t index, Complex a) {
    if (plane == M61_PLANE) store_long2(spectrum + index, m61_of(a));
    else store_int2((global int2 *)(spectrum + PLANE_POINTS) + index, m31_of(a));
}

INLINE Complex load_tile(uint plane, local const Packed *tiles, size_t index) {
    if (plane == M61_PLANE) return planes(((local const long2 *)tiles)[index], (int2)0);
    return planes((long2)0, ((local const int2 *)tiles)[index]);
}

INLINE void store_tile(uint plane, local Packed *tiles, size_t index, Complex a) {
    if (plane == M61_PLANE) ((local long2 *)tiles)[index] = m61_of(a);
    else ((local int2 *)tiles)[index] = m31_of(a);
}

// The factors of a root's real and imaginary parts.
typedef struct {
#if HAS_M61
    M61Factor m61_real, m61_imaginary;
#endif
#if HAS_M31
    int2 m31;
#endif
} Twiddle;

// A twiddle's inverse is its conjugate. Swapping a point's parts before and after the product has the same effect.
INLINE Complex mul_twiddle(Complex a, Twiddle twiddle, bool is_inverse) {
    if (is_inverse) a = swap_parts(a);
#if HAS_M61
    a = planes(m61_mul_factors(m61_of(a), twiddle.m61_real, twiddle.m61_imaginary), m31_of(a));
#endif
#if HAS_M31
    a = planes(m61_of(a), m31_mul_factors(m31_of(a), twiddle.m31));
#endif
    return is_inverse ? swap_parts(a) : a;
}

// Returns the twiddle for the product of two roots.
INLINE Twiddle join_twiddles(Twiddle a, Twiddle b) {
    Complex root = mul_twiddle(mul_twiddle(planes((long2)(1, 0), (int2)(1, 0)), a, false), b, false);
#if HAS_M61
    a.m61_real = m61_factor(m61_of(root).x);
    a.m61_imaginary = m61_factor(m61_of(root).y);
#endif
#if HAS_M31
    a.m31 = (int2)(m31_factor(m31_of(root).x), m31_factor(m31_of(root).y));
#endif
    return a;
}
