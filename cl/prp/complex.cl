// Complex numbers of two doubles.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Radices and indices are parameters in the source, and must be constants by the time that arrays become registers.
#define EACH(index, count) _Pragma("unroll") for (uint index = 0; index < (count); index++)

typedef double2 Complex;

INLINE Complex cmul(Complex a, Complex b) {
    return (Complex)(fma(a.x, b.x, -a.y * b.y), fma(a.y, b.x, a.x * b.y));
}

// a * b + c
INLINE Complex cfma(Complex a, Complex b, Complex c) {
    return (Complex)(fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.y, b.x, fma(a.x, b.y, c.y)));
}

INLINE Complex conjugate(Complex a) {
    return (Complex)(a.x, -a.y);
}

INLINE Complex mul_minus_i(Complex a) {
    return (Complex)(a.y, -a.x);
}
