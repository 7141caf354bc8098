// The parameters of one launch of trial factoring, which looks for factors q = 2kp + 1 of 2^p - 1.
//
// As in mfaktc, the values of k are split into residue classes modulo CLASSES. A launch tests the same range of k in
// several classes. A candidate is identified by its class and its k_index:
//
//     k = base k + class offset + CLASSES * k_index
//
// Set by the host:
//   CLASSES  the modulus of the classes, 4620

// A number below 2^96.
typedef struct {
    ulong high;
    uint low;
} Uint96;

typedef struct {
    // This is q for the base k, least significant word first.
    uint base[3];
    uint exponent;
    // The launch tests this many classes, and k_count candidates in each.
    uint classes;
    uint k_count;
    // The sieve uses this many primes of the table. It is a multiple of 4.
    uint primes;
    // The exponentiation starts from 2^start_power, or in floats.cl from its inverse. Each bit of `doublings`, from
    // the lowest, stands for one squaring, with a multiplication by 2 if the bit is set. The highest set bit only
    // marks the end.
    uint start_power;
    uint doublings;
    // These are the low bits of the residue of one candidate that the host chose. The kernel reports that candidate
    // like a factor, which shows that it was really tested.
    uint canary;
} Launch;

// Returns start + count * stride.
INLINE Uint96 add_multiple(Uint96 start, uint count, ulong stride)
{
    ulong low = (ulong)count * (uint)stride + start.low;
    return (Uint96){start.high + (ulong)count * (uint)(stride >> 32) + (low >> 32), (uint)low};
}

INLINE ulong candidate_stride(const Launch *launch)
{
    return (ulong)launch->exponent * (2 * CLASSES);
}

INLINE Uint96 first_candidate(const Launch *launch, uint class_offset)
{
    Uint96 base = {upsample(launch->base[2], launch->base[1]), launch->base[0]};
    return add_multiple(base, class_offset, (ulong)launch->exponent * 2);
}
