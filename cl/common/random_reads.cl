// A benchmark that reads random rows of a DAG or a table, and does nothing else. Its rate is an upper bound for a hash
// that reads such rows.
//
// Set by the host:
//   LANES  work-items that read one row together, 16 bytes each

__kernel void random_reads(uint reads, uint rows, __global const uint4 *restrict buffer, __global uint *sink)
{
    uint random = get_global_id(0) / LANES * 0x9e3779b9u;
    uint4 sum = 0;
#pragma unroll 4
    for (uint i = 0; i < reads; i++) {
        random = (random ^ random >> 15) * 0x2c1b3c6du + i;
        sum += buffer[mul_hi(random, rows) * LANES + get_global_id(0) % LANES];
    }
    if ((sum.x ^ sum.y ^ sum.z ^ sum.w) == 1)
        *sink = 1;
}
