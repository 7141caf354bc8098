// A group sieves one segment of one class, packs the survivors into a list, and tests them. While one group
// sieves, another on the same compute unit keeps the multipliers busy.
//
// Set by the host:
//   FIND_CAPACITY  finds that a report holds
//   BATCH_WORDS    words of the segment that are packed at a time, at most 2,048
//   LIST_LENGTH    survivors that the list holds, an even number; a batch with more takes several passes

typedef struct {
    uint finds;
    // The host checks these three.
    uint rows, survivors, tested;
    // Each find's class, counted from the launch's first, and its row.
    uint places[FIND_CAPACITY][2];
} Report;

INLINE uint count_own_survivors(local const uint *batch, uint words)
{
    uint count = 0;
#pragma unroll 1
    for (uint word = get_local_id(0); word < words; word += GROUP_SIZE)
        count += popcount(~batch[word]);
    return count;
}

// Lists this item's survivors from `place` on. Those of an earlier pass have places that wrap round.
INLINE void pack(local ushort *list, uint place, local const uint *batch, uint words)
{
#pragma unroll 1
    for (uint word = get_local_id(0); word < words; word += GROUP_SIZE) {
#pragma unroll 1
        for (uint bits = ~batch[word]; bits; place++) {
            uint bit = 31 - clz(bits);
            bits ^= 1u << bit;
            if (place < LIST_LENGTH)
                list[place] = 32 * word + bit;
        }
    }
}

INLINE void report_if_found(global Report *report, const Launch *launch, uint residue, uint class, uint row)
{
    if (residue != 1 && residue != launch->witness)
        return;
    uint place = atomic_inc(&report->finds);
    if (place < FIND_CAPACITY) {
        report->places[place][0] = class;
        report->places[place][1] = row;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
search(Launch launch, global const uint *class_offsets, global const uint *primes, global const uint *reciprocals,
       global const uint *lags, global Report *report)
{
    local uint struck[SEGMENT_WORDS];
    local ushort list[LIST_LENGTH];
    local uint survivors, tested_by_group;
    uint item = get_local_id(0), class = get_group_id(0) % launch.classes;
    uint first_row = get_group_id(0) / launch.classes * (32 * SEGMENT_WORDS);
    uint rows = min(launch.rows - first_row, 32u * SEGMENT_WORDS), words = (rows + 31) / 32;
    if (item == 0)
        survivors = tested_by_group = 0;
    Segment segment = {primes, reciprocals, lags + class * launch.primes, launch.primes, first_row, rows};
    sieve(struck, &segment);

    Wide first = first_candidate(&launch, class_offsets[class]);
    ulong stride = row_stride(&launch);
    uint listed = 0, tested = 0;
    for (uint batch = 0; batch < words; batch += BATCH_WORDS) {
        uint batch_words = min(words - batch, (uint)BATCH_WORDS), batch_row = first_row + 32 * batch, waiting;
        uint place = atomic_add(&survivors, count_own_survivors(struck + batch, batch_words));
        do {
            pack(list, place - listed, struck + batch, batch_words);
            barrier(CLK_LOCAL_MEM_FENCE);
            waiting = survivors - listed;
            uint count = min(waiting, (uint)LIST_LENGTH);
            for (uint at = PAIR * item; at < count; at += PAIR * GROUP_SIZE) {
                uint is_whole_pair = at + 1 < count;
                uint2 row = batch_row + (uint2)(list[at], list[at + is_whole_pair]);
                uint2 residues = residues_of(&launch, advance(first, row.x, stride), advance(first, row.y, stride));
                report_if_found(report, &launch, residues.x, class, row.x);
                if (is_whole_pair)
                    report_if_found(report, &launch, residues.y, class, row.y);
                tested += 1 + is_whole_pair;
            }
            listed += count;
            barrier(CLK_LOCAL_MEM_FENCE);
        } while (waiting > LIST_LENGTH);
    }

    atomic_add(&tested_by_group, tested);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        atomic_add(&report->rows, rows);
        atomic_add(&report->survivors, survivors);
        atomic_add(&report->tested, tested_by_group);
    }
}
