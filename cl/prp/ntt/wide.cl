// The instructions that the NTT's fields are built from, above all signed products of 32 by 32 bits.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

// Returns a * b + c.
INLINE long mad_wide(int a, int b, long c) {
#if NVIDIA_PTX
    // NVIDIA's compiler makes one instruction of this pair, whereas it would split `mad.wide` in two.
    int2 sum = as_int2(c);
    asm("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.s32 %1, %2, %3, %1;" : "+r"(sum.x), "+r"(sum.y) : "r"(a), "r"(b));
    return as_long(sum);
#else
    return (long)a * b + c;
#endif
}

// Returns a * b - c. NVIDIA's cards negate c at no cost.
INLINE long msub_wide(int a, int b, long c) {
#if NVIDIA_PTX
    asm("{.reg .s64 product; mul.wide.s32 product, %1, %2; sub.s64 %0, product, %0;}" : "+l"(c) : "r"(a), "r"(b));
    return c;
#else
    return (long)a * b - c;
#endif
}

// Returns the low `bits` bits of a, as a signed number.
INLINE int sign_extend(int a, uint bits) {
#if NVIDIA_PTX
    int low;
    asm("bfe.s32 %0, %1, 0, %2;" : "=r"(low) : "r"(a), "r"(bits));
    return low;
#else
    return a << (32 - bits) >> (32 - bits);
#endif
}
