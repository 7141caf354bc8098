// A team is 16 work-items that compute a hash together, one to a lane. This is how they pass words around.
// A group is a multiple of 32 work-items.

#define LANES 16

#if AMD_MEDIA_OPS && defined(__AMDGCN__) && defined(__clang__)
#define AMD_PERMUTES 1
#else
#define AMD_PERMUTES 0
#endif
#define HAS_SHUFFLES (NVIDIA_PTX || AMD_PERMUTES)

// Without shuffles, words go through local memory. Lanes need not run in step, so two boards take turns:
// the barrier after a write to one shows that every work-item has finished reading the other.
#define EXCHANGE_WORDS(group_size) (HAS_SHUFFLES ? 1 : 2 * (group_size))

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

// Every work-item of the group must call it.
INLINE void shuffle_put(LaneGroup *lane_group, uint word)
{
#if HAS_SHUFFLES
    lane_group->value = word;
#else
    lane_group->buffer_start = get_local_size(0) - lane_group->buffer_start;
    lane_group->exchange[lane_group->buffer_start + get_local_id(0)] = word;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// What lane `lane % 16` offered last. Every lane must call it.
INLINE uint shuffle_get(const LaneGroup *lane_group, uint lane)
{
#if NVIDIA_PTX
    uint word;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 0x101f, 0xffffffff;" : "=r"(word) : "r"(lane_group->value), "r"(lane));
    return word;
#elif AMD_PERMUTES
    uint lane_in_wave = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_amdgcn_ds_bpermute(4 * (lane_in_wave - lane_group->lane + lane % LANES), lane_group->value);
#else
    return lane_group->exchange[lane_group->buffer_start + get_local_id(0) - lane_group->lane + lane % LANES];
#endif
}
