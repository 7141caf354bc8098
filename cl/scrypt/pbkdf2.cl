// The two PBKDF2-HMAC-SHA256 passes before and after scrypt's ROMix, with the block header as the password.

// These are the SHA-256 states after the HMAC key's ipad and opad blocks.
typedef struct {
    uint inner[8], outer[8];
} Hmac;

// This is not inlined, because PBKDF2 is a hundredth of the work, and twenty copies would only slow the build.
__attribute__((noinline)) uint8 sha256_block(uint8 state, uint16 block)
{
    uint words[8], schedule[16];
    vstore8(state, 0, words);
    vstore16(block, 0, schedule);
    sha256_compress(words, schedule);
    return vload8(0, words);
}

INLINE uint16 big_endian(const uint *words)
{
    uint swapped[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        swapped[i] = swap_bytes(words[i]);
    return vload16(0, swapped);
}

INLINE uint4 header_tail(const Scan *scan, uint nonce)
{
    return (uint4)(big_endian(scan->header + 16).s012, swap_bytes(nonce));
}

INLINE Hmac hmac_key(const Scan *scan, uint nonce)
{
    // A key of over 64 bytes is hashed first.
    uint16 tail = (uint16)(header_tail(scan, nonce), 0x80000000, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 80 * 8);
    uint16 key = (uint16)(sha256_block(vload8(0, scan->midstate), tail), (uint8)(0));
    const uint initial[8] = SHA256_INITIAL_STATE;
    Hmac hmac;
    vstore8(sha256_block(vload8(0, initial), key ^ 0x36363636), 0, hmac.inner);
    vstore8(sha256_block(vload8(0, initial), key ^ 0x5c5c5c5c), 0, hmac.outer);
    return hmac;
}

INLINE uint8 hmac_finish(const Hmac *hmac, uint8 inner)
{
    return sha256_block(vload8(0, hmac->outer), (uint16)(inner, 0x80000000, 0, 0, 0, 0, 0, 0, (64 + 32) * 8));
}

// Derives ROMix's 128-byte input, with the header as the salt.
INLINE void pbkdf2_first(uint *x, const Hmac *hmac, const Scan *scan, uint nonce)
{
    uint8 salted = sha256_block(vload8(0, hmac->inner), big_endian(scan->header));
#pragma unroll
    for (uint part = 0; part < 4; part++) {
        uint16 tail =
            (uint16)(header_tail(scan, nonce), part + 1, 0x80000000, 0, 0, (uint4)(0), 0, 0, 0, (64 + 84) * 8);
        vstore8(hmac_finish(hmac, sha256_block(salted, tail)), part, x);
    }
#pragma unroll
    for (int i = 0; i < 32; i++)
        x[i] = swap_bytes(x[i]);
}

// Derives the 32-byte hash, with ROMix's output as the salt.
INLINE void pbkdf2_last(uint *digest, const Hmac *hmac, const uint *x)
{
    uint8 salted = sha256_block(sha256_block(vload8(0, hmac->inner), big_endian(x)), big_endian(x + 16));
    uint16 tail = (uint16)(1, 0x80000000, 0, 0, (uint8)(0), 0, 0, 0, (64 + 132) * 8);
    vstore8(hmac_finish(hmac, sha256_block(salted, tail)), 0, digest);
}
