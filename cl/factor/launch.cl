// What one launch tests: the same rows of some classes. A row's candidate is q = 2kp + 1, and k grows by CLASSES
// from one row to the next.
//
// Set by the host:
//   CLASSES  the modulus of the classes

// A number below 2^96.
typedef struct {
    ulong high;
    uint low;
} Wide;

typedef struct {
    // The candidate in the first row of a class whose offset is 0, least significant word first.
    uint base[3];
    uint exponent;
    uint classes;
    uint k_count;
    // How many of the table's primes the sieve uses. It is a multiple of 4.
    uint primes;
    // The powering starts from 2^start_power, and its steps are the bits of doublings below the highest one.
    uint start_power;
    uint doublings;
    // The low bits of the residue of a candidate that the host has chosen, and expects to hear of.
    uint canary;
} Launch;

// start + count * stride, for a stride below 2^64.
INLINE Wide add_multiple(Wide start, uint count, ulong stride)
{
    ulong low = (ulong)count * (uint)stride + start.low;
    return (Wide){start.high + (ulong)count * (uint)(stride >> 32) + (low >> 32), (uint)low};
}

INLINE ulong candidate_stride(const Launch *launch)
{
    return (ulong)launch->exponent * (2 * CLASSES);
}

INLINE Wide first_candidate(const Launch *launch, uint class_offset)
{
    Wide base = {upsample(launch->base[2], launch->base[1]), launch->base[0]};
    return add_multiple(base, class_offset, (ulong)launch->exponent * 2);
}
