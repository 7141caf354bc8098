// Products modulo the Goldilocks prime that skip the rarest corrections. Each is wrong about once in 2^32.
//
// Because W = 1 + W^2, the cross products M of a * b can be added to both other products, which a multiplier does for
// free: a * b = A + B * W^2, with A = a0 * b0 + M and B = a1 * b1 + M. In words, that is A0 - B0 - B1 + (A1 + B0) * W.
// The carry of M weighs as much as B1, that of A as much as B0, and that of B weighs -W. A carry out of the result's
// high word weighs W - 1.
//
// DIAGONAL_WORDS has each entry d of the diagonal, and then d * W, as x + y * W^2. So a product with d has no M.
// No word of it is so large that a first product and an addend overflow.
//
// Set by the host:
//   MULTIPLIER_REDUCTIONS  what NVIDIA's cards reduce on the multiplier: 0 nothing, 1 squares, 2 all of each power

// The start of A and of B.
typedef ulong2 Addend;

// For the number x + wraps * 2^64.
INLINE Addend as_addend(ulong x, uint wraps)
{
    return (Addend)((ulong)(uint)x + high_word(x), (ulong)high_word(x) + wraps);
}

#if NVIDIA_PTX

// In each block of PTX, %0 and %1 are the result's words, %2 is 0, and %3 is 1.
#define REGISTERS ".reg .u32 M0, M1, M2, A0, A1, B0, B1, borrows, minus_one; .reg .u64 wide;"

// `borrows` starts as the carry of B.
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

// These take the carry of M from the flag. The second puts it back there, so that the multiplier can add it.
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

// Returns a * b + c, and whether that has wrapped. A product is too small to wrap back to the same high word.
INLINE ulong wrapping_multiply_add(uint a, uint b, ulong c, uint *carry)
{
    uint2 sum = as_uint2((ulong)a * b + c);
#if VENDOR_PATHS && defined(__AMDGCN__)
    // This is no instruction. It keeps AMD's compiler from widening the comparison, which costs a fifth more work.
    __asm__("" : "+v"(sum));
#endif
    *carry = sum.y < high_word(c);
    return as_ulong(sum);
}

// The carries are those of M, A and B.
INLINE ulong reduce(ulong A, ulong B, uint carry_m, uint carry_a, uint carry_b)
{
    uint B0 = (uint)B + carry_a, high = high_word(A) + B0, carry = high < B0;
    return upsample(high + carry - carry_b, (uint)A) - B0 - (high_word(B) + carry_m + carry);
}

INLINE ulong finish_product(ulong a, ulong b, ulong M, uint carry_m)
{
    uint carry_a, carry_b;
    ulong A = wrapping_multiply_add(a, b, M, &carry_a);
    ulong B = wrapping_multiply_add(high_word(a), high_word(b), M, &carry_b);
    return reduce(A, B, carry_m, carry_a, carry_b);
}

INLINE ulong lazy_multiply(ulong a, ulong b)
{
    uint carry;
    ulong M = wrapping_multiply_add(high_word(a), b, (ulong)(uint)a * high_word(b), &carry);
    return finish_product(a, b, M, carry);
}

INLINE ulong lazy_square(ulong a)
{
    ulong cross = (ulong)(uint)a * high_word(a);
    return finish_product(a, a, cross + cross, cross >> 63);
}

INLINE ulong lazy_diagonal_multiply_add(ulong a, const int lane, Addend addend)
{
    __constant uint *d = DIAGONAL_WORDS + 4 * lane;
    uint carry_a, carry_b;
    ulong A = wrapping_multiply_add(high_word(a), d[2], (ulong)(uint)a * d[0] + addend.x, &carry_a);
    ulong B = wrapping_multiply_add(high_word(a), d[3], (ulong)(uint)a * d[1] + addend.y, &carry_b);
    // For most lanes, the compiler can see here that B never wraps.
    return reduce(A, B, 0, carry_a, (ulong)d[1] + d[3] < 0xfffffff0 ? 0 : carry_b);
}

#endif
