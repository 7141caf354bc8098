// The nonce search for RSHash, which docs/rshash.md specifies. Each work-item computes whole hashes, and takes its
// nonces at a fixed stride. Handing them out by an atomic counter is no faster on an H100.
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group
//   SORTED      1 if sort.cl has ordered the nonces and stored their digests

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void rshash_search(const Scan scan, __global uint *finds, __global const uchar *restrict pad_bytes,
                   __global const uint2 *restrict pad_pairs
#if SORTED
                   , __global const uint16 *restrict digests, __global const uint *restrict order
#endif
)
{
    __local uint header[32], group_words[GROUP_WORDS(GROUP_SIZE, LOCAL_WORDS)];
    __local PadTables tables;
    load_header(header, &scan);
    load_pad_tables(&tables, pad_bytes);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint private_words[SCRATCH_WORDS];
    Scratch w = own_scratch(group_words, private_words);
    Pad pad = {pad_bytes, pad_pairs, &tables};

#pragma unroll 1
    for (uint at = get_global_id(0); at < scan.count && !has_overflowed(finds); at += get_global_size(0)) {
        uint digest[16], state[8], block[16];
#if SORTED
        uint index = order[at], nonce = scan.first_nonce + index;
        vstore16(digests[index], 0, digest);
#else
        uint nonce = scan.first_nonce + at;
        digest_header(digest, &scan, nonce);
#endif
        begin_sha256(state, &scan, nonce, digest);
        fill(block, w, true, own_lookup(group_words), header, nonce, digest);
        walk(w, first_q(block), digest, &pad);
        finish_sha256(state, w);
        if (meets_target(state, &scan))
            report_find(finds, nonce);
    }
}
