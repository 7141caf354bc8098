// The permutations Keccak-f[800] and Keccak-f[1600], and Keccak-512. The rounds are not unrolled, which keeps builds
// short.

__constant ulong KECCAK_ROUND_CONSTANTS[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000, 0x000000000000808b,
    0x0000000080000001, 0x8000000080008081, 0x8000000000008009, 0x000000000000008a, 0x0000000000000088,
    0x0000000080008009, 0x000000008000000a, 0x000000008000808b, 0x800000000000008b, 0x8000000000008089,
    0x8000000000008003, 0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

// The state's word at column x and row y is state[x + 5 * y].
#define DEFINE_KECCAK(name, word, rounds)                                                                        \
    INLINE void name(word *state)                                                                                \
    {                                                                                                            \
        const word rotations[25] = {                                                                             \
            0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14,        \
        };                                                                                                       \
        _Pragma("unroll 1") for (int round = 0; round < rounds; round++) {                                       \
            word parity[5], moved[25];                                                                           \
            _Pragma("unroll") for (int x = 0; x < 5; x++)                                                        \
                parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];             \
            _Pragma("unroll") for (int i = 0; i < 25; i++) {                                                     \
                int x = i % 5, y = i / 5;                                                                        \
                word mixed = state[i] ^ parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], (word)1);              \
                moved[y + (2 * x + 3 * y) % 5 * 5] = rotate(mixed, rotations[i]);                                \
            }                                                                                                    \
            _Pragma("unroll") for (int i = 0; i < 25; i++)                                                       \
                state[i] = moved[i] ^ (~moved[i / 5 * 5 + (i + 1) % 5] & moved[i / 5 * 5 + (i + 2) % 5]);        \
            state[0] ^= (word)KECCAK_ROUND_CONSTANTS[round];                                                     \
        }                                                                                                        \
    }

DEFINE_KECCAK(keccak_f800, uint, 22)
DEFINE_KECCAK(keccak_f1600, ulong, 24)

// Keccak-512 of 16 words, in place, with the original padding and not SHA-3's.
INLINE void keccak_512(uint *words)
{
    ulong state[25] = {0};
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] = upsample(words[2 * i + 1], words[2 * i]);
    state[8] = 0x8000000000000001;
    keccak_f1600(state);
#pragma unroll
    for (int i = 0; i < 16; i++)
        words[i] = (uint)(state[i / 2] >> i % 2 * 32);
}
