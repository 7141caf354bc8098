// A benchmark of dependent random reads from RSHash's pad. Their rate is an upper bound for the hashrate.
//
// Set by the host:
//   PAD_MASK  the pad's size in bytes, minus 1

__kernel void rshash_ceiling(uint reads, __global const uint *restrict pad, __global uint *sink)
{
    uint at = get_global_id(0) * 0x9e3779b9u;
    for (uint i = 0; i < reads; i++)
        at += pad[(at & PAD_MASK) >> 2] + get_global_id(0);
    if (at == 0)
        *sink = at;
}
