// A row of the table: a number of 31 bytes, held as eight words with the least significant first.

#define ROW_WORDS 8
#define ROW_BLOCKS 65
#define ROW_MESSAGE_BYTES 8200

// Turns a big-endian number of 32 bytes into words with the least significant first, or back.
INLINE void reverse_bytes(const uint *from, uint *to)
{
#pragma unroll
    for (int i = 0; i < ROW_WORDS; i++)
        to[i] = swap_bytes(from[ROW_WORDS - 1 - i]);
}

// Hashes the index, the height and the numbers 0 to 1,023, and drops the first byte.
INLINE void compute_row(uint index, uint height, uint *row)
{
    ulong state[8], m[16];
    blake2b_start(state);
    m[0] = upsample(swap_bytes(height), swap_bytes(index));
#pragma unroll 1
    for (uint block = 0; block < ROW_BLOCKS; block++) {
        bool is_last = block == ROW_BLOCKS - 1;
#pragma unroll
        for (int i = 1; i < 16; i++)
            m[i] = upsample(is_last ? 0 : swap_bytes(16 * block) + swap_bytes(i - 1), 0u);
        blake2b_compress(state, m, is_last ? ROW_MESSAGE_BYTES : 128 * (block + 1), is_last);
        m[0] = upsample(swap_bytes(16 * block + 15), 0u);
    }
    uint digest[8];
    blake2b_digest(state, digest);
    reverse_bytes(digest, row);
    row[ROW_WORDS - 1] &= 0x00ffffff;
}
