// The vanity search. Each work-item is a lane, which walks along the curve from a point of its own. No private key
// ever reaches the device.
//
// A step visits C + T and C - T for the lane's centre C and each T of G, 3G, 5G and so on. Both sums divide by
// x(T) - x(C), and one inversion serves all the divisors of a step. Then the centre moves past the points visited.
//
// Set by the host:
//   PAIRS          how many T there are
//   PATTERNS       1 if an address in the ranges must also match a pattern
//   FIND_CAPACITY  finds that fit in the report

typedef struct {
    uint batches;
    uint bucket_shift;
    uint pattern_count;
    uint canary; // a digest that starts with this word is reported too
    uint canary_fingerprint;
} Launch;

typedef struct {
    uint find_count; // stored or not
    uint lanes_done;
    uint2 finds[FIND_CAPACITY]; // the lane, and the key's place among the lane's keys in this launch
} Report;

// The table has the T, and then the centre's move.
typedef struct {
    uint4 x[2];
    uint4 y[2][2]; // of the point, and of its negative
} TablePoint;

typedef struct {
    Field x, y;
} Point;

// `inverse` is 1 / (x(T) - x(C)). The compiler drops y where nothing reads it.
INLINE Point add_points(Point centre, __global const TablePoint *t, uint is_negative, Field inverse)
{
    Field slope = multiply(subtract(load_field(t->y[is_negative], 1), centre.y), inverse);
    Point sum;
    sum.x = subtract(subtract(multiply(slope, slope), centre.x), load_field(t->x, 1));
    sum.y = subtract(multiply(slope, subtract(centre.x, sum.x)), centre.y);
    return sum;
}

INLINE bool is_wanted(const uint *digest, const Launch *launch, const Ranges *ranges, __global const void *patterns)
{
    bool is_witness = digest[0] == launch->canary;
    if (!is_witness && !is_in_ranges(ranges, digest))
        return false;
#if PATTERNS
    Address address;
    encode_address(digest, &address);
    if (is_witness && fingerprint(&address) == launch->canary_fingerprint)
        return true;
    bool is_match = false;
#pragma unroll 1
    for (uint i = 0; i < launch->pattern_count; i++)
        is_match |= matches(&address, (__global const Pattern *)patterns + i);
    return is_match;
#else
    return true;
#endif
}

// Each point gives six keys: y has two signs, and x may be multiplied by any of the three cube roots of 1.
INLINE void try_endomorphisms(Point point, uint key_index, const Launch *launch, const Ranges *ranges,
                              __global const void *patterns, __global Report *report)
{
    const Field beta =
        {{0x719501ee, 0xc1396c28, 0x12f58995, 0x9cf04975, 0xac3434e9, 0x6e64479e, 0x657c0710, 0x7ae96a2b}};
    // The three x add up to zero.
    Field x = point.x, next = multiply(x, beta), last = subtract(negate(x), next);
#pragma unroll 1
    for (uint root = 0; root < 3; root++, x = next, next = last) {
#pragma unroll 1
        for (uint is_odd = 0; is_odd < 2; is_odd++) {
            uint digest[5];
            address_hash(x, point.y, is_odd, digest);
            if (is_wanted(digest, launch, ranges, patterns)) {
                uint slot = atomic_inc(&report->find_count);
                if (slot < FIND_CAPACITY)
                    report->finds[slot] = (uint2)((uint)get_global_id(0), key_index + 2 * root + is_odd);
            }
        }
    }
}

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void search(const Launch launch, __global const TablePoint *restrict table, __global const uint *restrict buckets,
            __global const uint *restrict region_starts, __global const ulong2 *restrict bounds,
            __global const void *restrict patterns, __global uint4 *restrict centres, __global uint4 *restrict products,
            __global Report *restrict report)
{
    const Ranges ranges = {buckets, region_starts, bounds, launch.bucket_shift};
    centres += 4 * get_global_id(0);
    products += get_group_id(0) * (2 * PAIRS * GROUP_SIZE) + get_local_id(0);
    Point centre = {load_field(centres, 1), load_field(centres + 2, 1)};
    bool had_zero_divisor = false;

#pragma unroll 1
    for (uint batch = 0; batch < launch.batches; batch++) {
        Field product = subtract(load_field(table[PAIRS].x, 1), centre.x);
#pragma unroll 1
        for (uint pair = 0; pair < PAIRS; pair++) {
            store_field(products + 2 * GROUP_SIZE * pair, GROUP_SIZE, product);
            product = multiply(product, subtract(load_field(table[pair].x, 1), centre.x));
        }
        // One zero divisor spoils them all. The host sees that the lane was not done.
        had_zero_divisor |= is_zero(product);

        Field inverse = invert(product);
#pragma unroll 1
        for (int pair = PAIRS - 1; pair >= 0; pair--) {
            Field dx_inverse = multiply(inverse, load_field(products + 2 * GROUP_SIZE * pair, GROUP_SIZE));
            inverse = multiply(inverse, subtract(load_field(table[pair].x, 1), centre.x));
#pragma unroll 1
            for (uint is_negative = 0; is_negative < 2; is_negative++) {
#if VENDOR_PATHS
                // This loop outgrows the instruction cache. Warps that stay in step share each fetch.
                barrier(CLK_LOCAL_MEM_FENCE);
#endif
                Point point = add_points(centre, table + pair, is_negative, dx_inverse);
                try_endomorphisms(point, ((batch * PAIRS + pair) * 2 + is_negative) * 6, &launch, &ranges, patterns,
                                  report);
            }
        }
        centre = add_points(centre, table + PAIRS, 0, inverse);
    }
    store_field(centres, 1, centre.x);
    store_field(centres + 2, 1, centre.y);
    if (!had_zero_divisor)
        atomic_inc(&report->lanes_done);
}
