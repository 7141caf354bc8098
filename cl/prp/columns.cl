// The column half of a squaring: inverse transform of the columns, unweighting, carry propagation, weighting, and the
// forward transform of the columns for the next iteration, all in one kernel.
//
// Carries travel along the rows, from each column to the next. So a work-group takes a run of adjacent pairs of
// columns in order, and keeps the carries in registers. Only the first pair of a run, its carry boundary, needs the
// carries of another work-group. That pair's words are saved, and a carry fix-up later adds the missing carries and
// transforms the pair. The fix-up is a separate launch, or with FUSED_FIXUP it falls to whichever of the two
// work-groups reaches the boundary second. In neither case does a work-group wait for another.
//
// The columns use stages.cl in the opposite direction: the inverse_ stages are the columns' forward transform, from the
// words to the spectrum. That only negates the frequencies, and lets the carries work on the inner stage's registers.
//
// A work-item handles a quad at a time: the four consecutive words that one row has in a pair of columns. Each
// arithmetic's carry.cl has the functions on quads, which are a `Quad` in memory and `Words` in registers.
//
// Prefetching the next pair makes an iteration of the FFT 2% shorter on an H200, but 3% longer on an H100.
//
// Set by the host:
//   HEIGHT, WIDTH   rows and columns of the transform's matrix
//   RUN_PAIRS       pairs in one work-group's run
//   RADIX_1, INNER  radices of the first stage and of the inner stage
//   FUSED_FIXUP     1 to do the carry fix-up in `carry_fused`, which saves a launch
//   MEASURES_ERROR  1 to record the largest error that carry.cl reports, which is stored after `run_carries`

#define PAIRS (WIDTH / 2)
#define RUNS ((PAIRS + RUN_PAIRS - 1) / RUN_PAIRS)

INLINE uint own_row(uint i) {
    return local_id() + i * TILES;
}

// Returns the index of input `i` of a first-stage butterfly.
INLINE size_t column_index(uint pair, uint butterfly, uint i) {
    return point_index(0, 2 * pair + butterfly % 2) + point_index(first_point(butterfly) + i * FIRST_STRIDE, 0);
}

INLINE void inverse_plane(uint plane, uint pair, Complex lines[2][INNER], global const Spectrum *spectrum,
                          global const Twiddle *all_twiddles, local const Twiddle *twiddles, local Packed *tiles,
                          bool is_active) {
    if (is_active) EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        EACH(i, RADIX_1) x[i] = load_point(plane, spectrum, column_index(pair, butterfly, i));
        first_stage(plane, tiles, butterfly, x);
    }
    middle_stages(plane, tiles, twiddles, is_active);
    if (is_active && has_tile()) {
        Twiddle own_twiddles[INNER];
        load_inner_twiddles(all_twiddles + MIDDLE_TWIDDLES, own_twiddles);
        inner_stage(plane, tiles, own_twiddles, lines);
    }
}

INLINE void forward_plane(uint plane, uint pair, Complex lines[2][INNER], global Spectrum *spectrum,
                          global const Twiddle *all_twiddles, local const Twiddle *twiddles, local Packed *tiles,
                          bool is_active) {
    if (is_active && has_tile()) {
        Twiddle own_twiddles[INNER];
        load_inner_twiddles(all_twiddles + MIDDLE_TWIDDLES, own_twiddles);
        inverse_inner_stage(plane, tiles, own_twiddles, lines);
    }
    inverse_middle_stages(plane, tiles, twiddles, is_active);
    if (is_active) EACH_BUTTERFLY(butterfly, RADIX_1) {
        Complex x[RADIX_1];
        inverse_first_stage(plane, tiles, butterfly, x);
        EACH(i, RADIX_1) store_point(plane, spectrum, column_index(pair, butterfly, i), x[i]);
    }
}

// Reads one pair of columns from `spectrum`, and leaves its inverse transform in `lines`. The planes come in the
// opposite order to `forward_pair`, so that no barrier is needed between the two functions. A loop over the planes
// would be too large for some compilers to unroll.
INLINE void inverse_pair(uint pair, Complex lines[2][INNER], global const Spectrum *spectrum,
                         global const Twiddle *all_twiddles, local const Twiddle *twiddles, local Packed *tiles,
                         bool is_active) {
#if PLANES > 1
    inverse_plane(1, pair, lines, spectrum, all_twiddles, twiddles, tiles, is_active);
    local_barrier();
#endif
    inverse_plane(0, pair, lines, spectrum, all_twiddles, twiddles, tiles, is_active);
}

// Writes the forward transform of `lines` to one pair of columns in `spectrum`.
INLINE void forward_pair(uint pair, Complex lines[2][INNER], global Spectrum *spectrum,
                         global const Twiddle *all_twiddles, local const Twiddle *twiddles, local Packed *tiles,
                         bool is_active) {
    forward_plane(0, pair, lines, spectrum, all_twiddles, twiddles, tiles, is_active);
#if PLANES > 1
    local_barrier();
    forward_plane(1, pair, lines, spectrum, all_twiddles, twiddles, tiles, is_active);
#endif
}

// Adds the previous run's carry to a boundary's quad. The end of a row carries into the next row, and the last row
// carries into the first, because 2^p = 1 modulo 2^p - 1.
INLINE Words fix_up_boundary(Exponent p, uint run, uint row, global const Quad *boundaries,
                             global const long *run_carries) {
    uint before = run > 0 ? (run - 1) * HEIGHT + row : (RUNS - 1) * HEIGHT + (row > 0 ? row : HEIGHT) - 1;
    return add_carry(p, row, run * RUN_PAIRS, boundaries[run * HEIGHT + row], run_carries[before]);
}

// Takes a quad off one of this work-item's rows, whose points are already weighted.
INLINE void subtract_quad(Exponent p, uint row, uint pair, global const Weight *weights, Quad quad,
                          Complex lines[2][INNER]) {
    Complex points[2];
    apply_weights(p, row, pair, weights, to_words(p, row, pair, quad), points, points + 1);
    EACH(i, INNER) if (i == row / TILES) EACH(line, 2) lines[line][i] = reduce(sub(lines[line][i], points[line]));
}

// Returns the counters of the boundaries, which follow the carries and the largest error.
INLINE global uint *arrivals_of(global long *run_carries) {
    return (global uint *)(run_carries + RUNS * HEIGHT + 1);
}

// One work-item calls this after its work-group has written its side of a boundary: the words or the carries. Each
// launch adds two to the counter, so it never needs a reset.
INLINE bool arrives_second(global uint *arrivals) {
    return fenced_increment(arrivals) % 2;
}

// With `stores_words`, the kernel skips the forward transform and writes the words to `number`, except for the
// boundaries, which `carry_fixup` adds. `spectrum` is then no longer valid.
//
// A Lucas-Lehmer test takes `subtrahend` off the quad whose index is `subtract_at`. That leaves one word up to a bit
// too large, which the next carry propagation absorbs.
//
// With FUSED_FIXUP, the loop has two more rounds, for the run's own boundary and for that of the next run. They share
// the code of the forward transform, which keeps the kernel within the instruction cache.
INLINE void carry_run(Exponent p, uint run, bool stores_words, global Spectrum *spectrum, global Quad *number,
                      global Quad *boundaries, global long *run_carries, global const Twiddle *all_twiddles,
                      global const Weight *weights, uint subtract_at, Quad subtrahend, local Packed *tiles,
                      local Twiddle *twiddles, local uint *owns_fixup) {
    EACH_IN_GROUP(i, MIDDLE_TWIDDLES) twiddles[i] = all_twiddles[i];
    global uint *arrivals = arrivals_of(run_carries);
    uint boundary = run * RUN_PAIRS, end = min(boundary + RUN_PAIRS, (uint)PAIRS);
    long carries[INNER] = {0};
    for (uint step = boundary; step < end + 2 * FUSED_FIXUP; step++) {
        bool is_fixup = FUSED_FIXUP && step >= end;
        uint fixup_run = (run + step - end) % RUNS, pair = is_fixup ? fixup_run * RUN_PAIRS : step;
        // This is always 0, but the compiler cannot tell. Otherwise it would hoist addresses and table reads out of
        // the loop and spill registers, which makes an iteration of the FFT 13% longer on an H100.
        uint zero = (step & p.little_bits) >> 8;
        Complex lines[2][INNER] = {{0}};
        inverse_pair(pair, lines, spectrum, all_twiddles + zero, twiddles + zero, tiles + zero, !is_fixup);
        bool do_forward = is_fixup ? owns_fixup[step - end] : pair != boundary && !stores_words;
        if (has_tile() && !is_fixup) {
            global Quad *saved = pair == boundary ? boundaries + run * HEIGHT : number + pair;
            uint saved_stride = pair == boundary ? 1 : PAIRS;
            float error = 0;
            REPEAT(i, INNER, {
                uint row = own_row(i) + zero;
                Words words = unweight_and_carry(p, row, pair, weights, lines[0][i], lines[1][i], carries + i, &error);
                if (!do_forward) saved[own_row(i) * saved_stride] = to_quad(p, row, pair, words);
                apply_weights(p, row, pair, weights, words, &lines[0][i], &lines[1][i]);
            })
            uint subtract_row = subtract_at / PAIRS + zero;
            if (pair == subtract_at % PAIRS && subtract_row < HEIGHT && subtract_row % TILES == local_id()) {
                if (!do_forward) saved[subtract_row * saved_stride] -= subtrahend;
                subtract_quad(p, subtract_row, pair, weights, subtrahend, lines);
            }
            if (step + 1 == end) EACH(i, INNER) run_carries[run * HEIGHT + own_row(i)] = carries[i];
            if (MEASURES_ERROR) atomic_max((global uint *)(run_carries + RUNS * HEIGHT), as_uint(error));
        }
        // PoCL 3.1 miscompiles the NTT's columns in a padded group if this is an `else`.
        if (has_tile() && is_fixup && do_forward) {
            EACH(i, INNER) {
                Words words = fix_up_boundary(p, fixup_run, own_row(i) + zero, boundaries, run_carries);
                apply_weights(p, own_row(i) + zero, pair, weights, words, &lines[0][i], &lines[1][i]);
            }
        }
        forward_pair(pair, lines, spectrum, all_twiddles + 2 * zero, twiddles + 2 * zero, tiles + 2 * zero, do_forward);
        // The barriers just above ensure that every work-item has written its words or its carries. On NVIDIA's cards,
        // which alone fuse the fix-up, a local barrier orders global memory too.
        if (FUSED_FIXUP && local_id() == 0) {
            if (step == boundary) owns_fixup[0] = !stores_words && arrives_second(arrivals + run);
            if (step + 1 == end) owns_fixup[1] = !stores_words && arrives_second(arrivals + (run + 1) % RUNS);
        }
    }
}

GROUP_KERNEL carry_fused(Exponent p, uint stores_words, global Spectrum *restrict spectrum,
                         global Quad *restrict number, global Quad *boundaries, global long *run_carries,
                         global const Twiddle *restrict all_twiddles, global const Weight *restrict weights,
                         uint subtract_at, Quad subtrahend) {
    local Packed tiles[TILES * TILE_STRIDE];
    // No array may be empty, and a short line has no middle stage.
    local Twiddle twiddles[MIDDLE_TWIDDLES + 1];
    // These say whether this work-group fixes up its own boundary, and that of the next run.
    local uint owns_fixup[2];
    carry_run(p, get_group_id(0), stores_words, spectrum, number, boundaries, run_carries, all_twiddles, weights,
              subtract_at, subtrahend, tiles, twiddles, owns_fixup);
}

// The forward transform of the columns. With `from_words`, it transforms every pair of `number`. Otherwise it is the
// carry fix-up between two iterations, and transforms only the boundaries that `carry_fused` left.
GROUP_KERNEL forward_columns(Exponent p, uint from_words, global Spectrum *restrict spectrum,
                             global const Quad *restrict number, global const Quad *restrict boundaries,
                             global const long *restrict run_carries, global const Twiddle *restrict all_twiddles,
                             global const Weight *restrict weights) {
    local Packed tiles[TILES * TILE_STRIDE];
    local Twiddle twiddles[MIDDLE_TWIDDLES + 1];
    EACH_IN_GROUP(i, MIDDLE_TWIDDLES) twiddles[i] = all_twiddles[i];
    uint group = get_group_id(0), pair = from_words ? group : group * RUN_PAIRS;
    Complex lines[2][INNER];
    if (has_tile()) {
        Words words[INNER];
        if (from_words) EACH(i, INNER) words[i] = to_words(p, own_row(i), pair, number[own_row(i) * PAIRS + group]);
        else EACH(i, INNER) words[i] = fix_up_boundary(p, group, own_row(i), boundaries, run_carries);
        EACH(i, INNER) apply_weights(p, own_row(i), pair, weights, words[i], &lines[0][i], &lines[1][i]);
    }
    forward_pair(pair, lines, spectrum, all_twiddles, twiddles, tiles, true);
}

// The carry fix-up after `carry_fused` with `stores_words`. It writes the boundaries' words to `number`.
kernel void carry_fixup(Exponent p, global Quad *restrict number, global const Quad *restrict boundaries,
                        global const long *restrict run_carries) {
    uint run = get_global_id(0) / HEIGHT, row = get_global_id(0) % HEIGHT;
    if (run >= RUNS) return;
    uint pair = run * RUN_PAIRS;
    number[row * PAIRS + pair] = to_quad(p, row, pair, fix_up_boundary(p, run, row, boundaries, run_carries));
}
