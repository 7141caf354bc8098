// A benchmark in which groups of 16 lanes read random 256-byte entries of the DAG, and do nothing else. Their rate is
// an upper bound for ProgPoW's hashrate.

__kernel void progpow_ceiling(uint reads, uint entries, __global const uint4 *restrict dag, __global uint *sink)
{
    uint random = get_global_id(0) / 16 * 0x9e3779b9u;
    uint4 sum = 0;
#pragma unroll 4
    for (uint i = 0; i < reads; i++) {
        random = (random ^ random >> 15) * 0x2c1b3c6du + i;
        sum += dag[mul_hi(random, entries) * 16 + get_global_id(0) % 16];
    }
    if ((sum.x ^ sum.y ^ sum.z ^ sum.w) == 1)
        *sink = 1;
}
