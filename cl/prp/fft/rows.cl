// The row half of a squaring or multiplication by the FFT: forward FFT of the rows, pointwise product, and inverse
// FFT of the rows, all in one kernel.
//
// Each complex point packs two real words, so the product at frequency f also needs frequency -f. A work-group
// therefore transforms a row together with the conjugate of its mirror row (see layout.cl). Both use the same
// twiddles, and each work-item ends with the matching points of both in its registers.
//
// On an H200, prefetching a later row makes an iteration longer, and keeping rows out of the L1 cache gains only 1%.
//
// Set by the host:
//   RADIX_1, INNER  radices of the first stage and of the inner stage
//   IS_PART         1 to leave out the kernels, in the program of iterations.cl

// A row's table has the twiddles of its middle stages and of its first stage, and then the row's factor of each inner
// twiddle. That factor is close to 1, so it is stored minus 1 for accuracy.
#define OUTER_TWIDDLES (MIDDLE_TWIDDLES + RADIX_1)
#define ROW_TWIDDLES (OUTER_TWIDDLES + INNER)

typedef enum { SQUARE, FORWARD_ONLY, MULTIPLY } Operation;

// Returns the address of a first-stage butterfly's first input. Odd butterflies belong to the mirror row.
INLINE global Complex *first_input(global Complex *spectrum, uint frequency, uint butterfly) {
    return spectrum + piece_index(frequency, butterfly % 2, first_point(butterfly));
}

// Odd butterflies take the conjugate. Flipping the sign's bit spares the FP64 units.
INLINE Complex conjugate_if_mirror(uint butterfly, Complex a) {
    return (Complex)(a.x, as_double(as_ulong(a.y) ^ (ulong)butterfly << 63));
}

// The first stage takes its twiddles from local memory, so that the registers have room for all its loads at once.
INLINE void load_rows(global Complex *spectrum, uint frequency, global const Complex *row_twiddles,
                      local Complex *twiddles, local Complex *tiles) {
    Complex x[(BUTTERFLIES(RADIX_1) + GROUP_SIZE - 1) / GROUP_SIZE][RADIX_1];
    EACH_IN_GROUP(butterfly, BUTTERFLIES(RADIX_1)) {
        global const Complex *first = first_input(spectrum, frequency, butterfly);
        EACH(i, RADIX_1) x[round][i] = load_point(0, first, point_index(0, i * FIRST_STRIDE));
    }
    EACH_IN_GROUP(i, ROW_TWIDDLES) twiddles[i] = row_twiddles[i];
    // If a row is its own mirror, one work-item will overwrite points that another has read.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH_IN_GROUP(butterfly, BUTTERFLIES(RADIX_1)) {
        EACH(i, RADIX_1) {
            x[round][i] = conjugate_if_mirror(butterfly, x[round][i]);
            if (i > 0) x[round][i] = cmul(x[round][i], twiddles[MIDDLE_TWIDDLES + i]);
        }
        first_stage(0, tiles, butterfly, x[round]);
    }
}

INLINE void store_rows(global Complex *spectrum, uint frequency, local const Complex *twiddles, local Complex *tiles) {
    EACH_BUTTERFLY(butterfly, RADIX_1) if (butterfly % 2 == 0 || !is_own_mirror(frequency)) {
        global Complex *first = first_input(spectrum, frequency, butterfly);
        Complex x[RADIX_1];
        inverse_first_stage(0, tiles, butterfly, x);
        EACH(i, RADIX_1) {
            if (i > 0) x[i] = cmul(x[i], conjugate(twiddles[i]));
            store_point(0, first, point_index(0, i * FIRST_STRIDE), conjugate_if_mirror(butterfly, x[i]));
        }
    }
}

// The pointwise product of a real-input FFT. The two points are E + iO and E - iO, where E and O are the transforms
// of the even and the odd words. A plain complex product has the term -OO', where the convolution needs root * OO',
// and `root` is the twiddle for a shift by two words. So both products get the correction (1 + root) OO'.
INLINE void multiply_points(Complex *point, Complex *mirror, Complex factor, Complex mirror_factor, Complex root) {
    Complex scale = fma(root, (Complex)-0.25, (Complex)(-0.25, 0));
    Complex correction = cmul(cmul(*point - *mirror, factor - mirror_factor), scale);
    *point = cfma(*point, factor, correction);
    *mirror = cfma(*mirror, mirror_factor, correction);
}

INLINE void convolve_rows(Operation operation, uint frequency, global Complex *spectrum, global Complex *multiplier,
                          global const Complex *row_twiddles, global const Complex *inner_twiddles,
                          local Complex *tiles, local Complex *twiddles) {
    row_twiddles += frequency * ROW_TWIDDLES;
    multiplier += frequency * 2 * LENGTH + local_id();
    load_rows(spectrum, frequency, row_twiddles, twiddles, tiles);
    middle_stages(0, tiles, twiddles, true);
    if (has_tile()) {
        Complex own_twiddles[INNER], lines[2][INNER];
        EACH(i, INNER) {
            Complex common = inner_twiddles[i * TILES + local_id()];
            own_twiddles[i] = cfma(common, twiddles[OUTER_TWIDDLES + i], common);
        }
        inner_stage(0, tiles, own_twiddles, lines);
        EACH(i, INNER) {
            Complex *point = &lines[0][i], *mirror = &lines[1][i], root = mul_root(own_twiddles[1], INNER, i);
            global Complex *factor = multiplier + i * TILES, *mirror_factor = factor + LENGTH;
            if (operation == SQUARE) multiply_points(point, mirror, *point, *mirror, root);
            if (operation == MULTIPLY) multiply_points(point, mirror, *factor, *mirror_factor, root);
            if (operation == FORWARD_ONLY) *factor = *point, *mirror_factor = *mirror;
        }
        if (operation != FORWARD_ONLY) inverse_inner_stage(0, tiles, own_twiddles, lines);
    }
    if (operation == FORWARD_ONLY) return;
    inverse_middle_stages(0, tiles, twiddles, true);
    store_rows(spectrum, frequency, twiddles + MIDDLE_TWIDDLES, tiles);
}

#define ROWS_KERNEL(name, operation) \
    GROUP_KERNEL name( \
        global Complex *restrict spectrum, global Complex *restrict multiplier, \
        global const Complex *restrict row_twiddles, global const Complex *restrict inner_twiddles) { \
        local Complex tiles[TILES * TILE_STRIDE], twiddles[ROW_TWIDDLES]; \
        convolve_rows(operation, get_group_id(0), spectrum, multiplier, row_twiddles, inner_twiddles, tiles, \
                      twiddles); \
    }

#if !IS_PART
ROWS_KERNEL(square_rows, SQUARE)
// Stores the forward FFT of one operand in `multiplier`, for `multiply_rows`.
ROWS_KERNEL(forward_rows, FORWARD_ONLY)
ROWS_KERNEL(multiply_rows, MULTIPLY)
#endif
