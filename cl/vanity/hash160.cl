// Computes the HASH160 (RIPEMD-160 of SHA-256) that a public key's address encodes, as five big-endian words.
//
// The two hashes run one after the other. Interleaving one key's SHA-256 with the previous key's RIPEMD-160 is 3%
// slower on an H100 or H200.
//
// Set by the host:
//   UNCOMPRESSED  1 for the 65-byte encoding of a public key, 0 for the 33-byte one
//   P2SH          1 for nested SegWit addresses, which hash the P2WPKH script that holds the key's hash

INLINE void hash160_of_block(uint *block, uint *digest)
{
    uint state[8] = SHA256_INITIAL_STATE;
    sha256_compact(state, block);
    ripemd160(state, digest);
}

// Writes the byte `before` and the first 31 bytes of x. The last byte is left to the caller.
INLINE void append_coordinate(uint *block, uint before, Field x)
{
#pragma unroll
    for (int i = 0; i < 8; i++)
        block[i] = funnel_right(i ? x.w[8 - i] : before, x.w[7 - i], 8);
}

// Hashes the public key that has this x, and a y of parity `is_odd`. `y` may have either sign, and is used only for
// UNCOMPRESSED.
INLINE void address_hash(Field x, Field y, uint is_odd, uint *digest)
{
    uint block[16] = {0};
#if UNCOMPRESSED
    if ((y.w[0] & 1) != is_odd)
        y = negate(y);
    append_coordinate(block, 4, x);
    append_coordinate(block + 8, x.w[0], y);
    uint state[8] = SHA256_INITIAL_STATE, rest[16] = {y.w[0] << 24 | 0x800000};
    rest[15] = 65 * 8;
    sha256_compact(state, block);
    sha256_compact(state, rest);
    ripemd160(state, digest);
#else
    append_coordinate(block, 2, x);
    block[0] += is_odd << 24;
    block[8] = x.w[0] << 24 | 0x800000;
    block[15] = 33 * 8;
    hash160_of_block(block, digest);
#endif
#if P2SH
    uint script[16] = {0};
#pragma unroll
    for (int i = 0; i < 6; i++)
        script[i] = funnel_right(i ? digest[i - 1] : 0x0014, i < 5 ? digest[i] : 0x80000000, 16);
    script[15] = 22 * 8;
    hash160_of_block(script, digest);
#endif
}
