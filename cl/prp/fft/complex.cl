// The FFT's points: complex numbers in FP64.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define PLANES 1

typedef double2 Complex;
typedef Complex Packed;
typedef Complex Spectrum;
typedef Complex Twiddle;

ACCESS_WITH_POLICY(double, "f64", "d")

#define with_plane(plane, others, a) (a)
#define load_tile(plane, tiles, index) (tiles)[index]
#define store_tile(plane, tiles, index, a) ((tiles)[index] = (a))
#define load_point(plane, spectrum, index) load_double2((spectrum) + (index))
#define store_point(plane, spectrum, index, a) store_double2((spectrum) + (index), a)
#define reduce(a) (a)
#define sub(a, b) ((a) - (b))

INLINE Complex cmul(Complex a, Complex b) {
    return (Complex)(fma(a.x, b.x, -a.y * b.y), fma(a.y, b.x, a.x * b.y));
}

// Returns a * b + c.
INLINE Complex cfma(Complex a, Complex b, Complex c) {
    return (Complex)(fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.y, b.x, fma(a.x, b.y, c.y)));
}

INLINE Complex conjugate(Complex a) {
    return (Complex)(a.x, -a.y);
}

INLINE Complex mul_minus_i(Complex a) {
    return (Complex)(a.y, -a.x);
}

INLINE Complex mul_twiddle(Complex a, Twiddle twiddle, bool is_inverse) {
    return cmul(a, is_inverse ? conjugate(twiddle) : twiddle);
}
