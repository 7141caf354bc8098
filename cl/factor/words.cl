// Arithmetic on 32-bit words, for the Montgomery reductions.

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
