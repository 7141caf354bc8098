// Fills a slice of the table. The launch may have fewer work-items than rows, which leaves room for a search beside it.
//
// Set by the host:
//   BUILD_GROUP_SIZE  work-items in a group

typedef struct {
    uint height;
    uint first_row;
    uint first_in_buffer;
    uint count;
} Slice;

__kernel __attribute__((reqd_work_group_size(BUILD_GROUP_SIZE, 1, 1)))
void autolykos2_build(Slice slice, __global uint4 *buffer)
{
#if NVIDIA_PTX
    // A compute unit runs two kernels together only if the first has left it set up for enough local memory.
    __local volatile uint unused[sizeof(Exchange) / sizeof(uint)];
    unused[get_local_id(0) * slice.height % (sizeof(Exchange) / sizeof(uint))] = 0;
#endif
    for (uint i = get_global_id(0); i < slice.count; i += get_global_size(0)) {
        uint row[ROW_WORDS];
        compute_row(slice.first_row + i, slice.height, row);
        __global uint4 *halves = buffer + 2 * (ulong)(slice.first_in_buffer + i);
        halves[0] = (uint4)(row[0], row[1], row[2], row[3]);
        halves[1] = (uint4)(row[4], row[5], row[6], row[7]);
    }
}
