// Montgomery squaring modulo a candidate q, in limbs of 30 bits. Each column of a product fits in 64 bits, so no
// carry flag is needed. Limbs of 32 bits with PTX carry chains are 11% slower on an H200.
//
// A squaring takes x to (x^2 + nq) / R or (2x^2 + nq) / R, where R = 2^(30 LIMBS), and n < R makes the division
// exact. The host chooses the start so that the result is 2^-p mod q, which needs no conversion to or from Montgomery
// form.
//
// The usual final subtraction of q is left out. If x < 2q and 8q <= R, the next x is below 8q^2 / R + q <= 2q. The
// first x is at most the square root of R, which may be far above q, but then the next is below q + 2.
//
// A column has at most LIMBS products of x, each doubled, and LIMBS products of n, all below 2^60. With 4 limbs that
// is 12 * 2^60, which leaves room for the carry.
//
// Set by the host:
//   LIMBS  limbs in a number, 3 or 4

#define LIMB_BITS 30
#define LIMB_MASK ((1u << LIMB_BITS) - 1)

typedef struct {
    uint q[LIMBS], x[LIMBS];
    uint neg_q_inverse;
} PowmodState;

INLINE PowmodState powmod_init(Uint96 q, uint start_power)
{
    PowmodState power;
    power.neg_q_inverse = -inverse_modulo_word(q.low);
#pragma unroll
    for (int i = 0; i < LIMBS; i++) {
        ulong from_limb = i < 2 ? upsample((uint)q.high, q.low) >> LIMB_BITS * i : q.high >> (LIMB_BITS * i - 32);
        power.q[i] = from_limb & LIMB_MASK;
        power.x[i] = start_power / LIMB_BITS == i ? 1u << start_power % LIMB_BITS : 0;
    }
    return power;
}

INLINE void square(PowmodState *power, uint times_two)
{
    uint n[LIMBS], next[LIMBS];
    ulong sum = 0;
#pragma unroll
    for (int column = 0; column < 2 * LIMBS - 1; column++) {
#pragma unroll
        for (int i = 0; i < LIMBS; i++) {
            int j = column - i;
            if (i <= j && j < LIMBS)
                sum += wide_product(power->x[i], power->x[j] << (times_two + (i < j)));
            if (0 < j && j < LIMBS)
                sum += wide_product(n[i], power->q[j]);
        }
        if (column < LIMBS) {
            n[column] = (uint)sum * power->neg_q_inverse & LIMB_MASK;
            sum += wide_product(n[column], power->q[0]);
        } else {
            next[column - LIMBS] = sum & LIMB_MASK;
        }
        sum >>= LIMB_BITS;
    }
    next[LIMBS - 1] = sum;
#pragma unroll
    for (int i = 0; i < LIMBS; i++)
        power->x[i] = next[i];
}

// Returns a word whose low 30 bits are those of x mod q.
INLINE uint residue_bits(const PowmodState *power)
{
    int borrow = 0;
#pragma unroll
    for (int i = 0; i < LIMBS; i++)
        borrow = (int)(power->x[i] - power->q[i] + borrow) >> LIMB_BITS;
    return power->x[0] - (borrow ? 0 : power->q[0]);
}
