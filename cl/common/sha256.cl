// The SHA-256 compression function. It is fully unrolled, so the compiler folds whatever part of a block is constant.
//
// Set by the host, for SHA-256d only:
//   DOUBLE_SHIFTS  1 to do most shifts of the message schedule on NVIDIA's FP64 units

__constant uint SHA256_K[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

#define SHA256_INITIAL_STATE \
    {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}

// Moves an addition to the multiplier, unless `may_fold` says that an operand may be the same for all work-items, as
// it is in early rounds. The compiler can fold only a plain addition.
INLINE uint add_balanced(uint a, uint b, const bool may_fold)
{
    return may_fold ? a + b : add_on_multiplier(a, b);
}

// Rotates x to the right by at least 12 bits, or else shifts it by any number.
INLINE uint schedule_shift(uint x, const uint bits, const bool rotates, const bool may_fold)
{
#if DOUBLE_SHIFTS
    // A subnormal double is an integer of 52 bits, and a product with 2^32 + 1 puts two copies of x side by side.
    if (!may_fold) {
        ulong shifted;
        asm("{.reg .f64 x; mov.b64 x, %1; mul.rz.f64 x, x, %2; mov.b64 %0, x;}"
            : "=l"(shifted)
            : "l"((ulong)x), "d"((rotates ? 0x1p32 + 1 : 1) / (1 << bits)));
        return shifted;
    }
#endif
    return rotates ? rotate_right(x, bits) : x >> bits;
}

// Computes word i of the message schedule, of which `w` holds the latest 16 words.
INLINE void sha256_schedule(uint *w, const int i, const bool may_fold)
{
    uint w15 = w[(i - 15) & 15], w2 = w[(i - 2) & 15];
    uint s0 = rotate_right(w15, 7) ^ schedule_shift(w15, 18, true, may_fold) ^ schedule_shift(w15, 3, false, may_fold);
    uint s1 = schedule_shift(w2, 17, true, may_fold) ^ schedule_shift(w2, 19, true, may_fold) ^
              schedule_shift(w2, 10, false, may_fold);
    uint sum = add_balanced(w[i & 15], w[(i - 7) & 15], may_fold);
    w[i & 15] = add_balanced(add_balanced(sum, s0, may_fold), s1, may_fold);
}

// Returns the XOR of three rotations. NVIDIA's ALU fuses a last rotation with the plain addition that follows it.
INLINE uint sha256_sigma(uint x, const uint first, const uint second, const uint third)
{
    if (NVIDIA_PTX)
        return rotate_right(x ^ rotate_right(x, second - first) ^ rotate_right(x, third - first), first);
    return rotate_right(x, first) ^ rotate_right(x, second) ^ rotate_right(x, third);
}

// Runs round i with the constant k. The indices of the working variables rotate, so that no value moves: after n
// rounds, a is v[-n & 7]. The block starts with `shared_words` that are the same for all work-items.
INLINE void sha256_round(uint *v, uint *w, const int i, uint k, const int shared_words)
{
    const int own_rounds = i - shared_words;
    const bool may_fold = own_rounds < 4;
    if (i >= 16)
        sha256_schedule(w, i, own_rounds < 32);
    uint a = v[-i & 7], e = v[(4 - i) & 7];
    uint sum = v[(7 - i) & 7];
    sum = own_rounds < 16 ? sum + (k + w[i & 15]) : add_on_multiplier(sum, add_constant_on_multiplier(w[i & 15], k));
    sum = add_balanced(sum, choose(e, v[(5 - i) & 7], v[(6 - i) & 7]), may_fold) + sha256_sigma(e, 6, 11, 25);
    v[(3 - i) & 7] = add_balanced(v[(3 - i) & 7], sum, may_fold);
    sum = add_balanced(sum, majority(a, v[(1 - i) & 7], v[(2 - i) & 7]), may_fold);
    v[(7 - i) & 7] = sum + sha256_sigma(a, 2, 13, 22);
}

INLINE void sha256_rounds(uint *v, uint *w, const int rounds, const int shared_words)
{
#pragma unroll
    for (int i = 0; i < 64; i++) {
        if (i < rounds)
            sha256_round(v, w, i, SHA256_K[i], shared_words);
    }
}

// Compresses one block of big-endian words into `state`, and overwrites the block.
INLINE void sha256_compress(uint *state, uint *block)
{
    uint v[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = state[i];
    sha256_rounds(v, block, 64, 0);
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] += v[i];
}
