// The FFT's butterflies: DFTs of 2 to 16 points, in registers.
//
// Set by the host:
//   UNIT_ROOTS  a table in the source before this file, with UNIT_ROOTS[n][k] = e^(-2 pi i k / n)

#define MAX_RADIX 16

// Multiplies by UNIT_ROOTS[n][k]. A 4th root of unity needs no multiplication, and an 8th root needs only a real one.
INLINE Complex mul_root(Complex a, uint n, uint k) {
    if (8 * k % n != 0) return cmul(a, UNIT_ROOTS[n][k]);
    uint eighths = 8 * k / n;
    if (eighths & 1) a = (a + mul_minus_i(a)) * M_SQRT1_2;
    if (eighths & 2) a = mul_minus_i(a);
    return eighths & 4 ? -a : a;
}

INLINE void dft2(Complex *a, Complex *b) {
    Complex sum = *a + *b;
    *b = *a - *b;
    *a = sum;
}

INLINE void dft4(Complex *x) {
    dft2(x, x + 2);
    dft2(x + 1, x + 3);
    Complex even = x[2], odd = mul_minus_i(x[3]);
    x[2] = x[0] - x[1];
    x[0] += x[1];
    x[1] = even + odd;
    x[3] = even - odd;
}

// A DFT of odd length. Outputs k and n - k share their cosine terms and have opposite sine terms, so they are
// computed together.
INLINE void dft_odd(uint n, Complex *x) {
    Complex first = x[0], sums[MAX_RADIX / 2], differences[MAX_RADIX / 2];
    EACH(j, n / 2) {
        sums[j] = x[j + 1] + x[n - 1 - j];
        differences[j] = mul_minus_i(x[n - 1 - j] - x[j + 1]);
        x[0] += sums[j];
    }
    EACH(k, n / 2) {
        Complex cosines = first, sines = differences[0] * UNIT_ROOTS[n][k + 1].y;
        EACH(j, n / 2) {
            Complex root = UNIT_ROOTS[n][(j + 1) * (k + 1) % n];
            cosines = fma(sums[j], (Complex)root.x, cosines);
            if (j > 0) sines = fma(differences[j], (Complex)root.y, sines);
        }
        x[k + 1] = cosines + sines;
        x[n - 1 - k] = cosines - sines;
    }
}

// n must be 1, 2, 4 or an odd prime.
INLINE void dft_small(uint n, Complex *x) {
    if (n == 2) dft2(x, x + 1);
    else if (n == 4) dft4(x);
    else dft_odd(n, x);
}

// The forward DFT of n = a * b points. Coprime factors use the prime-factor (Good-Thomas) algorithm, which needs no
// twiddles. Others use Cooley-Tukey.
INLINE void dft(uint n, Complex *x) {
    uint a = n % 4 == 0 ? 4 : n % 2 == 0 ? 2 : n % 3 == 0 ? 3 : 1, b = n / a;
    bool are_coprime = a % b != 0 && b % a != 0;
    Complex grid[MAX_RADIX];
    EACH(j, b) {
        Complex column[4];
        EACH(i, a) column[i] = x[are_coprime ? (b * i + a * j) % n : b * i + j];
        dft_small(a, column);
        EACH(i, a) grid[i * b + j] = are_coprime ? column[i] : mul_root(column[i], n, i * j);
    }
    EACH(i, a) dft_small(b, grid + i * b);
    EACH(k, n) x[k] = grid[k % a * b + (are_coprime ? k % b : k / a)];
}
