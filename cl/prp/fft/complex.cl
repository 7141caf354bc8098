// Complex arithmetic in FP64, for the FFT that squares a number modulo 2^p - 1.
//
// The squaring is an irrational-base discrete weighted transform (IBDWT). carry.cl has the weights and the carries,
// layout.cl has the layout of the FFT, and columns.cl and rows.cl have the main kernels.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// A fully unrolled loop. Arrays stay in registers only if inlining and unrolling make every index a constant.
#define EACH(index, count) _Pragma("unroll") for (uint index = 0; index < (count); index++)

typedef double2 Complex;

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
