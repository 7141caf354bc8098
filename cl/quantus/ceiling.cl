// A benchmark that multiplies 32 bits by 32 bits, and does nothing else. Its rate is an upper bound for Quantus.
//
// Set by the host:
//   CHAINS  independent products in each step

__kernel void quantus_ceiling(uint steps, __global uint *sink)
{
    ulong x[CHAINS], all = 0;
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        x[i] = (get_global_id(0) + i) * 0x9e3779b97f4a7c15UL;
#pragma unroll 16
    for (uint step = 0; step < steps; step++) {
#pragma unroll
        for (int i = 0; i < CHAINS; i++)
            x[i] = (ulong)(uint)x[i] * (uint)(x[i] >> 32);
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        all ^= x[i];
    if (all == ~0UL)
        *sink = 1;
}
