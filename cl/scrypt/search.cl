// The nonce search for scrypt with N = 1024, r = 1 and p = 1. Each work-item computes one hash.
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group
//   LOOKUP_GAP  one block of the scratchpad in this many is stored

INLINE void salsa_quarter(uint *v, int a, int b, int c, int d)
{
    v[b] ^= rotate_right(v[a] + v[d], 32 - 7);
    v[c] ^= rotate_right(v[b] + v[a], 32 - 9);
    v[d] ^= rotate_right(v[c] + v[b], 32 - 13);
    v[a] ^= rotate_right(v[d] + v[c], 32 - 18);
}

// Sets half_block to Salsa20/8(half_block ^ other).
INLINE void salsa(uint *half_block, const uint *other)
{
    uint v[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        v[i] = half_block[i] ^= other[i];
#pragma unroll
    for (int round = 0; round < 8; round += 2) {
        salsa_quarter(v, 0, 4, 8, 12);
        salsa_quarter(v, 5, 9, 13, 1);
        salsa_quarter(v, 10, 14, 2, 6);
        salsa_quarter(v, 15, 3, 7, 11);
        salsa_quarter(v, 0, 1, 2, 3);
        salsa_quarter(v, 5, 6, 7, 4);
        salsa_quarter(v, 10, 11, 8, 9);
        salsa_quarter(v, 15, 12, 13, 14);
    }
#pragma unroll
    for (int i = 0; i < 16; i++)
        half_block[i] += v[i];
}

INLINE void block_mix(uint *x)
{
    salsa(x, x + 16);
    salsa(x + 16, x);
}

// Work-items past the end of the scan hash like the others, because they help to move their neighbours' blocks.
__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void scrypt_search(const Scan scan, __global uint *finds, __global uint4 *scratchpads)
{
    __local uint4 exchange[EXCHANGE_SIZE];
    scratchpads = group_scratchpads(scratchpads);
    uint nonce = scan.first_nonce + get_global_id(0), x[32];
    Hmac hmac = hmac_key(&scan, nonce);
    pbkdf2_first(x, &hmac, &scan, nonce);

#pragma unroll 1
    for (uint index = 0; index < STORED_BLOCKS; index++) {
        store_block(scratchpads, exchange, index, x);
#pragma unroll 1
        for (uint i = index * LOOKUP_GAP; i < min((index + 1) * LOOKUP_GAP, 1024u); i++)
            block_mix(x);
    }
#pragma unroll 1
    for (uint i = 0; i < 1024; i++) {
        uint j = x[16] & 1023, block[32];
        load_block(scratchpads, exchange, j / LOOKUP_GAP, block);
#pragma unroll 1
        for (uint skipped = j % LOOKUP_GAP; skipped > 0; skipped--)
            block_mix(block);
#pragma unroll
        for (int word = 0; word < 32; word++)
            x[word] ^= block[word];
        block_mix(x);
    }

    uint digest[8];
    pbkdf2_last(digest, &hmac, x);
    if (get_global_id(0) < scan.count && meets_target(digest, &scan))
        report_find(finds, nonce);
}
