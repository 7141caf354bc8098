// BLAKE2b with a 32-byte digest and no key. It is fully unrolled, so the compiler folds the constant parts of a block.

#define BLAKE2B_IV                                                                          \
    {0x6a09e667f3bcc908UL, 0xbb67ae8584caa73bUL, 0x3c6ef372fe94f82bUL, 0xa54ff53a5f1d36f1UL, \
     0x510e527fade682d1UL, 0x9b05688c2b3e6c1fUL, 0x1f83d9abfb41bd6bUL, 0x5be0cd19137e2179UL}

// The low two hex digits of `words` choose the message's words.
INLINE void blake2b_g(ulong *v, const ulong *m, int a, int b, int c, int d, uint words)
{
    v[a] += v[b] + m[words >> 4 & 15];
    v[d] = rotate_right_64(v[d] ^ v[a], 32);
    v[c] += v[d];
    v[b] = rotate_right_64(v[b] ^ v[c], 24);
    v[a] += v[b] + m[words & 15];
    v[d] = rotate_right_64(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate_right_64(rotate_right_64(v[b] ^ v[c], 32), 31);
}

// `columns` and `diagonals` are the round's permutation sigma, as hex digits.
INLINE void blake2b_round(ulong *v, const ulong *m, uint columns, uint diagonals)
{
    blake2b_g(v, m, 0, 4, 8, 12, columns >> 24);
    blake2b_g(v, m, 1, 5, 9, 13, columns >> 16);
    blake2b_g(v, m, 2, 6, 10, 14, columns >> 8);
    blake2b_g(v, m, 3, 7, 11, 15, columns);
    blake2b_g(v, m, 0, 5, 10, 15, diagonals >> 24);
    blake2b_g(v, m, 1, 6, 11, 12, diagonals >> 16);
    blake2b_g(v, m, 2, 7, 8, 13, diagonals >> 8);
    blake2b_g(v, m, 3, 4, 9, 14, diagonals);
}

INLINE void blake2b_start(ulong *state)
{
    const ulong iv[8] = BLAKE2B_IV;
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] = iv[i];
    // The digest's length, and a fanout and a depth of 1.
    state[0] ^= 0x01010020;
}

INLINE void blake2b_compress(ulong *state, const ulong *m, uint bytes_so_far, bool is_last)
{
    const ulong iv[8] = BLAKE2B_IV;
    ulong v[16];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        v[i] = state[i];
        v[8 + i] = iv[i];
    }
    v[12] ^= bytes_so_far;
    v[14] ^= is_last ? ~0UL : 0;
    blake2b_round(v, m, 0x01234567, 0x89abcdef);
    blake2b_round(v, m, 0xea489fd6, 0x1c02b753);
    blake2b_round(v, m, 0xb8c052fd, 0xae367194);
    blake2b_round(v, m, 0x7931dcbe, 0x265a40f8);
    blake2b_round(v, m, 0x905724af, 0xe1bc683d);
    blake2b_round(v, m, 0x2c6a0b83, 0x4d75fe19);
    blake2b_round(v, m, 0xc51fed4a, 0x0763928b);
    blake2b_round(v, m, 0xdb7ec139, 0x50f4862a);
    blake2b_round(v, m, 0x6fe9b308, 0xc2d714a5);
    blake2b_round(v, m, 0xa2847615, 0xfb9e3cd0);
    blake2b_round(v, m, 0x01234567, 0x89abcdef);
    blake2b_round(v, m, 0xea489fd6, 0x1c02b753);
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[8 + i];
}

INLINE void blake2b_digest(const ulong *state, uint *digest)
{
#pragma unroll
    for (int i = 0; i < 8; i++)
        digest[i] = (uint)(state[i / 2] >> i % 2 * 32);
}

// Hashes a message of one block, whose 32 words are zero past its end. All words are little-endian.
INLINE void blake2b(const uint *message, uint bytes, uint *digest)
{
    ulong state[8], m[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        m[i] = upsample(message[2 * i + 1], message[2 * i]);
    blake2b_start(state);
    blake2b_compress(state, m, bytes, true);
    blake2b_digest(state, digest);
}
