// Shuffles between the 16 lanes of a ProgPoW hash. A lane is one work-item, and a lane group is the 16 that compute a
// hash together. A work-group must be a multiple of 32 work-items.
//
// Set by the host:
//   NVIDIA_PTX        1 to use inline PTX
//   INTEL_SHUFFLES    1 to use cl_intel_subgroups, with a sub-group for each lane group
//   KHRONOS_SHUFFLES  1 to use cl_khr_subgroup_shuffle, if the compiler makes sub-groups of whole lane groups

#define LANES 16

#if AMD_MEDIA_OPS && defined(__AMDGCN__) && defined(__clang__)
#define AMD_PERMUTES 1
#else
#define AMD_PERMUTES 0
#endif

#if INTEL_SHUFFLES
#define LANE_KERNEL __kernel __attribute__((intel_reqd_sub_group_size(LANES)))
#else
#define LANE_KERNEL __kernel
#endif

#define ALWAYS_SHUFFLES (NVIDIA_PTX || AMD_PERMUTES || INTEL_SHUFFLES)
// This is the same for every work-item of a launch.
#if KHRONOS_SHUFFLES
#define HAS_SHUFFLES (get_max_sub_group_size() % LANES == 0)
#else
#define HAS_SHUFFLES ALWAYS_SHUFFLES
#endif

// Without shuffle instructions, words go through local memory. Lanes need not run in lockstep, so the exchange is
// double-buffered: the barrier after a write to one buffer shows that all reads of the other have finished.
#define EXCHANGE_WORDS(group_size) (ALWAYS_SHUFFLES ? 1 : 2 * (group_size))

typedef struct {
    uint lane;
    uint value;
    __local uint *exchange;
    uint buffer_start;
} LaneGroup;

INLINE LaneGroup lane_group_init(__local uint *exchange)
{
    LaneGroup lane_group = {get_local_id(0) % LANES, 0, exchange, 0};
    return lane_group;
}

// Makes `word` available to `shuffle_get`. Every work-item of the work-group must call this.
INLINE void shuffle_put(LaneGroup *lane_group, uint word)
{
    if (HAS_SHUFFLES) {
        lane_group->value = word;
    } else {
        lane_group->buffer_start = get_local_size(0) - lane_group->buffer_start;
        lane_group->exchange[lane_group->buffer_start + get_local_id(0)] = word;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Returns the word that lane `lane % 16` last passed to `shuffle_put`. Every lane must call this.
INLINE uint shuffle_get(const LaneGroup *lane_group, uint lane)
{
#if NVIDIA_PTX
    uint word;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 0x101f, 0xffffffff;" : "=r"(word) : "r"(lane_group->value), "r"(lane));
    return word;
#elif AMD_PERMUTES
    uint lane_in_wave = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_amdgcn_ds_bpermute(4 * (lane_in_wave - lane_group->lane + lane % LANES), lane_group->value);
#elif INTEL_SHUFFLES
    return intel_sub_group_shuffle(lane_group->value, lane % LANES);
#else
#if KHRONOS_SHUFFLES
    if (HAS_SHUFFLES)
        return sub_group_shuffle(lane_group->value, get_sub_group_local_id() - lane_group->lane + lane % LANES);
#endif
    return lane_group->exchange[lane_group->buffer_start + get_local_id(0) - lane_group->lane + lane % LANES];
#endif
}
