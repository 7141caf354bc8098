// The vanity address search on secp256k1. Each work-item is a lane, which visits consecutive public keys from its own
// starting point. No private key ever reaches the device.
//
// One batch visits C + T and C - T for the lane's centre C and each T of G, 3G, 5G and so on. Both affine additions
// divide by x(T) - x(C), and Montgomery's batch inversion gets all those inverses from one field inversion. Then the
// centre moves past the points visited.
//
// Set by the host:
//   GROUP_SIZE     work-items in a work-group
//   PAIRS          points T in the table, so that a batch visits 2 * PAIRS points
//   PATTERNS       1 if an address in the ranges must also match a pattern
//   FIND_CAPACITY  matches that fit in the report
//   RELOADS        1 to read the centre from memory whenever the hashing loop needs it, which frees 16 registers
//   VENDOR_PATHS   1 to keep a work-group's warps together with a barrier

typedef struct {
    uint batches;
    uint bucket_shift;
    uint pattern_count;
    // A hash that starts with this word is reported too. The host takes it from a key that the launch must visit,
    // and so notices a kernel that misses matches.
    uint canary;
    uint canary_fingerprint;
} Launch;

typedef struct {
    uint find_count; // includes matches that did not fit
    uint lanes_done;
    uint2 finds[FIND_CAPACITY]; // the lane, and the key's index among the lane's keys in this launch
} Report;

// The table holds the points T, and then the point that is added to the centre after each batch.
typedef struct {
    uint4 x[2];
    uint4 y[2][2]; // of the point, and of its negative
} TablePoint;

typedef struct {
    Field x, y;
} Point;

INLINE Point current_centre(Point centre, __global const uint4 *stored)
{
    return RELOADS ? (Point){reload_field(stored), reload_field(stored + 2)} : centre;
}

INLINE void store_centre(__global uint4 *stored, Point centre)
{
    store_field(stored, 1, centre.x);
    store_field(stored + 2, 1, centre.y);
}

// Affine point addition, given `inverse` = 1 / (x(T) - x(C)). The compiler drops y where nothing reads it.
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
    bool is_canary = digest[0] == launch->canary;
    if (!is_canary && !is_in_ranges(ranges, digest))
        return false;
#if PATTERNS
    Address address;
    encode_address(digest, &address);
    if (is_canary && fingerprint(&address) == launch->canary_fingerprint)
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

// Each point gives six keys. The endomorphism (x, y) -> (beta x, y), where beta is a cube root of 1, gives three
// values of x, and negation gives two of y for each.
INLINE void try_endomorphisms(Point point, uint key_index, const Launch *launch, const Ranges *ranges,
                              __global const void *patterns, __global Report *report)
{
    const Field beta =
        {{0x719501ee, 0xc1396c28, 0x12f58995, 0x9cf04975, 0xac3434e9, 0x6e64479e, 0x657c0710, 0x7ae96a2b}};
    // 1 + beta + beta^2 = 0, so the third x needs no multiplication.
    Field x = point.x, next = multiply(x, beta), last = subtract(negate(x), next);
#pragma unroll 1
    for (uint root = 0; root < 3; root++, x = next, next = last) {
#pragma unroll 1
        for (uint is_odd = 0; is_odd < 2; is_odd++) {
            // Hashing both signs of y in one iteration gains at most 1% on an H100 or H200, and can lose 21%.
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
        // The forward pass of the batch inversion stores the prefix products of the divisors.
        Field product = subtract(load_field(table[PAIRS].x, 1), centre.x);
#pragma unroll 1
        for (uint pair = 0; pair < PAIRS; pair++) {
            store_field(products + 2 * GROUP_SIZE * pair, GROUP_SIZE, product);
            product = multiply(product, subtract(load_field(table[pair].x, 1), centre.x));
        }
        // One zero divisor makes every inverse of the batch wrong. The lane then does not count itself in
        // `lanes_done`, which tells the host.
        had_zero_divisor |= is_zero(product);

        Field inverse = invert(product);
#pragma unroll 1
        for (int pair = PAIRS - 1; pair >= 0; pair--) {
            Field dx_inverse = multiply(inverse, load_field(products + 2 * GROUP_SIZE * pair, GROUP_SIZE));
            inverse = multiply(inverse, subtract(load_field(table[pair].x, 1), current_centre(centre, centres).x));
#pragma unroll 1
            for (uint is_negative = 0; is_negative < 2; is_negative++) {
#if VENDOR_PATHS
                // This loop is about as large as the instruction cache, and warps that stay together share each fetch.
                // On an H100 or H200, dropping the barrier costs 4%. With SHA-256 unrolled, dropping it and using
                // work-groups of 128 costs 11%.
                barrier(CLK_LOCAL_MEM_FENCE);
#endif
                Point point = add_points(current_centre(centre, centres), table + pair, is_negative, dx_inverse);
                try_endomorphisms(point, ((batch * PAIRS + pair) * 2 + is_negative) * 6, &launch, &ranges, patterns,
                                  report);
            }
        }
        centre = add_points(current_centre(centre, centres), table + PAIRS, 0, inverse);
        if (RELOADS)
            store_centre(centres, centre);
    }
    store_centre(centres, centre);
    if (!had_zero_divisor)
        atomic_inc(&report->lanes_done);
}
