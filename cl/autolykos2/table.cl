// Finds the table's rows in the device's memory.

#define TABLE_BUFFERS 4

typedef struct {
    uint height;
    uint rows;
    uint reciprocal[2]; // (2^64 - 1) / rows, the low word first
    uint stored_rows;   // the rest are computed when they are needed
    uint rows_per_buffer;
} TableShape;

typedef struct {
    TableShape shape;
    __global const uint4 *buffers[TABLE_BUFFERS];
} Table;

// Barrett's reduction, whose quotient is at most 1 short. A table has fewer than 2^31 rows.
INLINE uint remainder_from(uint x, uint quotient, const Table *table)
{
    uint remainder = x - quotient * table->shape.rows;
    return min(remainder, remainder - table->shape.rows);
}

INLINE uint index_of_word(uint x, const Table *table)
{
    return remainder_from(x, mul_hi(x, table->shape.reciprocal[1]), table);
}

INLINE uint index_of_long(ulong x, const Table *table)
{
    ulong reciprocal = upsample(table->shape.reciprocal[1], table->shape.reciprocal[0]);
    return remainder_from((uint)x, (uint)mul_hi(x, reciprocal), table);
}

// The less significant half of a stored row. The other half follows it.
INLINE __global const uint4 *stored_row(uint index, const Table *table)
{
    __global const uint4 *buffer = table->buffers[0];
#pragma unroll
    for (int next = 1; next < TABLE_BUFFERS; next++) {
        bool is_further = index >= table->shape.rows_per_buffer;
        buffer = is_further ? table->buffers[next] : buffer;
        index -= is_further ? table->shape.rows_per_buffer : 0;
    }
    return buffer + 2 * (ulong)index;
}
