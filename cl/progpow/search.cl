// The nonce search for ProgPoW, as KawPow and FiroPoW use it. Each work-item owns a nonce, and computes that nonce's
// initial and final Keccak-f[800] alone. The 64 rounds of the main loop need 16 lanes, so a lane group works through
// its 16 nonces together.
//
// Each work-item is one lane. On an H100, two lanes for each work-item are no faster, and four lose at least 4%.
//
// Set by the host:
//   GROUP_SIZE                   work-items in a work-group
//   DAG_ENTRIES                  256-byte entries in the DAG
//   TABLE_COPIES                 copies of the DAG's first 16 KiB in local memory
//   HASHES_PER_TEAM              hashes that a lane group interleaves to hide the DAG's latency, 1 or 2
//   FIRST_PADDING, LAST_PADDING  the words that pad the state of the initial and of the final Keccak

#define ROUNDS 64

__constant uint FIRST_PADS[15] = {FIRST_PADDING}, LAST_PADS[9] = {LAST_PADDING};

#define FOR_EACH_HASH(h) _Pragma("unroll") for (int h = 0; h < HASHES_PER_TEAM; h++)

// This is one lane's state of one hash.
typedef struct {
    uint registers[REGISTERS];
    uint4 dag_words; // this lane's part of the DAG entry that the round merges
} Lane;

INLINE void fetch_entry(Lane *lane, LaneGroup *lane_group, const Dag *dag, uint round)
{
    shuffle_put(lane_group, lane->registers[0]);
    lane->dag_words = load_dag_words(dag, shuffle_get(lane_group, round) % DAG_ENTRIES,
                                     (lane_group->lane ^ round) % LANES);
}

// Seeds this lane's registers for the nonce of lane `owner`, and starts the first round's DAG load.
INLINE void fill_mix(Lane *lane, LaneGroup *lane_group, const Dag *dag, const volatile uint *seed, uint owner)
{
    shuffle_put(lane_group, seed[0]);
    uint seed_low = shuffle_get(lane_group, owner);
    shuffle_put(lane_group, seed[1]);
    Kiss99 random = kiss99_seed(seed_low, shuffle_get(lane_group, owner), lane_group->lane, lane_group->lane);
#pragma unroll
    for (int i = 0; i < REGISTERS; i++)
        lane->registers[i] = kiss99(&random);
    fetch_entry(lane, lane_group, dag, 0);
}

// Reduces all 16 lanes to the 256-bit mix hash, which only the lane that owns the nonce keeps.
INLINE void reduce_mix(const Lane *lane, LaneGroup *lane_group, volatile uint *mix, uint owner)
{
    uint lane_hash = FNV_BASIS;
#pragma unroll
    for (int i = 0; i < REGISTERS; i++)
        lane_hash = fnv1a(lane_hash, lane->registers[i]);
    shuffle_put(lane_group, lane_hash);
    shuffle_put(lane_group, fnv1a(fnv1a(FNV_BASIS, lane_hash), shuffle_get(lane_group, lane_group->lane + 8)));
#pragma unroll
    for (int i = 0; i < 8; i++) {
        uint word = shuffle_get(lane_group, i);
        if (lane_group->lane == owner)
            mix[i] = word;
    }
}

INLINE void mix_hash(volatile uint *mix, const volatile uint *seed, LaneGroup *lane_group, const Dag *dag,
                     DagCache c_dag)
{
#pragma unroll 1
    for (uint owner = 0; owner < LANES; owner += HASHES_PER_TEAM) {
        Lane lanes[HASHES_PER_TEAM];
        FOR_EACH_HASH(h)
            fill_mix(&lanes[h], lane_group, dag, seed, owner + h);
        // Only a round's last four operations need its DAG entry. The loop exits just before them, which stops
        // the compiler from sinking the load to its use. So the load overlaps the other 29 operations.
#pragma unroll 1
        for (uint next_round = 1;; next_round++) {
            FOR_EACH_HASH(h)
                cache_and_math(lanes[h].registers, c_dag);
            if (next_round == ROUNDS)
                break;
            FOR_EACH_HASH(h) {
                merge_dag_words(lanes[h].registers, lanes[h].dag_words);
                fetch_entry(&lanes[h], lane_group, dag, next_round);
            }
        }
        FOR_EACH_HASH(h) {
            merge_dag_words(lanes[h].registers, lanes[h].dag_words);
            reduce_mix(&lanes[h], lane_group, mix, owner + h);
        }
    }
}

INLINE bool is_find(const Scan *scan, uint nonce, LaneGroup *lane_group, const Dag *dag, DagCache c_dag)
{
    // The header stores the nonce's high word big-endian, which is the order of a pool's extranonce prefix.
    uint state[25];
#pragma unroll
    for (int i = 0; i < 25; i++)
        state[i] = i < 8 ? scan->header[i] : i == 8 ? nonce : i == 9 ? swap_bytes(scan->header[9]) : FIRST_PADS[i - 10];
    keccak_f800(state);

    // This holds the initial Keccak's result, and then the mix hash. An index that the compiler cannot know forces
    // them into memory, which frees 16 registers for the main loop. An H100 is 9% slower without that.
    volatile uint spill[16];
    volatile uint *spilled = spill + (get_work_dim() - 1);
#pragma unroll
    for (int i = 0; i < 8; i++)
        spilled[i] = state[i];
    mix_hash(spilled + 8, spilled, lane_group, dag, c_dag);

#pragma unroll
    for (int i = 0; i < 25; i++)
        state[i] = i < 16 ? spilled[i] : LAST_PADS[i - 16];
    keccak_f800(state);
    uint least_significant_first[8] = {state[7], state[6], state[5], state[4], state[3], state[2], state[1], state[0]};
    return meets_target(least_significant_first, scan);
}

// A launch may have fewer work-items than nonces, so that a work-group loads its copies of the cached DAG only once.
// Nonces are taken at a fixed stride, because an atomic counter is 2% slower on an H100.
LANE_KERNEL __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void progpow_search(const Scan scan, __global uint *finds, __global const uint4 *first, __global const uint4 *second,
                    __global const uint4 *third, __global const uint4 *fourth)
{
    __local uint copies[DAG_CACHE_WORDS * TABLE_COPIES], exchange[EXCHANGE_WORDS(GROUP_SIZE)];
    const Dag dag = {first, second, third, fourth};
    DagCache c_dag = load_dag_cache(copies, (__global const uint *)first);
    LaneGroup lane_group = lane_group_init(exchange);

    for (uint start = get_group_id(0) * GROUP_SIZE; start < scan.count; start += get_global_size(0)) {
#if ALWAYS_SHUFFLES
        // All lanes must return together. The path without shuffles has barriers, so it cannot return early unless
        // the whole work-group agrees.
        shuffle_put(&lane_group, has_overflowed(finds));
        if (shuffle_get(&lane_group, 0))
            return;
#endif
        uint offset = start + get_local_id(0);
        if (is_find(&scan, scan.first_nonce + offset, &lane_group, &dag, c_dag) && offset < scan.count)
            report_find(finds, scan.first_nonce + offset);
    }
}
