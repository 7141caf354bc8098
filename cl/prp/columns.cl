// The column half of an IBDWT squaring: inverse FFT of the columns, unweighting, carry propagation, weighting, and
// the forward FFT of the columns for the next iteration, all in one kernel.
//
// Carries travel along the rows, from each column to the next. So a work-group takes a run of adjacent pairs of
// columns in order, and keeps the carries in registers. Only the first pair of a run, its carry boundary, needs the
// carries of another work-group. That pair's words are saved, and a carry fix-up later adds the missing carries and
// transforms the pair. The fix-up is a separate launch, or with FUSED_FIXUP it falls to whichever of the two
// work-groups reaches the boundary second. In neither case does a work-group wait for another.
//
// The columns use stages.cl in the opposite direction: the inverse_ stages are the columns' forward FFT, from the
// words to the spectrum. That only negates the frequencies, and lets the carries work on the inner stage's registers.
//
// Set by the host:
//   HEIGHT             rows of the FFT's matrix
//   PAIRS              pairs of columns
//   RUN_PAIRS          pairs in one work-group's run
//   RADIX_1, INNER     radices of the first stage and of the inner stage
//   FUSED_FIXUP        1 to do the carry fix-up in `carry_fused`, which saves a launch
//   MEASURES_ROUNDOFF  1 to record the largest round-off error, which is stored after `run_carries`
//   IS_NVIDIA          1 to use inline PTX

#define RUNS ((PAIRS + RUN_PAIRS - 1) / RUN_PAIRS)

INLINE uint own_row(uint i) {
    return local_id() + i * TILES;
}

INLINE void load_columns(global const Complex *spectrum, uint pair, local Complex *tiles) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        global const Complex *column = spectrum + point_index(0, 2 * pair + butterfly % 2);
        EACH(i, RADIX_1) x[i] = column[point_index(first_point(butterfly) + i * FIRST_STRIDE, 0)];
        first_stage(tiles, butterfly, x);
    }
}

INLINE void store_columns(global Complex *spectrum, uint pair, local Complex *tiles) {
    EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        inverse_first_stage(tiles, butterfly, x);
        global Complex *column = spectrum + point_index(0, 2 * pair + butterfly % 2);
        EACH(i, RADIX_1) column[point_index(first_point(butterfly) + i * FIRST_STRIDE, 0)] = x[i];
    }
}

INLINE void load_inner_twiddles(global const Complex *twiddles, Complex *own) {
    EACH(i, INNER) own[i] = twiddles[OUTER_TWIDDLES + own_row(i)];
}

// Adds the previous run's carry to a boundary's quad. The end of a row carries into the next row, and the last row
// carries into the first, because 2^p = 1 modulo 2^p - 1.
INLINE int4 fix_up_boundary(Exponent p, uint run, uint row, global const int4 *boundaries,
                            global const long *run_carries) {
    uint before = run > 0 ? (run - 1) * HEIGHT + row : (RUNS - 1) * HEIGHT + (row > 0 ? row : HEIGHT) - 1;
    return add_carry(p, row, run * RUN_PAIRS, boundaries[run * HEIGHT + row], run_carries[before]);
}

// Weights one pair of columns, and writes its forward FFT to `spectrum`.
INLINE void forward_pair(Exponent p, uint pair, const int4 *quads, global Complex *spectrum,
                         global const Complex *all_twiddles, global const double2 *weights, local Complex *tiles,
                         local const Complex *twiddles, bool is_active) {
    if (is_active && local_id() < TILES) {
        Complex own_twiddles[INNER], lines[2][INNER];
        EACH(i, INNER) apply_weights(p, own_row(i), pair, weights, quads[i], &lines[0][i], &lines[1][i]);
        load_inner_twiddles(all_twiddles, own_twiddles);
        inverse_inner_stage(tiles, own_twiddles, lines);
    }
    inverse_middle_stages(tiles, twiddles, is_active);
    if (is_active) store_columns(spectrum, pair, tiles);
}

// OpenCL 1.2 has no fence between work-groups, so the host sets FUSED_FIXUP only for NVIDIA's cards.
INLINE void device_fence(void) {
#if IS_NVIDIA
    asm volatile("membar.gl;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

// One work-item calls this after its work-group has written its side of a boundary: the words or the carries. Each
// launch adds two to the counter, so it never needs a reset.
INLINE bool arrives_second(global uint *arrivals) {
    device_fence();
    bool is_second = atomic_inc(arrivals) % 2;
    device_fence();
    return is_second;
}

// With `to_words`, the kernel skips the forward FFT and writes the words to `number`, except for the boundaries,
// which `carry_fixup` adds. `spectrum` is then no longer valid.
GROUP_KERNEL carry_fused(Exponent p, uint to_words, global Complex *restrict spectrum, global int4 *restrict number,
                         global int4 *boundaries, global long *run_carries, global const Complex *restrict all_twiddles,
                         global const double2 *restrict weights) {
    local Complex tiles[TILES * TILE_STRIDE], twiddles[OUTER_TWIDDLES];
    EACH_IN_GROUP(i, OUTER_TWIDDLES) twiddles[i] = all_twiddles[i];
#if FUSED_FIXUP
    // These say whether this work-group fixes up its own boundary, and that of the next run.
    local uint owns_fixup[2];
    global uint *arrivals = (global uint *)(run_carries + RUNS * HEIGHT + 1);
#endif
    uint run = get_group_id(0), boundary = run * RUN_PAIRS, end = min(boundary + RUN_PAIRS, (uint)PAIRS);
    long carries[INNER] = {0};
    for (uint pair = boundary; pair < end; pair++) {
        bool do_forward = pair != boundary && !to_words;
        load_columns(spectrum, pair, tiles);
        middle_stages(tiles, twiddles);
        if (local_id() < TILES) {
            // This is always 0, but the compiler cannot tell. Otherwise it would hoist the table reads out of the
            // loop and spill registers, which makes an iteration 13% longer on an H100.
            uint zero = (pair & p.little_bits) >> 8;
            Complex own_twiddles[INNER], lines[2][INNER];
            load_inner_twiddles(all_twiddles + zero, own_twiddles);
            inner_stage(tiles, own_twiddles, lines);
            global int4 *saved = pair == boundary ? boundaries + run * HEIGHT : number + pair;
            float roundoff = 0;
            EACH(i, INNER) {
                uint row = own_row(i) + zero;
                int4 quad = unweight_and_carry(p, row, pair, weights, lines[0][i], lines[1][i], carries + i, &roundoff);
                if (!do_forward) saved[own_row(i) * (pair == boundary ? 1 : PAIRS)] = quad;
                apply_weights(p, row, pair, weights, quad, &lines[0][i], &lines[1][i]);
            }
            if (MEASURES_ROUNDOFF) atomic_max((global uint *)(run_carries + RUNS * HEIGHT), as_uint(roundoff));
            if (do_forward) {
                load_inner_twiddles(all_twiddles + 2 * zero, own_twiddles);
                inverse_inner_stage(tiles, own_twiddles, lines);
            }
        }
        inverse_middle_stages(tiles, twiddles, do_forward);
        if (do_forward) store_columns(spectrum, pair, tiles);
#if FUSED_FIXUP
        // The barriers just above ensure that every work-item has written its words of the boundary.
        if (pair == boundary && local_id() == 0) owns_fixup[0] = !to_words && arrives_second(arrivals + run);
#endif
    }
    if (local_id() < TILES) EACH(i, INNER) run_carries[run * HEIGHT + own_row(i)] = carries[i];
#if FUSED_FIXUP
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (local_id() == 0) owns_fixup[1] = !to_words && arrives_second(arrivals + (run + 1) % RUNS);
#pragma unroll 1
    for (uint next = 0; next < 2; next++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        uint fixup_run = (run + next) % RUNS;
        int4 quads[INNER];
        if (owns_fixup[next] && local_id() < TILES) {
            EACH(i, INNER) quads[i] = fix_up_boundary(p, fixup_run, own_row(i), boundaries, run_carries);
        }
        forward_pair(p, fixup_run * RUN_PAIRS, quads, spectrum, all_twiddles, weights, tiles, twiddles,
                     owns_fixup[next]);
    }
#endif
}

// The forward FFT of the columns. With `from_words`, it transforms every pair of `number`. Otherwise it is the carry
// fix-up between two iterations, and transforms only the boundaries that `carry_fused` left.
GROUP_KERNEL forward_columns(Exponent p, uint from_words, global Complex *restrict spectrum,
                             global const int4 *restrict number, global const int4 *restrict boundaries,
                             global const long *restrict run_carries, global const Complex *restrict all_twiddles,
                             global const double2 *restrict weights) {
    local Complex tiles[TILES * TILE_STRIDE], twiddles[OUTER_TWIDDLES];
    EACH_IN_GROUP(i, OUTER_TWIDDLES) twiddles[i] = all_twiddles[i];
    uint group = get_group_id(0);
    int4 quads[INNER];
    if (local_id() < TILES) {
        if (from_words) EACH(i, INNER) quads[i] = number[own_row(i) * PAIRS + group];
        else EACH(i, INNER) quads[i] = fix_up_boundary(p, group, own_row(i), boundaries, run_carries);
    }
    forward_pair(p, from_words ? group : group * RUN_PAIRS, quads, spectrum, all_twiddles, weights, tiles, twiddles,
                 true);
}

// The carry fix-up after `carry_fused` with `to_words`. It writes the boundaries' words to `number`.
kernel void carry_fixup(Exponent p, global int4 *restrict number, global const int4 *restrict boundaries,
                        global const long *restrict run_carries) {
    uint run = get_global_id(0) / HEIGHT, row = get_global_id(0) % HEIGHT;
    if (run < RUNS) number[row * PAIRS + run * RUN_PAIRS] = fix_up_boundary(p, run, row, boundaries, run_carries);
}
