// Complex numbers of two doubles.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Radices and indices are parameters in the source, and must be constants by the time that arrays become registers.
#define FOLDED static inline __attribute__((always_inline))
#define EACH(index, count) _Pragma("unroll") for (uint index = 0; index < (count); index++)

typedef double2 Complex;

FOLDED Complex times(Complex a, Complex b) {
    return (Complex)(fma(a.x, b.x, -a.y * b.y), fma(a.y, b.x, a.x * b.y));
}

// a * b + c
FOLDED Complex times_plus(Complex a, Complex b, Complex c) {
    return (Complex)(fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.y, b.x, fma(a.x, b.y, c.y)));
}

FOLDED Complex conjugate(Complex a) {
    return (Complex)(a.x, -a.y);
}

FOLDED Complex times_minus_i(Complex a) {
    return (Complex)(a.y, -a.x);
}
