// A mixed-radix transform in local memory. One work-group transforms LINES lines at once, where a line is a column, a
// row or a piece of a row.
//
// A line has LENGTH = RADIX_1 * RADIX_2 * RADIX_3 * INNER points, and takes up to three outer stages and an inner
// stage. The first stage reads global memory. The others work in place on TILES tiles of local memory, each of which
// holds INNER points of each line. In the inner stage, work-item t takes tile t, and ends with frequencies t, t +
// TILES, t + 2 TILES and so on in its registers. The inverse runs the same stages in reverse order, so no
// digit-reversal pass is needed.
//
// A stage applies its twiddles before its butterflies. They depend only on the digits of the frequency that earlier
// stages have fixed, so adjacent work-items share them. A row's frequency from the columns' transform is one more such
// digit, so the four-step transform needs no separate multiplication by twiddles.
//
// Set by the host:
//   LINES                      lines in a work-group, 1 or 2
//   RADIX_1, RADIX_2, RADIX_3  radices of the outer stages; 1 leaves out the second or third stage
//   INNER                      radix of the inner stage
//   GROUP_SIZE                 work-items in a work-group, at least TILES

#define TILES (RADIX_1 * RADIX_2 * RADIX_3)
#define LENGTH (TILES * INNER)
#define TILE_POINTS (LINES * INNER)
// An odd stride avoids bank conflicts between tiles.
#define TILE_STRIDE (TILE_POINTS | 1)
#define FIRST_STRIDE (LENGTH / RADIX_1)

// A line's table starts with the twiddles of its middle stages, which the work-group copies to local memory. It leaves
// out each butterfly's first twiddle, which is 1.
#define MIDDLE_TWIDDLES (TILES - RADIX_1)

#define BUTTERFLIES(radix) (LINES * LENGTH / (radix))
#if INNER == 9
// A few work-items have a second butterfly. If that were unrolled, an iteration would take 8% longer on an H200.
#define EACH_BUTTERFLY(index, radix) \
    _Pragma("unroll 1") for (uint index = local_id(); index < BUTTERFLIES(radix); index += GROUP_SIZE)
#else
#define EACH_BUTTERFLY(index, radix) EACH_IN_GROUP(index, BUTTERFLIES(radix))
#endif

// Whether this work-item takes part in the inner stage.
INLINE bool has_tile(void) {
#if IS_GPU
    return GROUP_SIZE == TILES || local_id() < TILES;
#else
    // PoCL 3.1 miscompiles the columns if it can relate this check to those of the other stages.
    volatile uint id = local_id();
    return GROUP_SIZE == TILES || id < TILES;
#endif
}

// Returns the first input of a first-stage butterfly, in line `butterfly % LINES`. The others follow FIRST_STRIDE
// apart.
INLINE uint first_point(uint butterfly) {
    uint rest = butterfly / TILE_POINTS;
    return (rest % RADIX_2 * RADIX_3 + rest / RADIX_2) * INNER + butterfly % TILE_POINTS / LINES;
}

// Returns a butterfly's first point in local memory. Its points are `stride` tiles apart, where `stride` is the
// product of the earlier stages' radices.
INLINE size_t butterfly_base(uint butterfly, uint radix, uint stride) {
    uint rest = butterfly / TILE_POINTS;
    return (rest % stride + rest / stride * stride * radix) * TILE_STRIDE + butterfly % TILE_POINTS;
}

INLINE void first_stage(uint plane, local Packed *tiles, uint butterfly, Complex *x) {
    dft(RADIX_1, x);
    EACH(i, RADIX_1) store_tile(plane, tiles, butterfly_base(butterfly, RADIX_1, 1) + i * TILE_STRIDE, x[i]);
}

INLINE void inverse_first_stage(uint plane, local Packed *tiles, uint butterfly, Complex *x) {
    EACH(i, RADIX_1) x[i] = load_tile(plane, tiles, butterfly_base(butterfly, RADIX_1, 1) + i * TILE_STRIDE);
    inverse_dft(RADIX_1, x);
}

INLINE void middle_stage(uint plane, local Packed *tiles, local const Twiddle *twiddles, uint radix, uint stride,
                         bool is_inverse) {
    EACH_BUTTERFLY(butterfly, radix) {
        size_t first = butterfly_base(butterfly, radix, stride);
        local const Twiddle *table = twiddles + stride - RADIX_1 + butterfly / TILE_POINTS % stride * (radix - 1);
        Complex x[MAX_RADIX];
        Twiddle own_twiddles[MAX_RADIX];
        EACH_POINT(i, radix) x[i] = load_tile(plane, tiles, first + i * stride * TILE_STRIDE);
        EACH_POINT(i, radix) if (i > 0) own_twiddles[i] = table[i - 1];
        twiddled_dft(radix, x, own_twiddles, is_inverse);
        EACH_POINT(i, radix) store_tile(plane, tiles, first + i * stride * TILE_STRIDE, x[i]);
    }
}

// Runs the stages between the first stage and the inner stage. Some compilers cannot handle a barrier inside a branch,
// so an idle work-group calls this too, with `is_active` false.
INLINE void middle_stages(uint plane, local Packed *tiles, local const Twiddle *twiddles, bool is_active) {
    local_barrier();
#if RADIX_2 > 1
    if (is_active) middle_stage(plane, tiles, twiddles, RADIX_2, RADIX_1, false);
    local_barrier();
#endif
#if RADIX_3 > 1
    if (is_active) middle_stage(plane, tiles, twiddles, RADIX_3, RADIX_1 * RADIX_2, false);
    local_barrier();
#endif
}

INLINE void inverse_middle_stages(uint plane, local Packed *tiles, local const Twiddle *twiddles, bool is_active) {
    local_barrier();
#if RADIX_3 > 1
    if (is_active) middle_stage(plane, tiles, twiddles, RADIX_3, RADIX_1 * RADIX_2, true);
    local_barrier();
#endif
#if RADIX_2 > 1
    if (is_active) middle_stage(plane, tiles, twiddles, RADIX_2, RADIX_1, true);
    local_barrier();
#endif
}

// `table` has the twiddles of all work-items, in the order in which neighbours read them.
INLINE void load_inner_twiddles(global const Twiddle *table, Twiddle *own) {
    EACH(i, INNER) own[i] = table[i * TILES + local_id()];
}

INLINE size_t own_tile(void) {
    return local_id() * TILE_STRIDE;
}

// Sets one plane of `points`, and keeps the others.
INLINE void inner_line(uint plane, local const Packed *tiles, const Twiddle *twiddles, Complex *points, uint line) {
    Complex x[INNER];
    EACH(i, INNER) x[i] = load_tile(plane, tiles, own_tile() + LINES * i + line);
    twiddled_dft(INNER, x, twiddles, false);
    EACH(i, INNER) points[i] = with_plane(plane, points[i], x[i]);
}

INLINE void inverse_inner_line(uint plane, local Packed *tiles, const Twiddle *twiddles, Complex *points, uint line) {
    Complex x[INNER];
    EACH(i, INNER) x[i] = points[i];
    twiddled_dft(INNER, x, twiddles, true);
    EACH(i, INNER) store_tile(plane, tiles, own_tile() + LINES * i + line, x[i]);
}

INLINE void inner_stage(uint plane, local const Packed *tiles, const Twiddle *twiddles, Complex lines[LINES][INNER]) {
    REPEAT(line, LINES, inner_line(plane, tiles, twiddles, lines[line], line))
}

INLINE void inverse_inner_stage(uint plane, local Packed *tiles, const Twiddle *twiddles, Complex lines[LINES][INNER]) {
    REPEAT(line, LINES, inverse_inner_line(plane, tiles, twiddles, lines[line], line))
}
