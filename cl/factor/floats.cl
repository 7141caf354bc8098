// Modular squaring for candidates q from 2^64 to a little over 2^80, in integers with help from the FP32 units. It
// takes 9 wide products and 5 short ones, where limbs.cl takes 15 and 3.
//
// A squaring takes x to t q - 2^b (x^2 - l + 2^32 (l u + n q)) / 2^64, where b is 1 to multiply by 2 as well.
// - l is the low word of x^2, and u is 2^-32 mod q. Replacing l by 2^32 l u clears the first word.
// - As in Montgomery's method, the word n clears the second.
// - As in Barrett's, t is the quotient of the rest by q, rounded up. It has at most 19 bits, so FP32 can estimate it.
// The result has the wrong sign, which saves a negation and which the next squaring does not notice.
//
// Only the low two words of the result are computed in integers. The whole of it is estimated in FP32, and the low
// words then select the exact value near that estimate. Two bounds make that safe:
//
// - x stays between 0 and 1.5 q. The estimate of the quotient errs by less than 13 parts in 2^24, and is made 16 parts
//   larger. So t is never too small, and for t < 2^18.2 it is less than 1.5 too large.
// - The estimate of the result is less than 2^63 off. The two largest products cancel exactly, inside FMAs. Of the
//   other roundings, five err by at most 2^59 each, and all the rest together by less than 2^62.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

#pragma OPENCL FP_CONTRACT OFF

// Adding this constant rounds a float to a multiple of 2^32. The low bits of the sum are then that multiple / 2^32.
#define MAGIC_2_32 0x1.8p55f

// The words of x, least significant first. The two floats add up to about x / 2^32.
typedef struct {
    uint words[3];
    float middle, high;
} Residue;

typedef struct {
    Residue x;
    uint q[3], u[4], neg_q_inverse;
    // These are in units of 2^32. q_high is exact.
    float q_high, q_low, q_float, u_float, reciprocal;
} PowmodState;

// Adds a * b to `sum`. Returns the next word of a sum: `word` + c * d + the carry.
INLINE uint add_product_with_carry(ulong *sum, uint a, uint b, uint word, uint c, uint d)
{
#if NVIDIA_PTX
    uint2 halves = as_uint2(*sum);
    asm("mad.lo.cc.u32 %0, %3, %4, %0; madc.hi.cc.u32 %1, %3, %4, %1; madc.lo.u32 %2, %5, %6, %2;"
        : "+&r"(halves.x), "+&r"(halves.y), "+&r"(word)
        : "r"(a), "r"(b), "r"(c), "r"(d));
    *sum = as_ulong(halves);
    return word;
#else
    ulong before = *sum;
    *sum += wide_product(a, b);
    return word + c * d + (*sum < before);
#endif
}

// Divides a number of four words by 2^32 modulo q, as in Montgomery's reduction.
INLINE void drop_word(const PowmodState *power, uint words[4])
{
    uint n = words[0] * power->neg_q_inverse;
    ulong sum = words[0];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        sum = add_product(i > 0 ? (sum >> 32) + words[i] : sum, n, power->q[i]);
        if (i > 0)
            words[i - 1] = sum;
    }
    words[2] = words[3] + (uint)(sum >> 32);
    words[3] = 0;
}

// The exponentiation starts from 2^-start_power, for a start_power above 32.
INLINE PowmodState powmod_init(Uint96 q, uint start_power)
{
    PowmodState power = {.q = {q.low, q.high, q.high >> 32}, .u = {1}, .neg_q_inverse = -inverse_modulo_word(q.low)};
    drop_word(&power, power.u);
    power.u_float = fma(power.u[2], 0x1p32f, power.u[1]);
    power.q_high = power.q[2] * 0x1p32f, power.q_low = power.q[1];
    power.q_float = power.q_high + power.q_low;
#if NVIDIA_PTX
    power.reciprocal = (1 + 0x1p-20f) * native_recip(power.q_float);
#else
    power.reciprocal = (1 + 0x1p-20f) / power.q_float;
#endif
    uint shift = -start_power % 32;
    ulong low = upsample(power.u[1], power.u[0]) << shift, high = upsample(power.u[2], power.u[1]) << shift;
    uint x[4] = {low, low >> 32, high >> 32, (ulong)power.u[2] << shift >> 32};
    drop_word(&power, x);
#pragma unroll 1
    for (uint dropped = 64; dropped < start_power; dropped += 32)
        drop_word(&power, x);
    power.x = (Residue){{x[0], x[1], x[2]}, x[1], x[2] * 0x1p32f};
    return power;
}

// Returns the first multiple of `unit` above a * b, and sets `quotient` to that multiple / unit.
INLINE float next_multiple(float a, float b, float unit, uint *quotient)
{
#if NVIDIA_PTX
    float magic = unit * 0x1p23f, rounded;
    asm("fma.rz.f32 %0, %1, %2, %3;" : "=f"(rounded) : "f"(a), "f"(b), "f"(magic + unit));
    *quotient = as_uint(rounded) - as_uint(magic);
    return rounded - magic;
#else
    *quotient = (uint)(a * b * (1 / unit)) + 1;
    return *quotient * unit;
#endif
}

INLINE void square(PowmodState *power, uint times_two)
{
    const uint *x = power->x.words, *q = power->q, *u = power->u;
    uint doubled[3] = {0, x[1] << 1, funnel_right(x[2], x[1], 31)};
    ulong first = wide_product(x[0], x[0]), second = add_product(first >> 32, x[0], doubled[1]);
    uint l = first, fourth = add_product_with_carry(&second, l, u[0], 0, doubled[1], x[2]);
    uint n = (uint)second * power->neg_q_inverse;
    fourth = add_product_with_carry(&second, n, q[0], fourth, l, u[2]);
    ulong low_bits = upsample(multiply_add(n, q[2], fourth), (uint)(second >> 32));
    low_bits = add_product(add_product(low_bits, x[1], x[1]), x[0], doubled[2]);
    low_bits = add_product(add_product(low_bits, l, u[1]), n, q[1]);
    if (times_two)
        low_bits = upsample(funnel_right(low_bits >> 32, low_bits, 31), (uint)low_bits << 1);

    // These estimates are of the sum / 2^64, before the doubling.
    float high = power->x.high, rest = fma(2, high, power->x.middle) * power->x.middle;
    rest = fma(n, power->q_float, fma(l, power->u_float, rest));
    float total = fma(high, high, rest);
    uint t;
    float scaled_t = next_multiple(total, power->reciprocal, times_two ? 0x1p31f : 0x1p32f, &t);
    float top = fma(high, high, -total) + fma(-scaled_t, power->q_high, total);
    float estimate = top + fma(-scaled_t, power->q_low, rest);

    low_bits = wide_product(t, q[0]) - low_bits;
    low_bits = upsample(multiply_add(t, q[1], low_bits >> 32), (uint)low_bits);
    float middle = (uint)(low_bits >> 32);
    float rounded = fma(estimate, times_two ? -0x1p-31f : -0x1p-32f, -middle) + MAGIC_2_32;
    uint top_word = as_uint(rounded) - as_uint(MAGIC_2_32);
    power->x = (Residue){{low_bits, low_bits >> 32, top_word}, middle, rounded - MAGIC_2_32};
}

// Returns the low word of -x mod q.
INLINE uint residue_bits(const PowmodState *power)
{
    const uint *x = power->x.words, *q = power->q;
    long excess = upsample(x[2], x[1]) - upsample(q[2], q[1]) - (x[0] < q[0]);
    return (excess < 0 ? q[0] : 2 * q[0]) - x[0];
}
