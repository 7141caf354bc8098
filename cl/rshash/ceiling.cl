// The benchmark's measure of the device: reads all over the pad, each depending on the one before.

__kernel void rshash_ceiling(uint reads, __global const uint *restrict pad, __global uint *sink)
{
    uint at = get_global_id(0) * 0x9e3779b9u;
    for (uint i = 0; i < reads; i++)
        at += pad[(at & PAD_MASK) >> 2] + get_global_id(0);
    if (at == 0)
        *sink = at;
}
