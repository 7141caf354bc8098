// Access to scrypt's scratchpad V, of which each hash has its own in global memory. A block has 128 bytes.
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group
//   LOOKUP_GAP  the time-memory trade-off: one block in this many is stored, and the others are recomputed
//   COALESCED   1 to have eight work-items move each block together; GROUP_SIZE is then a multiple of 8

#define STORED_BLOCKS ((1024 + LOOKUP_GAP - 1) / LOOKUP_GAP)
// A work-item has this many uint4s of the exchange buffer: eight for a block, and one that avoids bank conflicts.
#define STRIDE 9
#define EXCHANGE_SIZE (COALESCED ? GROUP_SIZE * STRIDE : 1)

// The functions below take the scratchpads of their own work-group.
INLINE __global uint4 *group_scratchpads(__global uint4 *all)
{
    return all + get_group_id(0) * STORED_BLOCKS * GROUP_SIZE * 8;
}

// A work-group's blocks of one index are adjacent, so their writes are contiguous.
INLINE __global uint4 *block_of(__global uint4 *scratchpads, uint item, uint index)
{
    return (__global uint4 *)((__global uchar *)scratchpads + (item + index * GROUP_SIZE) * 128);
}

#if COALESCED

// Only eight neighbours exchange blocks, so on NVIDIA's cards a warp need not wait for the others.
INLINE void wait_for_neighbours(void)
{
#if NVIDIA_PTX
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// A work-item that moves its own block needs eight memory requests of 16 bytes. Eight work-items that transpose their
// blocks through local memory need one coalesced request of 128 bytes for each block.
INLINE void store_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, const uint *x)
{
    uint item = get_local_id(0), leader = item & ~7u, part = item & 7;
#pragma unroll
    for (uint i = 0; i < 8; i++)
        exchange[item * STRIDE + i] = vload4(i, x);
    wait_for_neighbours();
#pragma unroll
    for (uint i = 0; i < 8; i++)
        block_of(scratchpads + part, leader, index)[8 * i] = exchange[(leader + i) * STRIDE + part];
    wait_for_neighbours();
}

// A work-item reads back only the parts that it stored itself, so no global fence is needed.
INLINE void load_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, uint *x)
{
    uint item = get_local_id(0), leader = item & ~7u, part = item & 7;
    // The spare uint4s of the first two neighbours take the eight indices.
    __local uint4 *indices = exchange + leader * STRIDE + 8;
    ((__local uint *)(indices + part / 4 * STRIDE))[part % 4] = index;
    wait_for_neighbours();
    uint wanted[8];
    vstore8((uint8)(indices[0], indices[STRIDE]), 0, wanted);
    uint4 parts[8];
#pragma unroll
    for (uint i = 0; i < 8; i++)
        parts[i] = block_of(scratchpads + part, leader, wanted[i])[8 * i];
#pragma unroll
    for (uint i = 0; i < 8; i++)
        exchange[(leader + i) * STRIDE + part] = parts[i];
    wait_for_neighbours();
#pragma unroll
    for (uint i = 0; i < 8; i++)
        vstore4(exchange[item * STRIDE + i], i, x);
}

#else

INLINE void store_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, const uint *x)
{
#pragma unroll
    for (uint i = 0; i < 8; i++)
        block_of(scratchpads, get_local_id(0), index)[i] = vload4(i, x);
}

INLINE void load_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, uint *x)
{
#pragma unroll
    for (uint i = 0; i < 8; i++)
        vstore4(block_of(scratchpads, get_local_id(0), index)[i], i, x);
}

#endif
