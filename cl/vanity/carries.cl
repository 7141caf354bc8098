// Carry chains for 256-bit integers, which are eight 32-bit words with the least significant first.
//
// Each chain is one asm block, because the compiler may put code between two blocks that overwrites the carry flag.
//
// Set by the host:
//   NVIDIA_PTX  1 to use inline PTX

#define EIGHT(constraint, w) \
    constraint(w[0]), constraint(w[1]), constraint(w[2]), constraint(w[3]), \
    constraint(w[4]), constraint(w[5]), constraint(w[6]), constraint(w[7])

// Adds `addend` to `sum`, and returns the carry.
INLINE uint add_words(uint *sum, const uint *addend)
{
    uint carry = 0;
#if NVIDIA_PTX
    asm("add.cc.u32  %0, %9,  %17;"
        "addc.cc.u32 %1, %10, %18;"
        "addc.cc.u32 %2, %11, %19;"
        "addc.cc.u32 %3, %12, %20;"
        "addc.cc.u32 %4, %13, %21;"
        "addc.cc.u32 %5, %14, %22;"
        "addc.cc.u32 %6, %15, %23;"
        "addc.cc.u32 %7, %16, %24;"
        "addc.u32    %8, 0, 0;"
        : EIGHT("=&r", sum), "=r"(carry)
        : EIGHT("r", sum), EIGHT("r", addend));
#else
#pragma unroll
    for (int i = 0; i < 8; i++) {
        ulong wide = (ulong)sum[i] + addend[i] + carry;
        sum[i] = (uint)wide;
        carry = (uint)(wide >> 32);
    }
#endif
    return carry;
}

// Subtracts `subtrahend` from `difference`. Returns all ones after a borrow, and otherwise zero.
INLINE uint subtract_words(uint *difference, const uint *subtrahend)
{
    uint borrow = 0;
#if NVIDIA_PTX
    asm("sub.cc.u32  %0, %9,  %17;"
        "subc.cc.u32 %1, %10, %18;"
        "subc.cc.u32 %2, %11, %19;"
        "subc.cc.u32 %3, %12, %20;"
        "subc.cc.u32 %4, %13, %21;"
        "subc.cc.u32 %5, %14, %22;"
        "subc.cc.u32 %6, %15, %23;"
        "subc.cc.u32 %7, %16, %24;"
        "subc.u32    %8, 0, 0;"
        : EIGHT("=&r", difference), "=r"(borrow)
        : EIGHT("r", difference), EIGHT("r", subtrahend));
#else
#pragma unroll
    for (int i = 0; i < 8; i++) {
        ulong wide = (ulong)difference[i] - subtrahend[i] - (borrow & 1);
        difference[i] = (uint)wide;
        borrow = (uint)(wide >> 32);
    }
#endif
    return borrow;
}

// Adds a[i] * b at word i of `sum`, for i = 0, 2, 4 and 6. Returns the carry. The four products do not overlap, so
// each is one wide multiply-add.
INLINE uint add_products(uint *sum, const uint *a, uint b)
{
    uint carry = 0;
#if NVIDIA_PTX
    asm("mad.lo.cc.u32  %0, %17, %21, %9;"
        "madc.hi.cc.u32 %1, %17, %21, %10;"
        "madc.lo.cc.u32 %2, %18, %21, %11;"
        "madc.hi.cc.u32 %3, %18, %21, %12;"
        "madc.lo.cc.u32 %4, %19, %21, %13;"
        "madc.hi.cc.u32 %5, %19, %21, %14;"
        "madc.lo.cc.u32 %6, %20, %21, %15;"
        "madc.hi.cc.u32 %7, %20, %21, %16;"
        "addc.u32       %8, 0, 0;"
        : EIGHT("=&r", sum), "=r"(carry)
        : EIGHT("r", sum), "r"(a[0]), "r"(a[2]), "r"(a[4]), "r"(a[6]), "r"(b));
#else
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
        ulong low = (ulong)a[i] * b + sum[i] + carry, high = (low >> 32) + sum[i + 1];
        sum[i] = (uint)low;
        sum[i + 1] = (uint)high;
        carry = (uint)(high >> 32);
    }
#endif
    return carry;
}
