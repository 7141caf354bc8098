// The Poseidon2 permutation of twelve lanes, exact and short. It is the plain kernel, and confirms the fast
// kernel's finds.
//
// The host writes FULL_CONSTANTS, PARTIAL_CONSTANTS and DIAGONAL before this file.

#define WIDTH 12
#define FULL_ROUNDS 8
#define PARTIAL_ROUNDS 22

INLINE ulong seventh_power(ulong x)
{
    ulong square = field_multiply_add(x, x, 0);
    return field_multiply_add(field_multiply_add(square, square, 0), field_multiply_add(square, x, 0), 0);
}

// The external layer.
INLINE void mix(ulong *state)
{
    ulong rows[WIDTH];
#pragma unroll
    for (int first = 0; first < WIDTH; first += 4) {
        ulong *x = state + first, sum = field_add(field_add(x[0], x[1]), field_add(x[2], x[3]));
#pragma unroll
        for (int i = 0; i < 4; i++)
            rows[first + i] = field_add(field_add(sum, x[i]), field_add(x[(i + 1) % 4], x[(i + 1) % 4]));
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
        state[i] = field_add(field_add(rows[i % 4], rows[i % 4 + 4]), field_add(rows[i % 4 + 8], rows[i]));
}

INLINE void partial_rounds(ulong *state)
{
#pragma unroll 1
    for (int round = 0; round < PARTIAL_ROUNDS; round++) {
        ulong sum = state[0] = seventh_power(field_add(state[0], PARTIAL_CONSTANTS[round]));
#pragma unroll
        for (int i = 1; i < WIDTH; i++)
            sum = field_add(sum, state[i]);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            state[i] = field_multiply_add(state[i], DIAGONAL[i], sum);
    }
}

INLINE void permute(ulong *state)
{
#pragma unroll 1
    for (int round = 0;; round++) {
        mix(state);
        if (round == FULL_ROUNDS)
            break;
        if (round == FULL_ROUNDS / 2)
            partial_rounds(state);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            state[i] = seventh_power(field_add(state[i], FULL_CONSTANTS[round * WIDTH + i]));
    }
}
