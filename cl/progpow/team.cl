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
#define BOARD_WORDS(group_size) (HAS_SHUFFLES ? 1 : 2 * (group_size))

typedef struct {
    uint lane;
    uint offered;
    __local uint *boards;
    uint board;
} Team;

INLINE Team join_team(__local uint *boards)
{
    Team team = {get_local_id(0) % LANES, 0, boards, 0};
    return team;
}

// Every work-item of the group must call it.
INLINE void offer(Team *team, uint word)
{
#if HAS_SHUFFLES
    team->offered = word;
#else
    team->board = get_local_size(0) - team->board;
    team->boards[team->board + get_local_id(0)] = word;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// What lane `lane % 16` offered last. Every lane must call it.
INLINE uint offer_of(const Team *team, uint lane)
{
#if NVIDIA_PTX
    uint word;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 0x101f, 0xffffffff;" : "=r"(word) : "r"(team->offered), "r"(lane));
    return word;
#elif AMD_PERMUTES
    uint place_in_wave = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    return __builtin_amdgcn_ds_bpermute(4 * (place_in_wave - team->lane + lane % LANES), team->offered);
#else
    return team->boards[team->board + get_local_id(0) - team->lane + lane % LANES];
#endif
}
