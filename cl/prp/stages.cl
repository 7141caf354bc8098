// A mixed-radix FFT in local memory. One work-group transforms two lines at once, where a line is a column, a row or
// a piece of a row.
//
// A line has LENGTH = RADIX_1 * RADIX_2 * RADIX_3 * INNER points, and takes up to three outer stages and an inner
// stage. The first stage reads global memory. The others work in place on TILES tiles of local memory, each of which
// holds INNER points of both lines. In the inner stage, work-item t takes tile t, and ends with frequencies t, t +
// TILES, t + 2 TILES and so on of both lines in its registers. The inverse runs the same stages in reverse order, so
// no digit-reversal pass is needed.
//
// A stage applies its twiddles before its butterflies. They depend only on the digits of the frequency that earlier
// stages have fixed, so adjacent work-items share them. A row's frequency from the column FFT is one more such digit,
// so the four-step FFT needs no separate multiplication by twiddles.
//
// Set by the host:
//   RADIX_1, RADIX_2, RADIX_3  radices of the outer stages, up to 16; 1 leaves out the second or third stage
//   INNER                      radix of the inner stage
//   GROUP_SIZE                 work-items in a work-group, at least TILES
//   IS_NVIDIA                  1 for NVIDIA's compiler

#define TILES (RADIX_1 * RADIX_2 * RADIX_3)
#define LENGTH (TILES * INNER)
#define TILE_POINTS (2 * INNER)
// One point of padding avoids bank conflicts between tiles.
#define TILE_STRIDE (TILE_POINTS + 1)
#define FIRST_STRIDE (LENGTH / RADIX_1)

// These are the offsets of each stage's twiddles in a line's table. The inner stage's part follows the outer stages.
#define TWIDDLES_2 RADIX_1
#define TWIDDLES_3 (TWIDDLES_2 + (RADIX_2 > 1) * RADIX_1 * RADIX_2)
#define OUTER_TWIDDLES (TWIDDLES_3 + (RADIX_3 > 1) * TILES)

// An unrolled loop over the indices below `count`, spread across the work-group.
#define EACH_IN_GROUP(index, count) \
    EACH(round, ((count) + GROUP_SIZE - 1) / GROUP_SIZE) \
    for (uint index = round * GROUP_SIZE + local_id(), once = 1; once && index < (count); once = 0)
#define EACH_BUTTERFLY(index, radix) EACH_IN_GROUP(index, 2 * LENGTH / (radix))

// NVIDIA's compiler ignores -cl-nv-maxrregcount in a kernel that has reqd_work_group_size.
#if IS_NVIDIA
#define GROUP_KERNEL kernel void
#else
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// The min() gives the compiler an upper bound, so it drops the range checks that every work-item passes.
INLINE uint local_id(void) {
    return min((uint)get_local_id(0), GROUP_SIZE - 1u);
}

INLINE void local_barrier(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Returns the first input of a first-stage butterfly, in line `butterfly % 2`. The others follow FIRST_STRIDE apart.
INLINE uint first_point(uint butterfly) {
    uint rest = butterfly / TILE_POINTS;
    return (rest % RADIX_2 * RADIX_3 + rest / RADIX_2) * INNER + butterfly % TILE_POINTS / 2;
}

// Returns a butterfly's first point in local memory. Its points are `stride` tiles apart, where `stride` is the
// product of the earlier stages' radices.
INLINE local Complex *butterfly_base(local Complex *tiles, uint butterfly, uint radix, uint stride) {
    uint rest = butterfly / TILE_POINTS;
    return tiles + (rest % stride + rest / stride * stride * radix) * TILE_STRIDE + butterfly % TILE_POINTS;
}

INLINE void first_stage(local Complex *tiles, uint butterfly, Complex *x) {
    dft(RADIX_1, x);
    EACH(i, RADIX_1) butterfly_base(tiles, butterfly, RADIX_1, 1)[i * TILE_STRIDE] = x[i];
}

INLINE void inverse_first_stage(local Complex *tiles, uint butterfly, Complex *x) {
    EACH(i, RADIX_1) x[i] = butterfly_base(tiles, butterfly, RADIX_1, 1)[i * TILE_STRIDE];
    inverse_dft(RADIX_1, x);
}

INLINE void middle_stage(local Complex *tiles, local const Complex *twiddles, uint radix, uint stride,
                         bool is_inverse) {
    EACH_BUTTERFLY(butterfly, radix) {
        local Complex *own = butterfly_base(tiles, butterfly, radix, stride);
        local const Complex *own_twiddles = twiddles + butterfly / TILE_POINTS % stride * radix;
        Complex x[MAX_RADIX];
        EACH(i, radix) x[i] = own[i * stride * TILE_STRIDE];
        if (is_inverse) inverse_dft(radix, x);
        EACH(i, radix) if (i > 0) x[i] = cmul(x[i], is_inverse ? conjugate(own_twiddles[i]) : own_twiddles[i]);
        if (!is_inverse) dft(radix, x);
        EACH(i, radix) own[i * stride * TILE_STRIDE] = x[i];
    }
}

// Runs the stages between the first stage and the inner stage.
INLINE void middle_stages(local Complex *tiles, local const Complex *twiddles) {
    local_barrier();
#if RADIX_2 > 1
    middle_stage(tiles, twiddles + TWIDDLES_2, RADIX_2, RADIX_1, false);
    local_barrier();
#endif
#if RADIX_3 > 1
    middle_stage(tiles, twiddles + TWIDDLES_3, RADIX_3, RADIX_1 * RADIX_2, false);
    local_barrier();
#endif
}

// Some compilers cannot handle a barrier inside a branch, so an idle work-group calls this too, with `is_active`
// false.
INLINE void inverse_middle_stages(local Complex *tiles, local const Complex *twiddles, bool is_active) {
    local_barrier();
#if RADIX_3 > 1
    if (is_active) middle_stage(tiles, twiddles + TWIDDLES_3, RADIX_3, RADIX_1 * RADIX_2, true);
    local_barrier();
#endif
#if RADIX_2 > 1
    if (is_active) middle_stage(tiles, twiddles + TWIDDLES_2, RADIX_2, RADIX_1, true);
    local_barrier();
#endif
}

INLINE void inner_stage(local const Complex *tiles, const Complex *twiddles, Complex lines[2][INNER]) {
    EACH(line, 2) {
        EACH(i, INNER) {
            Complex point = tiles[local_id() * TILE_STRIDE + 2 * i + line];
            lines[line][i] = i > 0 ? cmul(point, twiddles[i]) : point;
        }
        dft(INNER, lines[line]);
    }
}

INLINE void inverse_inner_stage(local Complex *tiles, const Complex *twiddles, Complex lines[2][INNER]) {
    EACH(line, 2) {
        inverse_dft(INNER, lines[line]);
        EACH(i, INNER) {
            Complex point = lines[line][i];
            tiles[local_id() * TILE_STRIDE + 2 * i + line] = i > 0 ? cmul(point, conjugate(twiddles[i])) : point;
        }
    }
}
