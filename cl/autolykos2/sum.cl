// Adds up the rows that a hash's seed names. Every work-item of a group must call each function here.
//
// Set by the host:
//   LANES_PER_ROW   1 or 2: the work-items that read one row together, which makes it one request to the memory

#define SEED_INDEXES 32
#define HALVES_PER_LANE (2 / LANES_PER_ROW)

// The odd lengths keep neighbours in different banks.
typedef struct {
    uint seeds[GROUP_SIZE][9]; // big-endian words, and the first one again
#if LANES_PER_ROW == 2
    uint halves[2][GROUP_SIZE][5]; // each with its carry
#endif
    uint wanted;
    uint rows[GROUP_SIZE][9]; // the index of a missing row, and then the row
} Exchange;

// Index k comes from the seed's four bytes from byte k on.
INLINE uint seed_index(__local const uint *seed, uint k, const Table *table)
{
    uint high = seed[k / 4], low = seed[k / 4 + 1];
    return index_of_word(k % 4 == 0 ? high : funnel_right(high, low, 32 - k % 4 * 8), table);
}

INLINE void add_half(ulong *sums, uint4 words)
{
    sums[0] += words.x;
    sums[1] += words.y;
    sums[2] += words.z;
    sums[3] += words.w;
}

// Adds each word of some halves of a row to its own sum, if the row is stored.
INLINE void add_stored_row(ulong *sums, uint index, uint first_half, const int halves, const Table *table)
{
    if (index >= table->shape.stored_rows)
        return;
#pragma unroll
    for (int i = 0; i < halves; i++)
        add_half(sums + 4 * i, stored_row(index, table)[first_half + i]);
}

INLINE void add_stored_parts(ulong *sums, __local const uint *seed, uint first_half, const Table *table)
{
#pragma unroll 2
    for (uint word = 0; word < SEED_INDEXES / 4; word++) {
#pragma unroll
        for (uint k = 0; k < 4; k++)
            add_stored_row(sums, seed_index(seed + word, k, table), first_half, HALVES_PER_LANE, table);
    }
}

// Returns the last carry.
INLINE uint propagate_carries(const ulong *sums, uint *words, const int count)
{
    ulong carry = 0;
#pragma unroll
    for (int i = 0; i < ROW_WORDS; i++) {
        if (i == count)
            break;
        carry += sums[i];
        words[i] = (uint)carry;
        carry >>= 32;
    }
    return (uint)carry;
}

INLINE void sum_stored_rows(uint *total, __local Exchange *exchange, const Table *table)
{
    ulong sums[ROW_WORDS] = {0};
    uint own = get_local_id(0);
#if LANES_PER_ROW == 1
    add_stored_parts(sums, exchange->seeds[own], 0, table);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
    for (uint turn = 0; turn < 2; turn++) {
        uint owner = (own & ~1u) + turn, words[5];
        ulong half_sums[4] = {0};
        add_stored_parts(half_sums, exchange->seeds[owner], own % 2, table);
        words[4] = propagate_carries(half_sums, words, 4);
#pragma unroll
        for (int i = 0; i < 5; i++)
            exchange->halves[own % 2][owner][i] = words[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < ROW_WORDS; i++)
        sums[i] += exchange->halves[i / 4][own][i % 4];
    sums[4] += exchange->halves[0][own][4];
#endif
    propagate_carries(sums, total, ROW_WORDS);
}

// Adds the rows that are not stored, among the seed's first `count`. A row takes 65 compressions and few hashes need
// one, so the group lists all that it needs, and deals them out evenly.
INLINE void add_missing_rows(uint *total, uint count, __local Exchange *exchange, const Table *table)
{
    if (table->shape.stored_rows == table->shape.rows)
        return;
    uint own = get_local_id(0), missing = 0;
    __local const uint *seed = exchange->seeds[own];
    for (uint k = 0; k < count; k++)
        missing |= (uint)(seed_index(seed, k, table) >= table->shape.stored_rows) << k;
    if (own == 0)
        exchange->wanted = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint next = atomic_add(&exchange->wanted, popcount(missing));
    barrier(CLK_LOCAL_MEM_FENCE);
    uint wanted = exchange->wanted;
    for (uint first = 0; first < wanted; first += GROUP_SIZE) {
        uint listed = next;
        for (; missing != 0 && next < first + GROUP_SIZE; next++) {
            uint k = 31 - clz(missing);
            exchange->rows[next - first][0] = seed_index(seed, k, table);
            missing ^= 1u << k;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (first + own < wanted) {
            uint row[ROW_WORDS];
            compute_row(exchange->rows[own][0], table->shape.height, row);
#pragma unroll
            for (int i = 0; i < ROW_WORDS; i++)
                exchange->rows[own][1 + i] = row[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (; listed < next; listed++) {
            ulong sums[ROW_WORDS];
#pragma unroll
            for (int i = 0; i < ROW_WORDS; i++)
                sums[i] = (ulong)total[i] + exchange->rows[listed - first][1 + i];
            propagate_carries(sums, total, ROW_WORDS);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
