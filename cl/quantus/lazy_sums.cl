// Poseidon2's sums of lanes, without a reduction after each addition.
//
// Set by the host:
//   WRAPPING_SUMS  1 lets 64-bit sums wrap, and counts the wraps from the lanes' top bytes; 0 sums each word apart
//   MIX_BIAS       what lazy_mix leaves out of each lane, in units of 2^32

// The external layer on plain integers.
INLINE void mix_integers(ulong *terms)
{
#pragma unroll
    for (int first = 0; first < WIDTH; first += 4) {
        ulong *x = terms + first, x01 = x[0] + x[1], x23 = x[2] + x[3];
        ulong with_1 = x01 + x23 + x[1], with_3 = x01 + x23 + x[3];
        x[3] = with_3 + 2 * x[0];
        x[1] = with_1 + 2 * x[2];
        x[0] = with_1 + x01;
        x[2] = with_3 + x23;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        ulong sum = terms[i] + terms[i + 4] + terms[i + 8];
#pragma unroll
        for (int first = 0; first < WIDTH; first += 4)
            terms[first + i] += sum;
    }
}

// Returns x + wraps * W^2 - MIX_BIAS * W. A mix adds about MIX_BIAS to the high word, so with that taken away, the
// word itself wraps too seldom to need a correction.
INLINE ulong fold_wraps(uint high, uint low, uint wraps)
{
    return upsample(high + wraps, low) - upsample((uint)MIX_BIAS, wraps);
}

#if WRAPPING_SUMS

// Weights for dot_bytes.
#define PLUS_TOP_BYTE 0x01000000
#define MINUS_TOP_BYTE 0xff000000
#define SECOND_BYTE 0x00000100
// A sum of top bytes starts with this, which is more than the carries from the bytes below them.
#define CARRY_ALLOWANCE 128

// Adds the unsigned bytes, each times its signed weight, to `sum`.
INLINE uint dot_bytes(uint bytes, uint weights, uint sum)
{
#if PTX_GENERATION >= VOLTA
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(bytes), "r"(weights));
#else
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8)
        sum += (bytes >> shift & 255) * (char)(weights >> shift);
#endif
    return sum;
}

INLINE uint top_bytes(const ulong *four)
{
#if NVIDIA_PTX
    uint bytes;
    asm("{.reg .u32 first, last; prmt.b32 first, %1, %2, 0x73; prmt.b32 last, %3, %4, 0x73;"
        "prmt.b32 %0, first, last, 0x5410;}"
        : "=r"(bytes)
        : "r"(high_word(four[0])), "r"(high_word(four[1])), "r"(high_word(four[2])), "r"(high_word(four[3])));
    return bytes;
#else
    return four[0] >> 56 | four[1] >> 56 << 8 | four[2] >> 56 << 16 | four[3] >> 56 << 24;
#endif
}

// How often a sum has wrapped, from the sum of its terms' top bytes.
INLINE uint count_wraps(ulong wrapped, uint top_sum)
{
    return dot_bytes(dot_bytes(high_word(wrapped), MINUS_TOP_BYTE, top_sum), SECOND_BYTE, 0);
}

INLINE void lazy_mix(ulong *state, __constant ulong *constants)
{
    const uint circulant[4] = {0x01010302, 0x01030201, 0x03020101, 0x02010103};
    uint tops[3] = {top_bytes(state), top_bytes(state + 4), top_bytes(state + 8)}, shared[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        shared[i] = CARRY_ALLOWANCE;
#pragma unroll
        for (int group = 0; group < 3; group++)
            shared[i] = dot_bytes(tops[group], circulant[i], shared[i]);
    }
    mix_integers(state);
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        ulong wrapped = state[i] + constants[i];
        uint top_sum = dot_bytes(tops[i / 4], circulant[i % 4], shared[i % 4]);
        top_sum = dot_bytes(high_word(constants[i]), PLUS_TOP_BYTE, top_sum);
        state[i] = fold_wraps(high_word(wrapped), (uint)wrapped, count_wraps(wrapped, top_sum));
    }
}

INLINE Addend lane_sum(const ulong *state, ulong constant_term)
{
    ulong wrapped = constant_term;
    uint top_sum = CARRY_ALLOWANCE + (constant_term >> 56);
#pragma unroll
    for (int i = WIDTH - 1; i >= 0; i--) {
        wrapped += state[i];
        top_sum = dot_bytes(high_word(state[i]), PLUS_TOP_BYTE, top_sum);
    }
    return as_addend(wrapped, count_wraps(wrapped, top_sum));
}

#else

INLINE void lazy_mix(ulong *state, __constant ulong *constants)
{
    ulong lows[WIDTH], highs[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        lows[i] = (uint)state[i];
        highs[i] = high_word(state[i]);
    }
    mix_integers(lows);
    mix_integers(highs);
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        ulong low = lows[i] + (uint)constants[i], high = highs[i] + high_word(constants[i]);
        state[i] = fold_wraps((uint)high + high_word(low), (uint)low, high_word(high));
    }
}

INLINE Addend lane_sum(const ulong *state, ulong constant_term)
{
    ulong low = (uint)constant_term, high = high_word(constant_term);
#pragma unroll
    for (int i = WIDTH - 1; i >= 0; i--) {
        low += (uint)state[i];
        high += high_word(state[i]);
    }
    high += high_word(low);
    return as_addend(upsample((uint)high, (uint)low), high_word(high));
}

#endif
