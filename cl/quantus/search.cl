// The search for Quantus, one nonce to a work-item.
//
// Each step of the walk adds WALK_STEP to the nonce's last eight words. After the first mix, that changes only
// lanes 3 and 7, so the host computes the first round's other ten powers.
//
// The host writes WALK_STEP before this file.

#define WALK_GAIN 35

// A part of a scan, in which the walk goes straight on. Each lane is two words, the low one first.
typedef struct {
    uint first_nonce;
    uint count;
    uint absorbed[2 * WIDTH]; // the state at the first nonce, before its third permutation
    uint powers[2 * WIDTH];   // the same after the first round's powers, which lanes 3 and 7 have yet to take
} Walk;

INLINE void load_lanes(ulong *state, const uint *words)
{
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
        state[i] = upsample(words[2 * i + 1], words[2 * i]);
}

INLINE bool may_be_find(const Scan *scan, const Walk *walk, uint steps)
{
    ulong state[WIDTH];
    load_lanes(state, walk->powers);
    state[3] = lazy_seventh_power(field_add(state[3], (ulong)steps * WALK_GAIN));
    state[7] = lazy_seventh_power(field_add(state[7], PRIME - (ulong)steps * WALK_GAIN));
    return lazy_top_word(state) <= scan->target[7];
}

INLINE bool is_find(const Scan *scan, const Walk *walk, uint steps)
{
    ulong state[WIDTH];
    load_lanes(state, walk->absorbed);
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] = field_multiply_add(WALK_STEP[i], steps, state[i]);
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
        // The second pass absorbs the padding.
        state[0] = field_add(state[0], pass);
        state[1] = field_add(state[1], pass);
        permute(state);
    }
    // The hash is big-endian, and meets_target takes its words in the opposite order.
    uint digest[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        digest[7 - i] = (uint)(canonical(state[i / 2]) >> i % 2 * 32);
    return meets_target(digest, scan);
}

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void quantus_search(Scan scan, __global uint *finds, Walk walk)
{
    uint steps = get_global_id(0);
    if (steps >= walk.count || has_overflowed(finds))
        return;
    if ((!VENDOR_PATHS || may_be_find(&scan, &walk, steps)) && is_find(&scan, &walk, steps))
        report_find(finds, walk.first_nonce + steps);
}
