// Arithmetic on 32-bit words, for the Montgomery reductions.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

// Inverts an odd number modulo 2^32 by Newton's method. The first guess has 5 correct bits, and each round doubles
// them.
INLINE uint inverse_modulo_word(uint odd)
{
    uint inverse = 3 * odd ^ 2;
#pragma unroll
    for (int round = 0; round < 3; round++)
        inverse *= 2 - odd * inverse;
    return inverse;
}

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
