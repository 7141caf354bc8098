// Sieves one segment of a class in local memory. A bit is set if a small prime divides that row's candidate.
//
// Set by the host:
//   GROUP_SIZE     work-items in a group, a multiple of 32
//   SEGMENT_WORDS  the size of a segment

// The primes from 13 to 31, which strike every word.
#define DENSE_PRIMES 6
#define TEAM 32
// The table's primes up to these places are shared by the whole group, and by a team. The rest get one item each.
#define GROUP_PRIMES 24
#define TEAM_PRIMES (SEGMENT_WORDS / 128 * 4 + GROUP_PRIMES)

typedef struct {
    global const uint *primes;
    // floor(2^32 / prime)
    global const uint *reciprocals;
    global const uint *lags;
    uint prime_count;
    uint first_row;
    uint rows;
} Segment;

// The first bit at or after `row` that the prime strikes, counted from there. The host keeps row + lag below 2^32,
// so the estimate of the quotient is at most 1 short.
INLINE uint first_strike(uint row, uint prime, uint reciprocal, uint lag)
{
    uint rest = row + lag - mul_hi(row + lag, reciprocal) * prime;
    return prime - 1 - min(rest, rest - prime);
}

// Writes every word, with the bits past the last row set.
INLINE void strike_dense(local uint *struck, const Segment *segment)
{
    const uint primes[DENSE_PRIMES] = {13, 17, 19, 23, 29, 31};
    uint item = get_local_id(0), firsts[DENSE_PRIMES];
#pragma unroll
    for (int i = 0; i < DENSE_PRIMES; i++)
        firsts[i] = primes[i] - 1 - (segment->first_row + 32 * item + segment->lags[i]) % primes[i];
    for (uint word = item; 32 * word < segment->rows; word += GROUP_SIZE) {
        uint rows_left = segment->rows - 32 * word;
        uint bits = rows_left < 32 ? ~0u << rows_left : 0;
#pragma unroll
        for (int i = 0; i < DENSE_PRIMES; i++) {
            uint prime = primes[i], next = firsts[i] - 32 * GROUP_SIZE % prime;
            bits |= (uint)(1ul | 1ul << prime | 1ul << 2 * prime) << firsts[i];
            firsts[i] = min(next, next + prime);
        }
        struck[word] = bits;
    }
}

// `lanes` items take turns with the strikes of each prime. That is a multiple of 32, so each keeps one bit.
INLINE void strike_together(local uint *struck, const Segment *segment, uint from, uint to, uint lanes)
{
    uint item = get_local_id(0), words = (segment->rows + 31) / 32;
    for (uint i = from + item / lanes; i < min(to, segment->prime_count); i += GROUP_SIZE / lanes) {
        uint prime = segment->primes[i];
        uint bit = first_strike(segment->first_row, prime, segment->reciprocals[i], segment->lags[i]);
        bit += item % lanes * prime;
        for (uint word = bit / 32; word < words; word += lanes / 32 * prime)
            atomic_or(struck + word, 1u << bit % 32);
    }
}

INLINE void strike_alone(local uint *struck, const Segment *segment, uint prime, uint reciprocal, uint lag)
{
#pragma unroll 1
    for (uint bit = first_strike(segment->first_row, prime, reciprocal, lag); bit < segment->rows; bit += prime)
        atomic_or(struck + bit / 32, 1u << bit % 32);
}

// The whole group calls it, and may read the segment afterwards.
INLINE void sieve(local uint *struck, const Segment *segment)
{
    strike_dense(struck, segment);
    barrier(CLK_LOCAL_MEM_FENCE);
    strike_together(struck, segment, DENSE_PRIMES, GROUP_PRIMES, GROUP_SIZE);
    strike_together(struck, segment, GROUP_PRIMES, TEAM_PRIMES, TEAM);
    for (uint i = TEAM_PRIMES / 4 + get_local_id(0); i < segment->prime_count / 4; i += GROUP_SIZE) {
        uint4 primes = ((global const uint4 *)segment->primes)[i];
        uint4 reciprocals = ((global const uint4 *)segment->reciprocals)[i];
        uint4 lags = ((global const uint4 *)segment->lags)[i];
        strike_alone(struck, segment, primes.x, reciprocals.x, lags.x);
        strike_alone(struck, segment, primes.y, reciprocals.y, lags.y);
        strike_alone(struck, segment, primes.z, reciprocals.z, lags.z);
        strike_alone(struck, segment, primes.w, reciprocals.w, lags.w);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
