// Products modulo the Goldilocks prime that skip the rarest corrections. Each is wrong about once in 2^32.
//
// Set by the host:
//   MULTIPLIER_REDUCTIONS  what NVIDIA's cards reduce on the multiplier: 0 nothing, 1 squares, 2 all of each power

#if NVIDIA_PTX

// Because W = 1 + W^2, the cross products M of a * b can be added to both other products, which the multiplier does
// for free: a * b = A + B * W^2, with A = a0 * b0 + M and B = a1 * b1 + M.
//
// In each block of PTX, %0 and %1 are the result's words, %2 is 0, and %3 is 1.
#define REGISTERS ".reg .u32 M0, M1, M2, A0, A1, B0, B1, borrows, minus_one; .reg .u64 wide;"

// Reduces A and B to A0 - B0 - B1 + (A1 + B0 - borrows) * W. `borrows` starts as the carry of B, which weighs -W. A
// carry out of the high word weighs W - 1.
#define REDUCE_ON_ALU                   \
    "add.cc.u32 A1, A1, B0;"            \
    "addc.u32 A1, A1, 0;"               \
    "addc.cc.u32 B0, B0, B1;"           \
    "addc.u32 borrows, borrows, 0;"     \
    "sub.cc.u32 %0, A0, B0;"            \
    "subc.u32 %1, A1, borrows;"

// The same, with one product in place of three additions. Using both forms keeps both kinds of unit busy.
#define REDUCE_ON_MULTIPLIER                  \
    "sub.u32 minus_one, %2, 1;"               \
    "mad.lo.cc.u32 A0, B0, minus_one, A0;"    \
    "madc.hi.cc.u32 A1, B0, minus_one, A1;"   \
    "addc.u32 B1, B1, 0;"                     \
    "addc.u32 A1, A1, 0;"                     \
    "sub.cc.u32 %0, A0, B1;"                  \
    "subc.u32 %1, A1, borrows;"

// Makes A and B from M and the factors (%4, %5) and (%6, %7).
#define ADD_CROSS_PRODUCTS              \
    "mad.lo.cc.u32 A0, %4, %6, M0;"     \
    "madc.hi.cc.u32 A1, %4, %6, M1;"    \
    "madc.lo.cc.u32 B0, %5, %7, M0;"    \
    "madc.hi.cc.u32 B1, %5, %7, M1;"    \
    "addc.u32 borrows, %2, 0;"

// These take the carry of M from the flag. It weighs W^3, as B1 does. The second puts it back into the flag, so that
// the multiplier can add it.
#define FINISH_ON_MULTIPLIER "addc.u32 M2, %2, 0;" ADD_CROSS_PRODUCTS "add.u32 B1, B1, M2;" REDUCE_ON_MULTIPLIER
#define FINISH_ON_ALU                           \
    "addc.u32 M2, 0, 0;" ADD_CROSS_PRODUCTS     \
    "add.cc.u32 M2, M2, 0xffffffff;"            \
    "madc.lo.u32 B1, B1, %3, 0;" REDUCE_ON_ALU

#if MULTIPLIER_REDUCTIONS >= 1
#define FINISH_SQUARE FINISH_ON_MULTIPLIER
#else
#define FINISH_SQUARE FINISH_ON_ALU
#endif

#if MULTIPLIER_REDUCTIONS >= 2
#define FINISH_PRODUCT FINISH_ON_MULTIPLIER
#else
#define FINISH_PRODUCT FINISH_ON_ALU
#endif

// NVIDIA's assembler makes worse code from a 0 or a 1 that it knows. It cannot fold get_work_dim(), which is 1.
#define ZERO_AND_ONE "r"(get_work_dim() - 1), "r"(get_work_dim())

INLINE ulong lazy_multiply(ulong a, ulong b)
{
    uint low, high;
    asm("{" REGISTERS
        "mul.wide.u32 wide, %4, %7;"
        "mov.b64 {M0, M1}, wide;"
        "mad.lo.cc.u32 M0, %5, %6, M0;"
        "madc.hi.cc.u32 M1, %5, %6, M1;" FINISH_PRODUCT "}"
        : "=r"(low), "=r"(high)
        : ZERO_AND_ONE, "r"((uint)a), "r"(high_word(a)), "r"((uint)b), "r"(high_word(b)));
    return upsample(high, low);
}

INLINE ulong lazy_square(ulong a)
{
    uint low, high;
    asm("{" REGISTERS
        "mul.wide.u32 wide, %4, %7;"
        "mov.b64 {M0, M1}, wide;"
        "add.cc.u32 M0, M0, M0;"
        "addc.cc.u32 M1, M1, M1;" FINISH_SQUARE "}"
        : "=r"(low), "=r"(high)
        : ZERO_AND_ONE, "r"((uint)a), "r"(high_word(a)), "r"((uint)a), "r"(high_word(a)));
    return upsample(high, low);
}

// The start of A and of B.
typedef ulong2 Addend;

// For the number x + wraps * 2^64.
INLINE Addend as_addend(ulong x, uint wraps)
{
    return (Addend)((ulong)(uint)x + high_word(x), (ulong)high_word(x) + wraps);
}

// DIAGONAL_WORDS has the diagonal's entry d, and then d * W, each as x + y * W^2. So there are no cross products. No
// word of it is so large that the first two sums overflow.
INLINE ulong lazy_diagonal_multiply_add(ulong a, const int lane, Addend addend)
{
    __constant uint *d = DIAGONAL_WORDS + 4 * lane;
    uint low, high;
    asm("{" REGISTERS
        "mov.b64 {A0, A1}, %10;"
        "mov.b64 {B0, B1}, %11;"
        "mad.lo.cc.u32 A0, %4, %6, A0;"
        "madc.hi.u32 A1, %4, %6, A1;"
        "mad.lo.cc.u32 B0, %4, %7, B0;"
        "madc.hi.u32 B1, %4, %7, B1;"
        "mad.lo.cc.u32 A0, %5, %8, A0;"
        "madc.hi.cc.u32 A1, %5, %8, A1;"
        "madc.lo.cc.u32 B0, %5, %9, B0;"
        "madc.hi.cc.u32 B1, %5, %9, B1;"
        "addc.u32 borrows, %2, 0;" REDUCE_ON_ALU "}"
        : "=r"(low), "=r"(high)
        : ZERO_AND_ONE, "r"((uint)a), "r"(high_word(a)), "r"(d[0]), "r"(d[1]), "r"(d[2]), "r"(d[3]), "l"(addend.x),
          "l"(addend.y));
    return upsample(high, low);
}

#else

typedef ulong Addend;

INLINE ulong lazy_multiply_add(ulong a, ulong b, ulong c)
{
    ulong low, high;
    wide_multiply_add(a, b, c, &low, &high);
    return fold_word(low - high_word(high), (uint)high);
}

INLINE ulong lazy_multiply(ulong a, ulong b)
{
    return lazy_multiply_add(a, b, 0);
}

INLINE ulong lazy_square(ulong a)
{
    return lazy_multiply(a, a);
}

INLINE Addend as_addend(ulong x, uint wraps)
{
    return fold_word(x, wraps);
}

INLINE ulong lazy_diagonal_multiply_add(ulong a, const int lane, Addend addend)
{
    return lazy_multiply_add(a, DIAGONAL[lane], addend);
}

#endif
