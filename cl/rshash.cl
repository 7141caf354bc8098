// The RSHash search.
//
// Set by the host:
//   GROUP_SIZE  work-items in a group
//   SORTED      1 if rshash_sort.cl has ordered the nonces and stored their digests

INLINE void digest_header(uint *digest, const Scan *scan, uint nonce)
{
    uint message[32];
#pragma unroll
    for (int i = 0; i < 32; i++)
        message[i] = i == NONCE_WORD ? nonce : scan->header[i];
    blake512(message, digest);
}

// SHA-256 of the header and the digest. Done before the walk, which overwrites the digest.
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

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void rshash_search(const Scan scan, __global uint *finds, __global const uchar *restrict pad_bytes,
                   __global const uint2 *restrict pad_pairs
#if SORTED
                   , __global const uint16 *restrict digests, __global const uint *restrict order
#endif
)
{
    __local uint header[32], scratches[GROUP_WORDS(GROUP_SIZE, SCRATCH_WORDS)];
    __local PadTables tables;
    load_header(header, &scan);
    load_pad_tables(&tables, pad_bytes);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) >= scan.count)
        return;

    uint digest[16];
#if SORTED
    uint index = order[get_global_id(0)], nonce = scan.first_nonce + index;
    vstore16(digests[index], 0, digest);
#else
    uint nonce = scan.first_nonce + get_global_id(0);
    digest_header(digest, &scan, nonce);
#endif

    uint state[8], block[16];
    Scratch w = own_scratch(scratches, SCRATCH_WORDS);
    Pad pad = {pad_bytes, pad_pairs, &tables};
    begin_sha256(state, &scan, nonce, digest);
    fill(block, w, true, scratch_word(w, SCRATCH_WORDS - 16), header, nonce, digest);
    walk(w, first_q(block), digest, &pad);
    finish_sha256(state, w);
    if (meets_target(state, &scan))
        report_find(finds, nonce);
}
