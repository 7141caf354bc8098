// Computes one 64-byte item of the DAG from 512 parents in the epoch's light cache, as Ethash's calc_dataset_item
// does. The steps are `begin_item`, `mix_in_parents` and `keccak_512`. Memory is read as uint4s, each a quarter of an
// item.

#define PARENTS 512

INLINE void mix_in(uint *mix, __global const uint4 *parent)
{
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint4 quarter = parent[i];
        mix[4 * i] = fnv1(mix[4 * i], quarter.x);
        mix[4 * i + 1] = fnv1(mix[4 * i + 1], quarter.y);
        mix[4 * i + 2] = fnv1(mix[4 * i + 2], quarter.z);
        mix[4 * i + 3] = fnv1(mix[4 * i + 3], quarter.w);
    }
}

INLINE void begin_item(uint *mix, __global const uint4 *light, uint light_items, uint number)
{
    __global const uint *first = (__global const uint *)(light + number % light_items * 4);
#pragma unroll
    for (int i = 0; i < 16; i++)
        mix[i] = first[i];
    mix[0] ^= number;
    keccak_512(mix);
}

INLINE void mix_in_parents(uint *mix, __global const uint4 *light, uint light_items, uint number)
{
#pragma unroll 1
    for (uint k = 0; k < PARENTS; k += 16) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            mix_in(mix, light + fnv1(number ^ (k + i), mix[i]) % light_items * 4);
    }
}

INLINE uint4 quarter_of(const uint *mix, uint i)
{
    return (uint4)(mix[4 * i], mix[4 * i + 1], mix[4 * i + 2], mix[4 * i + 3]);
}
