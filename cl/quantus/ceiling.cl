// A benchmark that multiplies 32 bits by 32 bits, and does nothing else. Its rate is an upper bound for Quantus.
//
// Set by the host:
//   CHAINS      independent products in each step
//   NVIDIA_PTX  1 to use inline PTX

// Without the PTX, NVIDIA's compiler adds an addition to each product.
static inline ulong product_of_words(ulong x)
{
#if NVIDIA_PTX
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(x) : "r"((uint)x), "r"((uint)(x >> 32)));
    return x;
#else
    return (ulong)(uint)x * (uint)(x >> 32);
#endif
}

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
            x[i] = product_of_words(x[i]);
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        all ^= x[i];
    if (all == ~0UL)
        *sink = 1;
}
