// Many squarings in one launch, for transforms so short that the host could hardly launch their kernels fast enough.
//
// Each work-group draws a ticket, which stands for one group of the rows or of the columns in one iteration. It waits
// until the groups of all earlier stages have finished. Those drew their tickets before it, so they are already
// running, and the wait always ends. Like FUSED_FIXUP, this needs a fence between work-groups.
//
// Set by the host:
//   LOCAL_BYTES  local memory that the rows or the columns need

#define ROW_GROUPS (ROWS / 2 + 1)
#define ROW_TICKETS (PLANES * ROW_GROUPS)
#define ITERATION_TICKETS (ROW_TICKETS + RUNS)

// Both counters are 0 between launches.
typedef struct {
    uint drawn, finished;
} Tickets;

INLINE uint draw_and_wait(volatile global Tickets *tickets) {
    uint ticket = atomic_inc(&tickets->drawn), place = ticket % ITERATION_TICKETS;
    uint earlier_stages = ticket - place + (place < ROW_TICKETS ? 0 : ROW_TICKETS);
    wait_for_count(&tickets->finished, earlier_stages, place < ROW_TICKETS ? RUNS : ROW_TICKETS);
    return place;
}

INLINE void finish(volatile global Tickets *tickets) {
    if (fenced_increment(&tickets->finished) + 1 == get_num_groups(0)) tickets->drawn = 0, tickets->finished = 0;
}

GROUP_KERNEL iterate(Exponent p, global Spectrum *spectrum, global Quad *boundaries, global long *run_carries,
                     global const Twiddle *restrict all_twiddles, global const Weight *restrict weights,
#if PLANES > 1
                     global const void *row_twiddles_0, global const void *inner_twiddles_0,
                     global const void *row_twiddles_1, global const void *inner_twiddles_1
#else
                     global const void *restrict row_twiddles_0, global const void *restrict inner_twiddles_0
#endif
) {
    local Packed memory[LOCAL_BYTES / sizeof(Packed)];
    local uint own_place, owns_fixup[2];
    global Tickets *tickets = (global Tickets *)(arrivals_of(run_carries) + RUNS);
    if (local_id() == 0) own_place = draw_and_wait(tickets);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    uint place = own_place;
    if (place < ROW_GROUPS) {
        rows_0_square_row(place, spectrum, row_twiddles_0, inner_twiddles_0, memory);
#if PLANES > 1
    } else if (place < ROW_TICKETS) {
        rows_1_square_row(place - ROW_GROUPS, spectrum, row_twiddles_1, inner_twiddles_1, memory);
#endif
    } else {
        carry_run(p, place - ROW_TICKETS, false, spectrum, boundaries, boundaries, run_carries, all_twiddles, weights,
                  UINT_MAX, (Quad)0, memory, (local Twiddle *)(memory + TILES * TILE_STRIDE), owns_fixup);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (local_id() == 0) finish(tickets);
}
