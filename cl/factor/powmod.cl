// Binary exponentiation of 2 modulo a candidate q. The residue is 1 if q divides 2^p - 1. One of limbs.cl,
// floats.cl and doubles.cl supplies the modular squaring.
//
// Set by the host:
//   RESIDUE_MASK  the low bits of a residue that are compared

// A work-item tests two candidates at once, so that each hides the other's latency. One is 3% slower on an H200.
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

// The exponent is a kernel argument, so that known factors of other exponents can test the very same code. That is
// worth more than the 5% that a kernel compiled for one exponent gains on an H200.
INLINE uint2 powmod_pair(const Launch *launch, Uint96 first, Uint96 second)
{
    PowmodState powers[PAIR] = {powmod_init(first, launch->start_power), powmod_init(second, launch->start_power)};
    // The loop does two squarings in each iteration. One is 4% slower on an H200.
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
