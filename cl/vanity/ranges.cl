// Matches a HASH160 against address prefixes, which the host has converted to ranges of the hash's first 64 bits. A
// bitmap over the top bits rejects most hashes, and a binary search decides the rest.
//
// Set by the host:
//   REGION_BUCKETS  buckets of the bitmap in a region, which has one entry of `region_starts`

typedef struct {
    __global const uint *buckets;       // a bit for each bucket that overlaps a range
    __global const uint *region_starts; // the first range that does not end before each region, or else the last
    __global const ulong2 *bounds;      // each range's first and last value; the ranges are sorted and disjoint
    uint bucket_shift;
} Ranges;

INLINE bool is_in_ranges(const Ranges *ranges, const uint *digest)
{
    uint bucket = digest[0] >> ranges->bucket_shift;
    if (!(ranges->buckets[bucket / 32] >> bucket % 32 & 1))
        return false;
    ulong value = upsample(digest[0], digest[1]);
    uint low = ranges->region_starts[bucket / REGION_BUCKETS],
         high = ranges->region_starts[bucket / REGION_BUCKETS + 1];
    while (low < high) {
        uint middle = (low + high) / 2;
        if (ranges->bounds[middle].y < value)
            low = middle + 1;
        else
            high = middle;
    }
    ulong2 range = ranges->bounds[low];
    return range.x <= value && value <= range.y;
}
