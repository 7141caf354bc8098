// RSHash's scratch buffer W, which has 320 bytes for each hash, and the fill stage that initializes it.
// docs/rshash.md specifies both.
//
// Set by the host:
//   LOCAL_SCRATCH  1 to keep W in local memory; with 0 it is in private memory, which is slower, but lets a compute
//                  unit with little local memory hold four times as many hashes

#define SCRATCH_WORDS 80
// The fill reads a copy of the digest by index, which is always in local memory.
#define LOOKUP_WORDS 16
#define NONCE_WORD 27

// The words of 32 adjacent work-items are interleaved, so each work-item has its own bank and there are no conflicts.
#define BANKS 32
#define GROUP_WORDS(items, words_each) (((items) + BANKS - 1) / BANKS * BANKS * (words_each))

#if LOCAL_SCRATCH
#define SCRATCH_SPACE __local
#define SCRATCH_STRIDE BANKS
#define LOCAL_WORDS SCRATCH_WORDS
#else
#define SCRATCH_SPACE __private
#define SCRATCH_STRIDE 1
#define LOCAL_WORDS LOOKUP_WORDS
#endif

typedef SCRATCH_SPACE uint *Scratch;

INLINE __local uint *own_words(__local uint *group_words, uint words_each)
{
    uint item = get_local_id(0);
    return group_words + item / BANKS * BANKS * words_each + item % BANKS;
}

// `group_words` has LOCAL_WORDS for each work-item, and `private_words` has SCRATCH_WORDS.
INLINE Scratch own_scratch(__local uint *group_words, uint *private_words)
{
#if LOCAL_SCRATCH
    return own_words(group_words, LOCAL_WORDS);
#else
    return private_words;
#endif
}

// If W is in local memory, this is its end, which the fill writes last.
INLINE __local uint *own_lookup(__local uint *group_words)
{
    return own_words(group_words, LOCAL_WORDS) + (LOCAL_WORDS - LOOKUP_WORDS) * BANKS;
}

INLINE Scratch scratch_word(Scratch w, uint index)
{
    return w + index * SCRATCH_STRIDE;
}

INLINE SCRATCH_SPACE uchar *scratch_byte(Scratch w, uint at)
{
    return (SCRATCH_SPACE uchar *)w + multiply_add(at & ~3u, SCRATCH_STRIDE - 1, at);
}

// Returns the byte at 32 * row + column mod 32.
INLINE SCRATCH_SPACE uchar *scratch_row_byte(Scratch w, uint row, uint column)
{
    return scratch_byte(w, column % 32) + row * (32 * SCRATCH_STRIDE);
}

INLINE uint read_unaligned(Scratch w, uint at)
{
    Scratch words = scratch_word(w, at >> 2);
    return funnel_right(words[SCRATCH_STRIDE], words[0], at << 3);
}

INLINE void xor_unaligned(Scratch w, uint at, uint value)
{
    Scratch words = scratch_word(w, at >> 2);
    ulong spread = (ulong)value << (at << 3 & 31);
    words[0] ^= (uint)spread;
    words[SCRATCH_STRIDE] ^= (uint)(spread >> 32);
}

// Every work-item of the work-group must call this, and then pass a barrier.
INLINE void load_header(__local uint *header, const Scan *scan)
{
    // Constant indices keep the argument out of slow private memory.
    if (get_local_id(0) == 0) {
#pragma unroll
        for (int i = 0; i < 32; i++)
            header[i] = scan->header[i];
    }
}

// The fill stage. It computes 64 bytes at a time in registers, stores them in `w` if `keep` is set, and leaves the
// last 64 in `block`.
INLINE void fill(uint *block, Scratch w, const bool keep, __local uint *lookup, __local const uint *header, uint nonce,
                 const uint *digest)
{
#pragma unroll
    for (int i = 0; i < LOOKUP_WORDS; i++)
        lookup[i * BANKS] = digest[i];

    uint next = digest[3] >> 24;
#pragma unroll 1
    for (uint start = 0; start < 320; start += 64) {
#pragma unroll
        for (uint i = 0; i < 64; i++) {
            uint key = digest[(i + 1) / 4 % 16] >> (i + 1) % 4 * 8;
            uint byte = (i == 63 && start == 256 ? next : next ^ key) & 255;
            block[i / 4] = (i % 4 ? block[i / 4] : 0) | byte << i % 4 * 8;

            uint at = start + i + 1 + byte, index = at >> 2 & 31;
            uint word = *(byte >= 128 ? header + index : lookup + index % LOOKUP_WORDS * BANKS);
            next = (byte >= 128 && index == NONCE_WORD ? nonce : word) >> (at << 3 & 31);
        }
        if (keep) {
#pragma unroll
            for (uint i = 0; i < 16; i++)
                *scratch_word(w, start / 4 + i) = block[i];
        }
    }
}

// The walk's first q is bytes 310 to 317, which `fill` left in `block`.
INLINE ulong first_q(const uint *block)
{
    return upsample(funnel_right(block[15], block[14], 16), funnel_right(block[14], block[13], 16));
}
