// A SHA-256 compression function with less code than that of common/sha256.cl, because the vanity search's loop is
// about as large as the instruction cache. The SHA-256d search is slower with this version.
//
// On an H100 or H200, doing the message schedule's shifts on the multiplier brings no steady gain (+3% to -4%).

INLINE void compact_round(uint *v, uint *w, const int i, uint k)
{
    if (i >= 16)
        sha256_schedule(w, i);
    uint a = v[-i & 7], e = v[(4 - i) & 7];
    // Each sigma is factored to end in a rotation, which NVIDIA's ALU fuses with the plain addition that follows.
    uint sigma0 = rotate_right(a ^ rotate_right(a, 11) ^ rotate_right(a, 20), 2);
    uint sigma1 = rotate_right(e ^ rotate_right(e, 5) ^ rotate_right(e, 19), 6);
    uint sum = add_balanced(v[(7 - i) & 7], k + w[i & 15], i < 16);
    sum = add_balanced(sum, choose(e, v[(5 - i) & 7], v[(6 - i) & 7]), i < 4) + sigma1;
    v[(3 - i) & 7] = add_balanced(v[(3 - i) & 7], sum, i < 4);
    v[(7 - i) & 7] = add_balanced(sum, majority(a, v[(1 - i) & 7], v[(2 - i) & 7]), i < 4) + sigma0;
}

// Compresses one block of big-endian words into `state`, and overwrites the block.
GPU_INLINE void sha256_compact(uint *state, uint *block)
{
    uint v[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = state[i];
#pragma unroll
    for (int i = 0; i < 32; i++)
        compact_round(v, block, i, SHA256_K[i]);
    // No word of the schedule is constant from round 32 on, so a loop loses no constant folding. On an H100 or H200,
    // both unrolling these rounds and starting the loop at round 16 are 2% slower.
#pragma unroll 1
    for (uint first = 32; first < 64; first += 16) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            compact_round(v, block, 32 + i, SHA256_K[first + i]);
    }
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] += v[i];
}
