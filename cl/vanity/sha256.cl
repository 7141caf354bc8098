// A SHA-256 compression function with less code than that of common/sha256.cl, because the vanity search's loop is
// about as large as the instruction cache.
//
// On an H100 or H200, doing the message schedule's shifts on the multiplier brings no steady gain (+3% to -4%).

// Compresses one block of big-endian words into `state`, and overwrites the block.
GPU_INLINE void sha256_compact(uint *state, uint *block)
{
    uint v[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = state[i];
    sha256_rounds(v, block, 32, 0);
    // No word of the schedule is constant from round 32 on, so a loop loses no constant folding. On an H100 or H200,
    // both unrolling these rounds and starting the loop at round 16 are 2% slower.
#pragma unroll 1
    for (uint first = 32; first < 64; first += 16) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            sha256_round(v, block, 32 + i, SHA256_K[first + i], 0);
    }
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] += v[i];
}
