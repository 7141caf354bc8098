// Exact arithmetic modulo the Goldilocks prime p = 2^64 - 2^32 + 1. Any 64-bit number stands for its residue.
//
// With W = 2^32, the prime gives W^2 = W - 1 and W^3 = -1.

#define PRIME 0xffffffff00000001UL
#define W_SQUARED 0xffffffffUL

INLINE uint high_word(ulong x)
{
    return (uint)(x >> 32);
}

// No partial sum can overflow.
INLINE ulong field_multiply_add(ulong a, ulong b, ulong c)
{
    ulong bottom = (ulong)(uint)a * (uint)b + (uint)c;
    ulong first_cross = (ulong)(uint)a * high_word(b) + high_word(bottom) + high_word(c);
    ulong second_cross = (ulong)high_word(a) * (uint)b + (uint)first_cross;
    ulong high = (ulong)high_word(a) * high_word(b) + high_word(first_cross) + high_word(second_cross);
    ulong low = upsample((uint)second_cross, (uint)bottom);

    ulong difference = low - high_word(high) - (low < high_word(high) ? W_SQUARED : 0);
    ulong sum = difference + (uint)high * W_SQUARED;
    return sum + (sum < difference ? W_SQUARED : 0);
}

INLINE ulong canonical(ulong x)
{
    return x >= PRIME ? x - PRIME : x;
}

INLINE ulong field_add(ulong a, ulong b)
{
    ulong sum = a + canonical(b);
    return sum + (sum < a ? W_SQUARED : 0);
}
