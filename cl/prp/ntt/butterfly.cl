// The NTT's butterflies: DFTs of 2, 3, 4, 6, 8 and 9 points, in registers. They take reduced points and give lazy ones.
//
// The 4th root of unity is -i, and the 8th is (1 - i) / sqrt(2), so they need only sums and rotations. Roots of order 3
// and 9 are real. Their conjugates are not their inverses, so only a row's inner stage may use them.
//
// Set by the host:
//   NINTH_ROOTS  a table in the source before this file, with the powers of a 9th root of unity

#define MAX_RADIX 9

// Multiplies a reduced point by the k-th power of the n-th root of unity, and gives a lazy point.
INLINE Complex mul_root(Complex a, uint n, uint k) {
    uint eighths = n % 3 == 0 ? (n == 6) * k % 2 * 4 : 8 * k / n;
    if (eighths & 1) a = div_sqrt2(add(a, mul_minus_i(a)));
    if (eighths & 2) a = mul_minus_i(a);
    if (eighths & 4) a = planes(-m61_of(a), -m31_of(a));
    uint ninths = n == 9 ? k : n % 3 == 0 ? k % 3 * 3 : 0;
    return ninths > 0 ? mul_real(a, NINTH_ROOTS[ninths]) : a;
}

INLINE void dft2(Complex *a, Complex *b) {
    Complex sum = add(*a, *b);
    *b = sub(*a, *b);
    *a = sum;
}

// A level of the butterfly that another level follows.
INLINE void early_dft2(Complex *a, Complex *b) {
    dft2(a, b);
    *a = reduce_m31(*a);
    *b = reduce_m31(*b);
}

// With 1 + w + w^2 = 0, the outputs need only one product.
GPU_INLINE void dft3(Complex *a, Complex *b, Complex *c) {
    Complex product = mul_real(sub(*b, *c), NINTH_ROOTS[3]);
    Complex sum = add(reduce_m31(add(*a, *b)), *c), second = add(reduce_m31(sub(*a, *c)), product);
    *c = sub(reduce_m31(sub(*a, *b)), product);
    *b = second;
    *a = sum;
}

GPU_INLINE void dft4(Complex *x) {
    early_dft2(x, x + 2);
    early_dft2(x + 1, x + 3);
    Complex even = x[2], odd = mul_minus_i(x[3]);
    x[2] = sub(x[0], x[1]);
    x[0] = add(x[0], x[1]);
    x[1] = add(even, odd);
    x[3] = sub(even, odd);
}

// The prime-factor (Good-Thomas) algorithm, for the root that is -1 times the cube root.
INLINE void dft6(Complex *x) {
    Complex even[3] = {x[0], x[4], x[2]}, odd[3] = {x[3], x[1], x[5]};
    EACH(i, 3) early_dft2(even + i, odd + i);
    dft3(even, even + 1, even + 2);
    dft3(odd, odd + 1, odd + 2);
    EACH(k, 6) x[k] = k % 2 ? odd[k % 3] : even[k % 3];
}

GPU_INLINE void dft8(Complex *x) {
    Complex even[4], odd[4];
    EACH(i, 4) {
        even[i] = x[i], odd[i] = x[i + 4];
        early_dft2(even + i, odd + i);
    }
    // This keeps the even outputs within 7 reduced parts.
    even[0] = planes(m61_of(reduce(even[0])), m31_of(even[0]));
    dft4(even);
    EACH(k, 4) x[2 * k] = even[k];

    odd[2] = mul_minus_i(odd[2]);
    early_dft2(odd, odd + 2);
    Complex sum = mul_minus_i(div_sqrt2(add(odd[1], odd[3]))), difference = div_sqrt2(sub(odd[1], odd[3]));
    early_dft2(&sum, &difference);
    x[1] = add(odd[0], sum);
    x[5] = sub(odd[0], sum);
    x[3] = add(odd[2], difference);
    x[7] = sub(odd[2], difference);
}

GPU_INLINE void dft9(Complex *x) {
    Complex grid[9];
    EACH(j, 3) {
        dft3(x + j, x + 3 + j, x + 6 + j);
        EACH(i, 3) grid[3 * j + i] = i * j > 0 ? mul_real(x[3 * i + j], NINTH_ROOTS[i * j]) : reduce(x[3 * i + j]);
    }
    EACH(i, 3) dft3(grid + i, grid + 3 + i, grid + 6 + i);
    EACH(k, 9) x[k] = grid[k];
}

INLINE void dft(uint n, Complex *x) {
    if (n == 2) dft2(x, x + 1);
    if (n == 3) dft3(x, x + 1, x + 2);
    if (n == 4) dft4(x);
    if (n == 6) dft6(x);
    if (n == 8) dft8(x);
    if (n == 9) dft9(x);
}
