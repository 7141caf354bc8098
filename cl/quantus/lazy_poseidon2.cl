// The two permutations of a hash in lazy arithmetic, as far as lane 0 of the result.
//
// The host writes two arrays before this file. MIX_CONSTANTS has the round constants that follow each mix, with
// MIX_BIAS added. SUM_CONSTANTS stands for the constants of the partial rounds.

INLINE ulong lazy_seventh_power(ulong x)
{
    ulong square = lazy_square(x);
    return lazy_multiply(lazy_square(square), lazy_multiply(square, x));
}

// Leaves the state with the next round's constants added.
INLINE void lazy_partial_rounds(ulong *state)
{
#pragma unroll 1
    for (int round = 0; round < PARTIAL_ROUNDS; round++) {
        state[0] = lazy_seventh_power(state[0]);
        Addend sum = lane_sum(state, SUM_CONSTANTS[round]);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            state[i] = lazy_diagonal_multiply_add(state[i], i, sum);
    }
}

// Takes the state after the first round's powers. Returns the hash's first four bytes, as a big-endian word.
// One loop serves all rounds, so that the code stays in the instruction cache.
INLINE uint lazy_top_word(ulong *state)
{
#pragma unroll 1
    for (int mixes = 0; mixes < 2 * FULL_ROUNDS; mixes++) {
        lazy_mix(state, MIX_CONSTANTS + WIDTH * mixes);
        if (mixes == FULL_ROUNDS - 1)
            continue;
        if (mixes == FULL_ROUNDS / 2 - 1 || mixes == FULL_ROUNDS + FULL_ROUNDS / 2)
            lazy_partial_rounds(state);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            state[i] = lazy_seventh_power(state[i]);
    }
    lazy_mix(state, MIX_CONSTANTS + WIDTH * 2 * FULL_ROUNDS);
    return swap_bytes((uint)state[0]);
}
