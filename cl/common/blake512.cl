// BLAKE-512, the 16-round SHA-3 finalist, for a message of exactly 128 bytes.

__constant ulong BLAKE_PI[16] = {
    0x243f6a8885a308d3UL, 0x13198a2e03707344UL, 0xa4093822299f31d0UL, 0x082efa98ec4e6c89UL,
    0x452821e638d01377UL, 0xbe5466cf34e90c6cUL, 0xc0ac29b7c97c50ddUL, 0x3f84d5b5b5470917UL,
    0x9216d5d98979fb1bUL, 0xd1310ba698dfb5acUL, 0x2ffd72dbd01adfb7UL, 0xb8e1afed6a267e96UL,
    0xba7c9045f12c7f99UL, 0x24a19947b3916cf7UL, 0x0801f2e2858efc16UL, 0x636920d871574e69UL,
};

// The G function. The low two hex digits of `pair` are its two message indices.
INLINE void blake_g(ulong *v, const ulong *m, int a, int b, int c, int d, uint pair)
{
    uint i = pair >> 4 & 15, j = pair & 15;
    v[a] += v[b] + (m[i] ^ BLAKE_PI[j]);
    v[d] = rotate_right_64(v[d] ^ v[a], 32);
    v[c] += v[d];
    v[b] = rotate_right_64(v[b] ^ v[c], 25);
    v[a] += v[b] + (m[j] ^ BLAKE_PI[i]);
    v[d] = rotate_right_64(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate_right_64(v[b] ^ v[c], 11);
}

// `columns` and `diagonals` are the round's permutation sigma, as hex digits. Constant indices keep the message in
// registers.
INLINE void blake_round(ulong *v, const ulong *m, uint columns, uint diagonals)
{
    blake_g(v, m, 0, 4, 8, 12, columns >> 24);
    blake_g(v, m, 1, 5, 9, 13, columns >> 16);
    blake_g(v, m, 2, 6, 10, 14, columns >> 8);
    blake_g(v, m, 3, 7, 11, 15, columns);
    blake_g(v, m, 0, 5, 10, 15, diagonals >> 24);
    blake_g(v, m, 1, 6, 11, 12, diagonals >> 16);
    blake_g(v, m, 2, 7, 8, 13, diagonals >> 8);
    blake_g(v, m, 3, 4, 9, 14, diagonals);
}

INLINE void blake_compress(ulong *state, ulong *m, ulong bits_counted)
{
    ulong v[16];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        v[i] = state[i];
        v[8 + i] = BLAKE_PI[i];
    }
    v[12] ^= bits_counted;
    v[13] ^= bits_counted;
    // Rounds 10 to 15 repeat the permutations of rounds 0 to 5.
    for (int pass = 0;; pass++) {
        blake_round(v, m, 0x01234567, 0x89abcdef);
        blake_round(v, m, 0xea489fd6, 0x1c02b753);
        blake_round(v, m, 0xb8c052fd, 0xae367194);
        blake_round(v, m, 0x7931dcbe, 0x265a40f8);
        blake_round(v, m, 0x905724af, 0xe1bc683d);
        blake_round(v, m, 0x2c6a0b83, 0x4d75fe19);
        if (pass == 1)
            break;
        blake_round(v, m, 0xc51fed4a, 0x0763928b);
        blake_round(v, m, 0xdb7ec139, 0x50f4862a);
        blake_round(v, m, 0x6fe9b308, 0xc2d714a5);
        blake_round(v, m, 0xa2847615, 0xfb9e3cd0);
        // This changes nothing, but AMD's compiler cannot tell. Otherwise it would keep the first pass's 96 terms
        // m[i] ^ BLAKE_PI[j] for the second, and spill. The padding block's terms are constants.
        if (AMD_MEDIA_OPS && bits_counted) {
#pragma unroll
            for (int i = 0; i < 16; i++)
                m[i] ^= get_work_dim() - 1;
        }
    }
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[8 + i];
}

// `message` (32 words) and `digest` (16 words) are bytes in order, held as little-endian words.
INLINE void blake512(const uint *message, uint *digest)
{
    ulong state[8] = {
        0x6a09e667f3bcc908UL, 0xbb67ae8584caa73bUL, 0x3c6ef372fe94f82bUL, 0xa54ff53a5f1d36f1UL,
        0x510e527fade682d1UL, 0x9b05688c2b3e6c1fUL, 0x1f83d9abfb41bd6bUL, 0x5be0cd19137e2179UL,
    };
    ulong block[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        block[i] = upsample(swap_bytes(message[2 * i]), swap_bytes(message[2 * i + 1]));
    blake_compress(state, block, 1024);

    // The bit counter is 0 for a block that holds only padding.
    ulong padding[16] = {1UL << 63, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1024};
    blake_compress(state, padding, 0);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        digest[2 * i] = swap_bytes((uint)(state[i] >> 32));
        digest[2 * i + 1] = swap_bytes((uint)state[i]);
    }
}
