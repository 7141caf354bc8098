// One butterfly of a stage together with its twiddles, forward and inverse.

// A loop over the points of a butterfly. Some compilers unroll a loop only in part if they meet it before they know its
// count.
#define EACH_POINT(index, radix) EACH(index, MAX_RADIX) if (index < (radix))

// The inverse DFT, without the division by n.
INLINE void inverse_dft(uint n, Complex *x) {
    Complex reversed[MAX_RADIX];
    EACH_POINT(k, n) reversed[k] = x[(n - k) % n];
    dft(n, reversed);
    EACH_POINT(k, n) x[k] = reversed[k];
}

// The forward stage applies its twiddles before the butterfly, and the inverse stage after it. The first twiddle is
// always 1, and is not read.
INLINE void twiddled_dft(uint n, Complex *x, const Twiddle *twiddles, bool is_inverse) {
    if (is_inverse) inverse_dft(n, x);
    EACH_POINT(i, n) x[i] = i > 0 ? mul_twiddle(x[i], twiddles[i], is_inverse) : reduce(x[i]);
    if (!is_inverse) dft(n, x);
}
