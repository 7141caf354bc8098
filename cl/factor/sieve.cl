// A segmented sieve of Eratosthenes over the candidates of one class, in local memory. Each bit stands for one
// k_index, and is set if a sieving prime divides that candidate.
//
// Set by the host:
//   GROUP_SIZE     work-items in a work-group, a multiple of 32
//   SEGMENT_WORDS  32-bit words in a segment's bitmap

// The primes from 13 to 31 have a multiple in every word. The classes already exclude multiples of smaller primes.
#define TINY_PRIMES 6
#define LANE_GROUP_SIZE 32
// Smaller primes have more multiples, so more work-items share each. Up to these indices in the table, a prime is
// shared by the whole work-group, or by a lane group. Each larger prime gets one work-item.
#define GROUP_PRIMES 24
#define LANE_GROUP_PRIMES (SEGMENT_WORDS / 128 * 4 + GROUP_PRIMES)

typedef struct {
    global const uint *primes;
    // Each is floor(2^32 / prime), for a Barrett reduction.
    global const uint *reciprocals;
    global const uint *offsets;
    uint prime_count;
    uint first_k_index;
    uint k_count;
} Segment;

// Returns the distance from `k_index` to the first candidate at or after it that the prime divides. The host keeps
// k_index + offset below 2^32, so the estimate of the quotient is at most 1 too small.
INLINE uint first_multiple(uint k_index, uint prime, uint reciprocal, uint offset)
{
    uint rest = k_index + offset - mul_hi(k_index + offset, reciprocal) * prime;
    return prime - 1 - min(rest, rest - prime);
}

// Initializes the bitmap with whole-word masks. Bits past the last candidate are set, so that they are never tested.
INLINE void sieve_tiny_primes(local uint *bitmap, const Segment *segment)
{
    const uint primes[TINY_PRIMES] = {13, 17, 19, 23, 29, 31};
    uint item = get_local_id(0), firsts[TINY_PRIMES];
#pragma unroll
    for (int i = 0; i < TINY_PRIMES; i++)
        firsts[i] = primes[i] - 1 - (segment->first_k_index + 32 * item + segment->offsets[i]) % primes[i];
    for (uint word = item; 32 * word < segment->k_count; word += GROUP_SIZE) {
        uint bits_left = segment->k_count - 32 * word;
        uint bits = bits_left < 32 ? ~0u << bits_left : 0;
#pragma unroll
        for (int i = 0; i < TINY_PRIMES; i++) {
            uint prime = primes[i], next = firsts[i] - 32 * GROUP_SIZE % prime;
            bits |= (uint)(1ul | 1ul << prime | 1ul << 2 * prime) << firsts[i];
            firsts[i] = min(next, next + prime);
        }
        bitmap[word] = bits;
    }
}

// The multiples of each prime are dealt out to `lanes` work-items. That is a multiple of 32, so each work-item sets
// the same bit in every word that it visits.
INLINE void sieve_shared_primes(local uint *bitmap, const Segment *segment, uint from, uint to, uint lanes)
{
    uint item = get_local_id(0), words = (segment->k_count + 31) / 32;
    for (uint i = from + item / lanes; i < min(to, segment->prime_count); i += GROUP_SIZE / lanes) {
        uint prime = segment->primes[i];
        uint bit = first_multiple(segment->first_k_index, prime, segment->reciprocals[i], segment->offsets[i]);
        bit += item % lanes * prime;
        for (uint word = bit / 32; word < words; word += lanes / 32 * prime)
            atomic_or(bitmap + word, 1u << bit % 32);
    }
}

INLINE void sieve_one_prime(local uint *bitmap, const Segment *segment, uint prime, uint reciprocal, uint offset)
{
#pragma unroll 1
    for (uint bit = first_multiple(segment->first_k_index, prime, reciprocal, offset); bit < segment->k_count;
         bit += prime)
        atomic_or(bitmap + bit / 32, 1u << bit % 32);
}

// The whole work-group must call this, and may read the bitmap afterwards.
INLINE void sieve(local uint *bitmap, const Segment *segment)
{
    sieve_tiny_primes(bitmap, segment);
    barrier(CLK_LOCAL_MEM_FENCE);
    sieve_shared_primes(bitmap, segment, TINY_PRIMES, GROUP_PRIMES, GROUP_SIZE);
    sieve_shared_primes(bitmap, segment, GROUP_PRIMES, LANE_GROUP_PRIMES, LANE_GROUP_SIZE);
    for (uint i = LANE_GROUP_PRIMES / 4 + get_local_id(0); i < segment->prime_count / 4; i += GROUP_SIZE) {
        uint4 primes = ((global const uint4 *)segment->primes)[i];
        uint4 reciprocals = ((global const uint4 *)segment->reciprocals)[i];
        uint4 offsets = ((global const uint4 *)segment->offsets)[i];
        sieve_one_prime(bitmap, segment, primes.x, reciprocals.x, offsets.x);
        sieve_one_prime(bitmap, segment, primes.y, reciprocals.y, offsets.y);
        sieve_one_prime(bitmap, segment, primes.z, reciprocals.z, offsets.z);
        sieve_one_prime(bitmap, segment, primes.w, reciprocals.w, offsets.w);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
