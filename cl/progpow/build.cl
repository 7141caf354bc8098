// Generates a slice of the DAG from the light cache. Each work-item produces one 64-byte item.
//
// Set by the host:
//   BUILD_GROUP_SIZE  work-items in a work-group
//   VENDOR_PATHS      1 to have four work-items fetch each parent together

typedef struct {
    uint light_items;
    uint first_in_dag;
    uint first_in_buffer;
    uint count;
} Slice;

#if VENDOR_PATHS

INLINE uint word_of(uint4 words, const int i)
{
    return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

// Four adjacent work-items mix the parents into their four items together. Each holds one quarter of every item, so a
// parent is fetched in one coalesced request instead of four. That doubles the speed on an H100.
INLINE void mix_in_parents_together(uint *mix, __global const uint4 *light, uint light_items, uint number,
                                    __local uint4 *items, LaneGroup *lane_group)
{
    uint quarter = get_local_id(0) % 4;
    __local uint4 *quad_items = items + (get_local_id(0) - quarter) * 4;
    uint4 quarters[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        quad_items[4 * quarter + i] = quarter_of(mix, i);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int item = 0; item < 4; item++)
        quarters[item] = quad_items[4 * item + quarter];

#pragma unroll 1
    for (uint k = 0; k < PARENTS; k += 4) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
#pragma unroll
            for (int item = 0; item < 4; item++) {
                shuffle_put(lane_group, word_of(quarters[item], i));
                uint word = shuffle_get(lane_group, lane_group->lane - quarter + k / 4 % 4);
                uint parent = fnv1((number - quarter + item) ^ (k + i), word) % light_items;
                quarters[item] = quarters[item] * FNV_PRIME ^ light[4 * parent + quarter];
            }
        }
    }

#pragma unroll
    for (int item = 0; item < 4; item++)
        quad_items[4 * item + quarter] = quarters[item];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < 16; i++)
        mix[i] = word_of(quad_items[4 * quarter + i / 4], i % 4);
}

#endif

LANE_KERNEL __attribute__((reqd_work_group_size(BUILD_GROUP_SIZE, 1, 1)))
void progpow_build(const Slice slice, __global const uint4 *light, __global uint4 *buffer)
{
    uint index = get_global_id(0), number = slice.first_in_dag + index, mix[16];
    begin_item(mix, light, slice.light_items, number);
#if VENDOR_PATHS
    __local uint4 items[4 * BUILD_GROUP_SIZE];
    __local uint exchange[EXCHANGE_WORDS(BUILD_GROUP_SIZE)];
    LaneGroup lane_group = lane_group_init(exchange);
    mix_in_parents_together(mix, light, slice.light_items, number, items, &lane_group);
#else
    mix_in_parents(mix, light, slice.light_items, number);
#endif
    keccak_512(mix);
    if (index >= slice.count)
        return;
#pragma unroll
    for (int i = 0; i < 4; i++)
        buffer[(slice.first_in_buffer + index) * 4 + i] = quarter_of(mix, i);
}
