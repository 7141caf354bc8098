// Shows that a work-group can have this much local memory. The sums add up to 0 + 1 + ... + (WORDS - 1).
//
// Set by the host:
//   WORDS  the size of the array, a multiple of the work-group's size

__kernel void fill_and_sum(__global uint *sums)
{
    __local uint words[WORDS];
    for (uint i = get_local_id(0); i < WORDS; i += get_local_size(0))
        words[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint i = get_local_id(0); i < WORDS; i += get_local_size(0))
        sum += words[WORDS - 1 - i];
    sums[get_local_id(0)] = sum;
}
