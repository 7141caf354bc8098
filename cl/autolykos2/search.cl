// The search for Autolykos 2, one nonce to a work-item. It hashes and reads in one kernel, so that some groups read
// while others hash.

#define MESSAGE_WORDS 10

// Leaves the seed in local memory. `message` is the job's, followed by the nonce.
INLINE void make_seed(const uint *message, bool is_in_scan, __local Exchange *exchange, const Table *table)
{
    uint block[32] = {0}, digest[8], row[ROW_WORDS];
#pragma unroll
    for (int i = 0; i < MESSAGE_WORDS; i++)
        block[i] = message[i];
    blake2b(block, 40, digest);
    uint first = index_of_long(upsample(swap_bytes(digest[6]), swap_bytes(digest[7])), table);

    __local uint *seed = exchange->seeds[get_local_id(0)];
    ulong sums[ROW_WORDS] = {0};
    add_stored_row(sums, first, 0, 2, table);
    propagate_carries(sums, row, ROW_WORDS);
    // A seed that starts like this names the row first.
    seed[0] = seed[1] = first;
    add_missing_rows(row, is_in_scan, exchange, table);

    // The row has only 31 bytes, so everything moves forward by one.
    reverse_bytes(row, block);
#pragma unroll
    for (int i = 0; i < MESSAGE_WORDS; i++)
        block[ROW_WORDS + i] = message[i];
#pragma unroll
    for (int i = 0; i < ROW_WORDS + MESSAGE_WORDS; i++)
        block[i] = funnel_right(block[i + 1], block[i], 8);
    blake2b(block, 71, digest);
#pragma unroll
    for (int i = 0; i < 9; i++)
        seed[i] = swap_bytes(digest[i % 8]);
}

INLINE bool sum_meets_target(const uint *total, const Scan *scan)
{
    uint block[32] = {0}, digest[8], reversed[8];
    reverse_bytes(total, block);
    blake2b(block, 32, digest);
    // The hash is big-endian, and meets_target takes its words in the opposite order.
#pragma unroll
    for (int i = 0; i < 8; i++)
        reversed[i] = digest[7 - i];
    return meets_target(reversed, scan);
}

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void autolykos2_search(Scan scan, __global uint *finds, TableShape shape, __global const uint4 *buffer_0,
                       __global const uint4 *buffer_1, __global const uint4 *buffer_2, __global const uint4 *buffer_3)
{
    __local Exchange exchange;
    __local uint is_void;
    // A whole group must leave at once, because of the barriers.
    if (get_local_id(0) == 0)
        is_void = has_overflowed(finds);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_void)
        return;

    Table table = {shape, {buffer_0, buffer_1, buffer_2, buffer_3}};
    uint offset = get_global_id(0), nonce = scan.first_nonce + offset, message[MESSAGE_WORDS];
#pragma unroll
    for (int i = 0; i < 8; i++)
        message[i] = scan.header[i];
    message[8] = scan.header[9];
    message[9] = swap_bytes(nonce);
    bool is_in_scan = offset < scan.count;
    make_seed(message, is_in_scan, &exchange, &table);

    uint total[ROW_WORDS];
    sum_stored_rows(total, &exchange, &table);
    add_missing_rows(total, is_in_scan ? SEED_INDEXES : 0, &exchange, &table);
    if (sum_meets_target(total, &scan) && is_in_scan)
        report_find(finds, nonce);
    // PoCL misplaces a branch that ends the kernel after a barrier that not every group reaches.
    barrier(CLK_LOCAL_MEM_FENCE);
}
