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

// Returns sum + a * b, modulo 2^64.
INLINE ulong add_product(ulong sum, uint a, uint b)
{
#if NVIDIA_PTX
    // NVIDIA's compiler makes one instruction of this pair, whereas it would split `mad.wide` in two.
    uint2 halves = as_uint2(sum);
    asm("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.u32 %1, %2, %3, %1;"
        : "+&r"(halves.x), "+&r"(halves.y)
        : "r"(a), "r"(b));
    return as_ulong(halves);
#else
    return sum + (ulong)a * b;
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
