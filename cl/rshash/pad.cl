// Reads from RSHash's pad, which is a constant lookup table of 4 MiB. docs/rshash.md defines steps a to g, which read
// it at byte offsets.
//
// On an H100, nothing is gained by loads that bypass the L1 cache or leave it early (.cg, no_allocate, evict_first),
// or by a pad of 16 MiB with one aligned word for each offset.
//
// Set by the host:
//   GROUP_SIZE  work-items in a work-group
//   PAIRED_PAD  1 if `pairs` holds each aligned word beside the next; an unaligned word then costs one read
//               instead of two, at the price of 8 MiB more in the L2 cache
//   LOCAL_PAD   1 to keep all that step c can read in local memory, which saves one L2 read in five

#define PAD_MASK 0x3fffff
// Step g reads the byte at x * x, and x stays below this.
#define SQUARES 544
// Step c reads only the pad's first 64 KiB, and 16 KiB scattered above 2 MiB. These are their sizes in pieces of 8
// bytes. On an H100, it is no faster to keep them in constant memory, or only some of them in local memory.
#define LOW_PIECES 8192
#define HIGH_PIECES 2048

typedef struct {
    uint2 step_c[LOCAL_PAD ? LOW_PIECES + HIGH_PIECES : 1];
    uchar squares[SQUARES];
} PadTables;

typedef struct {
    __global const uchar *bytes;
    __global const uint2 *pairs;
    __local const PadTables *tables;
} Pad;

// Maps a piece above 2 MiB to its index in local memory, by leaving out the address bits that step c's mask clears.
INLINE uint packed_high_piece(uint piece)
{
    return LOW_PIECES | (piece & 0x1f) | (piece >> 1 & 0x20) | (piece >> 2 & 0x7c0);
}

INLINE uint unpacked_piece(uint index)
{
    return index < LOW_PIECES ? index : 0x40000 | (index & 0x1f) | (index & 0x20) << 1 | (index & 0x7c0) << 2;
}

// Every work-item of the work-group must call this, and then pass a barrier.
INLINE void load_pad_tables(__local PadTables *tables, __global const uchar *bytes)
{
    for (uint x = get_local_id(0); x < SQUARES; x += GROUP_SIZE)
        tables->squares[x] = bytes[x * x];
#if LOCAL_PAD
    for (uint index = get_local_id(0); index < LOW_PIECES + HIGH_PIECES; index += GROUP_SIZE)
        tables->step_c[index] = ((__global const uint2 *)bytes)[unpacked_piece(index)];
#endif
}

INLINE uint pad_byte(const Pad *pad, uint offset)
{
    return pad->bytes[offset & PAD_MASK];
}

INLINE uint2 plain_pair(const Pad *pad, uint index)
{
    return vload2(0, (__global const uint *)pad->bytes + index);
}

// Returns the two aligned words that hold the word at an offset.
INLINE uint2 pad_pair(const Pad *pad, uint offset)
{
    uint index = (offset & PAD_MASK) >> 2;
    return PAIRED_PAD ? pad->pairs[index] : plain_pair(pad, index);
}

INLINE uint word_in_pair(uint2 pair, uint offset)
{
    return funnel_right(pair.y, pair.x, offset << 3);
}

INLINE uint pad_word(const Pad *pad, uint offset)
{
    return word_in_pair(pad_pair(pad, offset), offset);
}

// A window is eight bytes that hold the word at an offset, and the word one byte further. It is read from the
// unpaired pad, where the reads of adjacent work-items fall into half as many cache lines after the sort.
typedef struct {
    uint start;
    uint2 pair;
} PadWindow;

INLINE PadWindow pad_window(const Pad *pad, uint offset)
{
    uint index = (offset & PAD_MASK) >> 2;
    return (PadWindow){index << 2, plain_pair(pad, index)};
}

// Takes the word from the speculative read `guess` if it is there, and otherwise reads the pad. Without LOCAL_PAD,
// occupancy is high enough that a wasted read costs more than the latency, so the guess is ignored.
INLINE uint guessed_pad_word(const Pad *pad, PadWindow guess, uint offset)
{
    if (!LOCAL_PAD)
        return pad_word(pad, offset);
    offset &= PAD_MASK;
    if (offset - guess.start > 4)
        guess = pad_window(pad, offset);
    return (uint)(upsample(guess.pair.y, guess.pair.x) >> ((offset - guess.start) << 3));
}

// Step c reads a byte or a word. Either lies within 8 aligned bytes, so one read serves both without a branch.
INLINE uint pad_step_c(const Pad *pad, uint q)
{
    bool wants_byte = q >> 31;
    uint offset = q & (wants_byte ? 0xffff : 0x20fafb);
#if LOCAL_PAD
    bool is_high = (q & 0x80200000) == 0x200000;
    uint2 both = pad->tables->step_c[is_high ? packed_high_piece(q >> 3) : offset >> 3];
#else
    uint2 both = ((__global const uint2 *)pad->bytes)[offset >> 3];
#endif
    return (uint)(as_ulong(both) >> offset % 8 * 8) & (wants_byte ? 255 : ~0u);
}
