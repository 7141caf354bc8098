// Sorts a launch's nonces by where step f reads.
//
// Step f stays within about 1 KiB of the pad for a whole walk, at a place known after the fill.
// Neighbouring items that share this place find it in the L1 cache, which spares one L2 read in six.
//
// Set by the host:
//   SORT_GROUP_SIZE  work-items in a group
//   BUCKETS          parts that the pad is cut into; `sizes` has one more word, and starts as zeros

// Stores each nonce's digest, so that the search need not compute it again, and its bucket and rank.
__kernel __attribute__((reqd_work_group_size(SORT_GROUP_SIZE, 1, 1)))
void rshash_seed(const Scan scan, __global uint16 *digests, __global uint2 *bucket_ranks, __global uint *sizes)
{
    __local uint header[32], lookups[GROUP_WORDS(SORT_GROUP_SIZE, 16)];
    load_header(header, &scan);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint index = get_global_id(0), nonce = scan.first_nonce + index;
    if (index >= scan.count)
        return;

    uint digest[16], block[16];
    digest_header(digest, &scan, nonce);
    digests[index] = vload16(0, digest);
    Scratch lookup = own_scratch(lookups, 16);
    fill(block, lookup, false, lookup, header, nonce, digest);
    uint bucket = ((uint)(first_q(block) >> 32) & PAD_MASK) / ((PAD_MASK + 1) / BUCKETS);
    bucket_ranks[index] = (uint2)(bucket, atomic_inc(sizes + bucket));
}

// Turns each bucket's size into its start. Their order does not matter, so no prefix sum is needed.
__kernel void rshash_place(__global uint *sizes)
{
    uint bucket = get_global_id(0);
    if (bucket < BUCKETS)
        sizes[bucket] = atomic_add(sizes + BUCKETS, sizes[bucket]);
}

__kernel void rshash_scatter(uint count, __global const uint2 *bucket_ranks, __global const uint *starts,
                             __global uint *order)
{
    uint index = get_global_id(0);
    if (index < count)
        order[starts[bucket_ranks[index].x] + bucket_ranks[index].y] = index;
}
