// Builds a slice of the DAG, with one work-item for each item.

typedef struct {
    uint cache_items;
    uint first_in_dag;
    uint first_in_buffer;
    uint count;
} Slice;

__kernel void progpow_build(const Slice slice, __global const uint4 *cache, __global uint4 *buffer)
{
    uint i = get_global_id(0);
    if (i >= slice.count)
        return;
    uint4 quarters[4];
    dag_item(quarters, cache, slice.cache_items, slice.first_in_dag + i);
#pragma unroll
    for (int quarter = 0; quarter < 4; quarter++)
        buffer[(slice.first_in_buffer + i) * 4 + quarter] = quarters[quarter];
}
