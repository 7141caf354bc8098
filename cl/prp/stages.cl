// The transform of two lines at once by one group, in up to three outer stages and an inner one.
//
// A line has LENGTH = RADIX_1 * RADIX_2 * RADIX_3 * INNER points. The first stage reads global memory. The others work
// in place on TILES cells of local memory, and each cell holds INNER points of both lines. For the inner stage, item t
// takes cell t, and so gets the frequencies t, t + TILES, t + 2 TILES and so on of both lines in its registers. The way
// back is the mirror image, so nothing is ever sorted.
//
// A stage turns its points before it transforms them, by angles that depend only on the digits of the frequency that
// are known so far. Neighbouring items therefore share them, and a row's own frequency is just one more such digit.

#define TILES (RADIX_1 * RADIX_2 * RADIX_3)
#define LENGTH (TILES * INNER)
#define TILE_POINTS (2 * INNER)
// The spare point spreads the cells over the banks.
#define TILE_STRIDE (TILE_POINTS + 1)
#define FIRST_STRIDE (LENGTH / RADIX_1)

// Where each stage's turns begin in a line's table.
#define TWIDDLES_2 RADIX_1
#define TWIDDLES_3 (TWIDDLES_2 + (RADIX_2 > 1) * RADIX_1 * RADIX_2)
#define OUTER_TWIDDLES (TWIDDLES_3 + (RADIX_3 > 1) * TILES)

// Deals the indices below `count` out among the items.
#define EACH_IN_GROUP(index, count) \
    EACH(round, ((count) + GROUP_SIZE - 1) / GROUP_SIZE) \
    for (uint index = round * GROUP_SIZE + local_id(), once = 1; once && index < (count); once = 0)
#define EACH_BUTTERFLY(index, radix) EACH_IN_GROUP(index, 2 * LENGTH / (radix))

// NVIDIA's compiler ignores the limit on registers in a kernel that states the size of its groups.
#if IS_NVIDIA
#define GROUP_KERNEL kernel void
#else
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// The bound lets the compiler drop the tests that every item passes.
INLINE uint local_id(void) {
    return min((uint)get_local_id(0), GROUP_SIZE - 1u);
}

INLINE void local_barrier(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

// A butterfly of the first stage works on line `butterfly % 2`, at this point and each FIRST_STRIDE after it.
INLINE uint first_point(uint butterfly) {
    uint rest = butterfly / TILE_POINTS;
    return (rest % RADIX_2 * RADIX_3 + rest / RADIX_2) * INNER + butterfly % TILE_POINTS / 2;
}

// The first of a butterfly's points, which are `stride` cells apart. That is the product of the earlier radices.
INLINE local Complex *butterfly_base(local Complex *tiles, uint butterfly, uint radix, uint stride) {
    uint rest = butterfly / TILE_POINTS;
    return tiles + (rest % stride + rest / stride * stride * radix) * TILE_STRIDE + butterfly % TILE_POINTS;
}

INLINE void first_stage(local Complex *tiles, uint butterfly, Complex *x) {
    transform(RADIX_1, x);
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
        if (!is_inverse) transform(radix, x);
        EACH(i, radix) own[i * stride * TILE_STRIDE] = x[i];
    }
}

// All between the first stage and the inner one.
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

// Some compilers cannot take a barrier in a branch, so a group that has nothing to do here passes through as well.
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
        transform(INNER, lines[line]);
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
