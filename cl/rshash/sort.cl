// A counting sort of a launch's nonces by the part of the pad that step f of the walk reads.
//
// Step f stays within about 1 KiB of the pad for a whole walk, at an offset that is known after the fill. Adjacent
// work-items that share this part find it in the L1 cache, which saves one L2 read in six. On an H100, nothing more
// is gained by prefetching that part, by marking it evict_last, or by also sorting on the length of the walk.
//
// Set by the host:
//   SORT_GROUP_SIZE  work-items in a work-group
//   BUCKETS          parts that the pad is cut into; `sizes` has one more word, and starts as zeros

// Stores each nonce's BLAKE-512 digest, because computing that again in the search is no faster on an H100. As a part
// of the next kernel, it would spill registers on Intel's cards.
__kernel __attribute__((reqd_work_group_size(SORT_GROUP_SIZE, 1, 1)))
void rshash_digests(const Scan scan, __global uint16 *digests)
{
    uint index = get_global_id(0), digest[16];
    if (index >= scan.count)
        return;
    digest_header(digest, &scan, scan.first_nonce + index);
    digests[index] = vload16(0, digest);
}

// Counts the nonces in each bucket, and stores each nonce's bucket and its rank there.
__kernel __attribute__((reqd_work_group_size(SORT_GROUP_SIZE, 1, 1)))
void rshash_histogram(const Scan scan, __global const uint16 *digests, __global uint2 *bucket_ranks,
                      __global uint *sizes)
{
    __local uint header[32], lookups[GROUP_WORDS(SORT_GROUP_SIZE, LOOKUP_WORDS)];
    load_header(header, &scan);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint index = get_global_id(0), nonce = scan.first_nonce + index;
    if (index >= scan.count)
        return;

    uint digest[16], block[16];
    vstore16(digests[index], 0, digest);
    fill(block, 0, false, own_words(lookups, LOOKUP_WORDS), header, nonce, digest);
    uint bucket = ((uint)(first_q(block) >> 32) & PAD_MASK) / ((PAD_MASK + 1) / BUCKETS);
    bucket_ranks[index] = (uint2)(bucket, atomic_inc(sizes + bucket));
}

// Replaces each bucket's size by its start. The order of the buckets does not matter, so no prefix sum is needed.
__kernel void rshash_bucket_starts(__global uint *sizes)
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
