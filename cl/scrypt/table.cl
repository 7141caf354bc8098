// Each hash's table of 128-byte blocks in global memory.
//
// Set by the host:
//   GROUP_SIZE  work-items in a group
//   LOOKUP_GAP  every this many blocks, one is stored
//   TEAMS       1 to move blocks in teams of eight items; GROUP_SIZE is then a multiple of 8

#define STORED_BLOCKS ((1024 + LOOKUP_GAP - 1) / LOOKUP_GAP)
// In uint4s: a block's eight and a spare, which spreads the rows over the memory banks.
#define STRIDE 9
#define EXCHANGE_SIZE (TEAMS ? GROUP_SIZE * STRIDE : 1)

// A group's blocks of one index lie side by side, so that they are written in one run.
INLINE __global uint4 *block_of(__global uint4 *scratchpads, uint item, uint index)
{
    return scratchpads + (get_group_id(0) * STORED_BLOCKS * GROUP_SIZE + index * GROUP_SIZE + item) * 8;
}

#if TEAMS

// One item moving its own block takes eight requests of 16 bytes. Eight items that move each other's
// blocks through local memory take one of 128 bytes a block.
INLINE void store_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, const uint *x)
{
    uint item = get_local_id(0), leader = item & ~7u, part = item & 7;
#pragma unroll
    for (uint i = 0; i < 8; i++)
        exchange[item * STRIDE + i] = vload4(i, x);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint i = 0; i < 8; i++)
        block_of(scratchpads, leader + i, index)[part] = exchange[(leader + i) * STRIDE + part];
    barrier(CLK_LOCAL_MEM_FENCE);
}

// An item reads back only the parts that it stored itself, so no global fence is needed.
INLINE void load_block(__global uint4 *scratchpads, __local uint4 *exchange, uint index, uint *x)
{
    uint item = get_local_id(0), leader = item & ~7u, part = item & 7;
    exchange[item * STRIDE + 8].x = index;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 parts[8];
#pragma unroll
    for (uint i = 0; i < 8; i++)
        parts[i] = block_of(scratchpads, leader + i, exchange[(leader + i) * STRIDE + 8].x)[part];
#pragma unroll
    for (uint i = 0; i < 8; i++)
        exchange[(leader + i) * STRIDE + part] = parts[i];
    barrier(CLK_LOCAL_MEM_FENCE);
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
