// Arithmetic in the field of secp256k1, modulo p = 2^256 - 2^32 - 977. Operands and results are fully reduced.
//
// Set by the host:
//   IS_INTEL  1 for the compiler of Intel's GPUs

// With the multiplications inlined, Intel's compiler spills over a hundred registers.
#if IS_INTEL
#define MULTIPLY_INLINE static __attribute__((noinline))
#else
#define MULTIPLY_INLINE GPU_INLINE
#endif

typedef struct {
    uint w[8]; // least significant first
} Field;

// p = 2^256 - c, where c = 2^32 + C_LOW. So a reduction replaces 2^256 by c.
#define C_LOW 977u

INLINE Field load_field(__global const uint4 *halves, uint stride)
{
    uint4 low = halves[0], high = halves[stride];
    Field x = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    return x;
}

// The compiler may not reuse an earlier load for this one, so the value needs no registers in between.
INLINE Field reload_field(volatile __global const uint4 *halves)
{
    uint4 low = halves[0], high = halves[1];
    Field x = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    return x;
}

INLINE void store_field(__global uint4 *halves, uint stride, Field x)
{
    halves[0] = (uint4)(x.w[0], x.w[1], x.w[2], x.w[3]);
    halves[stride] = (uint4)(x.w[4], x.w[5], x.w[6], x.w[7]);
}

INLINE bool is_zero(Field x)
{
    return !(x.w[0] | x.w[1] | x.w[2] | x.w[3] | x.w[4] | x.w[5] | x.w[6] | x.w[7]);
}

INLINE Field subtract(Field a, Field b)
{
    uint borrow = subtract_words(a.w, b.w);
    const uint correction[8] = {borrow & C_LOW, borrow & 1};
    subtract_words(a.w, correction);
    return a;
}

// x must not be zero.
INLINE Field negate(Field x)
{
    Field p = {{-C_LOW, ~1u, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u}};
    subtract_words(p.w, x.w);
    return p;
}

// Reduces x + top * 2^256 modulo p. `top` must be below 2^34.
INLINE Field reduce(Field x, ulong top)
{
    ulong low = top * C_LOW, high = top + (low >> 32);
    const uint addend[8] = {(uint)low, (uint)high, (uint)(high >> 32)};
    uint carry = add_words(x.w, addend);
    // Only one result in 2^32 is close enough to p to need the final subtraction.
    if (carry || x.w[7] == ~0u) {
        Field reduced = {{C_LOW, 1}};
        if (carry | add_words(reduced.w, x.w))
            return reduced;
    }
    return x;
}

MULTIPLY_INLINE Field multiply(Field a, Field b)
{
    // Partial products at even and at odd word offsets have separate sums, so that those in one carry chain do not
    // overlap. odd[0] stays zero.
    uint even[16] = {0}, odd[17] = {0};
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
        // The first chain to reach two new words cannot carry out of them.
        even[i + 8] = add_products(even + i, a.w, b.w[i]);
        add_products(odd + i + 1, a.w + 1, b.w[i]);
        odd[i + 9] = add_products(odd + i + 1, a.w, b.w[i + 1]);
        add_products(even + i + 2, a.w + 1, b.w[i + 1]);
    }
    uint carries = add_words(even, odd), *high = even + 8;
    add_words(high, odd + 8);

    // The high half is multiplied by 2^32 + C_LOW and added to the low half, again as an even and an odd sum.
    Field low;
    uint shifted[9] = {0};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        low.w[i] = even[i];
        shifted[i + 1] = high[i];
    }
    carries += add_products(low.w, high, C_LOW);
    uint highest = add_products(shifted + 1, high + 1, C_LOW);
    carries += add_words(low.w, shifted);
    return reduce(low, upsample(highest, shifted[8]) + carries);
}

// Inverts by Fermat's little theorem, as x^(p - 2). Most bytes of that exponent are 255, and take one multiplication
// each.
INLINE Field invert(Field x)
{
    Field x_255 = x;
#pragma unroll 1
    for (int i = 0; i < 7; i++)
        x_255 = multiply(multiply(x_255, x_255), x);

    Field power = x_255;
#pragma unroll 1
    for (int bit = 247; bit >= 0; bit--) {
        power = multiply(power, power);
        uint word = bit < 32 ? -C_LOW - 2 : bit < 64 ? ~1u : ~0u, byte = word >> (bit & 24) & 255;
        if (byte == 255 ? bit % 8 == 0 : byte >> bit % 8 & 1)
            power = multiply(power, byte == 255 ? x_255 : x);
    }
    return power;
}
