// The trial-factoring kernel. A work-group sieves one segment of one class, compacts the surviving candidates into a
// list, and tests whether 2^p = 1 modulo each. While one work-group sieves, another on the same compute unit keeps
// the multipliers busy.
//
// The list gives every work-item the same amount of work. Taking candidates straight from the bitmap is 41% slower on
// an H200.
//
// Set by the host:
//   GROUP_SIZE     work-items in a work-group
//   SEGMENT_WORDS  32-bit words in a segment's bitmap
//   CHUNK_WORDS    words of the bitmap that are compacted at a time, at most 2,048
//   LIST_LENGTH    survivors that the list holds, an even number; a chunk with more takes several passes
//   FIND_CAPACITY  factors and canaries that a report holds

typedef struct {
    uint finds;
    // The host checks these counts, to detect skipped work.
    uint k_count, survivors, tested;
    // Each entry is a class, counted from the launch's first, and a k_index.
    uint found[FIND_CAPACITY][2];
} Report;

INLINE uint count_own_survivors(local const uint *chunk, uint words)
{
    uint count = 0;
#pragma unroll 1
    for (uint word = get_local_id(0); word < words; word += GROUP_SIZE)
        count += popcount(~chunk[word]);
    return count;
}

// Writes this work-item's survivors to the list, from `slot` on. Survivors that an earlier pass tested have a slot
// that has wrapped below zero, so the bounds check skips them.
INLINE void list_survivors(local ushort *list, uint slot, local const uint *chunk, uint words)
{
#pragma unroll 1
    for (uint word = get_local_id(0); word < words; word += GROUP_SIZE) {
#pragma unroll 1
        for (uint bits = ~chunk[word]; bits; slot++) {
            uint bit = 31 - clz(bits);
            bits ^= 1u << bit;
            if (slot < LIST_LENGTH)
                list[slot] = 32 * word + bit;
        }
    }
}

INLINE void report_if_found(global Report *report, const Launch *launch, uint residue, uint class, uint k_index)
{
    if (residue != 1 && residue != launch->canary)
        return;
    uint slot = atomic_inc(&report->finds);
    if (slot < FIND_CAPACITY) {
        report->found[slot][0] = class;
        report->found[slot][1] = k_index;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
search(Launch launch, global const uint *class_offsets, global const uint *primes, global const uint *reciprocals,
       global const uint *sieve_offsets, global Report *report)
{
    local uint bitmap[SEGMENT_WORDS];
    local ushort list[LIST_LENGTH];
    local uint survivors, tested_by_group;
    uint item = get_local_id(0), class = get_group_id(0) % launch.classes;
    uint first_k_index = get_group_id(0) / launch.classes * (32 * SEGMENT_WORDS);
    uint k_count = min(launch.k_count - first_k_index, 32u * SEGMENT_WORDS), words = (k_count + 31) / 32;
    if (item == 0)
        survivors = tested_by_group = 0;
    Segment segment = {primes, reciprocals, sieve_offsets + class * launch.primes, launch.primes,
                       first_k_index, k_count};
    sieve(bitmap, &segment);

    Uint96 first = first_candidate(&launch, class_offsets[class]);
    ulong stride = candidate_stride(&launch);
    uint listed = 0, tested = 0;
    for (uint chunk = 0; chunk < words; chunk += CHUNK_WORDS) {
        uint chunk_words = min(words - chunk, (uint)CHUNK_WORDS), chunk_start = first_k_index + 32 * chunk, pending;
        uint slot = atomic_add(&survivors, count_own_survivors(bitmap + chunk, chunk_words));
        do {
            list_survivors(list, slot - listed, bitmap + chunk, chunk_words);
            barrier(CLK_LOCAL_MEM_FENCE);
            pending = survivors - listed;
            uint count = min(pending, (uint)LIST_LENGTH);
            for (uint at = PAIR * item; at < count; at += PAIR * GROUP_SIZE) {
                uint is_whole_pair = at + 1 < count;
                uint2 k_index = chunk_start + (uint2)(list[at], list[at + is_whole_pair]);
                uint2 residues = powmod_pair(&launch, add_multiple(first, k_index.x, stride),
                                             add_multiple(first, k_index.y, stride));
                report_if_found(report, &launch, residues.x, class, k_index.x);
                if (is_whole_pair)
                    report_if_found(report, &launch, residues.y, class, k_index.y);
                tested += 1 + is_whole_pair;
            }
            listed += count;
            barrier(CLK_LOCAL_MEM_FENCE);
        } while (pending > LIST_LENGTH);
    }

    atomic_add(&tested_by_group, tested);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        atomic_add(&report->k_count, k_count);
        atomic_add(&report->survivors, survivors);
        atomic_add(&report->tested, tested_by_group);
    }
}
