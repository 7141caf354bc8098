// RIPEMD-160 of a 32-byte message. It is fully unrolled, so the compiler folds the padding, and drops the steps whose
// results the caller does not use.

// These are the message word order and the rotation counts, for the five rounds of the left and the right line. Each
// hex digit is one step, and the first step is leftmost.
__constant ulong RIPEMD_WORDS[2][5] = {
    {0x0123456789abcdef, 0x74d1a6f3c0952eb8, 0x3ae49f812706db5c, 0x19ba08c4d37fe562, 0x40597c2ae138b6fd},
    {0x5e7092b4d6f81a3c, 0x6b370d5aef8c4912, 0xf5137e69b8c2a04d, 0x86413bf05c2d97ae, 0xcfa4158762de039b},
};
__constant ulong RIPEMD_ROTATIONS[2][5] = {
    {0xbefc5879bdef6798, 0x768db97f7cf9b7dc, 0xbd67e9dfe8d65c75, 0xbcefef989e56865c, 0x9f5b68dc5cdeb856},
    {0x899bdff5778beec6, 0x9df7c89b77c76fdb, 0x97fb866ecd5edd75, 0xf58bee6e69c9c5f8, 0x85c9c5e68d65fdbb},
};
__constant uint RIPEMD_K[2][5] = {
    {0, 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xa953fd4e},
    {0x50a28be6, 0x5c4dd124, 0x6d703ef3, 0x7a6d76e9, 0},
};

INLINE uint ripemd_f(const int function, uint x, uint y, uint z)
{
    switch (function) {
    case 0: return x ^ y ^ z;
    case 1: return choose(x, y, z);
    case 2: return (x | ~y) ^ z;
    case 3: return choose(z, x, y);
    default: return x ^ (y | ~z);
    }
}

// Rotates x to the left and adds y, which is one instruction of NVIDIA's ALU.
INLINE uint rotate_and_add(uint x, const int bits, uint y)
{
#if PTX_GENERATION >= VOLTA
    // A dot product of bytes picks out the top byte, so this rotation needs only the multiplier.
    if (bits == 8) {
        uint sum = multiply_add(x, 256, y);
        asm("dp4a.u32.u32 %0, %1, 0x01000000, %0;" : "+r"(sum) : "r"(x));
        return sum;
    }
#endif
    return rotate_right(x, 32 - bits) + y;
}

// The indices of the five working variables rotate, so that no value moves.
INLINE void ripemd_step(uint *v, const uint *message, const int line, const int step)
{
    const int round = step / 16, digit = 60 - step % 16 * 4, a = (80 - step) % 5;
    const int word = RIPEMD_WORDS[line][round] >> digit & 15, rotation = RIPEMD_ROTATIONS[line][round] >> digit & 15;
    const bool may_fold = step < 5;
    const uint k = RIPEMD_K[line][round] + (word == 8 ? 0x80 : word == 14 ? 32 * 8 : 0);
    uint sum = may_fold || k == 0 ? v[a] + k : add_constant_on_multiplier(v[a], k);
    if (word < 8)
        sum = add_balanced(sum, message[word], may_fold);
    sum = add_balanced(sum, ripemd_f(line ? 4 - round : round, v[(a + 1) % 5], v[(a + 2) % 5], v[(a + 3) % 5]),
                       may_fold);
    v[a] = rotate_and_add(sum, rotation, v[(a + 4) % 5]);
    // Doing a quarter of these fixed rotations on the multiplier is 2% slower on an H100 or H200.
    v[(a + 2) % 5] = rotate_right(v[(a + 2) % 5], 22);
}

// `bytes` and `digest` hold big-endian words, as SHA-256's state does.
GPU_INLINE void ripemd160(const uint *bytes, uint *digest)
{
    const uint initial[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint message[8], left[5], right[5];
#pragma unroll
    for (int i = 0; i < 8; i++)
        message[i] = swap_bytes(bytes[i]);
#pragma unroll
    for (int i = 0; i < 5; i++)
        left[i] = right[i] = initial[i];
#pragma unroll
    for (int step = 0; step < 80; step++) {
        ripemd_step(left, message, 0, step);
        ripemd_step(right, message, 1, step);
    }
#pragma unroll
    for (int i = 0; i < 5; i++)
        digest[i] = swap_bytes(initial[(i + 1) % 5] + left[(i + 2) % 5] + right[(i + 3) % 5]);
}
