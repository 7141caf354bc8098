// RSHash's first and last stages: BLAKE-512 of the header, and SHA-256 of the header, that digest and the scratch
// buffer. docs/rshash.md specifies the hash.

INLINE void digest_header(uint *digest, const Scan *scan, uint nonce)
{
    uint message[32];
#pragma unroll
    for (int i = 0; i < 32; i++)
        message[i] = i == NONCE_WORD ? nonce : scan->header[i];
    blake512(message, digest);
}

// Absorbs the header and the digest. This runs before the walk, which overwrites the digest.
INLINE void begin_sha256(uint *state, const Scan *scan, uint nonce, const uint *digest)
{
    uint block[16];
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] = scan->midstate[i];
#pragma unroll
    for (int i = 0; i < 16; i++)
        block[i] = swap_bytes(16 + i == NONCE_WORD ? nonce : scan->header[16 + i]);
    sha256_compress(state, block);
#pragma unroll
    for (int i = 0; i < 16; i++)
        block[i] = swap_bytes(digest[i]);
    sha256_compress(state, block);
}

INLINE void finish_sha256(uint *state, Scratch w)
{
#pragma unroll 1
    for (uint start = 0; start < SCRATCH_WORDS; start += 16) {
        uint block[16];
#pragma unroll
        for (uint i = 0; i < 16; i++)
            block[i] = swap_bytes(*scratch_word(w, start + i));
        sha256_compress(state, block);
    }
    uint padding[16] = {0x80000000, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 512 * 8};
    sha256_compress(state, padding);
}
