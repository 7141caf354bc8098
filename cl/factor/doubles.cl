// Modular squaring for candidates q from 2^64 to a little over 2^80, done mostly by the FP64 units.
//
// A number is a double that is a multiple of 2^32, plus a signed word. A squaring combines a Montgomery reduction of
// the low end with a Barrett reduction of the high end:
//
//     x' = (x^2 + nq) / 2^s - tq,    with s = 32, or 31 to multiply by 2 as well
//
// As in Montgomery's method, the signed n of s bits makes the division exact. As in Barrett's, t is the rounded
// quotient of the rest by q. The low word of x' is computed exactly, in integers. The whole of x' is only estimated
// in FP64, and the low word then selects the exact value near that estimate. Two bounds make that safe:
//
// - |x| stays below 0.6q, so no final subtraction of q is needed. Then t < 0.73 * 2^48. Its estimate has three
//   roundings of one part in 2^53, which move it by less than 0.07, so |x'| < 0.57q. The same holds at the start,
//   where t <= 2^48.
// - The estimate of x' is less than 2^31 off. Before the division by 2^s it takes ten roundings, of values below
//   2^113. Each errs by at most 2^59, and together by less than 2^63. For s = 31, n is half as large, and seven of
//   the ten err by at most 2^58, so the sum is below 2^62.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

// Adding this constant rounds a double to a multiple of 2^32. The low word of the sum is then that multiple / 2^32,
// modulo 2^32.
#define MAGIC_2_32 0x1.8p84
// This constant does the same for rounding to an integer.
#define MAGIC_1 0x1.8p52

typedef struct {
    double high, low;
    // These are high / 2^32 modulo 2^32, and low, as integers.
    uint middle_word;
    int low_word;
} Split;

typedef struct {
    Split q, x;
    double q_rounded, reciprocal;
    uint neg_q_inverse;
} PowmodState;

INLINE uint low_word_of(double rounded)
{
    return (uint)as_ulong(rounded);
}

// Returns the one number that has this low word and is less than 2^31 away from estimate * scale.
INLINE Split from_estimate(double estimate, double scale, int low_word)
{
    double low = low_word, rounded = fma(estimate, scale, -low) + MAGIC_2_32;
    return (Split){rounded - MAGIC_2_32, low, low_word_of(rounded), low_word};
}

// Converts through the bits of the magic constants, because NVIDIA's compiler would repeat a plain conversion in
// every squaring.
INLINE Split split(Uint96 number)
{
    ulong high = number.high + (number.low >> 31);
    double low = as_double(as_ulong(MAGIC_1) + (int)number.low) - MAGIC_1;
    return (Split){as_double(as_ulong(MAGIC_2_32) + high) - MAGIC_2_32, low, high, number.low};
}

// An FP64 division has a slow path, whose mere presence costs 18% of the rate on an H200. The FP32 guess has 21
// correct bits, and one cubic Newton step triples them, which leaves only the last rounding error.
INLINE double reciprocal_of(double number)
{
    double guess = 1 / (float)number, error = fma(-number, guess, 1);
    return fma(fma(error, error, error), guess, guess);
}

// Reduces 2^start_power, which must be at most 2^48 q, by one Barrett step.
INLINE PowmodState powmod_init(Uint96 candidate, uint start_power)
{
    Split q = split(candidate);
    double q_rounded = q.high + q.low, reciprocal = reciprocal_of(q_rounded);
    double start = as_double((ulong)(1023 + start_power) << 52);
    double rounded = fma(-start, reciprocal, MAGIC_1), minus_t = rounded - MAGIC_1;
    double estimate = fma(minus_t, q.low, fma(minus_t, q.high, start));
    Split x = from_estimate(estimate, 1, low_word_of(rounded) * candidate.low);
    return (PowmodState){q, x, q_rounded, reciprocal, -inverse_modulo_word(candidate.low)};
}

INLINE void square(PowmodState *power, uint times_two)
{
    Split q = power->q, x = power->x;
    long low_square = signed_product(x.low_word, x.low_word);
    int scaled_n = (uint)low_square * power->neg_q_inverse << times_two, n = scaled_n >> times_two;
    uint carry = (ulong)(low_square + signed_product(n, q.low_word)) >> (32 - times_two);

    // x^2 + nq = x.high^2 + middle. The two largest products nearly cancel, so an FMA takes each against the same
    // rounded total, which keeps their low bits.
    double middle = fma(n, power->q_rounded, fma(2, x.high, x.low) * x.low);
    double total = fma(x.high, x.high, middle);
    double magic = times_two ? MAGIC_2_32 / 2 : MAGIC_2_32;
    double rounded = fma(-total, power->reciprocal, magic), minus_scaled_t = rounded - magic;
    double top = fma(x.high, x.high, -total) + fma(minus_scaled_t, q.high, total);
    double estimate = top + fma(minus_scaled_t, q.low, middle);

    uint low_word = multiply_add(scaled_n, q.middle_word, carry);
    low_word = multiply_add(x.middle_word << (1 + times_two), x.low_word, low_word);
    low_word = multiply_add(low_word_of(rounded), q.low_word, low_word);
    power->x = from_estimate(estimate, times_two ? 0x1p-31 : 0x1p-32, low_word);
}

// Returns the low word of x mod q.
INLINE uint residue_bits(const PowmodState *power)
{
    return (uint)power->x.low_word + (power->x.high < -power->x.low ? power->q.low_word : 0);
}
