// Reading RSHash's pad.
//
// Set by the host:
//   PAIRED_PAD  1 if `pairs` holds each aligned word beside the next. An unaligned word then costs
//               one read instead of two, at the price of 8 MiB more in the L2 cache.

#define PAD_MASK 0x3fffff
// Step g reads the byte at x * x, and x stays below this.
#define SQUARES 544

typedef struct {
    __global const uchar *bytes;
    __global const uint2 *pairs;
    __local const uchar *squares;
} Pad;

// Every item of the group must call this, and then pass a barrier.
INLINE void load_squares(__local uchar *squares, __global const uchar *bytes)
{
    for (uint x = get_local_id(0); x < SQUARES; x += get_local_size(0))
        squares[x] = bytes[x * x];
}

INLINE uint pad_byte(const Pad *pad, uint offset)
{
    return pad->bytes[offset & PAD_MASK];
}

INLINE uint pad_word(const Pad *pad, uint offset)
{
    uint index = (offset & PAD_MASK) >> 2;
#if PAIRED_PAD
    uint2 pair = pad->pairs[index];
#else
    uint2 pair = vload2(0, (__global const uint *)pad->bytes + index);
#endif
    return funnel_right(pair.y, pair.x, offset << 3);
}

// Both choices of step c lie within 8 aligned bytes, so one read serves either without a branch.
INLINE uint pad_step_c(const Pad *pad, uint q)
{
    bool wants_byte = q >> 31;
    uint offset = q & (wants_byte ? 0xffff : 0x20fafb);
    uint2 both = ((__global const uint2 *)pad->bytes)[offset >> 3];
    uint word = funnel_right(both.y, offset & 4 ? both.y : both.x, offset << 3);
    return wants_byte ? word & 255 : word;
}
