// Raises 2 to the launch's exponent modulo a pair of candidates, whose two chains hide each other's latency.
// Either limbs.cl or doubles.cl supplies the arithmetic.
//
// Set by the host:
//   RESIDUE_MASK  the bits of a residue that are compared

#define PAIR 2

INLINE void square_pair(PowmodState powers[PAIR], uint times_two)
{
#pragma unroll
    for (int i = 0; i < PAIR; i++)
        square(&powers[i], times_two);
}

INLINE void square_twice(PowmodState powers[PAIR], uint first_times_two, uint second_times_two)
{
    square_pair(powers, first_times_two);
    square_pair(powers, second_times_two);
}

// The exponent is an argument, so that known factors of other exponents run through the very same code.
INLINE uint2 residues_of(const Launch *launch, Wide first, Wide second)
{
    PowmodState powers[PAIR] = {powmod_init(first, launch->start_power), powmod_init(second, launch->start_power)};
    uint doublings = launch->doublings;
#pragma unroll 1
    for (; doublings > 3; doublings >>= 2) {
        if (doublings & 1) {
            if (doublings & 2)
                square_twice(powers, 1, 1);
            else
                square_twice(powers, 1, 0);
        } else {
            if (doublings & 2)
                square_twice(powers, 0, 1);
            else
                square_twice(powers, 0, 0);
        }
    }
    if (doublings == 3)
        square_pair(powers, 1);
    else if (doublings == 2)
        square_pair(powers, 0);
    return (uint2)(residue_bits(&powers[0]), residue_bits(&powers[1])) & RESIDUE_MASK;
}
