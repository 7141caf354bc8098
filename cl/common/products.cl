// Products of 32 by 32 bits, with all 64 bits of the result.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

INLINE ulong wide_product(uint a, uint b)
{
#if NVIDIA_PTX
    ulong product;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
#else
    return (ulong)a * b;
#endif
}

INLINE long signed_product(int a, int b)
{
#if NVIDIA_PTX
    long product;
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
#else
    return (long)a * b;
#endif
}
