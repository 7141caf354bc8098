// The nonce search for Bitcoin's double SHA-256. It starts from the midstate of the header's first 64 bytes.
//
// Set by the host:
//   GROUP_SIZE       work-items in a work-group
//   NONCES_PER_ITEM  nonces for each work-item, at most 32; the compiler hoists what does not depend on the nonce
//                    out of their loop

// Leaves in `v` the second hash's working variables after `rounds` rounds.
INLINE void hash_twice(uint *v, const Scan *scan, uint nonce, const int rounds)
{
    uint tail[16] = {
        swap_bytes(scan->header[16]), swap_bytes(scan->header[17]), swap_bytes(scan->header[18]), swap_bytes(nonce),
        0x80000000, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 80 * 8,
    };
    uint first[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0x80000000, 0, 0, 0, 0, 0, 0, 32 * 8};
    const uint initial[8] = SHA256_INITIAL_STATE;
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = scan->midstate[i];
    sha256_rounds(v, tail, 64, 3);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        first[i] = scan->midstate[i] + v[i];
        v[i] = initial[i];
    }
    sha256_rounds(v, first, rounds, 0);
}

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void sha256d_search(const Scan scan, __global uint *finds)
{
    if (has_overflowed(finds))
        return;
    const uint initial[8] = SHA256_INITIAL_STATE;
    uint first = get_global_id(0) * NONCES_PER_ITEM, v[8];

    // The hash's most significant word is known after 61 of the 64 rounds. The few nonces that pass on that word are
    // hashed again in full below, so this loop needs nothing else of the last rounds.
    uint candidates = 0;
#pragma unroll 1
    for (uint i = 0; i < NONCES_PER_ITEM; i++) {
        hash_twice(v, &scan, scan.first_nonce + first + i, 61);
        if (swap_bytes(v[7] + initial[7]) <= scan.target[7])
            candidates |= 1u << i;
    }

    while (candidates) {
        uint i = 31 - clz(candidates), nonce = scan.first_nonce + first + i;
        candidates ^= 1u << i;
        hash_twice(v, &scan, nonce, 64);
#pragma unroll
        for (int word = 0; word < 8; word++)
            v[word] += initial[word];
        if (first + i < scan.count && meets_target(v, &scan))
            report_find(finds, nonce);
    }
}
